package imagetrust

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"

	"github.com/trustbundle/installer/internal/files/access"
)

// usualWalkLimit is ten times the entries of the largest images for machine learning.
const usualWalkLimit = 5_000_000

// A walker looks through an image for names that matter. It reads no file, follows no
// link, and stays on one file system.
type walker struct {
	root    string
	start   fs.FileInfo
	leftOut []string
	limit   int64
	entries atomic.Int64

	// helpers has a place for each goroutine that may work beside the first.
	helpers chan struct{}
	group   sync.WaitGroup

	mu sync.Mutex
	walkResult
}

type walkResult struct {
	// seen are the paths whose names matter, and closedDirs those that this user may not list.
	seen, closedDirs []string
	cutOff, fault    error
}

// walk looks below a resolved directory of the image.
func walk(ctx context.Context, opts Options, dir string, leftOut []string) walkResult {
	const mostHelpers = 3
	w := &walker{root: opts.Root, leftOut: leftOut, limit: cmp.Or(opts.WalkLimit, usualWalkLimit), helpers: make(chan struct{}, mostHelpers)}
	var err error
	if w.start, err = os.Stat(w.onHost(dir)); err != nil || !w.start.IsDir() {
		return walkResult{} // There is nothing to walk.
	}
	w.visit(ctx, dir, true)
	w.group.Wait()
	if w.isCutOff() {
		w.cutOff = fmt.Errorf("the search for stores ended after %d entries", w.limit)
	}
	slices.Sort(w.seen)
	slices.Sort(w.closedDirs)
	return w.walkResult
}

func (w *walker) onHost(dir string) string { return filepath.Join(w.root, dir) }
func (w *walker) isCutOff() bool           { return w.entries.Load() > w.limit }

// A listing is what matters of one directory.
type listing struct {
	dir string
	// dirs are the names of its subdirectories, and files those of its other entries that matter.
	dirs, files []string
	// signs are the names that show what kind of directory it is.
	signs []string
}

func (w *walker) visit(ctx context.Context, dir string, isStart bool) {
	if ctx.Err() != nil || w.isCutOff() {
		return
	}
	l, err := w.list(dir)
	if slices.Contains(l.signs, generationLink) {
		l = listing{files: []string{generationLink}} // A volume or a store of ours changes only as a whole.
	}
	if !isStart && (l.isChecksummed() || l.isRootFileSystem(w.onHost(dir))) {
		return
	}
	w.note(dir, l.files, err)
	for _, name := range l.dirs {
		inner := path.Join(dir, name)
		if l.skips(name) || slices.Contains(w.leftOut, inner) {
			continue
		}
		select {
		case w.helpers <- struct{}{}:
			w.group.Go(func() {
				w.visit(ctx, inner, false)
				<-w.helpers
			})
		default:
			w.visit(ctx, inner, false)
		}
	}
}

// list reads a directory in batches, since one may have very many entries.
func (w *walker) list(dir string) (listing, error) {
	const batchSize = 512
	l := listing{dir: dir}
	f, err := openDir(w.onHost(dir))
	if err != nil {
		return l, err
	}
	defer f.Close()
	if info, err := f.Stat(); err != nil || !access.SameDevice(info, w.start) {
		return l, err
	}
	for !w.isCutOff() {
		batch, err := f.ReadDir(batchSize)
		w.entries.Add(int64(len(batch)))
		for _, e := range batch {
			l.add(e)
		}
		if errors.Is(err, io.EOF) || err == nil && len(batch) < batchSize {
			break
		}
		if err != nil {
			return l, err
		}
	}
	return l, nil
}

func openDir(name string) (*os.File, error) {
	return os.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
}

func (l *listing) add(e fs.DirEntry) {
	name := e.Name()
	switch {
	case isSign(name):
		l.signs = append(l.signs, name)
	case e.IsDir():
		l.dirs = append(l.dirs, name)
	case isProgramName(name) && path.Base(l.dir) == "bin":
		l.files = append(l.files, name)
	case e.Type().IsRegular() && (isStoreName(name) || isNSSName(name) || isBrowserName(name)):
		l.files = append(l.files, name)
	case isStoreName(name) && isJDKsOwn(l.dir+"/"+name):
		l.files = append(l.files, name) // A JDK reads it wherever it leads.
	}
}

func (w *walker) note(dir string, files []string, err error) {
	if len(files) == 0 && err == nil {
		return
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, name := range files {
		w.seen = append(w.seen, path.Join(dir, name))
	}
	if errors.Is(err, fs.ErrPermission) {
		w.closedDirs = append(w.closedDirs, dir)
	}
	w.fault = cmp.Or(w.fault, faultIn(dir, err))
}
