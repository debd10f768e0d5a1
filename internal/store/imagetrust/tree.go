package imagetrust

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"
	"syscall"

	"github.com/trustbundle/installer/internal/files/access"
	"github.com/trustbundle/installer/internal/files/subpath"
	"github.com/trustbundle/installer/internal/message/hint"
	"github.com/trustbundle/installer/internal/message/printable"
)

// maxFileSize is some fifty times that of a distribution's bundle.
const maxFileSize = 16 << 20

var (
	errNotRegular = errors.New("it is not a regular file")
	errTooLarge   = errors.New("it is too large for a trust store: the limit is 16 MiB")
	errMounted    = errors.New("a volume of the container's own hides it")
)

// A tree is an image's files, as a container will see them. Its paths are absolute
// and are the image's own. No link leads it out of its root: it resolves each as the
// container would, and [os.Root] stops one that changes meanwhile.
type tree struct {
	root *os.Root
	// mounted are the paths that the container's own volumes hide.
	mounted []string
	// If copies is not nil, only those paths can be written, and they are read from the
	// overlay once that is open.
	copies  []copied
	overlay *os.Root

	// isDry turns each write into a check that it could be tried.
	isDry   bool
	changed bool
	// readFault is the first read that has failed for a cause that may pass, and
	// writeFault the first write that has failed.
	readFault, writeFault error

	// dirs are the directories that are open, since a path from the root costs a system
	// call for each step. unsynced are the paths changed since the last sync.
	dirs     map[dirKey]*os.Root
	unsynced map[dirKey]bool
}

type dirKey struct {
	root *os.Root
	path string
}

func newTree(root *os.Root) *tree {
	return &tree{root: root, dirs: map[dirKey]*os.Root{}, unsynced: map[dirKey]bool{}}
}

func (t *tree) close() {
	t.forgetDirs()
	_ = t.root.Close()
	if t.overlay != nil {
		_ = t.overlay.Close()
	}
}

func (t *tree) forgetDirs() {
	for _, dir := range t.dirs {
		_ = dir.Close()
	}
	clear(t.dirs)
}

// copyOf returns the copy that has a resolved path, if one has.
func (t *tree) copyOf(resolved string) (copied, bool) {
	for _, c := range t.copies {
		if subpath.IsWithin(resolved, c.Path) {
			return c, true
		}
	}
	return copied{}, false
}

// parentKey returns the directory that holds a resolved path, in the overlay or in the image.
func (t *tree) parentKey(resolved string) dirKey {
	if _, isCopied := t.copyOf(resolved); isCopied && t.overlay != nil {
		return dirKey{t.overlay, path.Dir(resolved)}
	}
	return dirKey{t.root, path.Dir(resolved)}
}

// locate returns the directory that holds a resolved path, and its name there. The
// directory stays open until the next call.
func (t *tree) locate(resolved string) (dir *os.Root, name string, err error) {
	const mostOpen = 100
	if resolved == "/" {
		return t.root, ".", nil
	}
	if len(t.dirs) > mostOpen {
		t.forgetDirs()
	}
	dir, err = t.openDir(t.parentKey(resolved))
	return dir, path.Base(resolved), err
}

func (t *tree) openDir(key dirKey) (*os.Root, error) {
	if key.path == "/" {
		return key.root, nil
	}
	if dir := t.dirs[key]; dir != nil {
		return dir, nil
	}
	parent, err := t.openDir(dirKey{key.root, path.Dir(key.path)})
	if err != nil {
		return nil, err
	}
	// Opening anything but a directory could block.
	if info, err := parent.Lstat(path.Base(key.path)); err != nil || !info.IsDir() {
		return nil, cmp.Or(err, error(syscall.ENOTDIR))
	}
	dir, err := parent.OpenRoot(path.Base(key.path))
	if err == nil {
		t.dirs[key] = dir
	}
	return dir, err
}

// faultIn returns an error that may pass, such as one of a disk, in words for the user. It
// returns nil for one that says how the image is, and that its clients would meet too.
func faultIn(name string, err error) error {
	var errno syscall.Errno
	lasting := []syscall.Errno{syscall.ELOOP, syscall.ENAMETOOLONG, syscall.EINVAL, syscall.ENOTDIR}
	isLasting := isMissing(err) || errors.Is(err, fs.ErrPermission) || !errors.As(err, &errno) || slices.Contains(lasting, errno)
	if isLasting {
		return nil
	}
	return hint.With(fmt.Errorf("cannot read %s: %w", printable.String(name), errno), "run it again; if that fails too, check the disk")
}

// noted returns the error of a read, and remembers it if it is a fault. So no caller can
// take a passing error for a store that is empty or absent.
func (t *tree) noted(name string, err error) error {
	if err != nil && t.readFault == nil {
		t.readFault = faultIn(name, err)
	}
	return err
}

func (t *tree) hide(mounted []string) {
	for _, name := range mounted {
		t.mounted = append(t.mounted, path.Join("/", name))
		if resolved, err := t.resolve(name); err == nil {
			t.mounted = append(t.mounted, resolved)
		}
	}
}

func (t *tree) isMounted(p string) bool {
	return slices.ContainsFunc(t.mounted, func(dir string) bool { return subpath.IsWithin(p, dir) })
}

// resolve returns a path with no links in it. Its end need not exist.
func (t *tree) resolve(name string) (string, error) {
	const mostLinks = 40 // as in Linux
	resolved, rest := "/", name
	for links := 0; rest != ""; {
		var step string
		step, rest, _ = strings.Cut(rest, "/")
		next := path.Join(resolved, step)
		if next == resolved {
			continue
		}
		if isOpen := t.dirs[dirKey{t.parentKey(next).root, next}] != nil; isOpen {
			resolved = next
			continue
		}
		target, err := t.readlink(next)
		switch {
		case isMissing(err):
			return path.Join(next, rest), nil
		case errors.Is(err, syscall.EINVAL): // It is no link.
			resolved = next
			continue
		case err != nil:
			return "", err
		}
		if links++; links > mostLinks {
			return "", syscall.ELOOP
		}
		if path.IsAbs(target) {
			resolved = "/"
		}
		rest = target + "/" + rest
	}
	return resolved, nil
}

func isMissing(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR)
}

func (t *tree) readlink(resolved string) (target string, err error) {
	dir, name, err := t.locate(resolved)
	if err == nil {
		target, err = dir.Readlink(name)
	}
	return target, t.noted(resolved, err)
}

func (t *tree) lstat(resolved string) (info fs.FileInfo, err error) {
	dir, name, err := t.locate(resolved)
	if err == nil {
		info, err = dir.Lstat(name)
	}
	return info, t.noted(resolved, err)
}

// open opens a resolved path, without waiting for a pipe's writer.
func (t *tree) open(resolved string) (f *os.File, err error) {
	dir, name, err := t.locate(resolved)
	if err == nil {
		f, err = dir.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	}
	return f, t.noted(resolved, err)
}

// rightsOf returns who may use a resolved path.
func (t *tree) rightsOf(resolved string) (access.Rights, error) {
	f, err := t.open(resolved)
	if err != nil {
		return access.Rights{}, err
	}
	defer f.Close()
	rights, err := access.Of(f)
	return rights, t.noted(resolved, err)
}
