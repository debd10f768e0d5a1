// Package apply makes the edits of a plan in a file system. That is the image itself, or the image
// as a container sees it with an overlay's copies.
package apply

import (
	"cmp"
	"errors"

	"github.com/trustbundle/installer/internal/store/imagetrust/finder"
	"github.com/trustbundle/installer/internal/store/imagetrust/kinds"
	"github.com/trustbundle/installer/internal/store/imagetrust/plan"
	"github.com/trustbundle/installer/internal/store/imagetrust/rootfs"
)

var errKeepsDistrusted = errors.New("it still has a distrusted certificate")

// Edits changes each store, and returns an error or nil for each edit. A store that had a
// distrusted certificate is read again by reader, which looks at the same files.
//
// An anchor would bring a CA back, so it is the first thing to be written and the last to go.
func Edits(files *rootfs.FS, reader *finder.Finder, p *plan.Plan) []error {
	files.RenewBudget()
	errs := make([]error, len(p.Edits))
	dirs := make([]string, len(p.Edits))
	for i, edit := range p.Edits {
		errs[i], dirs[i] = edit.Obstacle, edit.Store.Directory()
	}
	files.Sweep(dirs...)

	stage := func(ofAnchors bool, part func(kinds.Edit) kinds.Edit) {
		for i, edit := range p.Edits {
			if isAnchors := edit.Store.Kind == kinds.Anchors; isAnchors == ofAnchors && errs[i] == nil {
				errs[i] = editStore(files, edit.Store, part(edit.Edit))
			}
		}
	}
	stage(true, onlyGains)
	stage(false, func(whole kinds.Edit) kinds.Edit { return whole })
	stage(true, onlyLosses)

	files.RenewBudget()
	for i, edit := range p.Edits {
		if errs[i] == nil && len(edit.Store.Distrusted) > 0 && len(reader.RereadStore(edit.Store).Distrusted) > 0 {
			errs[i] = errKeepsDistrusted
		}
	}
	return errs
}

func onlyGains(edit kinds.Edit) kinds.Edit {
	edit.Unwanted, edit.IsDistrusted = nil, nil
	return edit
}

func onlyLosses(edit kinds.Edit) kinds.Edit {
	edit.Wanted = nil
	return edit
}

func editStore(files *rootfs.FS, store finder.Store, edit kinds.Edit) error {
	writes, editErr := store.Format.Edit(files, store.Path, edit)
	for _, w := range writes {
		if err := write(files, w); err != nil {
			return cmp.Or(err, files.Sync())
		}
	}
	return cmp.Or(files.Sync(), editErr)
}

func write(files *rootfs.FS, w kinds.Write) error {
	switch w.Action {
	case kinds.PutLink:
		return files.Link(w.Path, w.Other)
	case kinds.Remove:
		return files.Remove(w.Path)
	case kinds.Rename:
		return files.Rename(w.Other, w.Path)
	}
	return files.Write(w.Path, w.Data)
}
