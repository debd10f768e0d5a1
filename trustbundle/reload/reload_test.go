package reload_test

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/trustbundle/installer/internal/test/testca"
	"github.com/trustbundle/installer/trustbundle"
	"github.com/trustbundle/installer/trustbundle/reload"
)

func TestMain(m *testing.M) {
	testca.ScrubEnv()
	os.Exit(m.Run())
}

func ExampleWatch() {
	ctx, stop := context.WithCancel(context.Background())
	roots, err := reload.Watch(ctx, reload.Options{
		Paths:     []string{"../../testdata/router-ca.pem"},
		OnChange:  func(b trustbundle.Bundle) { log.Print("now trusting ", b.Fingerprint()) },
		OnRefusal: func(err error) { log.Print("keeping the last good roots: ", err) },
	})
	if err != nil {
		log.Fatal(err)
	}
	defer stop()
	_ = &http.Client{Transport: roots.Transport(nil)}
	fmt.Println(roots.Bundle().Len())
	// Output: 1
}

func get(t *testing.T, rt http.RoundTripper, addr string, keepAlive bool) (proto string, err error) {
	req, _ := http.NewRequestWithContext(t.Context(), http.MethodGet, "https://"+addr, nil)
	req.Close = !keepAlive
	resp, err := rt.RoundTrip(req)
	if err != nil {
		return "", err
	}
	return resp.Proto, resp.Body.Close()
}

func watchCA(t *testing.T, ca *testca.Cert) (roots *reload.Roots, rotate func(pem string)) {
	t.Helper()
	volume, changed := t.TempDir(), make(chan trustbundle.Bundle)
	testca.Project(t, volume, map[string]string{"ca.pem": ca.PEM()})
	roots, err := reload.Watch(t.Context(), reload.Options{
		Paths: []string{volume}, Interval: time.Millisecond, OnChange: func(b trustbundle.Bundle) { changed <- b },
	})
	if err != nil {
		t.Fatal(err)
	}
	return roots, func(pem string) {
		testca.Project(t, volume, map[string]string{"ca.pem": pem})
		<-changed
	}
}

func TestRotationFailsNoHandshake(t *testing.T) {
	old, next := testca.Root("Old"), testca.Root("Next")
	var leaf atomic.Pointer[testca.Cert]
	leaf.Store(old.Leaf())
	addr, oldAddr := testca.Serve(t, func() tls.Certificate { return leaf.Load().TLS() }), old.Leaf().Serve(t)
	roots, rotate := watchCA(t, old)
	rt := roots.Transport(nil)

	var handshakes atomic.Int64
	var client sync.WaitGroup
	ctx, stop := context.WithCancel(t.Context())
	client.Go(func() {
		for ; ctx.Err() == nil; handshakes.Add(1) {
			if _, err := get(t, rt, addr, false); err != nil {
				t.Error(err)
			}
		}
	})
	keptAlive := roots.Transport(nil)
	for _, step := range []func(){
		func() {
			if proto, err := get(t, keptAlive, oldAddr, true); err != nil || proto != "HTTP/2.0" {
				t.Errorf("want HTTP/2, got %v, %v", proto, err)
			}
		},
		func() { rotate(old.PEM() + next.PEM()) },
		func() { leaf.Store(next.Leaf()) },
		func() { rotate(next.PEM()) },
	} {
		step()
		enough := handshakes.Load() + 10
		testca.Eventually(t, "more handshakes", func() bool { return handshakes.Load() > enough })
	}
	stop()
	client.Wait()
	if _, err := get(t, keptAlive, oldAddr, true); !errors.As(err, new(x509.UnknownAuthorityError)) {
		t.Errorf("the retired CA: err = %v", err)
	}
}

func TestTheHostIsVerified(t *testing.T) {
	ca := testca.Root("CA")
	roots, _ := watchCA(t, ca)
	wrong := ca.Leaf(func(c *x509.Certificate) {
		c.DNSNames, c.IPAddresses = []string{"other.test"}, []net.IP{net.IPv4(127, 0, 0, 2)}
	})
	for addr, ok := range map[string]bool{ca.Leaf().Serve(t): true, wrong.Serve(t): false} {
		_, port, _ := net.SplitHostPort(addr)
		for _, addr := range []string{addr, "localhost:" + port} {
			_, getErr := get(t, roots.Transport(&http.Transport{}), addr, false)
			conn, dialErr := roots.DialTLSContext(t.Context(), "tcp", addr)
			if dialErr == nil {
				_ = conn.Close()
			}
			for _, err := range []error{getErr, dialErr} {
				if ok && err != nil || !ok && !errors.As(err, new(x509.HostnameError)) {
					t.Errorf("%s: err = %v, want success: %v", addr, err, ok)
				}
			}
		}
	}
	if _, err := get(t, roots.Transport(&http.Transport{DialTLSContext: roots.DialTLSContext}), ca.Leaf().Serve(t), false); err == nil {
		t.Error("a base that dials TLS itself was accepted")
	}
}

// synctest fails a test that leaves a goroutine behind.
func TestCallbacksAndShutdown(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dir := t.TempDir()
		a, b := testca.Root("A").PEM(), testca.Root("B").PEM()
		var pins []trustbundle.BundleFingerprint
		for _, pem := range []string{a, a + b} {
			bundle, _ := trustbundle.Parse([]byte(pem))
			pins = append(pins, bundle.Fingerprint())
		}
		var events []string
		opts := reload.Options{
			Paths: []string{filepath.Join(dir, "ca.pem")}, Pins: pins,
			OnChange:  func(b trustbundle.Bundle) { events = append(events, fmt.Sprint("now ", b.Len())) },
			OnRefusal: func(err error) { events = append(events, fmt.Sprintf("%T", err)) },
		}
		ctx, stop := context.WithCancel(t.Context())
		defer stop()
		if _, err := reload.Watch(ctx, opts); !errors.Is(err, os.ErrNotExist) {
			t.Errorf("first load: err = %v", err)
		}
		testca.WriteFile(t, dir, "ca.pem", a)
		roots, err := reload.Watch(ctx, opts)
		if err != nil {
			t.Fatal(err)
		}
		for _, content := range []string{"# same\n" + a, a + b, b[:99], b} {
			testca.WriteFile(t, dir, "ca.pem", content)
			time.Sleep(5 * time.Second)
			synctest.Wait()
		}
		stop()
		<-roots.Done()
		if diff := cmp.Diff([]string{"now 2", "*trustbundle.ParseError", "*trustbundle.MismatchError"}, events); diff != "" {
			t.Errorf("(-want +got):\n%s", diff)
		}
		if roots.Bundle().Fingerprint() != pins[1] || !roots.CertPool().Equal(roots.Bundle().CertPool()) {
			t.Error("the last good bundle was not kept")
		}
	})
}

func TestABaseCannotSwitchVerificationOff(t *testing.T) {
	roots, _ := watchCA(t, testca.Root("CA"))
	rt := roots.Transport(&http.Transport{TLSClientConfig: &tls.Config{InsecureSkipVerify: true}})
	if _, err := get(t, rt, testca.Root("Stranger").Leaf().Serve(t), false); err == nil {
		t.Error("a stranger was trusted")
	}
}

func TestNoSessionIsResumed(t *testing.T) {
	ca := testca.Root("CA")
	roots, _ := watchCA(t, ca)
	var fullHandshakes atomic.Int64
	addr := testca.Serve(t, func() tls.Certificate {
		fullHandshakes.Add(1)
		return ca.Leaf().TLS()
	})
	rt := roots.Transport(&http.Transport{TLSClientConfig: &tls.Config{ClientSessionCache: tls.NewLRUClientSessionCache(1)}})
	for range 3 {
		if _, err := get(t, rt, addr, false); err != nil {
			t.Fatal(err)
		}
	}
	if fullHandshakes.Load() != 3 {
		t.Errorf("only %d of 3 connections were shown the chain", fullHandshakes.Load())
	}
}

func TestAConnectionThatIsBusyAtAChangeIsClosedAfterIt(t *testing.T) {
	ca := testca.Root("CA")
	var open atomic.Int64
	release := make(chan struct{})
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_ = http.NewResponseController(w).Flush()
		<-release
		_, _ = io.WriteString(w, "whole")
	}))
	server.Config.ConnState = func(_ net.Conn, state http.ConnState) {
		open.Add(map[http.ConnState]int64{http.StateNew: 1, http.StateClosed: -1}[state])
	}
	server.EnableHTTP2, server.TLS = true, &tls.Config{Certificates: []tls.Certificate{ca.Leaf().TLS()}}
	server.StartTLS()
	defer server.Close()

	roots, rotate := watchCA(t, ca)
	rt := roots.Transport(nil)
	var bodies []io.ReadCloser
	for range 5 {
		rotate(ca.PEM() + testca.Root("Next").PEM())
		req, _ := http.NewRequestWithContext(t.Context(), http.MethodGet, server.URL, nil)
		resp, err := rt.RoundTrip(req) //nolint:bodyclose // closed below
		if err != nil {
			t.Fatal(err)
		}
		bodies = append(bodies, resp.Body)
	}
	close(release)
	for _, body := range bodies {
		if text, err := io.ReadAll(body); string(text) != "whole" || body.Close() != nil {
			t.Errorf("got %q, %v", text, err)
		}
	}
	testca.Eventually(t, "all but the last connection to close", func() bool { return open.Load() == 1 })
}
