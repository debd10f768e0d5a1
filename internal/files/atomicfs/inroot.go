package atomicfs

// The functions in this file change one name in a directory that is someone else's, and
// that is reached through an [os.Root]. The caller keeps other writers out, with [Lock].

import (
	"errors"
	"os"
	"path"
)

// StageName is the directory for their work in progress. A killed run may leave one.
const StageName = ".trustbundle-stage"

const staged = StageName + "/new"

// A Change is one step in a directory, which readers see as a whole or not at all.
type Change func(dir *os.Root, name string) error

// Apply makes a change to a name in dir. It is durable after [Sync].
func Apply(dir *os.Root, name string, change Change) error {
	defer func() { _ = dir.RemoveAll(StageName) }() // The next run tries again.
	return change(dir, name)
}

// Sync makes the changes in dir durable.
func Sync(dir *os.Root) error {
	f, err := dir.Open(".")
	if err != nil {
		return err
	}
	defer f.Close()
	return syncOpenDir(f)
}

// Replace puts a new file in the place of what has the name. Only its owner can open it
// until setAccess has given it a mode.
func Replace(data []byte, setAccess func(*os.File) error) Change {
	return func(dir *os.Root, name string) error {
		if err := dir.Mkdir(StageName, privateDirMode); err != nil {
			return err
		}
		f, err := dir.OpenFile(staged, os.O_WRONLY|os.O_CREATE|os.O_EXCL, privateFileMode)
		if err != nil {
			return err
		}
		if _, err = f.Write(data); err == nil {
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
			made := path.Join(StageName, innerName)
			if err := errors.Join(dir.Mkdir(made, dirMode), dir.Chmod(made, dirMode)); err != nil {
				return err
			}
		}
		return dir.Rename(StageName, name)
	}
}

// RemoveAll is the [Change] that takes away a directory with all that it holds.
func RemoveAll(dir *os.Root, name string) error { return dir.Rename(name, StageName) }
