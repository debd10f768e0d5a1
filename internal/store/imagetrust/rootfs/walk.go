package rootfs

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"iter"
	"os"
	"path"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/trustbundle/installer/internal/message/printable"
)

// batchSize is how many entries of a directory are read at once, since one may have very many.
const batchSize = 512

// A Visitor looks at a directory, and returns the names of the subdirectories to go into.
// Several goroutines call it at once.
type Visitor func(dir *Directory) (subdirectories []string)

// Unseen is what a walk could not look at.
type Unseen struct {
	// Closed are the directories and the files that this user may not read.
	Closed []string
	// CutOff is the limit that has ended the walk, or a branch of it.
	CutOff error
}

// Walk visits a resolved directory and those below it. It follows no link, and stays on
// one file system.
func (f *FS) Walk(ctx context.Context, start string, visit Visitor) Unseen {
	const mostHelpers = 3
	listing, err := f.openListing(start)
	if err != nil {
		return Unseen{} // There is nothing to walk.
	}
	defer listing.Close()
	w := &walker{
		visitor: visit, budget: f.meter.Budget, start: mountOf(listing), avoidsMounts: f.opts.AvoidsMounts,
		helpers: make(chan struct{}, mostHelpers),
	}
	w.enter(ctx, listing, ".", start)
	w.group.Wait()
	f.readFault = cmp.Or(f.readFault, w.fault)
	slices.Sort(w.unseen.Closed)
	w.unseen.CutOff = cmp.Or(w.limitMet(), w.unseen.CutOff)
	return w.unseen
}

type walker struct {
	visitor      Visitor
	budget       Budget
	start        mount
	avoidsMounts bool

	entries, bytesRead atomic.Int64
	// helpers has a place for each goroutine that may work beside the first.
	helpers chan struct{}
	group   sync.WaitGroup

	mu     sync.Mutex
	unseen Unseen
	fault  error
}

func (w *walker) limitMet() error {
	switch {
	case w.entries.Load() > w.budget.Entries:
		return fmt.Errorf("the search for stores ended after %d entries", w.budget.Entries)
	case w.bytesRead.Load() > w.budget.BytesSearched:
		return fmt.Errorf("the search for copies ended after %d MiB", w.budget.BytesSearched>>20)
	}
	return nil
}

func (w *walker) isElsewhere(dir *os.File) bool {
	here := mountOf(dir)
	return here.device != w.start.device || w.avoidsMounts && here != w.start
}

// enter opens the directory that has a name in parent, and visits it now or on another goroutine.
func (w *walker) enter(ctx context.Context, parent *os.File, name, resolved string) {
	if ctx.Err() != nil || w.limitMet() != nil {
		return
	}
	if strings.Count(resolved, "/") > w.budget.Depth {
		w.noteTooDeep(resolved)
		return
	}
	file, err := openDirAt(parent, name)
	if err != nil {
		w.note(resolved, err)
		return
	}
	select {
	case w.helpers <- struct{}{}:
		w.group.Go(func() {
			w.visit(ctx, file, resolved)
			<-w.helpers
		})
	default:
		w.visit(ctx, file, resolved)
	}
}

func (w *walker) visit(ctx context.Context, file *os.File, resolved string) {
	defer file.Close()
	if w.isElsewhere(file) {
		return
	}
	for _, name := range w.visitor(&Directory{Path: resolved, file: file, walker: w}) {
		w.enter(ctx, file, name, path.Join(resolved, name))
	}
}

func (w *walker) note(resolved string, err error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if errors.Is(err, fs.ErrPermission) {
		w.unseen.Closed = append(w.unseen.Closed, resolved)
	}
	w.fault = cmp.Or(w.fault, faultIn(resolved, err))
}

func (w *walker) noteTooDeep(resolved string) {
	const stepsShown = 4
	steps := strings.Split(resolved, "/")
	top := printable.String(strings.Join(steps[:min(len(steps), stepsShown)], "/"))
	w.mu.Lock()
	defer w.mu.Unlock()
	w.unseen.CutOff = fmt.Errorf("the search for stores ended below %s, which is more than %d directories deep", top, w.budget.Depth)
}

// A Directory is one that a walk has come to. It can be used until the [Visitor] returns.
// What cannot be read is noted in the walk's result.
type Directory struct {
	// Path is resolved.
	Path   string
	file   *os.File
	walker *walker
}

// Entries yields each entry once, in no order.
func (d *Directory) Entries() iter.Seq[fs.DirEntry] {
	return func(yield func(fs.DirEntry) bool) {
		for d.walker.limitMet() == nil {
			batch, err := d.file.ReadDir(batchSize)
			d.walker.entries.Add(int64(len(batch)))
			for _, entry := range batch {
				if !yield(entry) {
					return
				}
			}
			if err != nil && !errors.Is(err, io.EOF) {
				d.walker.note(d.Path, err)
			}
			if err != nil || len(batch) < batchSize {
				return
			}
		}
	}
}

// HasIn reports whether a subdirectory has an entry with one of some names.
func (d *Directory) HasIn(subdirectory string, names ...string) bool {
	file, err := openDirAt(d.file, subdirectory)
	if err != nil {
		return false
	}
	defer file.Close()
	inner := Directory{Path: path.Join(d.Path, subdirectory), file: file, walker: d.walker}
	for entry := range inner.Entries() {
		if slices.Contains(names, entry.Name()) {
			return true
		}
	}
	return false
}

// ReadFile lets read see a regular file of up to [MaxFileSize]. It passes over any other.
func (d *Directory) ReadFile(name string, read func(file io.ReaderAt, info fs.FileInfo) error) {
	file, info, err := openRegularAt(d.file, name)
	if err == nil {
		defer file.Close()
		if info.Size() <= MaxFileSize {
			err = read(countedReader{file, &d.walker.bytesRead}, info)
		}
	}
	if err != nil {
		d.walker.note(path.Join(d.Path, name), err)
	}
}

type countedReader struct {
	file  *os.File
	count *atomic.Int64
}

func (r countedReader) ReadAt(buffer []byte, offset int64) (int, error) {
	n, err := r.file.ReadAt(buffer, offset)
	r.count.Add(int64(n))
	return n, err
}
