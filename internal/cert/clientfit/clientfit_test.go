package clientfit_test

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/trustbundle/installer/internal/cert/certfields"
	"github.com/trustbundle/installer/internal/cert/clientfit"
	"github.com/trustbundle/installer/internal/test/testca"
	"github.com/trustbundle/installer/internal/test/testgolden"
)

// The golden file has each root that some client cannot load, and below it those clients.
// In the end-to-end tests, the real clients judge the same roots.
func TestWhoRefusesARoot(t *testing.T) {
	roots := testca.OddRoots()
	var got strings.Builder
	for _, name := range slices.Sorted(maps.Keys(roots)) {
		fields, err := certfields.Parse(roots[name].DER)
		if err != nil {
			t.Fatalf("%s: %v", name, err)
		}
		var refusals strings.Builder
		for _, client := range []clientfit.Client{clientfit.GnuTLS, clientfit.Java, clientfit.OpenSSL, clientfit.Rustls} {
			if faults := client.LoadFaults(fields); len(faults) > 0 {
				fmt.Fprintf(&refusals, "\t%s: %s\n", client, faults)
			}
		}
		if refusals.Len() > 0 {
			got.WriteString(name + "\n" + refusals.String())
		}
	}
	testgolden.Compare(t, "testdata/roots.txt", got.String())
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
