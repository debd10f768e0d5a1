//go:build go1.26

package fips

import (
	"crypto/fips140"
	"crypto/sha1"
)

// Enforced reports whether only approved algorithms may be used.
func Enforced() bool { return fips140.Enforced() }

// SHA1 is for file names and checksums, which protect nothing.
func SHA1(data []byte) (sum [sha1.Size]byte, err error) {
	fips140.WithoutEnforcement(func() { sum = sha1.Sum(data) })
	return sum, nil
}
