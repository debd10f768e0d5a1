package probe

import (
	"bytes"
	"crypto/x509"
	"errors"
	"slices"

	"github.com/trustbundle/installer/internal/cert/fips"
)

// These keep a hostile chain from costing more than a moment.
const (
	mostSignatures = 2000
	mostSteps      = 20_000
	mostPaths      = 64
)

// A signature is what Go can tell about one.
type signature int

const (
	invalid signature = iota
	valid
	uncheckable // Go lacks the issuer's key or the algorithm
)

func checkSignature(child, issuer *cert) signature {
	if child.X509 == nil {
		return uncheckable
	}
	signer := issuer.X509
	if key := issuer.RSAKey(); key != nil {
		signer = &x509.Certificate{PublicKey: key} // also where Go does not read the certificate's
	}
	if signer == nil || signer.PublicKey == nil {
		return uncheckable
	}
	switch err := fips.CheckSignature(child.X509, signer); {
	case err == nil:
		return valid
	case errors.Is(err, x509.ErrUnsupportedAlgorithm), errors.As(err, new(x509.InsecureAlgorithmError)):
		return uncheckable
	}
	return invalid
}

// issuersOf returns the certificates that may have signed c: the bundle's first,
// and of each side the ones that are valid now first.
func (e *examination) issuersOf(c *cert) []*cert {
	if issuers, known := e.issuers[c]; known {
		return issuers
	}
	var issuers []*cert
	for _, candidate := range e.all {
		if candidate == c || !candidate.Subject.Equal(c.Issuer) || e.signatures == mostSignatures {
			continue
		}
		e.signatures++
		id, wanted := candidate.Profile().KeyID, c.Profile().AuthorityKeyID
		idsAgree := len(id) == 0 || len(wanted) == 0 || bytes.Equal(id, wanted)
		if s := checkSignature(c, candidate); s == valid || s == uncheckable && idsAgree {
			issuers = append(issuers, candidate)
		}
	}
	rank := func(c *cert) (n int) {
		if !c.inBundle {
			n += 2
		}
		if !c.ValidAt(e.now) {
			n++
		}
		return n
	}
	slices.SortStableFunc(issuers, func(a, b *cert) int { return rank(a) - rank(b) })
	e.issuers[c] = issuers
	return issuers
}

// walk follows names and signatures upwards, overlooking every other fault. It
// returns the paths that end in the bundle, and the first that can go no further.
func (e *examination) walk() (anchored [][]*cert, deadEnd []*cert) {
	steps := 0
	var extend func(path []*cert)
	extend = func(path []*cert) {
		steps++
		top := path[len(path)-1]
		if top.inBundle {
			anchored = append(anchored, slices.Clone(path))
		}
		for _, issuer := range e.issuersOf(top) {
			isDone := top.inBundle && top.isRoot() || steps > mostSteps || len(anchored) >= mostPaths
			if !isDone && !slices.Contains(path, issuer) {
				extend(append(path, issuer))
			}
		}
		if deadEnd == nil {
			deadEnd = slices.Clone(path)
		}
	}
	extend(e.sent[:1:1])
	return anchored, deadEnd
}

// pathToShow returns the one that comes nearest to being trusted.
func (e *examination) pathToShow(anchored [][]*cert, deadEnd []*cert) []*cert {
	rooted := slices.DeleteFunc(slices.Clone(anchored), func(path []*cert) bool { return !path[len(path)-1].isRoot() })
	for _, path := range rooted {
		if e.checkDates(path) == nil {
			return path
		}
	}
	if len(rooted) > 0 {
		return rooted[0]
	}
	return deadEnd
}
