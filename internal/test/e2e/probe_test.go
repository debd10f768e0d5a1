package e2e

import (
	"crypto/x509"
	"encoding/json"
	"fmt"
	"maps"
	"net"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"github.com/trustbundle/installer/internal/probe"
	"github.com/trustbundle/installer/internal/test/testca"
)

func TestProbeAgreesWithOpenSSL(t *testing.T) {
	type certs = []*testca.Cert
	expired := testca.Valid(-9*testca.Day, -testca.Day)
	withURL := func(c *x509.Certificate) { c.IssuingCertificateURL = []string{"http://ca.example/issuing.crt"} }
	forAnotherName := func(c *x509.Certificate) { c.DNSNames = []string{"a.test"} }
	forClients := func(c *x509.Certificate) { c.ExtKeyUsage = []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth} }
	root, other := testca.Root("Root"), testca.Root("Other")
	issuing := root.Intermediate("Issuing")
	lapsed := testca.RootWithKey("Root", root.Key, expired)

	tests := []struct {
		name          string
		sent, trusted certs
		// wantFailure is a pattern, or "" if the chain is good.
		wantFailure string
	}{
		{name: "full chain", sent: certs{issuing.Leaf(), issuing}, trusted: certs{root}},
		{name: "intermediate in the bundle", sent: certs{issuing.Leaf()}, trusted: certs{root, issuing}},
		{name: "expired and renewed root", sent: certs{root.Leaf()}, trusted: certs{lapsed, root}},
		{
			name: "unknown issuer", sent: certs{issuing.Leaf(), issuing}, trusted: certs{other},
			wantFailure: `unknown-issuer.*"CN=Root" is not in the bundle`,
		},
		{
			name: "unknown root, sent", sent: certs{root.Leaf(), root}, trusted: certs{other},
			wantFailure: `unknown-issuer.*"CN=Root" is not in the bundle`,
		},
		{
			name: "same name, other key", sent: certs{root.Leaf()}, trusted: certs{testca.Root("Root")},
			wantFailure: `wrong-key.*another key`,
		},
		{
			name: "gap below the root", sent: certs{issuing.Leaf(), root}, trusted: certs{root},
			wantFailure: `missing-intermediate.*"CN=Issuing"`,
		},
		{
			name: "leaf alone, with a URL", sent: certs{issuing.Leaf(withURL)}, trusted: certs{root},
			wantFailure: `missing-intermediate.*"CN=Issuing"`,
		},
		{
			name: "leaf alone", sent: certs{issuing.Leaf()}, trusted: certs{root},
			wantFailure: `omits an intermediate`,
		},
		{
			name: "only the intermediate", sent: certs{issuing.Leaf(), issuing}, trusted: certs{issuing},
			wantFailure: `intermediate-only.*Go accepts and OpenSSL does not`,
		},
		{
			name: "expired leaf", sent: certs{root.Leaf(expired)}, trusted: certs{root},
			wantFailure: `expired.*"CN=localhost"`,
		},
		{
			name: "expired root", sent: certs{issuing.Leaf(), issuing}, trusted: certs{lapsed, issuing},
			wantFailure: `expired.*"CN=Root"`,
		},
		{
			name: "not yet valid", sent: certs{root.Leaf(testca.Valid(testca.Day, 9*testca.Day))}, trusted: certs{root},
			wantFailure: `not-yet-valid`,
		},
		{
			name: "wrong name", sent: certs{root.Leaf(forAnotherName)}, trusted: certs{root},
			wantFailure: `name-mismatch.*a\.test`,
		},
		{
			name: "not for servers", sent: certs{root.Leaf(forClients)}, trusted: certs{root},
			wantFailure: `invalid-chain`,
		},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			sh := newShell(t)
			file := sh.Write("chain.pem", testca.PEM(test.sent...))
			bundle := sh.Write("bundle.pem", testca.PEM(test.trusted...))
			isGood := test.wantFailure == ""
			for _, target := range []string{test.sent[0].Serve(t, test.sent[1:]...), "--chain=" + file} {
				probe := []string{"trustctl", "probe", target, "--bundle", bundle, "--server-name=localhost"}
				if isGood {
					sh.Contains(sh.Run(probe...), "CN=Root  (in the bundle")
				} else {
					sh.Fails(test.wantFailure, probe...)
				}
			}
			r := sh.Try("openssl", "verify", "-trusted", bundle, "-untrusted", file,
				"-purpose", "sslserver", "-verify_hostname", "localhost", file)
			if (r.Code == 0) != isGood {
				t.Errorf("OpenSSL disagrees: %s%s", r.Stdout, r.Stderr)
			}
		})
	}
}

func TestProbeForeseesEachClient(t *testing.T) {
	sh := newShell(t)
	chains := oddChains(sh)
	names := slices.Sorted(maps.Keys(chains))
	var trials []trial
	foreseen := map[string][]probe.Verdict{}
	// The quick tests have the causes for the chains that Go can make.
	wantCauses := map[string]probe.Code{"root with Ed448": "refused-by-go", "root with RSA-PSS": "refused-by-go"}
	for i, name := range names {
		chain := chains[name]
		bundle := sh.Write(fmt.Sprint(i, ".pem"), testca.PEM(chain.Trusted...))
		port := portOf(chain.Sent[0].Serve(t, chain.Sent[1:]...))
		trials = append(trials, trial{bundle, port})

		var result probe.Result
		probe := sh.Try("trustctl", "probe", "--json", "https://localhost:"+port+"/", "--bundle", bundle)
		sh.Check(json.Unmarshal([]byte(probe.Stdout), &result))
		hasWrongCause := wantCauses[name] != "" && result.Problem.Code != wantCauses[name]
		if len(result.Clients) == 0 || hasWrongCause {
			t.Fatalf("%s: %+v", name, result.Problem)
		}
		for _, v := range result.Clients {
			foreseen[string(v.Client)] = append(foreseen[string(v.Client)], v)
		}
	}
	for client, ours := range foreseen {
		for i, theirs := range askClient(sh, client, trials) {
			if ours[i].Accepts != (theirs == "ok") {
				t.Errorf("%s, %s: we say %q, and it says %q", names[i], client, ours[i].Reasons, theirs)
			}
		}
	}
	t.Logf("%d chains, %d clients", len(names), len(foreseen))
}

func TestProbeOfAPortWithoutTLS(t *testing.T) {
	sh := newShell(t)
	probe := []string{"trustctl", "probe", "--bundle", sh.Write("ca.pem", testca.Root("CA").PEM())}
	plain := httptest.NewServer(nil)
	defer plain.Close()
	sh.Fails("does not speak TLS", append(probe, plain.Listener.Addr().String())...)

	silent := must(new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0"))
	sh.Fails("timeout", append(probe, silent.Addr().String(), "--timeout=200ms")...)
	sh.Check(silent.Close())
	sh.Fails("QUIC.*\n.*cannot connect", append(probe, silent.Addr().String())...)
}

func TestColourAndASummaryAreOnlyForATerminal(t *testing.T) {
	sh := newShell(t).With("TERM=xterm", "NO_COLOR=")
	sh.Write("ca.pem", testca.Root("CA").PEM())
	onTerminal := []string{"script", "-qec", "trustctl inspect ca.pem", "/dev/null"}
	sh.Contains(sh.Run(onTerminal...), "\x1b[1mSUBJECT")
	injecting := "trustctl inject --ca ca.pem " + inRepo("testdata/deployment.yaml") + " >out.yaml"
	sh.Contains(sh.Run("script", "-qec", injecting, "/dev/null"), "wired 1 container in 1 Pod template")
	if out := sh.With("NO_COLOR=1").Run(onTerminal...) + sh.Run("trustctl", "inspect", "ca.pem"); strings.Contains(out, "\x1b") {
		t.Errorf("colour in %q", out)
	}
}
