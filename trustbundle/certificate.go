package trustbundle

import (
	"bytes"
	"crypto/x509"
	"strconv"
	"time"

	"github.com/trustbundle/installer/internal/cert/certfields"
	"github.com/trustbundle/installer/internal/message/printable"
)

// A Certificate is one member of a [Bundle]. It is immutable.
type Certificate struct {
	fingerprint Fingerprint
	der         []byte
	origin      origin
}

// DER returns a copy of the certificate's encoding.
func (c Certificate) DER() []byte { return bytes.Clone(c.der) }

// Fingerprint returns the SHA-256 of the certificate's DER.
func (c Certificate) Fingerprint() Fingerprint { return c.fingerprint }

// X509 parses the certificate. It fails for the few that OpenSSL uses and
// crypto/x509 refuses, such as old roots with a negative serial number.
func (c Certificate) X509() (*x509.Certificate, error) { return x509.ParseCertificate(c.DER()) }

// Subject returns the subject as RFC 4514 writes it, also where X509 fails.
// Characters that do not print are escaped, and it is cut after 512 bytes.
func (c Certificate) Subject() string { return c.fields().Subject.String() }

// Issuer returns the issuer's name, as [Certificate.Subject] does the subject.
func (c Certificate) Issuer() string { return c.fields().Issuer.String() }

// CanonicalSubject returns the subject in the form that OpenSSL compares: the
// same for two names that differ only in encoding, letter case or spacing.
func (c Certificate) CanonicalSubject() []byte { return c.fields().Subject.Canonical() }

// PublicKeyInfo returns a copy of the DER of the SubjectPublicKeyInfo.
func (c Certificate) PublicKeyInfo() []byte { return bytes.Clone(c.fields().PublicKey) }

// IsCA reports whether clients let it sign certificates.
func (c Certificate) IsCA() bool { return c.fields().Profile().CA }

// IsSelfIssued reports whether it names itself as its issuer, as a root does.
// Its signature is not checked.
func (c Certificate) IsSelfIssued() bool { return c.fields().Profile().SelfIssued }

// NotBefore returns the start of the validity period, also where X509 fails.
func (c Certificate) NotBefore() time.Time { return c.fields().NotBefore }

// NotAfter returns the end of the validity period, also where X509 fails.
func (c Certificate) NotAfter() time.Time { return c.fields().NotAfter }

func (c Certificate) fields() certfields.Fields {
	f, _ := certfields.Parse(c.der) // it passed when it was decoded
	return f
}

// describe names the certificate in a message.
func (c Certificate) describe() string {
	name := `"` + c.Subject() + `"`
	if place := c.origin.String(); place != "" {
		return place + ": " + name
	}
	return name
}

// An origin is a place in an input. Either part may be unknown.
type origin struct {
	path string
	line int
}

func (o origin) String() string {
	switch {
	case o.line == 0:
		return printable.String(o.path)
	case o.path == "":
		return "line " + strconv.Itoa(o.line)
	}
	return printable.String(o.path) + ":" + strconv.Itoa(o.line)
}
