package reload

import (
	"context"
	"crypto/x509"
	"io"
	"net"
	"net/http"
	"sync"
)

// A generation is the transport for one version of the roots. It closes its
// connections when its last user is done: net/http would keep an HTTP/2
// connection that was busy at the change for good.
type generation struct {
	transport *http.Transport

	mu    sync.Mutex
	users int // the requests in flight, and one more while it is current
	conns map[*conn]bool
}

type dialFunc = func(ctx context.Context, network, addr string) (net.Conn, error)

func newGeneration(base *http.Transport, roots *x509.CertPool) *generation {
	g := &generation{transport: base.Clone(), users: 1, conns: map[*conn]bool{}}
	g.transport.TLSClientConfig.RootCAs = roots
	g.transport.DialContext = g.track(dialerOf(base))
	return g
}

//nolint:staticcheck // Dial is deprecated, but net/http still uses it
func dialerOf(t *http.Transport) dialFunc {
	switch {
	case t.DialContext != nil:
		return t.DialContext
	case t.Dial != nil:
		return func(_ context.Context, network, addr string) (net.Conn, error) { return t.Dial(network, addr) }
	}
	return new(net.Dialer).DialContext
}

func (g *generation) track(dial dialFunc) dialFunc {
	return func(ctx context.Context, network, addr string) (net.Conn, error) {
		raw, err := dial(ctx, network, addr)
		if err != nil {
			return nil, err
		}
		g.mu.Lock()
		defer g.mu.Unlock()
		if g.users == 0 { // a dial can outlast the request that began it
			_ = raw.Close()
			return nil, net.ErrClosed
		}
		c := &conn{Conn: raw, generation: g}
		g.conns[c] = true
		return c, nil
	}
}

func (g *generation) acquire() {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.users++
}

func (g *generation) release() {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.users--
	if g.users > 0 {
		return
	}
	for c := range g.conns {
		_ = c.Conn.Close()
	}
}

// releaseAfter returns a body that releases g when the response is done with.
func (g *generation) releaseAfter(ctx context.Context, original io.ReadCloser) io.ReadCloser {
	if original == http.NoBody {
		g.release()
		return original
	}
	release := sync.OnceFunc(g.release)
	if stream, ok := original.(io.ReadWriteCloser); ok {
		return &upgraded{ReadWriteCloser: stream, done: release}
	}
	stop := context.AfterFunc(ctx, release)
	return &body{ReadCloser: original, done: func() {
		stop()
		release()
	}}
}

type conn struct {
	net.Conn
	generation *generation
}

func (c *conn) Close() error {
	c.generation.mu.Lock()
	delete(c.generation.conns, c)
	c.generation.mu.Unlock()
	return c.Conn.Close()
}

// A body is done at its end, or when it is closed.
type body struct {
	io.ReadCloser
	done func()
}

func (b *body) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	if err != nil {
		b.done()
	}
	return n, err
}

func (b *body) Close() error {
	defer b.done()
	return b.ReadCloser.Close()
}

// upgraded is the body of a switch of protocols, which outlives its request.
type upgraded struct {
	io.ReadWriteCloser
	done func()
}

func (u *upgraded) Close() error {
	defer u.done()
	return u.ReadWriteCloser.Close()
}
