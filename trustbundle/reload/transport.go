package reload

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"net/http"
	"sync"
)

// DialTLSContext opens a TLS connection that is verified against the current
// roots and the host in addr.
func (r *Roots) DialTLSContext(ctx context.Context, network, addr string) (net.Conn, error) {
	dialer := tls.Dialer{Config: &tls.Config{RootCAs: r.current.Load().pool}}
	return dialer.DialContext(ctx, network, addr)
}

// Transport returns a RoundTripper that works as base does, or as
// [http.DefaultTransport] does if base is nil, but trusts the current roots. A
// request made after a change never goes over a connection from before it, and
// those connections are closed once the last response on them is done.
//
// If base would get around the roots, with InsecureSkipVerify or a TLS dialer
// of its own, every request fails.
func (r *Roots) Transport(base *http.Transport) http.RoundTripper {
	if base == nil {
		var ok bool
		base, ok = http.DefaultTransport.(*http.Transport)
		if !ok {
			base = &http.Transport{Proxy: http.ProxyFromEnvironment}
		}
	}
	t := &transport{roots: r, base: base.Clone()}
	if t.base.TLSClientConfig == nil {
		t.base.TLSClientConfig = &tls.Config{}
	}
	// Each clone must set up HTTP/2 for itself, or all would share base's connections.
	if base.TLSNextProto["h2"] != nil {
		t.base.TLSNextProto, t.base.ForceAttemptHTTP2 = nil, true
	}
	// A resumed session skips the chain, and could outlive its CA.
	t.base.TLSClientConfig.ClientSessionCache = nil
	//nolint:staticcheck // DialTLS is deprecated, but net/http still uses it
	if t.base.TLSClientConfig.InsecureSkipVerify || base.DialTLSContext != nil || base.DialTLS != nil {
		t.err = errors.New("reload: the base transport sets InsecureSkipVerify or dials TLS itself, so the roots would not apply")
	}
	return t
}

// A transport keeps one http.Transport for each version of the roots, because
// a tls.Config must not change once it is in use.
type transport struct {
	roots *Roots
	base  *http.Transport
	err   error

	mu      sync.Mutex
	version *version
	active  *generation
}

func (t *transport) RoundTrip(req *http.Request) (*http.Response, error) {
	if t.err != nil {
		if req.Body != nil {
			_ = req.Body.Close() // as the interface demands
		}
		return nil, t.err
	}
	g := t.acquire()
	resp, err := g.transport.RoundTrip(req)
	if err != nil {
		g.release()
		return nil, err
	}
	resp.Body = g.releaseAfter(req.Context(), resp.Body)
	return resp, nil
}

// CloseIdleConnections is called by the method of [http.Client] of that name.
func (t *transport) CloseIdleConnections() {
	g := t.acquire()
	defer g.release()
	g.transport.CloseIdleConnections()
}

// acquire returns the generation for the current roots, for the caller to release.
func (t *transport) acquire() *generation {
	t.mu.Lock()
	defer t.mu.Unlock()
	if v := t.roots.current.Load(); v != t.version {
		if t.active != nil {
			t.active.transport.CloseIdleConnections()
			t.active.release()
		}
		t.version, t.active = v, newGeneration(t.base, v.pool)
	}
	t.active.acquire()
	return t.active
}
