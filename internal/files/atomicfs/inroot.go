package atomicfs

// The functions in this file change one name in a directory that is someone else's, and
// that is reached through an [os.Root]. The caller keeps other writers out, with [Lock].

import (
	"errors"
	"os"
	"path"
	"time"
)

// StageName is the directory for their work in progress. A killed run may leave one.
const StageName = ".trustbundle-stage"

const staged = StageName + "/new"

// A Change is one step in a directory, which readers see as a whole or not at all.
type Change func(dir *os.Root, name string) error

// Apply makes a change to a name in dir. It is durable after [Sync].
func Apply(dir *os.Root, name string, change Change) error {
	sweep := func() { _ = dir.RemoveAll(StageName) } // If it stays, the change that needs its name says why.
	sweep()
	defer sweep()
	return change(dir, name)
}

// Sync makes the changes in dir durable.
func Sync(dir *os.Root) error { return syncDirIn(dir, ".") }

// OpenDirIn opens a directory. Unlike [os.Root.OpenRoot] it never opens a pipe or a device
// that has taken the name, since the dot makes the name a step on the way.
func OpenDirIn(parent *os.Root, name string) (*os.Root, error) { return parent.OpenRoot(name + "/.") }

// mkdirIn makes a directory that anyone may enter, whatever the umask.
func mkdirIn(parent *os.Root, name string) error {
	if err := parent.Mkdir(name, dirMode); err != nil {
		return err
	}
	return parent.Chmod(name, dirMode)
}

func syncDirIn(parent *os.Root, name string) error {
	f, err := parent.Open(name + "/.")
	if err != nil {
		return err
	}
	defer f.Close()
	return syncOpenDir(f)
}

// Replace puts a new file in the place of what has the name. Only its owner can open it
// until setAccess has given it a mode.
func Replace(data []byte, setAccess func(*os.File) error) Change {
	return ReplaceDated(data, time.Time{}, setAccess)
}

// ReplaceDated is [Replace] for a file that is to have a date, unless that is zero.
func ReplaceDated(data []byte, date time.Time, setAccess func(*os.File) error) Change {
	return func(dir *os.Root, name string) error {
		if err := dir.Mkdir(StageName, privateDirMode); err != nil {
			return err
		}
		f, err := dir.OpenFile(staged, os.O_WRONLY|os.O_CREATE|os.O_EXCL, privateFileMode)
		if err != nil {
			return err
		}
		if _, err = f.Write(data); err == nil && !date.IsZero() {
			err = dir.Chtimes(staged, date, date)
		}
		if err == nil {
			err = setAccess(f)
		}
		if err := errors.Join(err, syncAndClose(f)); err != nil {
			return err
		}
		return dir.Rename(staged, name)
	}
}

// Link puts a symbolic link in the place of what has the name.
func Link(target string) Change {
	return func(dir *os.Root, name string) error {
		if err := dir.Mkdir(StageName, privateDirMode); err != nil {
			return err
		}
		if err := dir.Symlink(target, staged); err != nil {
			return err
		}
		return dir.Rename(staged, name)
	}
}

// MakeDir makes a directory that has some empty ones in it from the start.
func MakeDir(inner ...string) Change {
	return func(dir *os.Root, name string) error {
		for _, innerName := range append([]string{"."}, inner...) {
			if err := mkdirIn(dir, path.Join(StageName, innerName)); err != nil {
				return err
			}
		}
		return dir.Rename(StageName, name)
	}
}

// RemoveAll is the [Change] that takes away a directory with all that it holds.
func RemoveAll(dir *os.Root, name string) error { return dir.Rename(name, StageName) }
