// Package distrust says which certificates a user has asked to be rid of.
package distrust

import (
	"bytes"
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
	sums  []Sum
	whole []identity
}

type identity struct {
	sum          Sum
	subject, key []byte
}

// NewList returns the list of some sums, and of some certificates in DER.
func NewList(sums []Sum, certificates [][]byte) List {
	list := List{sums: slices.Clone(sums)}
	for _, der := range certificates {
		sum := sha256.Sum256(der)
		list.sums = append(list.sums, sum)
		if fields, err := certfields.Parse(der); err == nil {
			_, key := fields.Key()
			list.whole = append(list.whole, identity{sum: sum, subject: fields.Subject.Canonical(), key: key})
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
	if len(l.whole) == 0 {
		return items
	}
	fields, err := certfields.Parse(der)
	if err != nil {
		return items
	}
	_, key := fields.Key()
	for _, item := range l.whole {
		if item.sum != sum && bytes.Equal(item.key, key) && bytes.Equal(item.subject, fields.Subject.Canonical()) {
			items = append(items, item.sum)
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
