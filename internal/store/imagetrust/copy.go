package imagetrust

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"slices"
	"syscall"

	"github.com/trustbundle/installer/internal/message/hint"
)

// maxMirrorSize bounds all the mirrors of one container, which are kept in memory.
// A distribution's take less than 3 MiB.
const maxMirrorSize = 24 << 20

// A copier copies an image's directories into an overlay, with their modes, their times
// and, if it runs as root, their owners.
type copier struct {
	from, to *os.Root
	size     int64
	// dirs get their own mode and owner last, so that they can be written until then.
	dirs     []copiedDir
	oddities []string
}

type copiedDir struct {
	name     string
	original fs.FileInfo
}

func (c *copier) copyMirror(m mirror) error {
	if err := makeAll(c.to, "."+m.dir); err != nil {
		return err
	}
	info, err := c.from.Lstat("." + m.source)
	if err != nil || !info.IsDir() {
		return nil //nolint:nilerr // The mirror of a directory that the image lacks is empty.
	}
	return c.copyDir(m.source, m.dir, info)
}

// copyDir opens both directories, since a path from the root costs a system call for each step.
func (c *copier) copyDir(source, dir string, info fs.FileInfo) error {
	if err := makeAll(c.to, "."+dir); err != nil {
		return err
	}
	c.dirs = append(c.dirs, copiedDir{name: "." + dir, original: info})
	from, err := c.from.OpenRoot("." + source)
	if err != nil {
		return c.leaveOut(source, err)
	}
	defer from.Close()
	to, err := c.to.OpenRoot("." + dir)
	if err != nil {
		return err
	}
	defer to.Close()

	names, err := namesIn(from, ".")
	if err != nil {
		return c.leaveOut(source, err)
	}
	for _, name := range names {
		info, err := from.Lstat(name)
		switch {
		case err != nil:
		case info.IsDir():
			err = c.copyDir(path.Join(source, name), path.Join(dir, name), info)
		case info.Mode()&fs.ModeSymlink != 0:
			err = copyLink(from, to, name)
		case info.Mode().IsRegular():
			err = c.copyFile(from, to, info)
		default:
			err = errNotRegular
		}
		if err := c.leaveOut(path.Join(source, name), err); err != nil {
			return err
		}
	}
	return nil
}

// leaveOut passes over what this user could not have read in the image either, and
// what is no file at all. It returns any other error.
func (c *copier) leaveOut(source string, err error) error {
	if !errors.Is(err, fs.ErrPermission) && !errors.Is(err, errNotRegular) {
		return err
	}
	c.oddities = append(c.oddities, source+" is left out of its mirror: "+reasonOf(err))
	return nil
}

func copyLink(from, to *os.Root, name string) error {
	target, err := from.Readlink(name)
	if err != nil {
		return err
	}
	return to.Symlink(target, name)
}

func (c *copier) copyFile(from, to *os.Root, info fs.FileInfo) error {
	if c.size += info.Size(); c.size > maxMirrorSize {
		err := fmt.Errorf("the mirrors would have more than %d MiB, with %q", maxMirrorSize>>20, info.Name())
		return hint.With(err, "leave the directory that holds that file out of the mirrors")
	}
	src, err := from.OpenFile(info.Name(), os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return err
	}
	defer src.Close()
	dst, err := to.OpenFile(info.Name(), os.O_WRONLY|os.O_CREATE|os.O_EXCL, info.Mode().Perm())
	if err != nil {
		return err
	}
	_, err = io.CopyN(dst, src, info.Size())
	return errors.Join(err, dst.Close(), takeOn(to, info.Name(), info))
}

// takeOn gives a copy the time, the mode and, if this user may, the owner of its original.
func takeOn(root *os.Root, name string, original fs.FileInfo) error {
	err := errors.Join(
		root.Chtimes(name, original.ModTime(), original.ModTime()),
		root.Chmod(name, original.Mode()&(fs.ModePerm|fs.ModeSticky)),
	)
	uid, gid := ownerOf(original)
	_ = root.Chown(name, uid, gid) // Otherwise it is this user's, who can then do all that the owner could.
	return err
}

func (c *copier) finish() (err error) {
	for _, dir := range slices.Backward(c.dirs) {
		err = errors.Join(err, takeOn(c.to, dir.name, dir.original))
	}
	return err
}
