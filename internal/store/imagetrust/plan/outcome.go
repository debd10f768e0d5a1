package plan

import (
	"slices"

	"github.com/trustbundle/installer/internal/cert/distrust"
	"github.com/trustbundle/installer/internal/store/imagetrust/kinds"
	"github.com/trustbundle/installer/internal/store/imagetrust/rootfs"
)

// An Outcome is what became of one store.
type Outcome struct {
	Kind kinds.Kind
	// Path is as the container sees it.
	Path  string
	InUse bool
	// Err says why the store is not as it should be, or is nil.
	Err error
}

// Reason words Err for a report that names the path already.
func (o Outcome) Reason() string { return rootfs.Reason(o.Err) }

// Outcomes are what became of all the stores of a container.
type Outcomes struct {
	// Stores leaves out those that were to gain nothing, and had nothing to lose.
	Stores []Outcome
	// HasCAs has the resolved path of each store that has the wanted CAs.
	HasCAs map[string]bool
	// Damaged are the bundles with a block that is damaged, or is no certificate.
	Damaged []string
	// TakenOut counts, for each item of the list of distrusted certificates, the stores that lost it.
	TakenOut map[distrust.Sum]int
}

// Outcomes returns them, given an error or nil for each edit.
func (p *Plan) Outcomes(errs []error) Outcomes {
	all := Outcomes{HasCAs: map[string]bool{}, TakenOut: map[distrust.Sum]int{}}
	for i, edit := range p.Edits {
		store := edit.Store
		// Nobody can know that a store which keeps a distrusted certificate is not in use.
		keepsDistrusted := errs[i] != nil && len(store.Distrusted) > 0
		if !edit.OnlyLoses || len(edit.Unwanted) > 0 {
			all.Stores = append(all.Stores, Outcome{Kind: store.Kind, Path: store.Name, InUse: store.InUse || keepsDistrusted, Err: errs[i]})
		}
		all.HasCAs[store.Path] = errs[i] == nil && !edit.OnlyLoses
		if all.HasCAs[store.Path] && store.IsDamaged {
			all.Damaged = append(all.Damaged, store.Name)
		}
		if errs[i] == nil {
			for _, item := range distrustedItemsIn(edit) {
				all.TakenOut[item]++
			}
		}
	}
	if p.Unseen != nil {
		all.Stores = append(all.Stores, Outcome{Kind: kinds.Walk, Path: "/", InUse: true, Err: p.Unseen})
	}
	return all
}

func distrustedItemsIn(edit Edit) (items []distrust.Sum) {
	for _, matching := range edit.Store.Distrusted {
		for _, item := range matching {
			if !slices.Contains(items, item) {
				items = append(items, item)
			}
		}
	}
	return items
}
