package imagetrust

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/trustbundle/installer/internal/store/truststore"
)

// A Trust is what an image is to trust.
type Trust struct {
	// CAs are the private ones.
	CAs [][]byte
	// Seed is the public roots for an image that has none.
	Seed [][]byte
	// All is those CAs and the image's roots, for our own store.
	All [][]byte
}

var errKeepsDistrusted = errors.New("it still has a distrusted certificate")

// Foresee returns what [Image.Add] would, as far as reading shows.
func (img *Image) Foresee(trust Trust) Result {
	img.tree.isDry = true
	defer func() { img.tree.isDry, img.tree.copies = false, nil }()
	c := img.changeFor(trust.CAs)
	if img.hasOverlay() {
		img.tree.copies = img.planCopies(c)
	}
	r, errs := img.update(c, trust.Seed)
	l := img.newLeads(c, trust, errs)
	if img.hasOverlay() {
		r.Assignments = l.inOverlay()
		return r
	}
	r.Assignments = l.inPlace()
	if err := img.usualOwnStore().checkFree(); err != nil && img.opts.FallbackDir == "" {
		r.Stores = append(r.Stores, Outcome{Kind: Own, Path: truststore.OwnDir, Err: err})
	}
	return r
}

// Add gives every store the CAs, and retires those of earlier runs. An overlay keeps
// those that the image was built with, since the unwired container trusts them.
func (img *Image) Add(ctx context.Context, trust Trust) (Result, error) {
	if img.hasOverlay() {
		return img.addInOverlay(ctx, trust)
	}
	c := img.changeFor(trust.CAs)
	img.enter(c)
	own, ownOutcomes := img.openOwnStore()
	defer own.close()

	r, errs := img.update(c, trust.Seed)
	l := img.newLeads(c, trust, errs)
	l.own = own
	assignments := l.inPlace()
	if img.tree.readFault != nil {
		return Result{}, img.tree.readFault
	}
	last := &ownOutcomes[len(ownOutcomes)-1]
	if last.Err == nil {
		img.forgetRetired(c, errs)
		last.Err = cmp.Or(own.publish(ctx, trust, l.files), own.writeLedger(img.ledger))
	}
	r.Stores = append(r.Stores, ownOutcomes...)
	r.Assignments = l.withValues(assignments, last.Err == nil)
	r.Changed = img.tree.changed || own.tree.changed
	return r, ctx.Err()
}

// update changes each store, and returns an error or nil for each place. An anchor would
// bring a CA back, so it is the first thing written and the last to go.
func (img *Image) update(c change, seed [][]byte) (r Result, errs []error) {
	c.seed, c.warn = seed, func(oddity string) { r.Oddities = append(r.Oddities, oddity) }
	r.Oddities = slices.Clone(img.oddities)
	errs = make([]error, len(img.places))
	step := func(i int, do func(*tree, change) error) {
		p := img.places[i]
		if errs[i] = cmp.Or(errs[i], p.readErr, p.obstacle); errs[i] == nil {
			errs[i] = cmp.Or(do(img.tree, c.at(p)), img.tree.sync())
		}
	}
	for i, p := range img.places {
		img.tree.sweep(p.directory())
		if anchors, isAnchors := p.format.(anchorsDirectory); isAnchors {
			step(i, anchors.add)
		}
	}
	for i, p := range img.places {
		if p.kind != Anchors {
			step(i, p.format.update)
		}
	}
	for i, p := range img.places {
		if p.kind == Anchors {
			step(i, p.format.update)
		}
	}
	for i, p := range img.places {
		if outcome, isWorthTelling := img.outcomeOf(c.at(p), errs[i]); isWorthTelling {
			r.Stores = append(r.Stores, outcome)
		}
	}
	if img.walkErr != nil {
		r.Stores = append(r.Stores, Outcome{Kind: Walk, Path: "/", InUse: true, Err: img.walkErr})
	}
	return r, errs
}

// outcomeOf looks at a store again if it had a distrusted certificate. One that keeps it
// counts as in use, since nobody can know that it is not.
func (img *Image) outcomeOf(c change, err error) (o Outcome, isWorthTelling bool) {
	o = Outcome{Kind: c.kind, Path: c.name, InUse: c.inUse, Err: err}
	isDistrusted := func(e entry) bool { return img.distrusted[e.sum] }
	if slices.ContainsFunc(c.entries, isDistrusted) {
		if err == nil && !img.tree.isDry {
			if now, _ := c.format.read(img.tree, c.place); slices.ContainsFunc(now, isDistrusted) {
				o.Err = errKeepsDistrusted
			}
		}
		o.InUse = o.InUse || o.Err != nil
	}
	return o, !c.onlyLoses || slices.ContainsFunc(c.entries, c.drops)
}
