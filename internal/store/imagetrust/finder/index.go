package finder

// This file lets a walk of an image use what is known of the image's layers.

import (
	"cmp"
	"context"
	"path"
	"slices"
	"sync"

	"github.com/trustbundle/installer/internal/files/atomicfs"
	"github.com/trustbundle/installer/internal/store/imagetrust/rootfs"
)

// An Index has each directory at or above one in which some layer has a name that matters. The
// walk still looks at those in the whole image, so a layer above may hide what the index lists.
type Index map[string]bool

// Add takes in the directories of one layer.
func (x Index) Add(dirs []string) {
	for _, dir := range dirs {
		for ; !x[dir] && path.IsAbs(dir); dir = path.Dir(dir) {
			x[dir] = true
		}
	}
}

// A LayerSummary is what one layer has for an [Index].
type LayerSummary struct {
	// Dirs have the names that matter, and Entries counts all that were looked at.
	Dirs    []string
	Entries int
}

// Summarize looks at the names in one layer. It passes over no directory by that directory's
// content, since another layer may change that.
func Summarize(ctx context.Context, layer *rootfs.FS) (summary LayerSummary, err error) {
	var mu sync.Mutex
	unseen := layer.Walk(ctx, "/", func(dir *rootfs.Directory) []string {
		l, entries := listing{dir: dir.Path}, 0
		for entry := range dir.Entries() {
			l.add(entry, false)
			entries++
		}
		mu.Lock()
		defer mu.Unlock()
		summary.Entries += entries
		if len(l.files) > 0 || slices.Contains(l.signs, atomicfs.DataLink) {
			summary.Dirs = append(summary.Dirs, dir.Path)
		}
		return slices.DeleteFunc(l.subdirectories, listing{dir: dir.Path}.skips)
	})
	return summary, cmp.Or(unseen.CutOff, layer.ReadFault(), ctx.Err())
}
