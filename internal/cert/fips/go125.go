//go:build !go1.26

package fips

import (
	"crypto/sha1"
	"os"
	"strings"
)

// Enforced reports whether only approved algorithms may be used.
func Enforced() bool { return strings.Contains(os.Getenv("GODEBUG"), "fips140=only") }

// SHA1 is for file names and checksums, which protect nothing. Before Go 1.26 there
// is no way to say so, and it fails where the setting is enforced.
func SHA1(data []byte) ([sha1.Size]byte, error) {
	if Enforced() {
		return [sha1.Size]byte{}, ErrForbidden
	}
	return sha1.Sum(data), nil
}
