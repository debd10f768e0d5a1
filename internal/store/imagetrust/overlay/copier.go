package overlay

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/trustbundle/installer/internal/files/access"
	"github.com/trustbundle/installer/internal/store/imagetrust/rootfs"
)

// slotMark is an empty file in the copy of a Python package. With a file there that it has
// not installed, pip upgrades the package file by file, and does not try to move a mount point.
const slotMark = ".trustbundle-slot"

var errSwapped = errors.New("a store of the image's has changed its type while it was being copied")

// A copier copies parts of an image into an overlay, with their rights and their times.
// Until it has finished, only this user can enter what it has made.
type copier struct {
	from      *rootfs.FS
	to        *os.Root
	bytesLeft int64
	// dirs get their own rights last, so that they can be written until then.
	dirs   []string
	isMade map[string]bool
	// leftOut words each thing that its directory's copy lacks.
	leftOut []string
}

func newCopier(from *rootfs.FS) *copier {
	return &copier{from: from, bytesLeft: from.Budget().BytesCopied, isMade: map[string]bool{"/": true}}
}

func (c *copier) copy(what rootfs.Copy) error {
	if err := c.makeDir(path.Dir(what.Path)); err != nil {
		return err
	}
	info, err := c.from.Lstat(what.Path)
	switch {
	case rootfs.IsMissing(err):
		return c.makeDir(what.Path) // The copy of a directory that the image lacks is empty.
	case err != nil:
		return err
	case what.IsFile && !info.Mode().IsRegular(), !what.IsFile && !info.IsDir():
		return errSwapped // A mount would follow a link here, on the machine.
	}
	if err := c.copyEntry(what.Path, info); err != nil {
		return err
	}
	if !what.IsFile && strings.Contains(what.Path, "-packages/") {
		return c.makeEmptyFile(path.Join(what.Path, slotMark))
	}
	return nil
}

func (c *copier) makeEmptyFile(name string) error {
	return errors.Join(c.to.RemoveAll("."+name), c.to.WriteFile("."+name, nil, 0o644))
}

// makeDir makes a directory and those above it. An earlier run may have left them.
func (c *copier) makeDir(dir string) error {
	if c.isMade[dir] {
		return nil
	}
	if err := c.makeDir(path.Dir(dir)); err != nil {
		return err
	}
	c.dirs, c.isMade[dir] = append(c.dirs, dir), true
	if err := c.to.Mkdir("."+dir, privateDirMode); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	return nil
}

func (c *copier) copyEntry(name string, info fs.FileInfo) error {
	if info.IsDir() {
		return c.copyDir(name)
	}
	if err := c.to.RemoveAll("." + name); err != nil { // An earlier image may have had a directory there.
		return err
	}
	if info.Mode().IsRegular() {
		return c.copyFile(name)
	}
	target, err := c.from.Readlink(name)
	if err != nil {
		return rootfs.ErrNotRegular
	}
	return c.to.Symlink(target, "."+name)
}

func (c *copier) copyDir(dir string) error {
	if err := c.makeDir(dir); err != nil {
		return err
	}
	names, err := c.from.List(dir)
	if err != nil {
		return c.leaveOut(dir, err)
	}
	for _, name := range names {
		inner := path.Join(dir, name)
		info, err := c.from.Lstat(inner)
		if err == nil {
			err = c.copyEntry(inner, info)
		}
		if err := c.leaveOut(inner, err); err != nil {
			return err
		}
	}
	return nil
}

// leaveOut passes over what this user could not have read in the image either, what is no file
// at all, and another file system. It returns any other error.
func (c *copier) leaveOut(source string, err error) error {
	if !errors.Is(err, fs.ErrPermission) && !errors.Is(err, rootfs.ErrNotRegular) && !errors.Is(err, rootfs.ErrOtherMount) {
		return err
	}
	c.leftOut = append(c.leftOut, source+" is left out of its copy: "+rootfs.Reason(err))
	return nil
}

func (c *copier) copyFile(name string) error {
	const private = 0o600
	src, info, err := c.from.OpenFile(name)
	if err != nil {
		return err
	}
	defer src.Close()
	if c.bytesLeft -= info.Size(); c.bytesLeft < 0 {
		return errCopyTooLarge // The file has grown since it was measured.
	}
	rights, err := access.Of(src)
	if err != nil {
		return err
	}
	dst, err := c.to.OpenFile("."+name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, private)
	if err != nil {
		return err
	}
	_, err = io.CopyN(dst, src, info.Size())
	if err == nil {
		err = errors.Join(c.to.Chtimes("."+name, info.ModTime(), info.ModTime()), rights.GiveToCopy(dst))
	}
	return errors.Join(err, dst.Close())
}

// makeMountPoint makes the place for a mount of the container's own inside a copy. The
// runtime cannot, where the copy is mounted read-only.
func (c *copier) makeMountPoint(name string, isFile bool) error {
	if _, err := c.from.Lstat(name); !rootfs.IsMissing(err) {
		return nil
	}
	if !isFile {
		return c.makeDir(name)
	}
	return errors.Join(c.makeDir(path.Dir(name)), c.makeEmptyFile(name))
}

// finish gives each directory the rights of the image's, from the inside out.
func (c *copier) finish() error {
	for _, dir := range slices.Backward(c.dirs) {
		if err := c.giveRights(dir); err != nil {
			return err
		}
	}
	return nil
}

func (c *copier) giveRights(dir string) error {
	_, info, err := c.from.Stat(dir)
	var rights access.Rights
	if err == nil && info.IsDir() {
		rights, err = c.from.RightsOf(dir)
	}
	switch {
	case errors.Is(err, fs.ErrPermission):
		return nil // It stays this user's alone.
	case err != nil || !info.IsDir():
		return c.to.Chmod("."+dir, dirMode) // The image has no directory there. A fault is noted by its files.
	}
	f, err := c.to.Open("." + dir)
	if err != nil {
		return err
	}
	defer f.Close()
	return errors.Join(c.to.Chtimes("."+dir, info.ModTime(), info.ModTime()), rights.GiveToCopy(f))
}
