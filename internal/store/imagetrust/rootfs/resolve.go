package rootfs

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

	"github.com/trustbundle/installer/internal/files/atomicfs"
	"github.com/trustbundle/installer/internal/files/subpath"
)

// Resolve returns a path with no links in it. Its end need not exist.
func (f *FS) Resolve(name string) (string, error) {
	const mostLinks = 40 // as in Linux
	resolved, rest := "/", name
	for links := 0; rest != ""; {
		if err := f.meter.spendLookups(1); err != nil {
			return "", err
		}
		var step string
		step, rest, _ = strings.Cut(rest, "/")
		next := path.Join(resolved, step)
		if next == resolved || f.isOpenDir(next) {
			resolved = next
			continue
		}
		target, err := f.Readlink(next)
		switch {
		case IsMissing(err) && slices.Contains(strings.Split(rest, "/"), ".."):
			return "", err // The kernel does not come back out of a directory that is missing.
		case IsMissing(err):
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

// Readlink returns where the link at a resolved path leads.
func (f *FS) Readlink(resolved string) (target string, err error) {
	dir, name, err := f.locate(resolved)
	if err == nil {
		target, err = dir.Readlink(name)
	}
	return target, f.notedRead(resolved, err)
}

// Lstat describes what has a resolved path, and follows no link.
func (f *FS) Lstat(resolved string) (info fs.FileInfo, err error) {
	dir, name, err := f.locate(resolved)
	if err == nil {
		info, err = dir.Lstat(name)
	}
	return info, f.notedRead(resolved, err)
}

// A dirKey is a resolved directory, in the image or in an overlay.
type dirKey struct {
	root *os.Root
	path string
}

func (f *FS) rootOf(resolved string) *os.Root {
	if _, isCopied := f.copyOf(resolved); isCopied {
		return f.upper
	}
	return f.root
}

func (f *FS) isOpenDir(resolved string) bool {
	return f.dirs[dirKey{f.rootOf(resolved), resolved}] != nil
}

// locate returns the directory that holds a resolved path, and its name there. The
// directory stays open until the next call.
func (f *FS) locate(resolved string) (dir *os.Root, name string, err error) {
	dir, err = f.dirAt(dirKey{f.rootOf(resolved), path.Dir(resolved)})
	if resolved == "/" {
		return dir, ".", err
	}
	return dir, path.Base(resolved), err
}

// dirAt returns a directory, which stays open until the next call.
func (f *FS) dirAt(key dirKey) (*os.Root, error) {
	if !path.IsAbs(key.path) {
		return nil, fs.ErrNotExist // It stands for a path that could not be resolved.
	}
	if strings.Count(key.path, "/") > f.meter.Depth {
		return nil, f.meter.refuse(fmt.Sprintf("a path is more than %d directories deep", f.meter.Depth))
	}
	if mostOpen := f.meter.Depth + 50; len(f.dirs) > mostOpen {
		f.forgetDirs()
	}
	return f.openDir(key)
}

func (f *FS) openDir(key dirKey) (*os.Root, error) {
	const costInLookups = 4 // Opening a directory takes that many system calls.
	if key.path == "/" {
		return key.root, nil
	}
	if dir := f.dirs[key]; dir != nil {
		return dir, nil
	}
	parent, err := f.openDir(dirKey{key.root, path.Dir(key.path)})
	if err != nil {
		return nil, err
	}
	info, err := parent.Lstat(path.Base(key.path))
	if err != nil || !info.IsDir() {
		return nil, cmp.Or(err, error(syscall.ENOTDIR))
	}
	if err := f.meter.spendLookups(costInLookups); err != nil {
		return nil, err
	}
	dir, err := atomicfs.OpenDirIn(parent, path.Base(key.path))
	if err != nil {
		return nil, err
	}
	if err := f.checkOpened(key, parent, dir, info); err != nil {
		_ = dir.Close()
		return nil, err
	}
	f.dirs[key] = dir
	return dir, nil
}

// checkOpened makes sure that a directory is the one that was looked at, and no mount to avoid.
func (f *FS) checkOpened(key dirKey, parent, dir *os.Root, lookedAt fs.FileInfo) error {
	opened, err := dir.Stat(".")
	if err != nil {
		return err
	}
	if !os.SameFile(opened, lookedAt) {
		return syscall.ENOTDIR // A link has taken its place.
	}
	if key.root == f.root && f.avoidsMountAt(key.path) && isMountPoint(parent, dir) {
		return ErrOtherMount
	}
	return nil
}

func (f *FS) avoidsMountAt(resolved string) bool {
	isTheKernels := resolved == "/proc" || resolved == "/sys"
	isAskedFor := slices.ContainsFunc(f.opts.AskedFor, func(dir string) bool { return subpath.Overlap(dir, resolved) })
	return isTheKernels || f.opts.AvoidsMounts && !isAskedFor
}

func isMountPoint(parent, dir *os.Root) bool {
	above, err := parent.Open(".")
	if err != nil {
		return false // What this user may not list is opened by nobody here.
	}
	defer above.Close()
	below, err := dir.Open(".")
	if err != nil {
		return false
	}
	defer below.Close()
	return mountOf(above) != mountOf(below)
}

func (f *FS) forgetDirs() {
	for _, dir := range f.dirs {
		_ = dir.Close()
	}
	clear(f.dirs)
}
