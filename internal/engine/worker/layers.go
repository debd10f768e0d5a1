//go:build linux

package worker

import (
	"context"

	"github.com/trustbundle/installer/internal/engine/records"
	"github.com/trustbundle/installer/internal/store/imagetrust/finder"
	"github.com/trustbundle/installer/internal/store/imagetrust/rootfs"
)

// layers are those of a container's image. If it is nil, the whole root must be walked.
type layers struct {
	memory records.Layers
	known  finder.Index
	unseen map[records.LayerKey]*rootfs.FS
}

// openLayers recalls the ones that were seen before, and opens the others.
func openLayers(job Job) *layers {
	memory, err := job.Store.Layers()
	if err != nil || len(job.Root.Layers) == 0 || job.Root.Upper == "" {
		return nil
	}
	l := &layers{memory: memory, known: finder.Index{"/": true}, unseen: map[records.LayerKey]*rootfs.FS{}}
	for _, dir := range job.Root.Layers {
		key, err := records.KeyOf(dir)
		if err != nil {
			return nil
		}
		if summary, isKnown := memory.Recall(key); isKnown {
			l.known.Add(summary.Dirs)
		} else if l.unseen[key], err = rootfs.Open(dir, rootfs.Options{AvoidsMounts: true}); err != nil {
			return nil
		}
	}
	return l
}

// index looks at the names in the new layers, and in what the container has written.
func (l *layers) index(ctx context.Context, upper *rootfs.FS) finder.Index {
	if l == nil {
		return nil
	}
	for key, layer := range l.unseen {
		summary, err := finder.Summarize(ctx, layer)
		if err != nil {
			return nil // The walk of the whole root reports it.
		}
		l.memory.Remember(key, summary)
		l.known.Add(summary.Dirs)
	}
	written, err := finder.Summarize(ctx, upper)
	if err != nil {
		return nil
	}
	l.known.Add(written.Dirs)
	return l.known
}
