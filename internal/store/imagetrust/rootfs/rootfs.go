// Package rootfs makes every read and every write of an image, inside the image's root and
// within a budget.
//
// An image is untrusted input. Each link is resolved as a container would resolve it, and
// each directory is then opened from its parent. So neither a link, nor a directory that is
// swapped for one during the run, leads out of the root. Only regular files and directories
// are opened.
//
// All paths are absolute, and are the image's own. A resolved path has no link in it.
package rootfs

import (
	"os"
	"path"
	"slices"

	"github.com/trustbundle/installer/internal/files/subpath"
)

// Options say which parts of a file system may be used.
type Options struct {
	// Mounts are the paths that the container's own volumes will hide.
	Mounts []string
	// AvoidsMounts keeps out of what is mounted below the root now, since that may belong to
	// the machine. A mount at, above or below one of AskedFor is still entered.
	AvoidsMounts bool
	AskedFor     []string
	// Budget is the usual one if it is zero.
	Budget Budget
}

// An FS is an image's files, as a container will see them. It is for one goroutine.
type FS struct {
	root *os.Root
	opts Options
	// mounts has each of Options.Mounts as it was given, and resolved.
	mounts []string
	meter  *meter

	// If upper is set, it has the copied paths, and no other path can be written.
	upper  *os.Root
	copies []Copy

	// dirs are the directories that are open, since a path from the root costs a system
	// call for each step. unsynced are the ones that have changed since the last sync.
	dirs     map[dirKey]*os.Root
	unsynced map[dirKey]bool

	changed               bool
	readFault, writeFault error
}

// Open opens the directory that an image has as its "/".
func Open(dir string, opts Options) (*FS, error) {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return nil, err
	}
	f := &FS{root: root, opts: opts, meter: newMeter(opts.Budget), dirs: map[dirKey]*os.Root{}, unsynced: map[dirKey]bool{}}
	for _, name := range opts.Mounts {
		f.mounts = append(f.mounts, path.Join("/", name))
		if resolved, err := f.Resolve(name); err == nil {
			f.mounts = append(f.mounts, resolved)
		}
	}
	return f, nil
}

// Close closes all that is open.
func (f *FS) Close() {
	f.forgetDirs()
	_ = f.root.Close()
	if f.upper != nil {
		_ = f.upper.Close()
	}
}

// Dir returns the path on this machine by which the root was opened.
func (f *FS) Dir() string { return f.root.Name() }

// Mounts returns the paths that the container's own volumes will hide.
func (f *FS) Mounts() []string { return slices.Clone(f.mounts) }

// IsMounted reports whether one of the container's own volumes will hide a path.
func (f *FS) IsMounted(name string) bool { return subpath.IsWithinAny(name, f.mounts) }

// Changed reports whether anything has been written.
func (f *FS) Changed() bool { return f.changed }

// ReadFault returns the first read that has failed for a cause that may pass, such as a
// disk's. After one, nobody may take a store for empty or absent.
func (f *FS) ReadFault() error { return f.readFault }

// WriteFault returns the first write that has failed.
func (f *FS) WriteFault() error { return f.writeFault }

// A Copy is a directory or a file of an image that an overlay has at the same path.
// Its JSON is stored in overlays.
type Copy struct {
	// Path is resolved.
	Path   string `json:"path"`
	IsFile bool   `json:"isFile,omitempty"`
}

// WithCopies returns the image as a container sees it once an overlay's copies are mounted.
// Only those copies can be written there. The caller closes the result.
func (f *FS) WithCopies(overlay *FS, copies []Copy) (*FS, error) {
	root, err := f.root.OpenRoot(".")
	if err != nil {
		return nil, err
	}
	upper, err := overlay.root.OpenRoot(".")
	if err != nil {
		_ = root.Close()
		return nil, err
	}
	return &FS{
		root: root, opts: f.opts, mounts: f.mounts, meter: f.meter, upper: upper, copies: copies,
		dirs: map[dirKey]*os.Root{}, unsynced: map[dirKey]bool{},
	}, nil
}

// copyOf returns the copy that has a resolved path, if one has.
func (f *FS) copyOf(resolved string) (Copy, bool) {
	for _, c := range f.copies {
		if subpath.IsWithin(resolved, c.Path) {
			return c, true
		}
	}
	return Copy{}, false
}
