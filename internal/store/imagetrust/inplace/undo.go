package inplace

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/trustbundle/installer/internal/message/hint"
	"github.com/trustbundle/installer/internal/message/printable"
	"github.com/trustbundle/installer/internal/store/imagetrust/apply"
	"github.com/trustbundle/installer/internal/store/imagetrust/finder"
	"github.com/trustbundle/installer/internal/store/imagetrust/kinds"
	"github.com/trustbundle/installer/internal/store/imagetrust/ledger"
	"github.com/trustbundle/installer/internal/store/imagetrust/plan"
	"github.com/trustbundle/installer/internal/store/imagetrust/rootfs"
)

// ErrNotUndone is the cause of an undo's failure, if one of our CAs is or may be left.
var ErrNotUndone = errors.New("cannot prove that the CAs are gone")

// Undo takes out all that any run has added, and then looks again. Our own stores say which
// CAs to look for, so they go last, and only if no copy is left.
func (img *Image) Undo(ctx context.Context) (apply.Result, error) {
	copies := img.Finder().FindCopies(ctx)
	if err := ctx.Err(); err != nil {
		return apply.Result{}, err
	}
	found, known := img.withCopies(copies)
	p := plan.Make(found, known, plan.Goal{})
	img.rememberOthers(p)
	errs := apply.Edits(img.Files, img.Finder(), p)

	left := img.stillHolding(p, errs, copies)
	hasRemoved := false
	if len(left) == 0 {
		left, hasRemoved = img.removeOwnStores()
	}
	if len(left) > 0 {
		return apply.Result{Outcomes: plan.Outcomes{Stores: left}}, notUndone(left)
	}
	if img.Files.WriteFault() == nil {
		_ = img.Files.UnmakeDirs(img.writtenDirs()) // A failure is a fault of the files.
	}
	if fault := cmp.Or(img.Files.ReadFault(), img.Files.WriteFault()); fault != nil {
		return apply.Result{}, hint.With(fault, "run it again as the user who added the CAs, on a file system that can be written")
	}
	r := apply.Result{Changed: img.Files.Changed() || hasRemoved, Outcomes: p.Outcomes(errs), Own: img.usualOwnStore().outcome(nil)}
	// A store that could not be changed is in order, since it has nothing of ours.
	r.Stores, r.Damaged = slices.DeleteFunc(r.Stores, func(o plan.Outcome) bool { return o.Err != nil }), nil
	return r, nil
}

func notUndone(left []plan.Outcome) error {
	more := ""
	if len(left) > 1 {
		more = fmt.Sprintf(" (and %d more)", len(left)-1)
	}
	return fmt.Errorf("%w: %s: %s%s", ErrNotUndone, printable.String(left[0].Path), left[0].Reason(), more)
}

// withCopies returns the stores and each other file with one of our CAs. A marked copy may tell
// of a CA that the ledger has forgotten, whose unmarked copies are then sought too.
func (img *Image) withCopies(copies finder.Copies) (finder.Findings, ledger.Ledger) {
	img.Files.RenewBudget()
	found := img.Finder().WithCopies(img.Found, copies, img.Known.Has)
	known := plan.Recall(img.Known, found, nil)
	if len(known.CAs) > len(img.Known.CAs) {
		img.Files.RenewBudget()
		found = img.Finder().WithCopies(img.Found, copies, known.Has)
	}
	return found, known
}

// rememberOthers writes the ledger for an undo that is going to fail. Once our marked copies are
// gone, only the ledger tells the next undo that the copies which are left are not ours.
func (img *Image) rememberOthers(p *plan.Plan) {
	if !slices.ContainsFunc(p.Edits, func(edit plan.Edit) bool { return len(edit.Others) > 0 }) {
		return
	}
	for _, own := range img.ownStores() {
		if parts, _, _ := own.parts(); len(parts) > 0 {
			_ = own.writeLedger(p.Ledger) // A user who cannot write it cannot take our copies out either.
		}
		own.close()
	}
}

// stillHolding reads every store afresh. It returns the ones that have one of our CAs, or may.
func (img *Image) stillHolding(applied *plan.Plan, errs []error, copies finder.Copies) (left []plan.Outcome) {
	errAt := map[string]error{}
	for i, edit := range applied.Edits {
		errAt[edit.Store.Path] = errs[i]
	}
	img.Files.RenewBudget()
	now := img.Finder().WithCopies(img.Finder().Reread(img.Found), copies, applied.Ledger.Has)
	for _, edit := range plan.Make(now, applied.Ledger, plan.Goal{}).Edits {
		if outcome := leftIn(edit, errAt[edit.Store.Path]); outcome.Err != nil {
			left = append(left, outcome)
		}
	}
	unseen := func(name string, err error) {
		left = append(left, plan.Outcome{Kind: kinds.Walk, Path: name, InUse: true, Err: err})
	}
	if now.Unseen.CutOff != nil {
		unseen("/", now.Unseen.CutOff)
	}
	// Whoever could write our usual store could also write where this user cannot look.
	if len(img.usualOwnStore().privateCAs()) > 0 {
		for _, name := range now.Unseen.Closed {
			unseen(name, errors.New("this user cannot look into it"))
		}
	}
	if fault := img.Files.ReadFault(); fault != nil {
		unseen("/", fault)
	}
	return left
}

// leftIn judges a store by what a second undo would have to do there.
func leftIn(second plan.Edit, firstErr error) plan.Outcome {
	store := second.Store
	o := plan.Outcome{Kind: store.Kind, Path: store.Name, InUse: true}
	switch {
	case len(second.Unwanted) > 0:
		o.Err = fmt.Errorf("it still has one of them: %s", cmp.Or(rootfs.Reason(firstErr), "that copy cannot be taken out"))
	case len(second.Others) > 0:
		o.Path = cmp.Or(second.Others[0].File, store.Name)
		o.Err = errors.New("it has one of them, and nothing shows that we put it there")
	case kinds.HidesContent(store.Err):
		o.Err = fmt.Errorf("it cannot be read: %s", rootfs.Reason(store.Err))
	}
	return o
}

func (img *Image) removeOwnStores() (left []plan.Outcome, hasRemoved bool) {
	for _, own := range img.ownStores() {
		if err := own.remove(); err != nil {
			left = append(left, plan.Outcome{Kind: kinds.Own, Path: own.name, InUse: true, Err: err})
		}
		hasRemoved = hasRemoved || own.files.Changed()
		own.close()
	}
	return left, hasRemoved
}

// writtenDirs returns the directories that a run may have made.
func (img *Image) writtenDirs() []string {
	dirs := []string{img.usualOwnStore().dir}
	for _, store := range img.Found.Stores {
		dirs = append(dirs, store.Directory())
	}
	return dirs
}
