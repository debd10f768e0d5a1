package imagetrust

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"slices"

	"github.com/trustbundle/installer/internal/files/access"
	"github.com/trustbundle/installer/internal/files/atomicfs"
	"github.com/trustbundle/installer/internal/message/printable"
)

const (
	dirMode        = 0o755
	privateDirMode = 0o700
	ownerWrites    = 0o200

	// madeMark is an empty directory in each one that the image lacked.
	madeMark = ".trustbundle-made"
)

var errNotCopied = errors.New("the overlay has no copy of it")

// alter makes one change to a resolved path.
func (t *tree) alter(resolved string, change atomicfs.Change) error {
	_, isCopied := t.copyOf(resolved)
	switch {
	case t.isMounted(resolved):
		return errMounted
	case t.copies != nil && !isCopied:
		return errNotCopied
	case t.isDry:
		return nil
	}
	dir, name, err := t.locate(resolved)
	if err == nil {
		err = t.whileWritable(dir, ".", func() error { return atomicfs.Apply(dir, name, change) })
	}
	if err != nil {
		t.writeFault = cmp.Or(t.writeFault, fmt.Errorf("cannot write %s: %s", printable.String(resolved), reasonOf(err)))
		return err
	}
	t.changed, t.unsynced[t.parentKey(resolved)] = true, true
	return nil
}

// whileWritable opens a path of an overlay to its owner for a moment. A copy is closed to
// a user who could not write the original, but is still that user's to keep current.
func (t *tree) whileWritable(dir *os.Root, name string, do func() error) error {
	if t.overlay == nil {
		return do()
	}
	info, err := dir.Lstat(name)
	if err != nil || info.Mode()&ownerWrites != 0 || dir.Chmod(name, info.Mode()|ownerWrites) != nil {
		return do()
	}
	return errors.Join(do(), dir.Chmod(name, info.Mode()))
}

// sync makes the changes so far durable, with one wait for each directory.
func (t *tree) sync() error {
	defer clear(t.unsynced)
	for key := range t.unsynced {
		dir, err := t.openDir(key)
		if err == nil {
			err = atomicfs.Sync(dir)
		}
		if err != nil && !isMissing(err) {
			t.writeFault = cmp.Or(t.writeFault, fmt.Errorf("cannot write %s: %s", printable.String(key.path), reasonOf(err)))
			return err
		}
	}
	return nil
}

// write replaces a file atomically, and keeps the rights of the one that is there.
func (t *tree) write(resolved string, data []byte) error {
	if c, _ := t.copyOf(resolved); c.IsFile {
		return t.alter(resolved, t.overwrite(data))
	}
	rights := access.Public()
	if info, err := t.lstat(resolved); err == nil && info.Mode().IsRegular() {
		if rights, err = t.rightsOf(resolved); err != nil {
			return err
		}
	}
	return t.put(resolved, atomicfs.Replace(data, rights.Keep))
}

// overwrite is for a file that is mounted by itself, and so cannot be replaced. It makes
// one write, padded to the old size, so that a reader never meets a part of the old end.
func (t *tree) overwrite(data []byte) atomicfs.Change {
	return func(dir *os.Root, name string) error {
		return t.whileWritable(dir, name, func() error {
			f, err := dir.OpenFile(name, os.O_WRONLY, 0)
			if err != nil {
				return err
			}
			info, err := f.Stat()
			if err == nil {
				padding := bytes.Repeat([]byte("\n"), max(0, int(info.Size())-len(data)))
				_, err = f.Write(slices.Concat(data, padding))
			}
			if err == nil {
				err = f.Truncate(int64(len(data)))
			}
			return errors.Join(err, f.Close())
		})
	}
}

// writeIfChanged is write for a file that is wholly ours.
func (t *tree) writeIfChanged(resolved string, data []byte) error {
	if old, err := t.read(resolved); err == nil && bytes.Equal(old, data) {
		return nil
	}
	return t.write(resolved, data)
}

// put makes a change that needs the path's directory to be there.
func (t *tree) put(resolved string, change atomicfs.Change) error {
	if err := t.makeDirs(path.Dir(resolved)); err != nil {
		return err
	}
	return t.alter(resolved, change)
}

func (t *tree) remove(resolved string) error {
	if _, err := t.lstat(resolved); isMissing(err) {
		return nil
	}
	return t.alter(resolved, (*os.Root).Remove)
}

// removeAll takes a directory away in one step.
func (t *tree) removeAll(resolved string) error {
	defer t.forgetDirs()
	return t.alter(resolved, atomicfs.RemoveAll)
}

// rename gives a file of the same directory the resolved path.
func (t *tree) rename(from, resolved string) error {
	return t.alter(resolved, func(dir *os.Root, name string) error { return dir.Rename(path.Base(from), name) })
}

// makeDirs makes each directory that is missing. In an image, its mark is already in it.
func (t *tree) makeDirs(resolved string) error {
	if _, err := t.lstat(resolved); !errors.Is(err, fs.ErrNotExist) {
		return nil // Writing there says what else is wrong.
	}
	if _, isCopied := t.copyOf(resolved); isCopied && t.isDry {
		return nil // The overlay will have it.
	}
	if t.overlay != nil {
		return t.put(resolved, atomicfs.MakeDir())
	}
	return t.put(resolved, atomicfs.MakeDir(madeMark))
}

// unmakeDirs removes a directory and those above it, as far as we have made them and
// they hold nothing else.
func (t *tree) unmakeDirs(resolved string) error {
	for dir := resolved; dir != "/"; dir = path.Dir(dir) {
		names, _ := t.list(dir)
		if slices.Equal(names, []string{madeMark}) {
			if err := t.removeAll(dir); err != nil {
				return err
			}
		}
	}
	return nil
}

// unmark takes our marks out of a directory that has to stay, and out of those above it.
func (t *tree) unmark(resolved string) error {
	for dir := resolved; dir != "/"; dir = path.Dir(dir) {
		if mark := path.Join(dir, madeMark); t.exists(mark) {
			if err := t.remove(mark); err != nil {
				return err
			}
		}
	}
	return nil
}

// sweep removes what a killed run has left in a directory and in those above it.
func (t *tree) sweep(resolved string) {
	for dir := resolved; !t.isDry; dir = path.Dir(dir) {
		stage := path.Join(dir, atomicfs.StageName)
		_, isCopied := t.copyOf(stage)
		if _, err := t.lstat(stage); err == nil && (t.copies == nil || isCopied) {
			parent, name, _ := t.locate(stage)
			_ = parent.RemoveAll(name) // If it stays, the write that needs its name says why.
		}
		if dir == "/" {
			return
		}
	}
}
