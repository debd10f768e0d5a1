package probe

import (
	"bufio"
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"errors"
	"io"
	"net"
	"net/http"
	"net/url"
)

// tunnel returns a connection to addr through a proxy. One that itself speaks
// HTTPS must be trusted by roots.
func tunnel(ctx context.Context, proxy *url.URL, addr string, roots *x509.CertPool) (net.Conn, error) {
	dial, port := new(net.Dialer).DialContext, "80"
	if proxy.Scheme == "https" {
		dial, port = (&tls.Dialer{Config: &tls.Config{RootCAs: roots}}).DialContext, "443"
	}
	conn, err := dial(ctx, "tcp", net.JoinHostPort(proxy.Hostname(), cmp.Or(proxy.Port(), port)))
	if err != nil {
		return nil, err
	}
	stop := context.AfterFunc(ctx, func() { conn.Close() })
	defer stop()
	if err := connect(conn, addr, proxy.User); err != nil {
		conn.Close()
		if ctx.Err() != nil {
			return nil, errors.New("it did not answer before the timeout")
		}
		return nil, err
	}
	return conn, nil
}

func connect(conn net.Conn, addr string, user *url.Userinfo) error {
	request := &http.Request{Method: http.MethodConnect, URL: &url.URL{Opaque: addr}, Host: addr, Header: http.Header{}}
	if user != nil {
		password, _ := user.Password()
		credentials := base64.StdEncoding.EncodeToString([]byte(user.Username() + ":" + password))
		request.Header.Set("Proxy-Authorization", "Basic "+credentials)
	}
	if err := request.Write(conn); err != nil {
		return err
	}
	const mostHeader = 64 << 10
	header := bufio.NewReader(byteByByte{io.LimitReader(conn, mostHeader)})
	response, err := http.ReadResponse(header, request) //nolint:bodyclose // its body is the tunnel
	if err != nil {
		return err
	}
	if response.StatusCode/100 != 2 {
		return errors.New("it answered " + response.Status)
	}
	return nil
}

// byteByByte keeps a buffer from taking the greeting of the server behind the proxy.
type byteByByte struct{ io.Reader }

func (r byteByByte) Read(p []byte) (int, error) { return r.Reader.Read(p[:min(1, len(p))]) }
