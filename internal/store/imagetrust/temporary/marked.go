//go:build linux

package temporary

// This file takes our copies out of what the container has written.

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"os"
	"path"
	"slices"

	"github.com/trustbundle/installer/internal/files/atomicfs"
	"github.com/trustbundle/installer/internal/files/subpath"
	"github.com/trustbundle/installer/internal/store/imagetrust/finder"
	"github.com/trustbundle/installer/internal/store/imagetrust/kinds"
	"github.com/trustbundle/installer/internal/store/imagetrust/ledger"
	"github.com/trustbundle/installer/internal/store/imagetrust/plan"
	"github.com/trustbundle/installer/internal/store/truststore"
)

var errStillThere = errors.New("it still has one of the CAs")

func (r Root) takeOutMarked(ctx context.Context, journal *Journal) error {
	copies := finder.New(cmp.Or(r.Upper, r.Files), finder.Container{}, finder.Options{}).FindCopies(ctx)
	if err := cmp.Or(copies.Unseen.CutOff, cmp.Or(r.Upper, r.Files).ReadFault(), ctx.Err()); err != nil {
		return err
	}
	promised := r.promisedByInstaller(journal)
	if len(promised.CAs) == 0 && !r.hasMetOurCopies(journal, copies) {
		return nil
	}

	look := finder.New(r.Files, finder.Container{}, finder.Options{SeesTemporary: true, Index: journal.Index})
	found := look.WithEarlierStores(look.Find(ctx), journal.Ledger.StorePaths())
	r.Files.RenewBudget()
	found = look.WithCopies(found, copies, func(kinds.Sum) bool { return false })
	edits := r.editsOfUndo(found, journal, promised)
	r.Files.RenewBudget()
	for _, edit := range edits {
		if err := r.edit(edit, journal); err != nil {
			return failureAt(edit.Store.Path, err)
		}
	}
	r.Files.RenewBudget()
	for _, edit := range edits {
		if slices.ContainsFunc(look.RereadStore(edit.Store).Entries, kinds.Entry.IsTemporary) {
			return failureAt(edit.Store.Path, errStillThere)
		}
	}
	return nil
}

// hasMetOurCopies reports whether the container has changed, copied or written beside any of our
// files. Most containers have not, and their stores need not be read.
func (r Root) hasMetOurCopies(journal *Journal, copies finder.Copies) bool {
	isOurs, isOurDir := map[string]bool{}, map[string]bool{}
	for _, file := range journal.Files {
		if subpath.IsWithin(file.Path, truststore.EngineDir) {
			continue
		}
		if file.Before.Exists || !file.isUntouched(r.Files) {
			return true
		}
		isOurs[file.Path], isOurDir[path.Dir(file.Path)] = true, true
	}
	for name, file := range copies.Files {
		if !isOurs[name] && (file.MayHaveMarks || slices.ContainsFunc(file.Sums, journal.Ledger.Has)) {
			return true
		}
	}
	for _, dir := range journal.Dirs {
		if isOurDir[dir.Path] && r.hasOtherNames(dir, isOurs) {
			return true
		}
	}
	return slices.ContainsFunc(copies.Dirs, func(dir string) bool { return !isOurDir[dir] })
}

// hasOtherNames reports whether the container has put something into a directory with files of ours.
func (r Root) hasOtherNames(dir Dir, isOurs map[string]bool) bool {
	if dir.Before.Exists {
		return stateOf(r.Files, dir.Path).Date != dir.Before.Date
	}
	names, _ := r.Files.List(dir.Path) // Our files have just been read there.
	return slices.ContainsFunc(names, func(name string) bool { return !isOurs[path.Join(dir.Path, name)] })
}

// promisedByInstaller returns the ledger that the installer has written in this container, if it
// has. Release 4 takes our copy of a CA for the image's own, and so adds none to that store.
func (r Root) promisedByInstaller(journal *Journal) ledger.Ledger {
	text := imagesLedgerText(r.Files)
	if sha256.Sum256(text) == journal.ImagesLedger {
		return ledger.Ledger{}
	}
	return ledger.Decode(text)
}

// editsOfUndo leaves out what cannot be edited, such as an archive with a bundle in it.
func (r Root) editsOfUndo(found finder.Findings, journal *Journal, promised ledger.Ledger) []plan.Edit {
	var anchors, others []plan.Edit
	for _, edit := range plan.Make(found, journal.Ledger, plan.Goal{IsTemporary: true}).Edits {
		if !r.isWritten(edit.Store.Path) {
			edit.Unwanted = nil
		}
		for _, ca := range kinds.CAsOf(journal.CAs, truststore.ImageMark) {
			if slices.Contains(promised.CAs[ca.Sum].HadIn, edit.Store.Path) {
				edit.Wanted = append(edit.Wanted, ca)
			}
		}
		if _, isMain := edit.Store.Format.(kinds.MainBundle); isMain {
			edit.Store.Format = kinds.PEMBundle{MayHoldKey: true}
		}
		// A link to a file of ours that the container has deleted shows only to an edit.
		mayHaveOurLinks := edit.Store.Kind == kinds.HashDirectory && r.isWritten(edit.Store.Path)
		switch {
		case edit.Obstacle != nil, edit.IsEmpty() && !mayHaveOurLinks:
		case edit.Store.Kind == kinds.Anchors:
			anchors = append(anchors, edit)
		default:
			others = append(others, edit)
		}
	}
	return append(others, anchors...) // The other stores have links to the anchors.
}

func (r Root) edit(edit plan.Edit, journal *Journal) error {
	writes, editErr := edit.Store.Format.Edit(r.Files, edit.Store.Path, edit.Edit)
	owner := stateOf(r.Files, edit.Store.Directory()).Owner
	for _, w := range writes {
		isMadeByUs := func(f File) bool { return f.Path == w.Path && !f.Before.Exists }
		var err error
		switch {
		case w.Action == kinds.Remove, w.Action == kinds.PutFile && len(w.Data) == 0 && slices.ContainsFunc(journal.Files, isMadeByUs):
			err = r.remove(w.Path)
		case w.Action == kinds.Rename:
			err = alter(r.Files, w.Path, renameFrom(w.Other))
		default:
			err = r.write(write{Write: w}, owner)
		}
		if err != nil {
			return err
		}
	}
	return editErr
}

// renameFrom gives a file another name in the same directory.
func renameFrom(old string) atomicfs.Change {
	return func(dir *os.Root, name string) error { return dir.Rename(path.Base(old), name) }
}
