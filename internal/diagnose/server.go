package diagnose

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"syscall"
	"time"

	"github.com/trustbundle/installer/trustbundle"
)

// Server shakes hands with addr over TCP and checks its chain for name. It
// sends no application data.
func Server(ctx context.Context, addr, name string, bundle trustbundle.Bundle) Result {
	var dialer net.Dialer
	conn, err := dialer.DialContext(ctx, "tcp", addr)
	if err != nil {
		return failure(name, unreachable, "cannot connect: "+err.Error(), "check the host and port; for a QUIC server, which has no TCP port, use --chain")
	}
	defer conn.Close()

	client := tls.Client(conn, &tls.Config{ServerName: name, RootCAs: bundle.CertPool()})
	err = client.HandshakeContext(ctx)
	// A refusal carries the chain, so verification never has to be switched off.
	var refused *tls.CertificateVerificationError
	const fixPort = "check the port; it may speak plain HTTP, or start TLS only after a greeting"
	switch {
	case err == nil:
		return Chain(client.ConnectionState().PeerCertificates, bundle, name, time.Now())
	case errors.As(err, &refused):
		if r := Chain(refused.UnverifiedCertificates, bundle, name, time.Now()); !r.Verified {
			return r
		}
	case errors.As(err, new(tls.RecordHeaderError)):
		return failure(name, notTLS, addr+" does not speak TLS", fixPort)
	case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF), errors.Is(err, syscall.ECONNRESET):
		return failure(name, notTLS, addr+" closed the connection in the handshake, so it may not speak TLS", fixPort)
	case errors.Is(err, context.DeadlineExceeded):
		return failure(name, notTLS, addr+" did not answer before the timeout, so it may not speak TLS", fixPort)
	}
	return failure(name, handshakeFailed, fmt.Sprintf("the handshake with %s failed: %v", addr, err),
		"the server may need another --server-name or a client certificate, or offer only TLS before 1.2; --chain checks its chain alone")
}
