package rootfs

// This file keeps track of what we leave in an image beside the stores: the directories that
// the image lacked, and the work in progress of a run that was killed.

import (
	"errors"
	"io/fs"
	"iter"
	"path"
	"slices"

	"github.com/trustbundle/installer/internal/files/atomicfs"
)

// madeMark is an empty directory in each directory that the image lacked.
const madeMark = ".trustbundle-made"

// makeMissingDirs makes a directory and those above it. In an image, each is made with its mark.
func (f *FS) makeMissingDirs(resolved string) error {
	if _, err := f.Lstat(resolved); !errors.Is(err, fs.ErrNotExist) {
		return nil // Writing there says what else is wrong.
	}
	if f.upper != nil {
		return f.put(resolved, atomicfs.MakeDir())
	}
	return f.put(resolved, atomicfs.MakeDir(madeMark))
}

// withParents yields each of some resolved directories and each one above them, once. A directory
// comes before its parent.
func withParents(dirs []string) iter.Seq[string] {
	seen := map[string]bool{"/": true}
	all := []string{"/"}
	for _, dir := range dirs {
		for ; !seen[dir] && path.IsAbs(dir); dir = path.Dir(dir) {
			seen[dir], all = true, append(all, dir)
		}
	}
	slices.Sort(all)
	slices.Reverse(all)
	return slices.Values(all)
}

// UnmakeDirs removes the directories at and above some resolved paths, as far as we have made
// them and they hold nothing else. One that has to stay loses its mark.
func (f *FS) UnmakeDirs(dirs []string) error {
	var staying []string
	for dir := range withParents(dirs) {
		if _, err := f.Lstat(path.Join(dir, madeMark)); err != nil {
			continue
		}
		if names, _ := f.List(dir); len(names) != 1 || dir == "/" {
			staying = append(staying, dir)
		} else if err := f.RemoveAll(dir); err != nil {
			return err // A later run needs the marks.
		}
	}
	for _, dir := range staying {
		if err := f.Remove(path.Join(dir, madeMark)); err != nil {
			return err
		}
	}
	return f.Sync()
}

// Sweep removes what a killed run has left in some resolved directories, and in those above them.
func (f *FS) Sweep(dirs ...string) {
	for dir := range withParents(dirs) {
		stage := path.Join(dir, atomicfs.StageName)
		_, isCopied := f.copyOf(stage)
		if _, err := f.Lstat(stage); err != nil || f.upper != nil && !isCopied {
			continue
		}
		if parent, name, err := f.locate(stage); err == nil {
			_ = parent.RemoveAll(name) // If it stays, the write that needs its name says why.
		}
	}
}
