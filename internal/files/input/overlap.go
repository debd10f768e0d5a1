package input

import (
	"os"
	"path/filepath"
)

// Overlaps reports whether writing output, a file or a whole directory, would
// change what is read from path.
func Overlaps(path, output string, outputIsDir bool) bool {
	if path == "" || path == Stdin {
		return false
	}
	path, output = Clean(path), Clean(output)
	if outputIsDir && !IsDir(output) {
		return false // Nothing lies in it yet.
	}
	read := []string{path}
	if IsDir(path) {
		if !outputIsDir && skipByName(filepath.Base(output), anyExtension) == "" && same(path, filepath.Dir(output)) {
			return true
		}
		entries, _ := list(path) // if it fails, reading the directory will say why
		for _, e := range entries {
			if e.skip == "" {
				read = append(read, e.path)
			}
		}
	}
	for _, start := range read {
		for step := range hops(start) {
			if outputIsDir && IsWithin(step, output) || !outputIsDir && isFile(step, output) {
				return true
			}
		}
	}
	return false
}

// isFile does not follow a symlink at output. That is replaced, so what it
// points to is safe.
func isFile(path, output string) bool {
	if filepath.Base(path) == filepath.Base(output) && same(filepath.Dir(path), filepath.Dir(output)) {
		return true
	}
	a, errA := os.Lstat(path)
	b, errB := os.Lstat(output)
	return errA == nil && errB == nil && os.SameFile(a, b)
}

// IsWithin reports whether path is dir or lies in it, through whatever links.
func IsWithin(path, dir string) bool {
	if same(path, dir) {
		return true
	}
	parent, err := Abs(filepath.Dir(path))
	if err == nil {
		parent, err = filepath.EvalSymlinks(parent)
	}
	for err == nil && !same(parent, dir) {
		if filepath.Dir(parent) == parent {
			return false
		}
		parent = filepath.Dir(parent)
	}
	return err == nil
}

func same(a, b string) bool {
	infoA, errA := os.Stat(a)
	infoB, errB := os.Stat(b)
	return errA == nil && errB == nil && os.SameFile(infoA, infoB)
}
