package rootfs

import (
	"cmp"
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/trustbundle/installer/internal/files/access"
)

const (
	// MaxFileSize is the most that a store may have of its own. It is some fifty times the
	// size of a distribution's bundle.
	MaxFileSize = 16 << 20
	// maxGrownSize leaves room for what we add, so that we can read again all that we write.
	maxGrownSize = MaxFileSize + 1<<20
)

// Find returns the resolved path of something that exists.
func (f *FS) Find(name string) (resolved string, ok bool) {
	resolved, _, err := f.Stat(name)
	return resolved, err == nil
}

// Stat resolves a path, and describes what is there.
func (f *FS) Stat(name string) (resolved string, info fs.FileInfo, err error) {
	if resolved, err = f.Resolve(name); err == nil {
		info, err = f.Lstat(resolved)
	}
	return resolved, info, err
}

// Exists reports whether a path leads to something.
func (f *FS) Exists(name string) bool {
	_, ok := f.Find(name)
	return ok
}

// IsLink reports whether a resolved directory has a link of some name.
func (f *FS) IsLink(name string) bool {
	_, err := f.Readlink(name)
	return err == nil
}

// Read returns the content of a regular file.
func (f *FS) Read(name string) ([]byte, error) {
	resolved, err := f.Resolve(name)
	if err != nil {
		return nil, err
	}
	if f.IsMounted(name) || f.IsMounted(resolved) {
		return nil, ErrMounted
	}
	return f.ReadBelowMounts(resolved)
}

// ReadBelowMounts reads the image's own file at a resolved path, also if a volume will hide it.
func (f *FS) ReadBelowMounts(resolved string) ([]byte, error) {
	file, info, err := f.OpenFile(resolved)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	if info.Size() > maxGrownSize {
		return nil, ErrTooLarge
	}
	if err := f.meter.spendBytes(info.Size()); err != nil {
		return nil, err
	}
	data := make([]byte, info.Size())
	n, err := io.ReadFull(file, data)
	if err != nil && !errors.Is(err, io.ErrUnexpectedEOF) && !errors.Is(err, io.EOF) {
		return nil, f.notedRead(resolved, err)
	}
	return data[:n], nil
}

// OpenFile opens the regular file at a resolved path, to be read.
func (f *FS) OpenFile(resolved string) (*os.File, fs.FileInfo, error) {
	const costInLookups = 4 // Opening a file takes that many system calls.
	dir, name, err := f.locate(resolved)
	if err := cmp.Or(err, f.meter.spendLookups(costInLookups)); err != nil {
		return nil, nil, f.notedRead(resolved, err)
	}
	file, info, err := openRegularIn(dir, name)
	return file, info, f.notedRead(resolved, err)
}

// openListing opens a resolved directory to be listed, or to have its rights read.
func (f *FS) openListing(resolved string) (file *os.File, err error) {
	dir, err := f.dirAt(dirKey{f.rootOf(resolved), resolved})
	if err == nil {
		file, err = dir.Open(".")
	}
	return file, f.notedRead(resolved, err)
}

// List returns the names in a directory, sorted.
func (f *FS) List(dir string) (names []string, err error) {
	resolved, err := f.Resolve(dir)
	if err != nil {
		return nil, err
	}
	file, err := f.openListing(resolved)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	for {
		batch, err := file.Readdirnames(batchSize)
		if errors.Is(err, io.EOF) {
			slices.Sort(names)
			return names, nil
		}
		if err := cmp.Or(err, f.meter.spendLookups(len(batch))); err != nil {
			return nil, f.notedRead(resolved, err)
		}
		names = append(names, batch...)
	}
}

// Glob returns the paths that exist and match a pattern. A step of the pattern that
// ends in "*" matches every name that starts with the rest of that step.
func (f *FS) Glob(pattern string) (matches []string) {
	before, after, hasStar := strings.Cut(pattern, "*")
	if !hasStar {
		if f.Exists(pattern) {
			return []string{pattern}
		}
		return nil
	}
	dir, prefix := path.Split(before)
	names, _ := f.List(dir) // What cannot be listed has no matches.
	for _, name := range names {
		if strings.HasPrefix(name, prefix) && !strings.Contains(name, "*") {
			matches = append(matches, f.Glob(dir+name+after)...)
		}
	}
	return matches
}

// RightsOf returns who may use the file or the directory that a path leads to.
func (f *FS) RightsOf(name string) (access.Rights, error) {
	resolved, info, err := f.Stat(name)
	if err != nil {
		return access.Rights{}, err
	}
	var file *os.File
	if info.IsDir() {
		file, err = f.openListing(resolved)
	} else {
		file, _, err = f.OpenFile(resolved)
	}
	if err != nil {
		return access.Rights{}, err
	}
	defer file.Close()
	rights, err := access.Of(file)
	return rights, f.notedRead(resolved, err)
}

// RightsForCopy returns the rights for a copy of a file, if the copy lies in an open directory.
// A directory above the original may be all that has kept others from reading it.
func (f *FS) RightsForCopy(name string) access.Rights {
	resolved, _ := f.Resolve(name)
	rights, err := f.RightsOf(name)
	if err != nil {
		return access.Public().Private()
	}
	for dir := path.Dir(resolved); dir != "/" && dir != "."; dir = path.Dir(dir) {
		if above, err := f.RightsOf(dir); err != nil || !above.IsOpenToAll() {
			return rights.Private()
		}
	}
	return rights
}
