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

	"github.com/trustbundle/installer/internal/diagnose"
	"github.com/trustbundle/installer/internal/testca"
)

func TestProbeAgreesWithOpenSSL(t *testing.T) {
	type chain = []*testca.Cert
	const day = testca.Day
	root, other := testca.Root("Root"), testca.Root("Other")
	issuing := root.Intermediate("Issuing")
	lapsed := testca.RootWithKey("Root", root.Key, testca.Valid(-9*day, -day))
	withURL := func(c *x509.Certificate) { c.IssuingCertificateURL = []string{"http://ca.example/issuing.crt"} }
	for name, tc := range map[string]struct {
		sent    chain
		trusted string
		want    string // in the failure; "" for none
	}{
		"full chain":                 {chain{issuing.Leaf(), issuing}, root.PEM(), ""},
		"intermediate in the bundle": {chain{issuing.Leaf()}, root.PEM() + issuing.PEM(), ""},
		"expired and renewed root":   {chain{root.Leaf()}, lapsed.PEM() + root.PEM(), ""},
		"unknown issuer":             {chain{issuing.Leaf(), issuing}, other.PEM(), `unknown-issuer.*"CN=Root" is not in the bundle`},
		"unknown root, sent":         {chain{root.Leaf(), root}, other.PEM(), `unknown-issuer.*"CN=Root" is not in the bundle`},
		"same name, other key":       {chain{root.Leaf()}, testca.Root("Root").PEM(), `wrong-key.*another key`},
		"gap below the root":         {chain{issuing.Leaf(), root}, root.PEM(), `missing-intermediate.*"CN=Issuing"`},
		"leaf alone, with a URL":     {chain{issuing.Leaf(withURL)}, root.PEM(), `missing-intermediate.*"CN=Issuing"`},
		"leaf alone":                 {chain{issuing.Leaf()}, root.PEM(), `omits an intermediate`},
		"only the intermediate":      {chain{issuing.Leaf(), issuing}, issuing.PEM(), `intermediate-only.*Go accepts and OpenSSL does not`},
		"expired leaf":               {chain{root.Leaf(testca.Valid(-9*day, -day))}, root.PEM(), `expired.*"CN=localhost"`},
		"expired root":               {chain{issuing.Leaf(), issuing}, lapsed.PEM() + issuing.PEM(), `expired.*"CN=Root"`},
		"not yet valid":              {chain{root.Leaf(testca.Valid(day, 9*day))}, root.PEM(), `not-yet-valid`},
		"wrong name":                 {chain{root.Leaf(func(c *x509.Certificate) { c.DNSNames = []string{"a.test"} })}, root.PEM(), `name-mismatch.*a\.test`},
		"not for servers":            {chain{root.Leaf(func(c *x509.Certificate) { c.ExtKeyUsage[0] = x509.ExtKeyUsageClientAuth })}, root.PEM(), `invalid-chain`},
	} {
		t.Run(name, func(t *testing.T) {
			sh := newShell(t)
			var sent strings.Builder
			for _, c := range tc.sent {
				sent.WriteString(c.PEM())
			}
			file, bundle := sh.Write("chain.pem", sent.String()), sh.Write("bundle.pem", tc.trusted)
			for _, target := range []string{tc.sent[0].Serve(t, tc.sent[1:]...), "--chain=" + file} {
				if args := []string{"trustctl", "probe", target, "--bundle", bundle, "--server-name=localhost"}; tc.want == "" {
					sh.Contains(sh.Run(args...), "CN=Root  (in the bundle")
				} else {
					sh.Fails(tc.want, args...)
				}
			}
			r := sh.Try("openssl", "verify", "-trusted", bundle, "-untrusted", file, "-purpose", "sslserver", "-verify_hostname", "localhost", file)
			if (r.Code == 0) != (tc.want == "") {
				t.Errorf("OpenSSL disagrees: %s%s", r.Stdout, r.Stderr)
			}
		})
	}
}

func TestProbeForeseesEachClient(t *testing.T) {
	sh := newShell(t)
	cases := chainCases(sh)
	names := slices.Sorted(maps.Keys(cases))
	var trials []trial
	foreseen := map[string][]diagnose.Verdict{}
	causes := map[string]diagnose.Code{
		"root with Ed448": "refused-by-go", "root with RSA-PSS": "refused-by-go", "renewal only sent": "expired",
		"20 intermediates, expired": "expired", "loop": "unknown-issuer", "another key": "wrong-key",
	}
	for i, name := range names {
		c := cases[name]
		trials = append(trials, trial{sh.Write(fmt.Sprint(i, ".pem"), testca.PEM(c.trusted...)), portOf(c.sent[0].Serve(t, c.sent[1:]...))})
		var result diagnose.Result
		sh.Check(json.Unmarshal([]byte(sh.Try("trustctl", "probe", "--json", "https://localhost:"+trials[i].port+"/", "--bundle", trials[i].bundle).Stdout), &result))
		if len(result.Clients) == 0 || causes[name] != "" && result.Problem.Code != causes[name] {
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
	sh.Contains(sh.Run("script", "-qec", "trustctl inject --ca ca.pem "+inRepo("testdata/deployment.yaml")+" >out.yaml", "/dev/null"), "wired 1 container in 1 Pod template")
	if out := sh.With("NO_COLOR=1").Run(onTerminal...) + sh.Run("trustctl", "inspect", "ca.pem"); strings.Contains(out, "\x1b") {
		t.Errorf("colour in %q", out)
	}
}
