package input

import (
	"iter"
	"os"
	"path/filepath"
	"strings"
)

// hops yields path, and then each step on the chain of symlinks that starts there.
func hops(path string) iter.Seq[string] {
	const maxLinks = 40
	return func(yield func(string) bool) {
		for range maxLinks {
			if !yield(path) {
				return
			}
			target, err := os.Readlink(path)
			if err != nil {
				return
			}
			if !filepath.IsAbs(target) {
				dir, _ := filepath.Split(path)
				target = dir + target
			}
			path = Clean(target)
		}
	}
}

// danglingTarget returns where the link at path ends, or "" if it is no link.
func danglingTarget(path string) string {
	var last string
	for last = range hops(path) { //nolint:revive // the last step is what counts
	}
	if last == path {
		return ""
	}
	return last
}

// Clean returns a path that the filepath package may shorten without changing
// what it names. A ".." after a symlink leads out of the link's target, so the
// links up to the last one are resolved.
func Clean(path string) string {
	const up = string(filepath.Separator) + ".." + string(filepath.Separator)
	i := strings.LastIndex(path+string(filepath.Separator), up)
	if i < 0 {
		return path
	}
	end := i + len(up) - 1
	head, err := filepath.EvalSymlinks(path[:end])
	if err != nil || head == path[:end] {
		return path
	}
	const separator = string(filepath.Separator)
	return strings.TrimSuffix(head, separator) + separator + strings.TrimLeft(path[end:], separator)
}

// Abs is filepath.Abs, but right also in a working directory that was reached
// through a symlink.
func Abs(path string) (string, error) {
	if filepath.IsAbs(path) {
		return filepath.Clean(Clean(path)), nil
	}
	dir, err := os.Getwd()
	if err != nil {
		return "", err
	}
	return filepath.Clean(Clean(dir + string(filepath.Separator) + path)), nil
}
