package probe_test

import (
	"crypto/tls"
	"crypto/x509"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"strings"
	"testing"

	"github.com/quic-go/quic-go"

	"github.com/trustbundle/installer/internal/probe"
	"github.com/trustbundle/installer/internal/test/testca"
	"github.com/trustbundle/installer/trustbundle"
)

func TestMain(m *testing.M) {
	testca.ScrubEnv()
	os.Exit(m.Run())
}

type certs = []*testca.Cert

func bundleOf(t *testing.T, all ...*testca.Cert) trustbundle.Bundle {
	t.Helper()
	bundle, err := trustbundle.Parse([]byte(testca.PEM(all...)))
	if err != nil {
		t.Fatal(err)
	}
	return bundle
}

func codeOf(r probe.Result) probe.Code {
	if r.Verified {
		return ""
	}
	return r.Problem.Code
}

func TestAChainWithAMissingLink(t *testing.T) {
	root, ping, pong := testca.Root("Root"), testca.Root("Ping"), testca.Root("Pong")
	tests := []struct {
		name          string
		sent, trusted certs

		wantCode          probe.Code
		wantMissingIssuer string
		wantClients       string
	}{
		{
			name: "a gap below the root", sent: certs{root.Intermediate("Issuing").Leaf(), root}, trusted: certs{root},
			wantCode: "missing-intermediate", wantMissingIssuer: "CN=Issuing",
		},
		{
			name: "a loop", sent: certs{ping.Leaf(), pong.CrossSign(ping), ping.CrossSign(pong)}, trusted: certs{root},
			wantCode: "unknown-issuer",
		},
		{
			name: "a root that only Go refuses", sent: certs{root.Leaf()}, trusted: certs{root.NegativeSerial()},
			wantCode: "refused-by-go", wantClients: "openssl strict-openssl rustls gnutls java",
		},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			result := examine(t, testca.Chain{Sent: test.sent, Trusted: test.trusted})
			if codeOf(result) != test.wantCode || result.MissingIssuer != test.wantMissingIssuer {
				t.Errorf("got %+v, and the missing issuer %q", result.Problem, result.MissingIssuer)
			}
			if got := acceptingClients(result); got != test.wantClients {
				t.Errorf("these accept: %q", got)
			}
		})
	}
}

func TestQUIC(t *testing.T) {
	ca := testca.Root("CA")
	serve := func(protocols ...string) string {
		listener, err := quic.ListenAddr(
			"127.0.0.1:0",
			&tls.Config{Certificates: []tls.Certificate{ca.Leaf().TLS()}, NextProtos: protocols},
			nil,
		)
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _ = listener.Close() })
		return listener.Addr().String()
	}
	plain, h3 := serve(), serve("h3")
	for name, tc := range map[string]struct {
		target  probe.Target
		trusted *testca.Cert
		code    probe.Code
	}{
		"no ALPN":      {probe.Target{Addr: plain, QUIC: true}, ca, ""},
		"another CA":   {probe.Target{Addr: plain, QUIC: true}, testca.Root("Other"), "unknown-issuer"},
		"h3":           {probe.Target{Addr: h3, QUIC: true, ALPN: []string{"h3"}}, ca, ""},
		"h3 is wanted": {probe.Target{Addr: h3, QUIC: true}, ca, probe.HandshakeFailed},
	} {
		tc.target.Name = "localhost"
		if result := probe.Server(t.Context(), tc.target, bundleOf(t, tc.trusted)); codeOf(result) != tc.code {
			t.Errorf("%s: got %+v", name, result.Problem)
		}
	}
}

func TestAProxyThatInspects(t *testing.T) {
	ca := testca.Root("Inspection")
	inspector := ca.Leaf(func(c *x509.Certificate) { c.DNSNames = []string{"public.example"} }).Serve(t)
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Host != "public.example:443" || r.Header.Get("Proxy-Authorization") != "Basic dTpzZWNyZXQ=" {
			w.WriteHeader(http.StatusProxyAuthRequired)
			return
		}
		upstream, err := new(net.Dialer).DialContext(r.Context(), "tcp", inspector)
		if err != nil {
			return
		}
		defer upstream.Close()
		client, _, _ := http.NewResponseController(w).Hijack()
		defer client.Close()
		_, _ = io.WriteString(client, "HTTP/1.1 200 OK\r\n\r\n")
		go func() { _, _ = io.Copy(client, upstream) }()
		_, _ = io.Copy(upstream, client)
	}))
	defer proxy.Close()
	for password, want := range map[string]probe.Code{"secret": "", "wrong secret": probe.ProxyFailed} {
		through := &url.URL{Scheme: "http", Host: proxy.Listener.Addr().String(), User: url.UserPassword("u", password)}
		result := probe.Server(
			t.Context(),
			probe.Target{Addr: "public.example:443", Name: "public.example", Proxy: through},
			bundleOf(t, ca),
		)
		if codeOf(result) != want || want != "" && strings.Contains(result.Problem.Message, "secret") {
			t.Errorf("with %q: got %+v", password, result.Problem)
		}
	}
}
