// Package plan decides what each of a container's stores is to gain and to lose. It does no
// I/O, and a plan is plain data. A dry run is a plan that is not applied.
package plan

import (
	"cmp"
	"slices"

	"github.com/trustbundle/installer/internal/store/imagetrust/finder"
	"github.com/trustbundle/installer/internal/store/imagetrust/kinds"
	"github.com/trustbundle/installer/internal/store/imagetrust/ledger"
	"github.com/trustbundle/installer/internal/store/truststore"
)

// Trust is what a container is to trust. Each certificate is in DER.
type Trust struct {
	// CAs are the private ones.
	CAs [][]byte
	// Carried are those of them that an overlay hands on to the other steps of its Pod.
	Carried [][]byte
	// Seed is the public roots for an image that has none.
	Seed [][]byte
	// All is the private CAs and the image's roots, for our own store.
	All [][]byte
}

// A Goal is what a run is for. The zero Goal is an undo.
type Goal struct {
	Trust
	// KeepsEarlier takes the CAs that the image was built with for the image's own. Otherwise
	// each CA of ours that is not wanted any more is retired.
	KeepsEarlier bool
	// InputFiles are the resolved paths in the image that the CAs were read from.
	InputFiles []string
	// IsTemporary is for an engine's wrapper, which has a mark of its own.
	IsTemporary bool
}

func (g Goal) mark() truststore.Mark {
	if g.IsTemporary {
		return truststore.EngineMark
	}
	return truststore.ImageMark
}

// A Plan has an edit for each store.
type Plan struct {
	// Edits are in the finder's order.
	Edits []Edit
	// Ledger is what must be written before any store changes.
	Ledger ledger.Ledger
	// Unseen says why some stores may not have been found, or is nil.
	Unseen error

	isWanted map[kinds.Sum]bool
}

// An Edit is what is to become of one store.
type Edit struct {
	kinds.Edit
	Store finder.Store
	// OnlyLoses is set if the store is to gain no CA.
	OnlyLoses bool
	// Obstacle says why the edit cannot be made, or is nil.
	Obstacle error
	// Others are the copies of our CAs that someone else has made. They stay, and fail an undo.
	Others []kinds.Entry
}

// WithoutGains returns the edit for a store that is to gain no CA after all.
func (e Edit) WithoutGains() Edit {
	e.OnlyLoses, e.Wanted = true, nil
	return e
}

// Make plans a run. known is what earlier runs have added.
func Make(found finder.Findings, known ledger.Ledger, goal Goal) *Plan {
	wanted := kinds.CAsOf(goal.CAs, goal.mark())
	p := &Plan{Unseen: found.Unseen.CutOff, isWanted: map[kinds.Sum]bool{}}
	for _, ca := range wanted {
		p.isWanted[ca.Sum] = true
	}
	j := newJudge(found, known, goal)
	p.Ledger = j.entered(wanted, goal.InputFiles)
	hadIn := map[kinds.Sum][]string{}
	for _, ca := range wanted {
		hadIn[ca.Sum] = p.Ledger.CAs[ca.Sum].HadIn
	}

	for _, store := range found.Stores {
		edit := Edit{Store: store, Obstacle: store.Err}
		edit.Has, edit.Wanted, edit.HadIn = store.Entries, wanted, hadIn
		edit.Seed = kinds.Seed{Roots: goal.Seed, KeepsEarlier: goal.KeepsEarlier}
		edit.Unwanted, edit.IsDistrusted = map[kinds.Copy]bool{}, map[kinds.Sum]bool{}
		for i, owner := range j.ownersIn(store) {
			entry := store.Entries[i]
			switch {
			case store.Distrusted[entry.Sum] != nil:
				edit.Unwanted[entry.Copy], edit.IsDistrusted[entry.Sum] = true, true
			case owner == us && !p.isWanted[entry.Sum]:
				edit.Unwanted[entry.Copy] = true
			case owner == someoneElse:
				edit.Others = append(edit.Others, entry)
			}
		}
		if store.OnlyLoses {
			edit = edit.WithoutGains()
		}
		p.Edits = append(p.Edits, edit)
	}
	return p
}

// WithEdits returns the same plan with other edits of the same stores.
func (p *Plan) WithEdits(edits []Edit) *Plan {
	other := *p
	other.Edits = edits
	return &other
}

// Foreseen returns, for each edit, the error that reading alone shows, or nil.
func (p *Plan) Foreseen() []error {
	errs := make([]error, len(p.Edits))
	for i, edit := range p.Edits {
		errs[i] = edit.Obstacle
		if edit.Store.Kind != kinds.Java {
			continue
		}
		for _, ca := range edit.Gains() {
			errs[i] = cmp.Or(errs[i], kinds.CheckJavaLoads(ca))
		}
	}
	return errs
}

// LedgerAfter returns the ledger once the edits have given these errors. It has forgotten each CA
// that is not wanted, unless a store that could not be changed, or a copy that is not ours, may
// still have that CA.
func (p *Plan) LedgerAfter(errs []error) ledger.Ledger {
	mayBeLeft := map[kinds.Sum]bool{}
	for i, edit := range p.Edits {
		if kinds.HidesContent(edit.Store.Err) {
			return p.Ledger
		}
		for _, entry := range edit.Others {
			mayBeLeft[entry.Sum] = true
		}
		for unwanted := range edit.Unwanted {
			mayBeLeft[unwanted.Sum] = mayBeLeft[unwanted.Sum] || errs[i] != nil
		}
	}
	after := p.Ledger.Clone()
	for sum := range p.Ledger.CAs {
		if !p.isWanted[sum] && !mayBeLeft[sum] {
			delete(after.CAs, sum)
		}
	}
	return after
}

// ImagesOwn returns those of the main bundle's certificates that stay if every CA of ours goes.
func ImagesOwn(found finder.Findings, known ledger.Ledger, keepsEarlier bool, inMain []kinds.Certificate) []kinds.Certificate {
	main := found.Main
	main.Entries = make([]kinds.Entry, len(inMain))
	for i, c := range inMain {
		main.Entries[i] = c.Entry
	}
	var own []kinds.Certificate
	for i, owner := range newJudge(found, known, Goal{KeepsEarlier: keepsEarlier}).ownersIn(main) {
		if owner != us {
			own = append(own, inMain[i])
		}
	}
	return slices.Clip(own)
}
