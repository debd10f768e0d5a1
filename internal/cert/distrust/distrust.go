// Package distrust says which certificates a user has asked to be rid of.
package distrust

import (
	"crypto/sha256"
	"slices"

	"github.com/trustbundle/installer/internal/cert/certfields"
)

// A Sum is the SHA-256 of a certificate.
type Sum = [sha256.Size]byte

// A List holds distrusted certificates. The zero List is empty.
//
// A SHA-256 stands for one certificate. A whole certificate stands for every one with its
// subject and its key, since a CA that was issued again or cross-signed vouches for the same servers.
type List struct {
	sums       []Sum
	identities []Identity
}

// An Identity is all that a list keeps of a whole certificate.
type Identity struct{ Sum, SubjectAndKey Sum }

// SubjectAndKeyOf returns a hash of those two parts of a certificate, or zero if it cannot be parsed.
// Wired Pods hold such hashes, so what is hashed never changes.
func SubjectAndKeyOf(der []byte) Sum {
	fields, err := certfields.Parse(der)
	if err != nil {
		return Sum{}
	}
	_, key := fields.Key()
	subject := sha256.Sum256(fields.Subject.Canonical())
	return sha256.Sum256(append(subject[:], key...))
}

// NewList returns the list of some sums, and of some whole certificates.
func NewList(sums []Sum, identities []Identity) List {
	list := List{sums: slices.Clone(sums)}
	for _, identity := range identities {
		list.sums = append(list.sums, identity.Sum)
		if identity.SubjectAndKey != (Sum{}) {
			list.identities = append(list.identities, identity)
		}
	}
	return list
}

// IsEmpty reports whether nothing is distrusted.
func (l List) IsEmpty() bool { return len(l.sums) == 0 }

// Sums returns that of each item once, in the order in which the items were given.
func (l List) Sums() (sums []Sum) {
	for _, sum := range l.sums {
		if !slices.Contains(sums, sum) {
			sums = append(sums, sum)
		}
	}
	return sums
}

// Matches returns the sums of the items that stand for a certificate.
func (l List) Matches(sum Sum, der []byte) (items []Sum) {
	if slices.Contains(l.sums, sum) {
		items = append(items, sum)
	}
	if len(l.identities) == 0 {
		return items
	}
	subjectAndKey := SubjectAndKeyOf(der)
	for _, item := range l.identities {
		if item.Sum != sum && item.SubjectAndKey == subjectAndKey {
			items = append(items, item.Sum)
		}
	}
	return items
}

// Has reports whether a certificate is distrusted.
func (l List) Has(sum Sum, der []byte) bool { return len(l.Matches(sum, der)) > 0 }

// With returns the list with some more sums.
func (l List) With(sums []Sum) List {
	l.sums = slices.Concat(l.sums, sums)
	return l
}
