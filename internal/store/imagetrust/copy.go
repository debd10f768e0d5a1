package imagetrust

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/trustbundle/installer/internal/files/access"
)

// slotMark is an empty file in the copy of a Python package. With a file there that it has
// not installed, pip upgrades the package file by file, and does not try to move a mount point.
const slotMark = ".trustbundle-slot"

// A copier copies parts of an image into an overlay, with their rights and their times.
// Until it has finished, only this user can enter what it has made.
type copier struct {
	from *tree
	to   *os.Root
	// dirs get their own rights last, so that they can be written until then.
	dirs     []string
	oddities []string
}

func (c *copier) copy(what copied) error {
	if err := c.makeDir(path.Dir(what.Path)); err != nil {
		return err
	}
	info, err := c.from.lstat(what.Path)
	switch {
	case isMissing(err):
		return c.makeDir(what.Path) // The copy of a directory that the image lacks is empty.
	case err != nil:
		return err
	}
	if err := c.copyEntry(what.Path, info); err != nil {
		return err
	}
	if !what.IsFile && strings.Contains(what.Path, "-packages/") {
		return c.to.WriteFile("."+path.Join(what.Path, slotMark), nil, 0o644)
	}
	return nil
}

// makeDir makes a directory and those above it. An earlier run may have left them.
func (c *copier) makeDir(dir string) error {
	if dir == "/" || slices.Contains(c.dirs, dir) {
		return nil
	}
	if err := c.makeDir(path.Dir(dir)); err != nil {
		return err
	}
	c.dirs = append(c.dirs, dir)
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
		return c.copyFile(name, info)
	}
	target, err := c.from.readlink(name)
	if err != nil {
		return errNotRegular
	}
	return c.to.Symlink(target, "."+name)
}

func (c *copier) copyDir(dir string) error {
	if err := c.makeDir(dir); err != nil {
		return err
	}
	names, err := c.from.list(dir)
	if err != nil {
		return c.leaveOut(dir, err)
	}
	for _, name := range names {
		inner := path.Join(dir, name)
		info, err := c.from.lstat(inner)
		if err == nil {
			err = c.copyEntry(inner, info)
		}
		if err := c.leaveOut(inner, err); err != nil {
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
	c.oddities = append(c.oddities, source+" is left out of its copy: "+reasonOf(err))
	return nil
}

func (c *copier) copyFile(name string, info fs.FileInfo) error {
	const private = 0o600
	src, err := c.from.open(name)
	if err != nil {
		return err
	}
	defer src.Close()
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
	if _, err := c.from.lstat(name); !isMissing(err) {
		return nil
	}
	if !isFile {
		return c.makeDir(name)
	}
	return errors.Join(c.makeDir(path.Dir(name)), c.to.RemoveAll("."+name), c.to.WriteFile("."+name, nil, 0o644))
}

// finish gives each directory the rights of the image's, from the inside out.
func (c *copier) finish() error {
	for _, dir := range slices.Backward(c.dirs) {
		rights, err := c.from.rightsOf(dir)
		switch {
		case isMissing(err):
			err = c.to.Chmod("."+dir, dirMode)
		case errors.Is(err, fs.ErrPermission):
			err = nil // It stays this user's alone.
		case err == nil:
			err = c.giveRights(dir, rights)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (c *copier) giveRights(dir string, rights access.Rights) error {
	info, err := c.from.lstat(dir)
	if err != nil {
		return err
	}
	f, err := c.to.Open("." + dir)
	if err != nil {
		return err
	}
	defer f.Close()
	return errors.Join(c.to.Chtimes("."+dir, info.ModTime(), info.ModTime()), rights.GiveToCopy(f))
}
