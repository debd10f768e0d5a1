// Package inplace adds CAs to an image's own stores, and takes them out again. It keeps our own
// store in the image, which has the ledger and the files that variables name.
package inplace

import (
	"cmp"
	"context"

	"github.com/trustbundle/installer/internal/store/imagetrust/apply"
	"github.com/trustbundle/installer/internal/store/imagetrust/kinds"
	"github.com/trustbundle/installer/internal/store/imagetrust/ledger"
	"github.com/trustbundle/installer/internal/store/imagetrust/plan"
	"github.com/trustbundle/installer/internal/store/imagetrust/variables"
)

// An Image is one that is changed where it stands. The caller keeps other runs out.
type Image struct {
	apply.Job
	// Known is what earlier runs have added.
	Known ledger.Ledger
	// fallbackDir, if set, takes our own store where that cannot be written in the image.
	fallbackDir string
}

// Load reads what earlier runs have recorded. fallbackDir is a path on this machine for a caller
// that will set variables, or "" for a build.
func Load(job apply.Job, fallbackDir string) *Image {
	img := &Image{Job: job, fallbackDir: fallbackDir}
	img.Files.RenewBudget()
	var ledgers []ledger.Ledger
	var inOwnStores []kinds.Sum
	for _, own := range img.ownStores() {
		ledgers, inOwnStores = append(ledgers, own.readLedger()), append(inOwnStores, own.privateCAs()...)
		own.close()
	}
	stored := ledger.Merge(ledgers...)
	img.Found = img.Finder().WithEarlierStores(img.Found, stored.StorePaths())
	img.Known = plan.Recall(stored, img.Found, inOwnStores)
	return img
}

func (img *Image) form() variables.Form {
	if img.fallbackDir == "" {
		return variables.Build
	}
	return variables.Command
}

// Foresee returns what [Image.Add] would, as far as reading shows.
func (img *Image) Foresee(goal plan.Goal) apply.Result {
	p := plan.Make(img.Found, img.Known, goal)
	own := img.usualOwnStore()
	r := apply.Result{Outcomes: p.Outcomes(p.Foreseen()), Own: own.outcome(nil)}
	if img.form() == variables.Build {
		r.Own.Err = own.checkFree()
	}
	r.Assignments = variables.Make(img.VariablesRequest(img.form(), goal.Trust, r.HasCAs, own.place())).Assignments
	return r
}

// Add gives every store the CAs, and retires those of earlier runs. A build that cannot write its
// ledger changes no store.
func (img *Image) Add(ctx context.Context, goal plan.Goal) (apply.Result, error) {
	p := plan.Make(img.Found, img.Known, goal)
	img.Files.RenewBudget()
	own, r := img.openOwnStore(p.Ledger)
	defer own.close()
	if r.Own.Err != nil && img.form() == variables.Build {
		return r, nil
	}

	errs := apply.Edits(img.Files, img.Finder(), p)
	r.Outcomes = p.Outcomes(errs)
	planned := variables.Make(img.VariablesRequest(img.form(), goal.Trust, r.HasCAs, own.place()))
	if fault := img.Files.ReadFault(); fault != nil {
		return apply.Result{}, fault
	}
	img.Files.RenewBudget()
	if r.Own.Err == nil {
		r.Own.Err = cmp.Or(own.publish(ctx, goal.Trust, planned.Files), own.writeLedger(p.LedgerAfter(errs)))
	}
	for _, a := range planned.Assignments {
		// A store that was not written is reported, and a word on each variable would bury that.
		if r.Own.Err == nil || a.Value == "" {
			r.Assignments = append(r.Assignments, a)
		}
	}
	r.Changed = img.Files.Changed() || own.files.Changed()
	return r, ctx.Err()
}
