// Package reload keeps a Go service's trusted roots in step with files on disk.
// A running Go program never rereads the system's store, so without this a new
// CA means a restart.
//
//	roots, err := reload.Watch(ctx, reload.Options{Paths: []string{"/etc/ssl/certs/ca-certificates.crt"}})
//	if err != nil { return err }
//	client := &http.Client{Transport: roots.Transport(nil)}
//
// For other protocols, use [Roots.DialTLSContext], or put [Roots.CertPool] into
// a new tls.Config for each connection.
//
// A change counts for new connections; those in use are not cut. A bad update
// is refused, and the last good roots stay. Verification is always that of
// crypto/tls itself, host name included.
//
// A program written against this package keeps working in every later release.
package reload

import (
	"cmp"
	"context"
	"crypto/x509"
	"errors"
	"slices"
	"sync/atomic"
	"time"

	"github.com/trustbundle/installer/internal/files/watch"
	"github.com/trustbundle/installer/trustbundle"
)

// Options says what [Watch] follows.
type Options struct {
	// Paths are read with [trustbundle.Load]. Nothing else is trusted: for the
	// public roots too, name their file, or the installer's merged output.
	Paths []string
	// Pins, if there are any, are the fingerprints that the certificates of all
	// Paths together may have.
	Pins []trustbundle.BundleFingerprint
	// Interval is the time between polls. Zero means one second. A change
	// takes effect within two intervals.
	Interval time.Duration

	// OnChange is called after the set of certificates has changed, and
	// OnRefusal once for each bad update or path that does not stop changing.
	// Either may be nil. They are not called for the first load.
	// They run one at a time, and polling waits for them.
	OnChange  func(trustbundle.Bundle)
	OnRefusal func(error)
}

// Roots is the last good bundle. Its methods are safe for concurrent use.
type Roots struct {
	current atomic.Pointer[version]
	done    chan struct{}
}

type version struct {
	bundle trustbundle.Bundle
	pool   *x509.CertPool
}

// Watch loads the roots, or fails, and then follows them until ctx ends. After
// that the Roots stay usable, and stay as they are.
func Watch(ctx context.Context, opts Options) (*Roots, error) {
	if opts.Interval < 0 {
		return nil, errors.New("the interval is negative")
	}
	opts.Paths, opts.Pins = slices.Clone(opts.Paths), slices.Clone(opts.Pins)
	watcher, err := watch.New(watch.Config[trustbundle.Bundle]{
		Paths: opts.Paths, Interval: cmp.Or(opts.Interval, watch.DefaultInterval), Load: opts.load,
	})
	if err != nil {
		return nil, err
	}
	bundle, err := watcher.First(ctx)
	if err != nil {
		return nil, err
	}
	r := &Roots{done: make(chan struct{})}
	r.set(bundle)
	go func() {
		defer close(r.done)
		for event := range watcher.Events(ctx) {
			r.handle(event, &opts)
		}
	}()
	return r, nil
}

func (o *Options) load(_ context.Context, read watch.ReadFunc) (trustbundle.Bundle, error) {
	loaded, err := trustbundle.Loader{Read: read}.Load(o.Paths...)
	bundle := loaded.Bundle
	if err == nil && len(o.Pins) > 0 {
		err = bundle.Verify(o.Pins...)
	}
	if err != nil {
		return trustbundle.Bundle{}, err
	}
	for c := range bundle.All() {
		if _, err := c.X509(); err == nil {
			return bundle, nil
		}
	}
	return trustbundle.Bundle{}, errors.New("crypto/x509 can parse none of the certificates, so nothing would be trusted")
}

func (r *Roots) handle(event watch.Event[trustbundle.Bundle], opts *Options) {
	switch {
	case event.Err != nil:
		if opts.OnRefusal != nil {
			opts.OnRefusal(event.Err)
		}
	case !event.Value.Equal(r.Bundle()):
		r.set(event.Value)
		if opts.OnChange != nil {
			opts.OnChange(event.Value)
		}
	}
}

func (r *Roots) set(b trustbundle.Bundle) { r.current.Store(&version{b, b.CertPool()}) }

// Bundle returns the current certificates.
func (r *Roots) Bundle() trustbundle.Bundle { return r.current.Load().bundle }

// CertPool returns the current certificates as a pool of the caller's own,
// which does not follow later changes.
func (r *Roots) CertPool() *x509.CertPool { return r.current.Load().pool.Clone() }

// Done is closed once the context has ended and no callback is running.
func (r *Roots) Done() <-chan struct{} { return r.done }
