package atomicfs

import (
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
)

// A Tree is a set of files that change as one.
type Tree struct {
	// ID names this version on disk. The same files should give the same ID.
	ID    string
	Files []File
	// Adopt names the one file that may be there before the first tree is.
	Adopt string
	// Beside names a file that the caller keeps in the directory, outside every version.
	Beside string
	// Owns reports whether any version could have a file of this name.
	Owns func(name string) bool
}

// A File is a regular file or a symlink, at most one directory deep.
type File struct {
	Name    string // with forward slashes
	Content Content
	Link    string // the target, if it is a symlink
	// SetAccess, if set, gives it other rights than mode 0644. The tree's ID must cover them.
	SetAccess func(*os.File) error
	// SkipsSync is for a file that is not worth a wait for the disk. A power cut may
	// leave it empty, until the next write of the tree finds that and mends it.
	SkipsSync bool
}

func (f File) isAt(path string) bool {
	switch {
	case f.Link != "":
		target, _ := os.Readlink(path)
		return target == f.Link
	case f.SetAccess != nil:
		return f.Content.isContentOf(path)
	}
	return f.Content.isAt(path)
}

func (t Tree) topNames() []string {
	names := make([]string, len(t.Files))
	for i, f := range t.Files {
		names[i], _, _ = strings.Cut(f.Name, "/")
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// directories returns the tree's own, its root first.
func (t Tree) directories() []string {
	dirs := []string{"."}
	for _, f := range t.Files {
		if dir := path.Dir(f.Name); !slices.Contains(dirs, dir) {
			dirs = append(dirs, dir)
		}
	}
	return dirs
}

// create writes the tree into a new directory and syncs all of it.
func (t Tree) create(root string) error {
	// Syncing files in batches lets the file system commit its journal once for
	// each batch instead of once for each file.
	const batchSize = 48
	dirs := t.directories()
	for _, dir := range dirs {
		if err := mkdir(filepath.Join(root, dir)); err != nil {
			return err
		}
	}
	for batch := range slices.Chunk(t.Files, batchSize) {
		if err := createBatch(root, batch); err != nil {
			return err
		}
	}
	for _, dir := range dirs {
		if err := syncDir(filepath.Join(root, dir)); err != nil {
			return err
		}
	}
	return nil
}

func createBatch(root string, files []File) error {
	var unsynced []*os.File
	defer func() {
		for _, f := range unsynced {
			_ = f.Close()
		}
	}()
	for _, f := range files {
		name := filepath.Join(root, f.Name)
		if f.Link != "" {
			if err := os.Symlink(f.Link, name); err != nil {
				return err
			}
			continue
		}
		if f.SetAccess == nil {
			f.SetAccess = openToAll
		}
		file, err := f.Content.create(name, f.SetAccess)
		if err != nil {
			return err
		}
		if !f.SkipsSync {
			unsynced = append(unsynced, file)
		} else if err := file.Close(); err != nil {
			return err
		}
	}
	for len(unsynced) > 0 {
		next := unsynced[0]
		unsynced = unsynced[1:]
		if err := syncAndClose(next); err != nil {
			return err
		}
	}
	return nil
}

// isAt reports whether root is already what create would make.
func (t Tree) isAt(root string) bool {
	names, err := listFiles(root)
	differs := func(f File) bool { return !f.isAt(filepath.Join(root, f.Name)) }
	return err == nil && len(names) == len(t.Files) && !slices.ContainsFunc(t.Files, differs)
}

// checkOwned finds a file that someone put into a generation through one of
// the linked directories, and that would be deleted along with it.
func (t Tree) checkOwned(root string) error {
	names, err := listFiles(root)
	if err != nil && !os.IsNotExist(err) {
		return err
	}
	for _, name := range names {
		if !t.Owns(name) {
			return foreign(name)
		}
	}
	return nil
}

func listFiles(root string) (names []string, err error) {
	err = fs.WalkDir(os.DirFS(root), ".", func(name string, d fs.DirEntry, err error) error {
		if err == nil && !d.IsDir() {
			names = append(names, name)
		}
		return err
	})
	return names, err
}
