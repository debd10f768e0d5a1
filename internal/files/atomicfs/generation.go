package atomicfs

import (
	"os"
	"path"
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

// A File is a regular file or a symlink.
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

func (f File) isIn(generation *os.Root) bool {
	switch {
	case f.Link != "":
		target, _ := generation.Readlink(f.Name)
		return target == f.Link
	case f.SetAccess != nil:
		return f.Content.isContentOf(generation, f.Name)
	}
	return f.Content.isAt(generation, f.Name)
}

func (t Tree) topNames() []string {
	names := make([]string, len(t.Files))
	for i, f := range t.Files {
		names[i], _, _ = strings.Cut(f.Name, "/")
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// directories returns the tree's own, each after its parent.
func (t Tree) directories() []string {
	dirs := []string{"."}
	for _, f := range t.Files {
		for dir := path.Dir(f.Name); !slices.Contains(dirs, dir); dir = path.Dir(dir) {
			dirs = append(dirs, dir)
		}
	}
	slices.Sort(dirs[1:])
	return dirs
}

// create writes the tree into a new directory and syncs all of it.
func (t Tree) create(parent *os.Root, name string) error {
	// Syncing files in batches lets the file system commit its journal once for
	// each batch instead of once for each file.
	const batchSize = 48
	dirs := t.directories()
	for _, dir := range dirs {
		if err := mkdirIn(parent, path.Join(name, dir)); err != nil {
			return err
		}
	}
	root, err := OpenDirIn(parent, name)
	if err != nil {
		return err
	}
	defer root.Close()
	for batch := range slices.Chunk(t.Files, batchSize) {
		if err := createBatch(root, batch); err != nil {
			return err
		}
	}
	for _, dir := range dirs {
		if err := syncDirIn(root, dir); err != nil {
			return err
		}
	}
	return nil
}

func createBatch(root *os.Root, files []File) error {
	var unsynced []*os.File
	defer func() {
		for _, f := range unsynced {
			_ = f.Close()
		}
	}()
	for _, f := range files {
		if f.Link != "" {
			if err := root.Symlink(f.Link, f.Name); err != nil {
				return err
			}
			continue
		}
		if f.SetAccess == nil {
			f.SetAccess = openToAll
		}
		file, err := f.Content.create(root, f.Name, f.SetAccess)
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

// isAt reports whether a generation is already what create would make.
func (t Tree) isAt(parent *os.Root, name string) bool {
	generation, err := OpenDirIn(parent, name)
	if err != nil {
		return false
	}
	defer generation.Close()
	names, err := listFiles(generation, ".")
	differs := func(f File) bool { return !f.isIn(generation) }
	return err == nil && len(names) == len(t.Files) && !slices.ContainsFunc(t.Files, differs)
}

// checkOwned finds a file that someone put into a generation through one of
// the linked directories, and that would be deleted along with it.
func (t Tree) checkOwned(parent *os.Root, generation string) error {
	names, err := listFiles(parent, generation)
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

// listFiles returns the path, from dir on, of everything below it that is no directory.
func listFiles(root *os.Root, dir string) (names []string, err error) {
	const deepest = 8
	if strings.Count(dir, "/") > deepest {
		return nil, foreign(dir)
	}
	f, err := root.Open(dir + "/.") // The dot makes sure that nothing but a directory is opened.
	if err != nil {
		return nil, err
	}
	defer f.Close()
	entries, err := f.ReadDir(-1)
	for _, entry := range entries {
		if !entry.IsDir() {
			names = append(names, entry.Name())
			continue
		}
		inner, err := listFiles(root, path.Join(dir, entry.Name()))
		if err != nil {
			return nil, err
		}
		for _, name := range inner {
			names = append(names, path.Join(entry.Name(), name))
		}
	}
	return names, err
}
