package imagetrust

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"slices"

	"github.com/trustbundle/installer/internal/files/atomicfs"
	"github.com/trustbundle/installer/internal/message/printable"
)

const (
	fileMode = 0o644
	dirMode  = 0o755

	// madeMark is an empty directory in each one that the image lacked.
	madeMark = ".trustbundle-made"
)

var errOwner = errors.New("this user cannot replace it and keep its owner")

// alter makes one change to a resolved path, and makes that durable.
func (t *tree) alter(resolved string, change atomicfs.Change) error {
	_, isMirrored := t.inMirror(resolved)
	switch {
	case t.isMounted(resolved):
		return errMounted
	case t.mirrors != nil && !isMirrored:
		return errNotMirrored
	case t.isDry:
		return nil
	}
	root, name := t.locate(resolved)
	err := atomicfs.Apply(root, name, change)
	if err == nil {
		t.changed = true
	} else if t.firstFailure == nil {
		t.firstFailure = fmt.Errorf("cannot write %s: %s", printable.String(resolved), reasonOf(err))
	}
	return err
}

// write replaces a file atomically. It keeps the mode and the owner of the one that is there.
func (t *tree) write(resolved string, data []byte) error {
	if err := t.makeDirs(path.Dir(resolved)); err != nil {
		return err
	}
	old, _ := t.lstat(resolved)
	return t.alter(resolved, atomicfs.Replace(data, func(f *os.File) error { return t.setAccess(f, old) }))
}

// setAccess makes a new file fit to replace old, which may be nil.
func (t *tree) setAccess(f *os.File, old fs.FileInfo) error {
	if old == nil || !old.Mode().IsRegular() {
		return f.Chmod(fileMode)
	}
	if err := f.Chmod(old.Mode()); err != nil {
		return err
	}
	// A copy in an overlay belongs to whoever made it, unless that is root.
	if err := f.Chown(ownerOf(old)); err != nil && t.overlay == nil {
		return errOwner
	}
	return nil
}

// writeIfChanged is write for a file that is wholly ours.
func (t *tree) writeIfChanged(resolved string, data []byte) error {
	if old, err := t.read(resolved); err == nil && string(old) == string(data) {
		return nil
	}
	return t.write(resolved, data)
}

func (t *tree) remove(resolved string) error {
	if _, err := t.lstat(resolved); isMissing(err) {
		return nil
	}
	return t.alter(resolved, (*os.Root).Remove)
}

// removeAll takes a directory away in one step.
func (t *tree) removeAll(resolved string) error {
	return t.alter(resolved, atomicfs.RemoveAll)
}

// rename gives a file of the same directory the resolved path.
func (t *tree) rename(from, resolved string) error {
	return t.alter(resolved, func(dir *os.Root, name string) error { return dir.Rename(path.Base(from), name) })
}

// makeDirs makes each directory that is missing, with its mark already in it.
func (t *tree) makeDirs(resolved string) error {
	if _, err := t.lstat(resolved); !errors.Is(err, fs.ErrNotExist) {
		return nil // Writing there says what else is wrong.
	}
	if _, isMirrored := t.inMirror(resolved); isMirrored && t.isDry {
		return nil // The overlay will have it.
	}
	if err := t.makeDirs(path.Dir(resolved)); err != nil {
		return err
	}
	return t.alter(resolved, atomicfs.MakeDir(madeMark))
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
		if err := t.remove(path.Join(dir, madeMark)); err != nil {
			return err
		}
	}
	return nil
}

// sweep removes what a killed run has left in a directory and in those above it.
func (t *tree) sweep(resolved string) {
	if t.mirrors != nil || t.isDry {
		return
	}
	for dir := resolved; ; dir = path.Dir(dir) {
		stage := path.Join(dir, atomicfs.StageName)
		if _, err := t.lstat(stage); err == nil {
			_ = t.root.RemoveAll("." + stage) // If it stays, the write that needs its name says why.
		}
		if dir == "/" {
			return
		}
	}
}
