// Package clientfit knows which TLS client refuses which certificate, and why.
//
// Its rules were measured on GnuTLS 3.7, Java 17, OpenSSL 3.0 and rustls-webpki
// 0.103, and the end-to-end tests let those clients judge them. Where data is
// malformed a rule errs towards a refusal.
package clientfit

import (
	"crypto/x509"
	"slices"
	"strings"

	"github.com/trustbundle/installer/internal/cert/certfields"
	"github.com/trustbundle/installer/internal/message/printable"
)

// A Client is a TLS library.
type Client string

// The clients. StrictOpenSSL is OpenSSL with -x509_strict, as Python 3.13 uses it.
const (
	GnuTLS        Client = "gnutls"
	Go            Client = "go"
	Java          Client = "java"
	OpenSSL       Client = "openssl"
	StrictOpenSSL Client = "strict-openssl"
	Rustls        Client = "rustls"
)

// Faults are the reasons for a refusal. A certificate with none is accepted.
type Faults []string

func (f Faults) String() string { return strings.Join(f, "; ") }

// add records a reason once. The limit keeps a message short whatever the input.
// add has too many callers in the installer to be inlined.
//
//go:noinline
func (f *Faults) add(reason string) {
	const limit = 8
	if len(*f) < limit && !slices.Contains(*f, reason) {
		*f = append(*f, reason)
	}
}

func (f *Faults) addIf(broken bool, reason string) {
	if broken {
		f.add(reason)
	}
}

// LosesWholeBundle reports whether one certificate that the client cannot load
// costs it every other in the same file.
func (c Client) LosesWholeBundle() bool { return c == GnuTLS || c == Java || c == Rustls }

// LoadFaults says why the client cannot load a certificate as a trusted one.
// OpenSSL loads whatever [certfields.Parse] accepts.
func (c Client) LoadFaults(f certfields.Fields) Faults {
	switch c {
	case GnuTLS:
		return gnutlsLoadFaults(f)
	case Java:
		return javaLoadFaults(f)
	case Rustls:
		return rustlsLoadFaults(f)
	case Go:
		if _, err := x509.ParseCertificate(f.Raw); err != nil {
			return Faults{printable.String(err.Error())}
		}
	}
	return nil
}

// Reasons that several clients share.
const (
	earlyExtensions     = "it has extensions but is not of version 3"
	earlyUniqueID       = "it has a unique identifier but is of version 1"
	repeatedExtension   = "it has one extension twice"
	differingAlgorithms = "it names two different signature algorithms"
)
