package clientfit_test

import (
	"strings"
	"testing"

	"github.com/trustbundle/installer/internal/certfields"
	"github.com/trustbundle/installer/internal/clientfit"
	"github.com/trustbundle/installer/internal/testca"
)

// The real clients judge all of these roots in the end-to-end tests.
func TestWhoRefusesARoot(t *testing.T) {
	roots := testca.OddRoots()
	for name, want := range map[string]string{
		"policy constraints":                 "",
		"policy constraints, critical":       "rustls",
		"purposes, loosely critical":         "rustls",
		"70 kB":                              "rustls",
		"unique id":                          "rustls",
		"version 1":                          "",
		"version 1 spelled out":              "rustls",
		"version 2 with extensions":          "gnutls java rustls",
		"two signature algorithms":           "gnutls java rustls",
		"a NULL in one signature algorithm":  "rustls",
		"key usage twice":                    "gnutls java rustls",
		"a huge arc":                         "gnutls",
		"valid until 20450101000000.5Z":      "gnutls",
		"subject name, an x400 name":         "gnutls",
		"name constraint, a URL":             "",
		"name constraint, a URL, critical":   "java",
		"subject name, no address, critical": "gnutls java",
		"RSA 384, exponent of 17 bits":       "java",
		"RSA 4096, exponent of 17 bits":      "",
		"RSA 4096, exponent of 70 bits":      "java",
		"compressed point":                   "java",
	} {
		fields, err := certfields.Parse(roots[name].DER)
		if err != nil {
			t.Fatal(err)
		}
		var refusing []string
		for _, client := range []clientfit.Client{clientfit.GnuTLS, clientfit.Java, clientfit.OpenSSL, clientfit.Rustls} {
			if len(client.LoadFaults(fields)) > 0 {
				refusing = append(refusing, string(client))
			}
		}
		if got := strings.Join(refusing, " "); got != want {
			t.Errorf("%s: refused by %q, want %q", name, got, want)
		}
	}
}

func TestEveryFaultIsListed(t *testing.T) {
	fields, err := certfields.Parse(testca.Root("Proxy").Without(15).Without(14).DER)
	if faults := clientfit.StrictCAFaults(fields); err != nil || len(faults) != 2 {
		t.Errorf("got %q, %v", faults, err)
	}
}

func FuzzLoadFaults(f *testing.F) {
	for _, c := range testca.OddRoots() {
		if len(c.DER) < 1000 {
			f.Add(c.DER)
		}
	}
	f.Fuzz(func(t *testing.T, der []byte) {
		fields, err := certfields.Parse(der)
		if err != nil {
			return
		}
		for _, client := range []clientfit.Client{clientfit.GnuTLS, clientfit.Java, clientfit.Rustls} {
			if text := client.LoadFaults(fields).String(); len(text) > 4000 || strings.ContainsAny(text, "\x1b\n") {
				t.Errorf("%s: %q is not fit for a warning", client, text)
			}
		}
	})
}
