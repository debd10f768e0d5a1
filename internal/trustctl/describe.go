package trustctl

import (
	"cmp"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/rsa"
	"crypto/x509"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/trustbundle/installer/internal/cert/fips"
	"github.com/trustbundle/installer/trustbundle"
)

// A description is a certificate as inspect and diff show it.
type description struct {
	Fingerprint   trustbundle.Fingerprint `json:"fingerprint"`
	Subject       string                  `json:"subject"`
	Issuer        string                  `json:"issuer"`
	Kind          kind                    `json:"kind"`
	Key           string                  `json:"key"`
	NotBefore     time.Time               `json:"notBefore"`
	NotAfter      time.Time               `json:"notAfter"`
	SelfSignature verdict                 `json:"selfSignature,omitempty"` // of a root

	identity identity
}

// An identity is what a renewal keeps.
type identity struct{ subject, publicKey string }

type kind string

const (
	kindRoot         kind = "root"
	kindIntermediate kind = "intermediate"
	kindLeaf         kind = "leaf"
)

type verdict string

const (
	signatureValid     verdict = "valid"
	signatureInvalid   verdict = "invalid"
	signatureUnchecked verdict = "unchecked" // Go cannot parse it, or lacks the algorithm
)

// describe returns the certificates in the order of their subjects.
func describe(b trustbundle.Bundle) []description {
	all := make([]description, 0, b.Len())
	for c := range b.All() {
		d := description{
			Fingerprint: c.Fingerprint(), Subject: c.Subject(), Issuer: c.Issuer(), Kind: kindLeaf,
			Key: keyType(c.PublicKeyInfo()), NotBefore: c.NotBefore(), NotAfter: c.NotAfter(),
			identity: identity{string(c.CanonicalSubject()), string(c.PublicKeyInfo())},
		}
		switch {
		case c.IsCA() && c.IsSelfIssued():
			d.Kind, d.SelfSignature = kindRoot, checkSelfSignature(c)
		case c.IsCA():
			d.Kind = kindIntermediate
		}
		all = append(all, d)
	}
	slices.SortStableFunc(all, func(a, b description) int {
		return cmp.Or(cmp.Compare(a.Subject, b.Subject), a.NotAfter.Compare(b.NotAfter))
	})
	return all
}

func keyType(subjectPublicKeyInfo []byte) string {
	key, _ := x509.ParsePKIXPublicKey(subjectPublicKeyInfo)
	switch key := key.(type) {
	case *rsa.PublicKey:
		return fmt.Sprintf("RSA %d", key.N.BitLen())
	case *ecdsa.PublicKey:
		return "ECDSA " + key.Curve.Params().Name
	case ed25519.PublicKey:
		return "Ed25519"
	}
	return "other"
}

func checkSelfSignature(c trustbundle.Certificate) verdict {
	root, err := c.X509()
	if err != nil {
		return signatureUnchecked
	}
	switch err := fips.CheckSignature(root, root); {
	case err == nil:
		return signatureValid
	case errors.Is(err, x509.ErrUnsupportedAlgorithm), errors.As(err, new(x509.InsecureAlgorithmError)):
		return signatureUnchecked
	}
	return signatureInvalid
}

// shortFingerprint is enough to tell certificates apart by eye.
func shortFingerprint(f trustbundle.Fingerprint) string { return fmt.Sprintf("%x", f[:8]) }
