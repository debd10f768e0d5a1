package trustbundle

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"crypto/x509"
	"encoding/hex"
	"iter"
	"slices"

	"github.com/trustbundle/installer/internal/cert/certfile"
)

// A Bundle is an immutable set of certificates, safe to copy and to share
// between goroutines. The zero Bundle is empty.
type Bundle struct {
	certs   []Certificate // sorted by fingerprint, without repeats
	notes   []Warning     // what decoding left out
	skipped []Skipped     // what reading passed over, unless a Loader has returned that
}

// newBundle leaves certs as they are.
func newBundle(certs []Certificate, notes []Warning) Bundle {
	// To sort pointers moves less, and spares the installer one more copy of the sorting code.
	order := make([]*Certificate, len(certs))
	for i := range certs {
		order[i] = &certs[i]
	}
	slices.SortFunc(order, func(a, b *Certificate) int {
		if c := bytes.Compare(a.fingerprint[:], b.fingerprint[:]); c != 0 {
			return c
		}
		return cmp.Or(cmp.Compare(a.origin.path, b.origin.path), cmp.Compare(a.origin.line, b.origin.line))
	})
	order = slices.CompactFunc(order, func(a, b *Certificate) bool { return a.fingerprint == b.fingerprint })
	bundle := Bundle{certs: slices.Grow([]Certificate(nil), len(order)), notes: notes}
	for _, c := range order {
		bundle.certs = append(bundle.certs, *c)
	}
	return bundle
}

func sameCertificate(a, b Certificate) bool { return a.fingerprint == b.fingerprint }

// Merge returns the union of bundles.
func Merge(bundles ...Bundle) Bundle {
	size := 0
	for _, b := range bundles {
		size += b.Len()
	}
	certs := make([]Certificate, 0, size)
	var notes []Warning
	var skipped []Skipped
	for _, b := range bundles {
		certs = append(certs, b.certs...)
		notes = append(notes, b.notes...)
		skipped = append(skipped, b.skipped...)
	}
	merged := newBundle(certs, distinct(notes))
	merged.skipped = distinct(skipped)
	return merged
}

// distinct removes repeats in place, and keeps the order.
func distinct[T comparable](items []T) []T {
	seen := map[T]bool{}
	return slices.DeleteFunc(items, func(item T) bool {
		repeated := seen[item]
		seen[item] = true
		return repeated
	})
}

// Len returns the number of certificates.
func (b Bundle) Len() int { return len(b.certs) }

// All yields the certificates in the order of their fingerprints.
func (b Bundle) All() iter.Seq[Certificate] { return slices.Values(b.certs) }

// Equal reports whether the two hold the same certificates.
func (b Bundle) Equal(other Bundle) bool {
	return slices.EqualFunc(b.certs, other.certs, sameCertificate)
}

// Fingerprint returns the nvcf-trust-bundle-v1 fingerprint, which NVCF's
// control plane computes too. It is the SHA-256 of the line
// "nvcf-trust-bundle-v1" and then one line for each certificate: its
// fingerprint in lower-case hexadecimal, sorted. Every line ends in LF.
func (b Bundle) Fingerprint() BundleFingerprint {
	h := sha256.New()
	h.Write([]byte("nvcf-trust-bundle-v1\n"))
	var line []byte
	for i := range b.certs {
		line = append(hex.AppendEncode(line[:0], b.certs[i].fingerprint[:]), '\n')
		h.Write(line)
	}
	return BundleFingerprint(h.Sum(nil))
}

// PEM returns the canonical encoding: bare CERTIFICATE blocks of 64 columns
// with LF line endings, in the order of their fingerprints.
func (b Bundle) PEM() []byte {
	var pem []byte
	for der := range b.ders() {
		pem = certfile.AppendPEM(pem, der)
	}
	return pem
}

// CertPool returns a new pool of the certificates. It lacks any that
// crypto/x509 refuses; [Bundle.Warnings] names those.
func (b Bundle) CertPool() *x509.CertPool {
	pool := x509.NewCertPool()
	for c := range b.All() {
		if parsed, err := c.X509(); err == nil {
			pool.AddCert(parsed)
		}
	}
	return pool
}

func (b Bundle) ders() iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		for _, c := range b.certs {
			if !yield(c.der) {
				return
			}
		}
	}
}

func (b Bundle) contains(f Fingerprint) bool {
	_, found := slices.BinarySearchFunc(b.certs, f, func(c Certificate, f Fingerprint) int {
		return bytes.Compare(c.fingerprint[:], f[:])
	})
	return found
}

func (b Bundle) without(drop func(Certificate) bool) Bundle {
	b.certs = slices.DeleteFunc(slices.Clone(b.certs), drop)
	return b
}
