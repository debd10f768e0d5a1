package clientenv

import (
	"path"
	"slices"
	"strings"
)

// An Environ is a list of NAME=VALUE, as [os.Environ] gives it.
type Environ []string

// Get returns the last value of a variable, or "".
func (e Environ) Get(name string) string {
	for _, entry := range slices.Backward(e) {
		if value, ok := strings.CutPrefix(entry, name+"="); ok {
			return value
		}
	}
	return ""
}

// Expand replaces a "$NAME" or a "${NAME}" that a path starts with, if that variable is set.
func (e Environ) Expand(name string) string {
	first, _, _ := strings.Cut(name, "/")
	variable, isReference := strings.CutPrefix(first, "$")
	if value := e.Get(strings.Trim(variable, "{}")); isReference && value != "" {
		return value + name[len(first):]
	}
	return name
}

// With returns a copy in which a variable has just this value.
func (e Environ) With(name, value string) Environ {
	isOld := func(entry string) bool { return strings.HasPrefix(entry, name+"=") }
	return append(slices.DeleteFunc(slices.Clone(e), isOld), name+"="+value)
}

// Dirs returns the absolute paths in some variables that list directories.
func (e Environ) Dirs(names ...string) (dirs []string) {
	for _, name := range names {
		for dir := range strings.SplitSeq(e.Get(name), ":") {
			if path.IsAbs(dir) && !strings.Contains(dir, "*") {
				dirs = append(dirs, path.Clean(dir))
			}
		}
	}
	return dirs
}
