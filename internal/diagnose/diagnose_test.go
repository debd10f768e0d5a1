package diagnose_test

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
	"time"

	"github.com/quic-go/quic-go"

	"github.com/trustbundle/installer/internal/diagnose"
	"github.com/trustbundle/installer/internal/testca"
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

func codeOf(r diagnose.Result) diagnose.Code {
	if r.Verified {
		return ""
	}
	return r.Problem.Code
}

func TestChain(t *testing.T) {
	const day, everyone = testca.Day, "openssl strict-openssl rustls gnutls java"
	root, other, ping, pong := testca.Root("Root"), testca.Root("Other"), testca.Root("Ping"), testca.Root("Pong")
	issuing, lapsed := root.Intermediate("Issuing"), testca.RootWithKey("Root", root.Key, testca.Valid(-9*day, -day))
	lax := root.Intermediate("Lax", func(c *x509.Certificate) { c.KeyUsage = 0 })
	constrained := root.Intermediate("Constrained",
		func(c *x509.Certificate) { c.PermittedDNSDomains = []string{"corp.example"} })
	long := certs{root}
	for range 20 {
		long = append(certs{long[0].Intermediate("CA " + strings.Repeat("i", len(long)))}, long...)
	}
	for name, tc := range map[string]struct {
		sent, trusted certs
		code          diagnose.Code
		refusing      string
	}{
		"a full chain":            {certs{issuing.Leaf(), issuing}, certs{root}, "", ""},
		"a root that is sent":     {certs{root.Leaf(), root}, certs{other}, "unknown-issuer", everyone},
		"another name":            {certs{root.Leaf(func(c *x509.Certificate) { c.DNSNames = []string{"a.test"} })}, certs{root}, "name-mismatch", everyone},
		"another key":             {certs{root.Leaf()}, certs{testca.Root("Root")}, "wrong-key", everyone},
		"a gap":                   {certs{issuing.Leaf(), root}, certs{root}, "missing-intermediate", everyone},
		"only the intermediate":   {certs{issuing.Leaf()}, certs{issuing}, "intermediate-only", "openssl strict-openssl"},
		"a renewal that is sent":  {certs{root.Leaf(), root}, certs{lapsed}, "expired", "openssl strict-openssl gnutls"},
		"a long chain, expired":   {append(certs{long[0].Leaf(testca.Valid(-9*day, -day))}, long...), certs{root}, "expired", everyone},
		"a loop":                  {certs{ping.Leaf(), pong.CrossSign(ping), ping.CrossSign(pong)}, certs{root}, "unknown-issuer", everyone},
		"a root that Go refuses":  {certs{root.Leaf()}, certs{root.NegativeSerial()}, "refused-by-go", ""},
		"a lax intermediate":      {certs{lax.Leaf(), lax}, certs{root}, "", "strict-openssl"},
		"a name constraint":       {certs{constrained.Leaf(), constrained}, certs{root}, "invalid-chain", everyone},
		"a leaf that is a CA":     {certs{root.Leaf(func(c *x509.Certificate) { c.IsCA = true })}, certs{root}, "", "rustls"},
		"a leaf for any purpose":  {certs{root.Leaf(func(c *x509.Certificate) { c.ExtKeyUsage[0] = x509.ExtKeyUsageAny })}, certs{root}, "", "openssl strict-openssl rustls"},
		"an odd root in a bundle": {certs{root.Leaf()}, certs{root, testca.OddRoots()["policy constraints, critical"]}, "", "rustls"},
	} {
		var sent []*x509.Certificate
		for _, c := range tc.sent {
			sent = append(sent, c.X509())
		}
		result := diagnose.Chain(sent, bundleOf(t, tc.trusted...), "localhost", time.Now())
		var refusing []string
		for _, v := range result.Clients {
			if !v.Accepts {
				refusing = append(refusing, string(v.Client))
			}
		}
		if codeOf(result) != tc.code || strings.Join(refusing, " ") != tc.refusing || name == "a loop" && result.MissingIssuer != "" {
			t.Errorf("%s: got %+v, %+v", name, result.Problem, result.Clients)
		}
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
		target  diagnose.Target
		trusted *testca.Cert
		code    diagnose.Code
	}{
		"no ALPN":      {diagnose.Target{Addr: plain, QUIC: true}, ca, ""},
		"another CA":   {diagnose.Target{Addr: plain, QUIC: true}, testca.Root("Other"), "unknown-issuer"},
		"h3":           {diagnose.Target{Addr: h3, QUIC: true, ALPN: []string{"h3"}}, ca, ""},
		"h3 is wanted": {diagnose.Target{Addr: h3, QUIC: true}, ca, diagnose.HandshakeFailed},
	} {
		tc.target.Name = "localhost"
		if result := diagnose.Server(t.Context(), tc.target, bundleOf(t, tc.trusted)); codeOf(result) != tc.code {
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
	for password, want := range map[string]diagnose.Code{"secret": "", "wrong secret": diagnose.ProxyFailed} {
		through := &url.URL{Scheme: "http", Host: proxy.Listener.Addr().String(), User: url.UserPassword("u", password)}
		result := diagnose.Server(
			t.Context(),
			diagnose.Target{Addr: "public.example:443", Name: "public.example", Proxy: through},
			bundleOf(t, ca),
		)
		if codeOf(result) != want || want != "" && strings.Contains(result.Problem.Message, "secret") {
			t.Errorf("with %q: got %+v", password, result.Problem)
		}
	}
}
