package trustbundle_test

import (
	"crypto/x509"
	"crypto/x509/pkix"
	"maps"
	"strings"
	"testing"
	"time"

	"github.com/trustbundle/installer/internal/test/testca"
)

func TestWarnings(t *testing.T) {
	const day, keyID, keyUsage = testca.Day, 14, 15
	type certs = []*testca.Cert
	root := testca.Root("Root")
	issuing := root.Intermediate("Issuing")
	notCritical := func(c *x509.Certificate) {
		c.ExtraExtensions = []pkix.Extension{{Id: []int{2, 5, 29, 19}, Value: []byte{0x30, 3, 1, 1, 0xff}}}
	}
	sameID := func(c *x509.Certificate) { c.SubjectKeyId = []byte{1} }
	version1 := func(tbs [][]byte) [][]byte { return tbs[1:7] }
	const strict = "refused-by-strict-openssl"
	onlyForCRLs := func(c *x509.Certificate) { c.KeyUsage = x509.KeyUsageCRLSign }
	type counts = map[string]int
	tests := []struct {
		name  string
		certs certs
		want  counts
	}{
		{"a good chain", certs{root, issuing}, nil},
		{"expired", certs{testca.Root("A", testca.Valid(-2*day, -day))}, counts{"expired": 1}},
		{"not yet valid", certs{testca.Root("A", testca.Valid(day, 99*day))}, counts{"not-yet-valid": 1}},
		{"29 days left", certs{testca.Root("A", testca.Valid(-day, 29*day))}, counts{"expiring-soon": 1}},
		{"31 days left", certs{testca.Root("A", testca.Valid(-day, 31*day))}, nil},
		{"a leaf", certs{root.Leaf()}, counts{"not-a-ca": 1}},
		{"may not sign", certs{testca.Root("A", onlyForCRLs)}, counts{"not-a-ca": 1}},
		{"no root", certs{issuing}, counts{"missing-root": 1}},
		{"a root with another key", certs{issuing, testca.Root("Root")}, counts{"missing-root": 1}},
		{"negative serial", certs{root.NegativeSerial()}, counts{"refused-by-go": 1}},
		{"underscore", certs{root.Named(testca.CN(0x13, "a_b"))}, counts{"refused-by-go": 1}},
		{"no key usage", certs{root.Without(keyUsage)}, counts{strict: 1}},
		{"not critical", certs{testca.Root("A", notCritical)}, counts{strict: 1}},
		{"version 1", certs{root.Edit(version1)}, counts{strict: 1}},
		{"twins with key ids", certs{root, testca.Root("Root")}, nil},
		{"twins with one key id", certs{testca.Root("A", sameID), testca.Root("a", sameID)}, counts{"ambiguous-subject": 1}},
		{
			"twins without key ids",
			certs{root.Without(keyID), testca.Root("Root").Without(keyID)},
			counts{"ambiguous-subject": 1, strict: 2},
		},
		{"a renewal", certs{root, testca.RootWithKey("Root", root.Key)}, nil},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			got := counts{}
			for _, w := range bundleOf(t, test.certs...).Warnings(time.Now()) {
				got[string(w.Code)]++
			}
			if !maps.Equal(got, test.want) {
				t.Errorf("the warnings are %v, want %v", got, test.want)
			}
		})
	}
}

func TestWarningsOfOneCodeAreBounded(t *testing.T) {
	leaf := testca.Root("Root").Leaf().DER
	var leaves []*testca.Cert
	for i := range 2005 {
		leaves = append(leaves, &testca.Cert{DER: append(leaf[:len(leaf)-2:len(leaf)-2], byte(i>>8), byte(i))})
	}
	if w := bundleOf(t, leaves...).Warnings(time.Now()); len(w) != 2001 || !strings.Contains(w[2000].Message, "5 more") {
		t.Errorf("%d warnings, the last %v", len(w), w[len(w)-1])
	}
}
