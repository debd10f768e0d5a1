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
	if outputIsDir {
		return anyLink(path, func(link string) bool { return within(link, output) })
	}
	// A symlink at the output is replaced, so what it points to is safe.
	existing, err := os.Lstat(output)
	isOutput := func(link string) bool {
		info, linkErr := os.Lstat(link)
		return err == nil && linkErr == nil && os.SameFile(info, existing) ||
			filepath.Base(link) == filepath.Base(output) && same(filepath.Dir(link), filepath.Dir(output))
	}
	if anyLink(path, isOutput) {
		return true
	}
	if !IsDir(path) {
		return false
	}
	if skipByName(filepath.Base(output)) == "" && same(path, filepath.Dir(output)) {
		return true
	}
	entries, _ := List(path) // if it fails, reading the directory will say why
	for _, e := range entries {
		if e.Skip == "" && anyLink(e.Path, isOutput) {
			return true
		}
	}
	return false
}

// anyLink reports whether match holds for path or for a step on the chain of
// symlinks that starts there.
func anyLink(path string, match func(string) bool) bool {
	const maxLinks = 40
	for range maxLinks {
		if match(path) {
			return true
		}
		target, err := os.Readlink(path)
		if err != nil {
			return false
		}
		if !filepath.IsAbs(target) {
			dir, _ := filepath.EvalSymlinks(filepath.Dir(path))
			target = filepath.Join(dir, target)
		}
		path = target
	}
	return false
}

// within reports whether path is dir or lies in it.
func within(path, dir string) bool {
	for !same(path, dir) {
		parent := filepath.Dir(path)
		if parent == path {
			return false
		}
		path = parent
	}
	return true
}

func same(a, b string) bool {
	infoA, errA := os.Stat(a)
	infoB, errB := os.Stat(b)
	return errA == nil && errB == nil && os.SameFile(infoA, infoB)
}
