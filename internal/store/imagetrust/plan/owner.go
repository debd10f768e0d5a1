package plan

import (
	"slices"

	"github.com/trustbundle/installer/internal/files/subpath"
	"github.com/trustbundle/installer/internal/store/imagetrust/finder"
	"github.com/trustbundle/installer/internal/store/imagetrust/kinds"
	"github.com/trustbundle/installer/internal/store/imagetrust/ledger"
	"github.com/trustbundle/installer/internal/store/truststore"
)

// An owner is who has put a certificate into a store.
type owner int

const (
	// theImage had the certificate before we came, or the certificate is none of our CAs.
	theImage owner = iota
	us
	// someoneElse has copied a CA of ours, or may have. Such a copy is not ours to delete,
	// and it fails an undo.
	someoneElse
	// someoneElseExcused is for such a copy that fails nothing: the user has left its file out, or
	// the distribution's tool has made it from an anchor that is judged by itself.
	someoneElseExcused
)

// A judge says whose each copy is.
type judge struct {
	found        finder.Findings
	known        ledger.Ledger
	keepsEarlier bool
	// mark is the one on our copies.
	mark truststore.Mark
	// isAnchored has the certificates that someone else has made anchors.
	isAnchored map[kinds.Sum]bool
	// anchorsDirs are the resolved paths of the stores of that kind.
	anchorsDirs []string
}

func newJudge(found finder.Findings, known ledger.Ledger, goal Goal) *judge {
	j := &judge{found: found, known: known, keepsEarlier: goal.KeepsEarlier, mark: goal.mark(), isAnchored: map[kinds.Sum]bool{}}
	for _, entry := range found.LeftOutAnchors {
		j.isAnchored[entry.Sum] = j.isAnchored[entry.Sum] || entry.Mark != j.mark
	}
	anchors := slices.DeleteFunc(slices.Clone(found.Stores), func(s finder.Store) bool { return s.Kind != kinds.Anchors })
	for _, store := range anchors {
		j.anchorsDirs = append(j.anchorsDirs, store.Path)
	}
	for _, store := range anchors {
		for i, owner := range j.ownersIn(store) {
			if owner != us {
				j.isAnchored[store.Entries[i].Sum] = true
			}
		}
	}
	return j
}

// ownersIn returns the owner of each entry of a store.
func (j *judge) ownersIn(store finder.Store) []owner {
	// We add a CA to a file once, at its end. So we own no unmarked copy beside a marked one, and
	// of several unmarked ones only the last.
	hasOurCopy := map[kinds.Sum]bool{}
	for _, entry := range store.Entries {
		if entry.Mark == j.mark && !store.IsDir {
			hasOurCopy[entry.Sum] = true
		}
	}
	owners := make([]owner, len(store.Entries))
	for i, entry := range slices.Backward(store.Entries) {
		owners[i] = j.ownerOf(store, entry)
		if owners[i] != us || entry.Mark == j.mark || store.IsDir {
			continue
		}
		if hasOurCopy[entry.Sum] {
			owners[i] = someoneElse
		}
		hasOurCopy[entry.Sum] = true
	}
	return owners
}

func (j *judge) ownerOf(store finder.Store, entry kinds.Entry) owner {
	record, isAdded := j.known.CAs[entry.Sum]
	switch {
	case entry.Mark == j.mark && !j.keepsEarlier:
		return us
	case !isAdded, slices.Contains(record.HadIn, store.Path):
		return theImage
	case j.mark == truststore.EngineMark && entry.IsMarked():
		return theImage // A step has added it for good.
	case entry.Mark == j.mark:
		return us
	case slices.Contains(record.ImagesFiles, store.Path), slices.Contains(record.ImagesFiles, entry.File), j.isFromTheImage(store, record):
		return theImage
	}
	return j.ownerOfUnmarked(store, entry, record)
}

// ownerOfUnmarked is for a copy of one of our CAs that the image did not have.
func (j *judge) ownerOfUnmarked(store finder.Store, entry kinds.Entry, record ledger.Record) owner {
	isDerived := store.IsGenerated && store.Kind != kinds.Anchors && entry.FileMaker == kinds.TheStore
	wasChangedByUs := j.known.Stores[store.Path] && !record.IsUnsure
	switch {
	case slices.Contains(store.LeftOutFiles, entry.File), isDerived && j.isAnchored[entry.Sum]:
		return someoneElseExcused
	case entry.FileMaker == kinds.We:
		return us
	case entry.FileMaker == kinds.SomeoneElse, store.Kind == kinds.Anchors, slices.Contains(record.OthersIn, store.Path):
		return someoneElse
	case isDerived, wasChangedByUs:
		return us // Another tool has dropped our mark.
	}
	return someoneElse
}

// isFromTheImage reports whether a store has got a CA since from a copy of the image's own.
func (j *judge) isFromTheImage(store finder.Store, record ledger.Record) bool {
	isNewStore := !j.known.Stores[store.Path]
	wasAnchor := slices.ContainsFunc(j.anchorsDirs, func(dir string) bool { return slices.Contains(record.HadIn, dir) })
	wasInMain := slices.Contains(record.HadIn, j.found.Main.Path)
	switch {
	case store.IsGenerated:
		return wasAnchor || isNewStore && wasInMain
	case store.OnlyLoses:
		return wasAnchor || wasInMain || subpath.IsWithinAny(store.Path, record.HadIn)
	}
	return isNewStore && len(record.HadIn) > 0
}
