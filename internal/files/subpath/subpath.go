// Package subpath compares the paths of a container, which are cleaned and have forward slashes.
package subpath

import (
	"slices"
	"strings"
)

// IsWithin reports whether p is at or below dir. It compares by element, so
// /etc/ssl/certs2 is not within /etc/ssl/certs.
// Like the next one, it has too many callers in the installer to be inlined.
//
//go:noinline
func IsWithin(p, dir string) bool {
	rest, hasPrefix := strings.CutPrefix(p, dir)
	return hasPrefix && (rest == "" || rest[0] == '/' || dir == "/")
}

// IsWithinAny reports whether p is at or below one of dirs.
//
//go:noinline
func IsWithinAny(p string, dirs []string) bool {
	return slices.ContainsFunc(dirs, func(dir string) bool { return IsWithin(p, dir) })
}

// Overlap reports whether one of two paths is within the other.
func Overlap(a, b string) bool { return IsWithin(a, b) || IsWithin(b, a) }
