package probe

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net"
	"net/url"
	"os"
	"strings"
	"syscall"
	"time"

	"github.com/quic-go/quic-go"

	"github.com/trustbundle/installer/internal/probe/handshake"
	"github.com/trustbundle/installer/internal/probe/starttls"
	"github.com/trustbundle/installer/trustbundle"
)

// A Target is a server, and the way to it.
type Target struct {
	Addr string // HOST:PORT
	Name string // to ask for and to check
	ALPN []string
	QUIC bool
	// StartTLS is the protocol in which to ask for TLS first, or "".
	StartTLS starttls.Protocol
	// Proxy, if set, is an HTTP or HTTPS proxy to tunnel through. It is not for QUIC.
	Proxy *url.URL
}

// Server shakes hands with a server and checks its chain. It sends no application data.
// To a server without TLS 1.3 it also makes each other client's offer, in a connection
// of its own.
func Server(ctx context.Context, t Target, bundle trustbundle.Bundle) Result {
	roots := bundle.CertPool()
	answer, goErr := t.shakeHands(ctx, roots)
	var known *Problem
	isNoTLS := errors.As(goErr, &known) || errors.As(goErr, new(tls.RecordHeaderError)) || ctx.Err() != nil
	if isNoTLS && len(answer.Chain) == 0 {
		return failure(t.Name, t.explain(goErr))
	}

	s := session{answer: answer, goErr: goErr, goStalled: hasStalled(ctx, goErr)}
	if !t.QUIC && answer.Version != tls.VersionTLS13 && !s.goStalled {
		t.greetAsOthers(ctx, roots, &s)
	}
	if len(s.answer.Chain) == 0 {
		return failure(t.Name, t.explain(cmp.Or(goErr, errors.New("it sent no certificate"))))
	}
	return s.judge(t, bundle)
}

// shakeHands returns what Go's own handshake shows, and why that failed if it did. It lets
// the handshake go on whatever the chain is, since the caller verifies that.
func (t Target) shakeHands(ctx context.Context, roots *x509.CertPool) (handshake.Answer, error) {
	var chain [][]byte
	var wasAsked bool
	var keyLog strings.Builder
	config := &tls.Config{
		ServerName:         t.Name,
		NextProtos:         t.ALPN,
		KeyLogWriter:       &keyLog,
		InsecureSkipVerify: true,
		VerifyPeerCertificate: func(sent [][]byte, _ [][]*x509.Certificate) error {
			chain = sent
			return nil
		},
		// By now the server has proved that it has its key.
		GetClientCertificate: func(*tls.CertificateRequestInfo) (*tls.Certificate, error) {
			wasAsked = true
			return new(tls.Certificate), nil
		},
	}
	var answer handshake.Answer
	var err error
	if t.QUIC {
		err = t.overQUIC(ctx, config)
	} else {
		var received bytes.Buffer
		err = t.overTCP(ctx, config, roots, &received)
		answer, _ = handshake.Read(&received, handshake.SecretIn(keyLog.String())) // Go's error says more.
	}
	if chain != nil {
		answer.Chain = chain
	}
	if wasAsked && !isTimeout(err) {
		answer.AsksForCertificate, err = true, nil // It may well refuse a client that has none.
	}
	return answer, err
}

func (t Target) overTCP(ctx context.Context, config *tls.Config, roots *x509.CertPool, received io.Writer) error {
	conn, err := t.dial(ctx, roots)
	if err != nil {
		return err
	}
	defer conn.Close()
	return tls.Client(recordingConn{conn, io.TeeReader(conn, received)}, config).HandshakeContext(ctx)
}

type recordingConn struct {
	net.Conn
	tee io.Reader
}

func (c recordingConn) Read(p []byte) (int, error) { return c.tee.Read(p) }

// dial returns a connection on which the server waits for a hello. It ends with ctx's deadline.
func (t Target) dial(ctx context.Context, roots *x509.CertPool) (net.Conn, error) {
	conn, err := t.connect(ctx, roots)
	if err != nil {
		return nil, err
	}
	deadline, _ := ctx.Deadline()
	err = conn.SetDeadline(deadline)
	if err == nil && t.StartTLS != "" {
		err = t.StartTLS.Start(conn)
	}
	if err == nil {
		return conn, nil
	}
	conn.Close()
	switch {
	case errors.Is(err, os.ErrDeadlineExceeded):
		err = errors.New("it did not answer before the timeout")
	case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF):
		err = errors.New("its answer ended too soon, or never did")
	}
	return nil, &Problem{
		startTLSFailed, fmt.Sprintf("%s did not start TLS when asked in %s: %v", t.Addr, t.StartTLS, err),
		"check the port and the protocol, and that the server has TLS switched on",
	}
}

func (t Target) connect(ctx context.Context, roots *x509.CertPool) (net.Conn, error) {
	if t.Proxy != nil {
		conn, err := tunnel(ctx, t.Proxy, t.Addr, roots)
		if err != nil {
			return nil, &Problem{
				ProxyFailed, fmt.Sprintf("no tunnel through the proxy %s: %v", t.Proxy.Host, err),
				"check the proxy's address, its credentials, and that it allows this port",
			}
		}
		return conn, nil
	}
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", t.Addr)
	if err != nil {
		return nil, &Problem{Unreachable, "cannot connect: " + err.Error(), "check the host and port; a QUIC server has no TCP port"}
	}
	return conn, nil
}

func (t Target) overQUIC(ctx context.Context, config *tls.Config) error {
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
		return nil
	case !errors.As(err, &refusal):
		err = &Problem{
			Unreachable,
			fmt.Sprintf("no QUIC server answers at %s: %v", t.Addr, err),
			"check the host and port, and that UDP gets through",
		}
	case refusal.ErrorCode == noApplicationProtocol:
		err = &Problem{
			HandshakeFailed,
			t.Addr + " and this client have no application protocol (ALPN) in common",
			"offer the one that the server wants, such as h3, or none",
		}
	}
	return err
}

func (t Target) explain(err error) *Problem {
	const fixPort = "check the port; it may speak plain HTTP, or start TLS only after a greeting"
	var known *Problem
	switch {
	case errors.As(err, &known):
		return known
	case errors.As(err, new(tls.RecordHeaderError)):
		return &Problem{NotTLS, t.Addr + " does not speak TLS", fixPort}
	case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF), errors.Is(err, syscall.ECONNRESET):
		return &Problem{NotTLS, t.Addr + " closed the connection in the handshake, so it may not speak TLS", fixPort}
	case errors.Is(err, context.DeadlineExceeded), errors.Is(err, os.ErrDeadlineExceeded):
		return &Problem{NotTLS, t.Addr + " did not answer before the timeout, so it may not speak TLS", fixPort}
	}
	return &Problem{
		HandshakeFailed, fmt.Sprintf("the handshake with %s failed: %v", t.Addr, err),
		"the server may need another name or protocol; its chain can be checked alone",
	}
}
