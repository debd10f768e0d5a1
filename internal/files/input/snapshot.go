package input

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
)

// dataLink is the symlink that the kubelet points at each new version of a
// ConfigMap or Secret volume. It never uses a version's name twice.
const dataLink = "..data"

// Generation names the present version of the volume that path is in, and is
// "" outside one.
func Generation(path string) string {
	for {
		if target, err := os.Readlink(filepath.Join(path, dataLink)); err == nil {
			return target
		}
		parent := filepath.Dir(path)
		if parent == path {
			return ""
		}
		path = parent
	}
}

// Snapshot calls read until no volume among paths was swapped meanwhile, so
// that read has not seen one file old and another new.
func (r *Reader) Snapshot(paths []string, read func() error) error {
	const attempts = 200
	generations := func() (names []string) {
		for _, path := range paths {
			names = append(names, Generation(path))
		}
		return names
	}
	used := r.used
	for range attempts {
		r.used = used
		before := generations()
		err := read()
		if slices.Equal(before, generations()) {
			return err
		}
		if slices.ContainsFunc(paths, IsStream) {
			break
		}
	}
	return errors.New("an input's volume changed while it was being read; run again")
}
