package diagnose

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/url"
	"syscall"
	"time"

	"github.com/quic-go/quic-go"

	"github.com/trustbundle/installer/trustbundle"
)

// A Target is a server, and the way to it.
type Target struct {
	Addr string // HOST:PORT
	Name string // to ask for and to check
	ALPN []string
	QUIC bool
	// Proxy, if set, is an HTTP or HTTPS proxy to tunnel through. It is not for QUIC.
	Proxy *url.URL
}

// Server shakes hands with a server and checks its chain. It sends no application data.
func Server(ctx context.Context, t Target, bundle trustbundle.Bundle) Result {
	config := &tls.Config{ServerName: t.Name, RootCAs: bundle.CertPool(), NextProtos: t.ALPN}
	handshake := t.overTCP
	if t.QUIC {
		handshake = t.overQUIC
	}
	state, err := handshake(ctx, config)
	if err == nil {
		return Chain(state.PeerCertificates, bundle, t.Name, time.Now())
	}
	// A refusal carries the chain, so verification never has to be switched off.
	var refused *tls.CertificateVerificationError
	if errors.As(err, &refused) {
		if r := Chain(refused.UnverifiedCertificates, bundle, t.Name, time.Now()); !r.Verified {
			return r
		}
	}
	return failure(t.Name, t.explain(err))
}

func (t Target) overTCP(ctx context.Context, config *tls.Config) (tls.ConnectionState, error) {
	conn, err := t.dial(ctx, config)
	if err != nil {
		return tls.ConnectionState{}, err
	}
	defer conn.Close()
	client := tls.Client(conn, config)
	err = client.HandshakeContext(ctx)
	return client.ConnectionState(), err
}

func (t Target) dial(ctx context.Context, config *tls.Config) (net.Conn, error) {
	if t.Proxy != nil {
		conn, err := tunnel(ctx, t.Proxy, t.Addr, config.RootCAs)
		if err != nil {
			return nil, &Problem{ProxyFailed, fmt.Sprintf("no tunnel through the proxy %s: %v", t.Proxy.Host, err), "check the proxy's address, its credentials, and that it allows this port"}
		}
		return conn, nil
	}
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", t.Addr)
	if err != nil {
		return nil, &Problem{Unreachable, "cannot connect: " + err.Error(), "check the host and port; a QUIC server has no TCP port"}
	}
	return conn, nil
}

func (t Target) overQUIC(ctx context.Context, config *tls.Config) (tls.ConnectionState, error) {
	options := new(quic.Config)
	if deadline, ok := ctx.Deadline(); ok {
		options.HandshakeIdleTimeout = time.Until(deadline)
	}
	conn, err := quic.DialAddr(ctx, t.Addr, config, options)
	var refusal *quic.TransportError
	const noApplicationProtocol = 0x100 + 120 // a TLS alert, as QUIC carries it
	switch {
	case err == nil:
		_ = conn.CloseWithError(0, "") // the chain is all that was wanted
		return conn.ConnectionState().TLS, nil
	case !errors.As(err, &refusal):
		err = &Problem{Unreachable, fmt.Sprintf("no QUIC server answers at %s: %v", t.Addr, err), "check the host and port, and that UDP gets through"}
	case refusal.ErrorCode == noApplicationProtocol:
		err = &Problem{HandshakeFailed, t.Addr + " and this client have no application protocol (ALPN) in common", "offer the one that the server wants, such as h3, or none"}
	}
	return tls.ConnectionState{}, err
}

func (t Target) explain(err error) *Problem {
	const fixPort = "check the port; it may speak plain HTTP, or start TLS only after a greeting"
	var known *Problem
	switch {
	case errors.As(err, &known):
		return known
	case errors.As(err, new(tls.RecordHeaderError)):
		return &Problem{notTLS, t.Addr + " does not speak TLS", fixPort}
	case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF), errors.Is(err, syscall.ECONNRESET):
		return &Problem{notTLS, t.Addr + " closed the connection in the handshake, so it may not speak TLS", fixPort}
	case errors.Is(err, context.DeadlineExceeded):
		return &Problem{notTLS, t.Addr + " did not answer before the timeout, so it may not speak TLS", fixPort}
	}
	return &Problem{
		HandshakeFailed, fmt.Sprintf("the handshake with %s failed: %v", t.Addr, err),
		"the server may need another name or a client certificate, or offer only TLS before 1.2; its chain can be checked alone",
	}
}
