package rootfs

import (
	"bytes"
	"context"
	"errors"
	"io/fs"
	"os"
	"path"
	"slices"
	"syscall"
	"time"

	"github.com/trustbundle/installer/internal/files/access"
	"github.com/trustbundle/installer/internal/files/atomicfs"
)

// Alter makes one change to a resolved path. The change is durable after [FS.Sync].
func (f *FS) Alter(resolved string, change atomicfs.Change) error {
	_, isCopied := f.copyOf(resolved)
	switch {
	case f.IsMounted(resolved):
		return ErrMounted
	case f.upper != nil && !isCopied:
		return ErrNotCopied
	}
	dir, name, err := f.locate(resolved)
	if err == nil {
		err = f.whileWritable(dir, ".", func() error { return atomicfs.Apply(dir, name, change) })
	}
	if err != nil {
		return f.notedWrite(resolved, err)
	}
	f.changed, f.unsynced[dirKey{f.rootOf(resolved), path.Dir(resolved)}] = true, true
	if f.isOpenDir(resolved) {
		if _, err := dir.Lstat(name); err != nil {
			f.forgetDirs() // Another directory may get its name.
		}
	}
	return nil
}

// whileWritable opens a path of an overlay to its owner for a moment. A copy is closed to
// a user who could not write the original, but is still that user's to keep current.
func (f *FS) whileWritable(dir *os.Root, name string, do func() error) error {
	const ownerWrites = 0o200
	if f.upper == nil {
		return do()
	}
	info, err := dir.Lstat(name)
	if err != nil || info.Mode()&ownerWrites != 0 || dir.Chmod(name, info.Mode()|ownerWrites) != nil {
		return do()
	}
	return errors.Join(do(), dir.Chmod(name, info.Mode()))
}

// Sync makes the changes so far durable, with one wait for each directory.
func (f *FS) Sync() error {
	defer clear(f.unsynced)
	for key := range f.unsynced {
		dir, err := f.dirAt(key)
		if err == nil {
			err = atomicfs.Sync(dir)
		}
		if err != nil && !IsMissing(err) {
			return f.notedWrite(key.path, err)
		}
	}
	return nil
}

// Write replaces the file at a resolved path atomically, and keeps its rights. It makes the
// directories that are missing.
func (f *FS) Write(resolved string, data []byte) error {
	if len(data) > maxGrownSize {
		return ErrTooLarge
	}
	rights, date := access.Public(), time.Time{}
	if old, err := f.Lstat(resolved); err == nil && old.Mode().IsRegular() {
		if rights, err = f.RightsOf(resolved); err != nil {
			return err
		}
		date = dateToKeep(old, len(data))
	}
	if c, _ := f.copyOf(resolved); c.IsFile {
		return f.Alter(resolved, f.overwrite(data, date))
	}
	return f.put(resolved, atomicfs.ReplaceDated(data, date, rights.Keep))
}

// dateToKeep returns the date for a file that replaces old, or zero for the present.
//
// A date in the future is a seal: Bazel refuses to run once such a file has another. Any other
// date moves on, and so does the last digit of a seal, because BuildKit takes a file of the
// same size and the same date for unchanged if that date has a fraction of a second.
func dateToKeep(old fs.FileInfo, newSize int) time.Time {
	const clockSkew = 24 * time.Hour
	date := old.ModTime()
	switch {
	case time.Until(date) < clockSkew:
		return time.Time{}
	case old.Size() == int64(newSize) && date.Nanosecond() != 0:
		return date.Add(time.Nanosecond)
	}
	return date
}

// overwrite is for a file that is mounted by itself, and so cannot be replaced. It makes
// one write, padded to the old size, so that a reader never meets a part of the old end.
func (f *FS) overwrite(data []byte, date time.Time) atomicfs.Change {
	return func(dir *os.Root, name string) error {
		return f.whileWritable(dir, name, func() error {
			file, err := dir.OpenFile(name, os.O_WRONLY|syscall.O_NONBLOCK, 0)
			if err != nil {
				return err
			}
			file, info, err := ifRegular(file)
			if err != nil {
				return err
			}
			padding := bytes.Repeat([]byte("\n"), max(0, int(info.Size())-len(data)))
			if _, err = file.Write(slices.Concat(data, padding)); err == nil {
				err = file.Truncate(int64(len(data)))
			}
			if err == nil && !date.IsZero() {
				err = dir.Chtimes(name, date, date)
			}
			return errors.Join(err, file.Close())
		})
	}
}

// WriteIfChanged is [FS.Write] for a file that may be right already.
func (f *FS) WriteIfChanged(resolved string, data []byte) error {
	if old, err := f.Read(resolved); err == nil && bytes.Equal(old, data) {
		return nil
	}
	return f.Write(resolved, data)
}

// Link puts a symbolic link at a resolved path.
func (f *FS) Link(resolved, target string) error { return f.put(resolved, atomicfs.Link(target)) }

// MakeDir makes the directory at a resolved path.
func (f *FS) MakeDir(resolved string) error { return f.put(resolved, atomicfs.MakeDir()) }

// put makes a change that needs the path's directory to be there.
func (f *FS) put(resolved string, change atomicfs.Change) error {
	if err := f.makeMissingDirs(path.Dir(resolved)); err != nil {
		return err
	}
	return f.Alter(resolved, change)
}

// Remove removes what has a resolved path, if anything has.
func (f *FS) Remove(resolved string) error {
	if _, err := f.Lstat(resolved); IsMissing(err) {
		return nil
	}
	return f.Alter(resolved, (*os.Root).Remove)
}

// RemoveAll takes a directory away in one step.
func (f *FS) RemoveAll(resolved string) error {
	defer f.forgetDirs()
	return f.Alter(resolved, atomicfs.RemoveAll)
}

// TryRemoveAll is [FS.RemoveAll] for a caller that has another way, so a failure is no fault.
func (f *FS) TryRemoveAll(resolved string) (ok bool) {
	defer func(earlier error) { f.writeFault = earlier }(f.writeFault)
	return f.RemoveAll(resolved) == nil
}

// Rename gives a file of the same directory the resolved path.
func (f *FS) Rename(from, resolved string) error {
	return f.Alter(resolved, func(dir *os.Root, name string) error { return dir.Rename(path.Base(from), name) })
}

// WriteTree makes a resolved directory hold exactly the files of a tree.
func (f *FS) WriteTree(ctx context.Context, resolved string, tree atomicfs.Tree) error {
	defer f.forgetDirs()
	dir, err := f.dirAt(dirKey{f.rootOf(resolved), resolved})
	if err != nil {
		return err
	}
	changed, err := atomicfs.WriteTreeIn(ctx, dir, tree)
	f.changed = f.changed || changed && err == nil
	return err
}

// Rebuild lets build change the whole file system through its root, with no care for readers.
// That is for an overlay which is not complete, and so not mounted.
func (f *FS) Rebuild(build func(root *os.Root) error) error {
	defer f.forgetDirs()
	f.changed = true
	return build(f.root)
}
