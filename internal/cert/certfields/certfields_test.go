package certfields_test

import (
	"crypto/x509"
	"strings"
	"testing"

	"github.com/trustbundle/installer/internal/cert/certfields"
	"github.com/trustbundle/installer/internal/message/printable"
	"github.com/trustbundle/installer/internal/test/testca"
)

var a = testca.Root("A")

func TestNames(t *testing.T) {
	for _, tc := range []struct {
		tag         byte
		value, want string
	}{
		{0x13, "under_score@x", "CN=under_score@x"},
		{0x0c, "a,b \x1b[2J\n\u202e", `CN=a\,b \1B[2J\0A\E2\80\AE`},
		{0x0c, strings.Repeat("é", 300), "CN=" + strings.Repeat("é", 254) + "..."},
		{0x14, "caf\xe9", "CN=café"},
		{0x1e, "\x00c\x4e\x0a", "CN=c上"},
		{0x03, "\x00\x01", "CN=#03020001"},
	} {
		f, err := certfields.Parse(a.Named(testca.CN(tc.tag, tc.value)).DER)
		if got := f.Subject.String(); err != nil || got != tc.want {
			t.Errorf("subject = %q, %v; want %q", got, err, tc.want)
		}
	}
	if x, y := certfields.Name(testca.CN(0x13, " Big  CA ")), certfields.Name(testca.CN(0x0c, "big ca")); !x.Equal(y) {
		t.Errorf("%v and %v differ", x, y)
	}
}

func FuzzParse(f *testing.F) {
	for _, c := range []*testca.Cert{a, a.Leaf(), a.Intermediate("I"), a.NegativeSerial(), a.Named(testca.CN(0x1e, "\x00A"))} {
		f.Add(c.DER)
	}
	f.Fuzz(func(t *testing.T, der []byte) {
		fields, err := certfields.Parse(der)
		if err != nil {
			return
		}
		if s := fields.Subject.String(); printable.String(s) != s {
			t.Errorf("subject %q does not print", s)
		}
		if canonical := certfields.Name(fields.Subject.Canonical()); !canonical.Equal(fields.Subject) {
			t.Errorf("the canonical form of %v is another name", fields.Subject)
		}
		profile := fields.Profile()
		if parsed, err := x509.ParseCertificate(der); err == nil {
			if !parsed.NotAfter.Equal(fields.NotAfter) || fields.Version == 3 && profile.CA && !parsed.IsCA {
				t.Errorf("crypto/x509 reads %v, CA %v; we read %v, CA %v", parsed.NotAfter, parsed.IsCA,
					fields.NotAfter, profile.CA)
			}
		}
	})
}
