package atomicfs

import (
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// A tree is laid out as the kubelet lays out a volume:
//
//	..trustbundle-ID/NAME   the files of one generation
//	..data                  a link to the current generation
//	NAME                    a link to ..data/NAME
//
// so that replacing the one link ..data changes every file at once.
const (
	// DataLink is in each tree, and in each volume that the kubelet fills.
	DataLink         = "..data"
	generationPrefix = "..trustbundle-"
)

// IsTreePart reports whether an entry of a directory is one that [WriteTree] makes.
// target is where it leads, if it is a link.
func IsTreePart(name string, isDir bool, target string) bool {
	switch {
	case isDir:
		return strings.HasPrefix(name, generationPrefix) || strings.HasPrefix(name, StageName)
	case name == DataLink:
		return strings.HasPrefix(target, generationPrefix) && !strings.Contains(target, "/")
	}
	return target == DataLink+"/"+name
}

// IsInGeneration reports whether a path with no links in it is inside a version of a tree.
func IsInGeneration(resolved string) bool { return strings.Contains(resolved, "/"+generationPrefix) }

// readerGrace lets a reader that has just followed the old ..data finish its
// open before that generation is removed.
const readerGrace = 10 * time.Millisecond

// WriteTree makes the directory path hold exactly the tree and reports whether
// it had to write. It refuses a directory with files of someone else's.
func WriteTree(ctx context.Context, path string, tree Tree) (changed bool, err error) {
	changed, err = writeTree(ctx, path, tree)
	return changed, explain(path, err)
}

func writeTree(ctx context.Context, path string, tree Tree) (bool, error) {
	dir, err := openDir(ctx, path)
	if err != nil {
		return false, err
	}
	defer dir.close()
	root, err := os.OpenRoot(path)
	if err != nil {
		return false, err
	}
	defer root.Close()
	return writeLockedTree(ctx, dir, root, tree)
}

// WriteTreeIn is [WriteTree] for a directory that is open already. No link leads a write
// out of it, even if someone else changes it meanwhile. It adopts no file.
func WriteTreeIn(ctx context.Context, root *os.Root, tree Tree) (changed bool, err error) {
	file, err := root.Open(".")
	if err != nil {
		return false, err
	}
	dir := &directory{path: root.Name(), file: file}
	defer dir.close()
	if err := dir.lock(ctx); err != nil {
		return false, err
	}
	tree.Adopt = ""
	return writeLockedTree(ctx, dir, root, tree)
}

func writeLockedTree(ctx context.Context, dir *directory, root *os.Root, tree Tree) (bool, error) {
	if !dir.locked {
		return false, ErrNoLocks
	}
	w := treeWriter{directory: dir, root: root, links: map[string]bool{}}
	if err := w.survey(tree); err != nil {
		return false, err
	}
	if w.current != "" && tree.isAt(root, w.current) {
		mended, err := w.link(tree)
		w.unlinkDangling()
		_ = w.sync() // as in writeFile
		return mended, err
	}
	if w.hasPlainFile && w.current == "" {
		if err := w.adopt(ctx, tree.Adopt); err != nil {
			return false, err
		}
	}
	return true, w.publish(ctx, tree)
}

// A treeWriter holds what is known about a locked destination.
type treeWriter struct {
	*directory
	root         *os.Root
	current      string          // the generation that ..data points to, or ""
	links        map[string]bool // the names that link into ..data
	hasPlainFile bool            // Tree.Adopt is there, and is no such link
}

// survey reads the destination, refuses it if anything in it is foreign, and
// only then sweeps what killed runs left.
func (w *treeWriter) survey(tree Tree) error {
	entries, err := w.entries()
	if err != nil {
		return err
	}
	var ours []string
	for _, e := range entries {
		name, target := e.Name(), ""
		if e.Type() == fs.ModeSymlink {
			target, err = w.root.Readlink(name)
			if err != nil {
				return err
			}
		}
		switch {
		case name == DataLink && IsTreePart(name, false, target):
			w.current = target
		case strings.HasPrefix(name, generationPrefix), strings.HasPrefix(name, stagePrefix):
			ours = append(ours, name)
		case target == filepath.Join(DataLink, name):
			w.links[name] = true
		case name == tree.Adopt && !e.IsDir():
			w.hasPlainFile = true
		case name == "lost+found" && e.IsDir(), name == tree.Beside:
		default:
			return foreign(name)
		}
	}
	if w.current != "" {
		if err := tree.checkOwned(w.root, w.current); err != nil {
			return err
		}
	}
	for _, name := range ours {
		if name != w.current {
			w.discard(name)
		}
	}
	return nil
}

func foreign(name string) error { return fmt.Errorf("%w: %q", ErrForeign, name) }

// adopt turns a lone file from before there was a tree into a first
// generation, so that it too changes with the swap of ..data.
func (w *treeWriter) adopt(ctx context.Context, name string) error {
	if info, err := os.Stat(w.join(name)); err != nil || !info.Mode().IsRegular() {
		return nil //nolint:nilerr // a link that leads to no file holds nothing to keep
	}
	old := Tree{ID: "adopted", Files: []File{{Name: name, Content: func(dst io.Writer) error {
		src, err := os.Open(w.join(name))
		if err != nil {
			return err
		}
		defer src.Close()
		_, err = io.Copy(dst, src)
		return err
	}}}}
	generation := w.unusedGeneration(old.ID)
	err := old.create(w.root, generation)
	if err == nil {
		err = w.swap(ctx, generation)
	}
	if w.current != generation {
		w.discard(generation)
	}
	return err
}

// unusedGeneration avoids the name of a damaged current generation, and of an
// old one that another user wrote, which this user may be unable to sweep.
func (w *treeWriter) unusedGeneration(id string) string {
	name := generationPrefix + id
	for n := 2; ; n++ {
		if _, err := w.root.Lstat(name); err != nil && name != w.current {
			return name
		}
		name = fmt.Sprintf("%s%s-%d", generationPrefix, id, n)
	}
}

func (w *treeWriter) publish(ctx context.Context, tree Tree) error {
	previous, next := w.current, w.unusedGeneration(tree.ID)
	err := tree.create(w.root, next)
	if err == nil {
		// Links for new names come first. They lead nowhere, which clients take
		// for no file, until the swap brings them all to life.
		_, err = w.link(tree)
	}
	if err == nil {
		err = w.swap(ctx, next)
	}
	if err != nil || len(w.links) > len(tree.topNames()) {
		w.unlinkDangling()
	}
	if w.current != next {
		w.discard(next)
	} else if previous != "" && err == nil {
		time.Sleep(readerGrace)
		w.discard(previous)
	}
	return err
}

// swap points ..data at a generation that is complete and on disk.
func (w *treeWriter) swap(ctx context.Context, generation string) error {
	if err := w.sync(); err != nil {
		return err
	}
	previous := w.current
	return w.commit(ctx, func() error { return w.point(generation) }, func() error { return w.point(previous) })
}

func (w *treeWriter) point(generation string) (err error) {
	if generation == "" {
		err = w.root.Remove(DataLink)
	} else {
		err = w.replaceLink(generation, DataLink)
	}
	if err == nil {
		w.current = generation
	}
	return err
}

func (w *treeWriter) replaceLink(target, name string) error {
	stage := stagePrefix + rand.Text()
	if err := w.root.Mkdir(stage, privateDirMode); err != nil {
		return err
	}
	defer w.discard(stage)
	if err := w.root.Symlink(target, filepath.Join(stage, "link")); err != nil {
		return err
	}
	return w.root.Rename(filepath.Join(stage, "link"), name)
}

// discard removes something that no client reads. If that fails, the next run tries again.
func (w *treeWriter) discard(name string) { _ = w.root.RemoveAll(name) }

// link adds the links that the tree lacks and reports whether there were any.
func (w *treeWriter) link(tree Tree) (added bool, err error) {
	for _, name := range tree.topNames() {
		target := filepath.Join(DataLink, name)
		switch {
		case w.links[name]:
			continue
		case name == tree.Adopt && w.hasPlainFile:
			err = w.blameStickyBit(w.replaceLink(target, name))
		default:
			err = w.root.Symlink(target, name)
		}
		if err != nil {
			return added, err
		}
		w.links[name], added = true, true
	}
	return added, nil
}

// unlinkDangling removes the links to names that the current generation lacks.
func (w *treeWriter) unlinkDangling() {
	for name := range w.links {
		if _, err := w.root.Stat(name); os.IsNotExist(err) {
			w.discard(name)
		}
	}
}

// belongsToTree reports whether the directory is a tree or a part of one.
func (d *directory) belongsToTree(entries []fs.DirEntry) bool {
	resolved, _ := filepath.EvalSymlinks(d.path)
	return strings.Contains(resolved, generationPrefix) ||
		slices.ContainsFunc(entries, func(e fs.DirEntry) bool { return strings.HasPrefix(e.Name(), generationPrefix) })
}
