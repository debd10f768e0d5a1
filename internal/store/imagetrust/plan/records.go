package plan

// This file works out what the ledger is to say.

import (
	"slices"

	"github.com/trustbundle/installer/internal/files/access"
	"github.com/trustbundle/installer/internal/store/imagetrust/finder"
	"github.com/trustbundle/installer/internal/store/imagetrust/kinds"
	"github.com/trustbundle/installer/internal/store/imagetrust/ledger"
)

// Recall returns a stored ledger with the CAs that only marks, or only our own stores, tell of.
// Release 3 wrote no ledger, and a later one may be lost.
func Recall(stored ledger.Ledger, found finder.Findings, inOwnStores []kinds.Sum) ledger.Ledger {
	known := stored.Clone()
	isUnlisted := map[kinds.Sum]bool{}
	for _, sum := range slices.Concat(inOwnStores, markedIn(found)) {
		if !known.Has(sum) {
			known.CAs[sum], isUnlisted[sum] = ledger.Record{IsUnsure: true}, true
		}
	}
	if len(isUnlisted) > 0 {
		inferWhereTheImageHad(known, found, isUnlisted)
	}
	inferImagesFiles(known, found)
	return known
}

// inferImagesFiles notes each file that has not changed since before a CA was added. An add reads
// only the stores, so the ledger does not list the other files in which the image had that CA.
func inferImagesFiles(known ledger.Ledger, found finder.Findings) {
	addedAt := map[kinds.Sum]access.Age{}
	for _, store := range found.Stores {
		for sum, age := range store.MarkedAt {
			if first, isSeen := addedAt[sum]; !isSeen || age.IsOlderThan(first) {
				addedAt[sum] = age
			}
		}
	}
	for _, store := range found.Stores {
		for _, entry := range store.Entries {
			if record := known.CAs[entry.Sum]; store.Age.IsOlderThan(addedAt[entry.Sum]) {
				record.ImagesFiles = including(record.ImagesFiles, store.Path)
				known.CAs[entry.Sum] = record
			}
		}
	}
}

func markedIn(found finder.Findings) (sums []kinds.Sum) {
	for _, store := range found.Stores {
		for _, entry := range store.Entries {
			if entry.IsMarked() {
				sums = append(sums, entry.Sum)
			}
		}
	}
	return sums
}

// inferWhereTheImageHad fills in the records of some CAs. Our anchor for a CA lists the generated
// stores that had it. With no such anchor, each one that has it unmarked is taken to have had it.
func inferWhereTheImageHad(known ledger.Ledger, found finder.Findings, isUnlisted map[kinds.Sum]bool) {
	hasOurAnchor := map[kinds.Sum]bool{}
	for _, store := range found.Stores {
		for sum, listed := range store.ListedStores {
			if isUnlisted[sum] {
				known.CAs[sum], hasOurAnchor[sum] = ledger.Record{HadIn: listed, IsUnsure: true}, true
			}
		}
	}
	for _, store := range found.Stores {
		if !store.IsGenerated {
			continue
		}
		if !store.OnlyLoses {
			known.Stores[store.Path] = true
		}
		for _, entry := range store.Entries {
			if record := known.CAs[entry.Sum]; isUnlisted[entry.Sum] && !entry.IsMarked() && !hasOurAnchor[entry.Sum] {
				record.HadIn = including(record.HadIn, store.Path)
				known.CAs[entry.Sum] = record
			}
		}
	}
}

// including returns a list that has a path, and leaves the given list as it is.
func including(paths []string, path string) []string {
	if slices.Contains(paths, path) {
		return paths
	}
	return append(slices.Clip(paths), path)
}

// entered returns the ledger with the CAs that are about to be added, and with each copy that
// is not ours. Once we have taken our marked copy out of a store, only the ledger shows that the
// unmarked one there is someone else's.
func (j *judge) entered(wanted []kinds.CA, inputFiles []string) ledger.Ledger {
	next := j.known.Clone()
	isWanted := map[kinds.Sum]bool{}
	for _, ca := range wanted {
		record := next.CAs[ca.Sum]
		for _, file := range inputFiles {
			record.ImagesFiles = including(record.ImagesFiles, file)
		}
		next.CAs[ca.Sum], isWanted[ca.Sum] = record, true
	}
	for _, file := range j.found.ProgramFiles {
		for _, entry := range file.Entries {
			if record := next.CAs[entry.Sum]; isWanted[entry.Sum] && !j.known.Has(entry.Sum) {
				record.ImagesFiles = including(record.ImagesFiles, file.Path)
				next.CAs[entry.Sum] = record
			}
		}
	}
	for _, store := range j.found.Stores {
		j.enterStore(next, store, isWanted)
		if len(wanted) > 0 && (store.IsGenerated || !store.OnlyLoses) {
			next.Stores[store.Path] = true
		}
	}
	return next
}

func (j *judge) enterStore(next ledger.Ledger, store finder.Store, isWanted map[kinds.Sum]bool) {
	for i, owner := range j.ownersIn(store) {
		entry := store.Entries[i]
		record, isAdded := next.CAs[entry.Sum]
		isProgramsFile := store.OnlyLoses && !store.IsGenerated && !store.IsDir
		switch {
		case !isAdded:
			continue
		case owner == someoneElse && entry.FileMaker == kinds.TheStore && !isProgramsFile:
			record.OthersIn = including(record.OthersIn, store.Path)
		case owner == theImage && isWanted[entry.Sum] && isProgramsFile:
			record.ImagesFiles = including(record.ImagesFiles, store.Path)
		case owner == theImage && isWanted[entry.Sum]:
			record.HadIn = including(record.HadIn, store.Path)
			if store.Kind == kinds.Firefox { // The policy lists a file that may lie anywhere.
				record.ImagesFiles = including(record.ImagesFiles, entry.File)
			}
		}
		next.CAs[entry.Sum] = record
	}
}
