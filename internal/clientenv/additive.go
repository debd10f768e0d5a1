package clientenv

import (
	"path"
	"slices"
	"strings"
)

// OwnDir is where an image or a container has the files that our variables name.
const OwnDir = "/etc/trustbundle"

// VariablesDir is the directory in [OwnDir] that has a file for each variable.
const VariablesDir = "env"

// OwnValue returns the value that leads the variable to its own file, in a store at dir.
func (v Variable) OwnValue(dir string) string {
	file := path.Join(dir, VariablesDir, v.Name)
	if v.Target == TheJavaStore {
		return "@" + file
	}
	return file
}

// Mirrors returns the directories that an overlay has a copy of: the usual ones,
// with some more and without some others. None of them is inside another.
func Mirrors(with, without []string) (dirs []string) {
	usual := []string{"/etc/ssl/certs", "/usr/local/share/ca-certificates", "/etc/pki/ca-trust", "/var/lib/ca-certificates", "/etc/pki/trust"}
	for _, dir := range slices.Concat(usual, with) {
		overlapsOne := slices.ContainsFunc(dirs, func(other string) bool { return Overlap(dir, other) })
		if !overlapsOne && !slices.Contains(without, dir) {
			dirs = append(dirs, dir)
		}
	}
	return dirs
}

// IsWithin compares cleaned paths by element: /etc/ssl/certs2 is not within /etc/ssl/certs.
func IsWithin(p, dir string) bool {
	rest, hasPrefix := strings.CutPrefix(p, dir)
	return hasPrefix && (rest == "" || rest[0] == '/' || dir == "/")
}

// Overlap reports whether one of two cleaned paths is within the other.
func Overlap(a, b string) bool { return IsWithin(a, b) || IsWithin(b, a) }
