// Package overlay leaves an image as it is. It copies the image's stores into a directory, each at
// its own path, and adds the CAs there. Someone then mounts those copies over the originals.
//
// An overlay retires none of the CAs that the image was built with, since the container trusts
// those without it.
package overlay

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"

	"github.com/trustbundle/installer/internal/files/atomicfs"
	"github.com/trustbundle/installer/internal/files/input"
	"github.com/trustbundle/installer/internal/message/hint"
	"github.com/trustbundle/installer/internal/message/printable"
	"github.com/trustbundle/installer/internal/store/clientenv"
	"github.com/trustbundle/installer/internal/store/imagetrust/apply"
	"github.com/trustbundle/installer/internal/store/imagetrust/kinds"
	"github.com/trustbundle/installer/internal/store/imagetrust/ledger"
	"github.com/trustbundle/installer/internal/store/imagetrust/plan"
	"github.com/trustbundle/installer/internal/store/imagetrust/rootfs"
	"github.com/trustbundle/installer/internal/store/imagetrust/variables"
	"github.com/trustbundle/installer/internal/store/truststore"
)

// Options say where an overlay is, and how it will be mounted.
type Options struct {
	Dir string
	// Slots is how many mounts a container has for the copies, or 0 if someone mounts each by hand.
	Slots int
	// IsKept is set if the overlay may be in use. One that is complete is then brought up to date
	// where it stands, with all that a container has added to it.
	IsKept bool
	// MountedFiles are those of the container's mounts that are single files.
	MountedFiles []string
	// StorePaths are the ones at which the container mounts our own store too.
	StorePaths []string
}

const (
	dirMode        = 0o755
	privateDirMode = 0o700

	// stateFile is written last, so an overlay that has it is complete.
	stateFile = "/" + truststore.OverlayMark + "/state.json"
)

// A state is stored in overlays, so its fields are only ever added to.
type state struct {
	Copies []rootfs.Copy   `json:"copies"`
	Ledger json.RawMessage `json:"ledger"`
}

// IsComplete reports whether a directory is an overlay that can be mounted.
func IsComplete(dir string) bool {
	_, err := os.Stat(filepath.Join(dir, stateFile))
	return err == nil
}

// An Overlay is that of one container.
type Overlay struct {
	apply.Job
	Options
}

func (o *Overlay) plan(known ledger.Ledger, goal plan.Goal) *plan.Plan {
	goal.KeepsEarlier = true
	return plan.Make(o.Found, known, goal)
}

func (o *Overlay) variablesRequest(trust plan.Trust, outcomes plan.Outcomes, copies []rootfs.Copy) variables.Request {
	place := variables.InOwnStore(truststore.OwnDir, truststore.OwnDir)
	place.LinksFrom, place.Copies, place.OtherDirs = path.Join(truststore.OwnDir, clientenv.VariablesDir), pathsOf(copies), o.StorePaths
	return o.VariablesRequest(variables.Pod, trust, outcomes.HasCAs, place)
}

func pathsOf(copies []rootfs.Copy) (paths []string) {
	for _, c := range copies {
		paths = append(paths, c.Path)
	}
	return paths
}

func ownOutcome() plan.Outcome { return plan.Outcome{Kind: kinds.Own, Path: truststore.OwnDir} }

// Foresee returns what [Overlay.Add] would, as far as reading shows.
func (o *Overlay) Foresee(goal plan.Goal) apply.Result {
	p := o.plan(ledger.Ledger{}, goal)
	chosen := o.chooseCopies(p)
	p = chosen.limit(p)
	r := apply.Result{Outcomes: p.Outcomes(p.Foreseen()), Own: ownOutcome()}
	r.Assignments = variables.Make(o.variablesRequest(goal.Trust, r.Outcomes, chosen.copies)).Assignments
	return r
}

// Add makes the overlay, or brings it up to date. Any failure to write is an error, which keeps
// a container from starting with a part of its files.
func (o *Overlay) Add(ctx context.Context, goal plan.Goal) (apply.Result, error) {
	chosen := o.chooseCopies(o.plan(ledger.Ledger{}, goal))
	r, err := o.writeLocked(ctx, goal, chosen)
	if err != nil {
		fix := cmp.Or(hint.Of(err), "give it a volume that this user can write, with room for the image's trust stores")
		return r, hint.With(fmt.Errorf("cannot write the overlay %s: %s", printable.String(o.Dir), rootfs.Reason(err)), fix)
	}
	return r, nil
}

func (o *Overlay) writeLocked(ctx context.Context, goal plan.Goal, chosen choice) (apply.Result, error) {
	for _, name := range append(pathsOf(chosen.copies), truststore.OwnDir) {
		source := filepath.Join(o.Container.Root, name)
		if input.IsWithin(source, o.Dir) || input.IsWithin(o.Dir, source) {
			return apply.Result{}, hint.With(fmt.Errorf("it overlaps the image's %s", name), "choose an empty directory elsewhere")
		}
	}
	if err := os.MkdirAll(o.Dir, dirMode); err != nil {
		return apply.Result{}, err
	}
	unlock, err := atomicfs.Lock(ctx, o.Dir)
	if err != nil {
		return apply.Result{}, err
	}
	defer unlock()
	volume, err := rootfs.Open(o.Dir, rootfs.Options{})
	if err != nil {
		return apply.Result{}, err
	}
	defer volume.Close()

	o.Files.RenewBudget()
	var stored state
	text, _ := volume.Read(stateFile) // Without it, the overlay is made afresh.
	if o.IsKept && json.Unmarshal(text, &stored) == nil {
		return o.update(volume, goal, chosen, stored)
	}
	return o.makeAfresh(volume, goal, chosen)
}

func (o *Overlay) makeAfresh(volume *rootfs.FS, goal plan.Goal, chosen choice) (apply.Result, error) {
	c := newCopier(o.Files)
	err := volume.Rebuild(func(root *os.Root) error {
		c.to = root
		if err := empty(root); err != nil {
			return err
		}
		return o.copyAll(c, chosen.copies)
	})
	if err != nil {
		return apply.Result{}, err
	}
	r, after, err := o.addCAs(volume, goal, chosen, chosen.limit(o.plan(ledger.Ledger{}, goal)))
	if err != nil {
		return apply.Result{}, err
	}
	err = volume.Rebuild(func(root *os.Root) error {
		return cmp.Or(o.linkSlots(root, chosen.copies), c.finish(), o.Files.ReadFault())
	})
	if err != nil {
		return apply.Result{}, err
	}
	r.NotCopied = c.leftOut
	return r, finish(volume, goal.Trust, chosen.copies, after)
}

// update keeps the copies that a container may have mounted, and reads the stores from there.
func (o *Overlay) update(volume *rootfs.FS, goal plan.Goal, chosen choice, stored state) (apply.Result, error) {
	chosen.copies = stored.Copies
	view, err := o.seenWith(volume, chosen.copies)
	if err != nil {
		return apply.Result{}, err
	}
	view.Found = view.Finder().Reread(o.Found)
	view.Files.Close()

	p := chosen.limit(view.plan(ledger.Decode(stored.Ledger), goal))
	if err := cmp.Or(view.Files.ReadFault(), writeState(volume, chosen.copies, p.Ledger)); err != nil {
		return apply.Result{}, err
	}
	r, after, err := o.addCAs(volume, goal, chosen, p)
	if err == nil {
		err = finish(volume, goal.Trust, chosen.copies, after)
	}
	r.Changed = r.Changed || volume.Changed()
	return r, err
}

// seenWith returns the overlay with the files that its container will see. The caller closes those.
func (o *Overlay) seenWith(volume *rootfs.FS, copies []rootfs.Copy) (*Overlay, error) {
	files, err := o.Files.WithCopies(volume, copies)
	view := *o
	view.Files = files
	return &view, err
}

// addCAs edits the copies, and writes our own store. It returns the ledger as it is after that.
func (o *Overlay) addCAs(volume *rootfs.FS, goal plan.Goal, chosen choice, p *plan.Plan) (apply.Result, ledger.Ledger, error) {
	view, err := o.seenWith(volume, chosen.copies)
	if err != nil {
		return apply.Result{}, ledger.Ledger{}, err
	}
	defer view.Files.Close()
	errs := apply.Edits(view.Files, view.Finder(), p)
	r := apply.Result{Outcomes: p.Outcomes(errs), Own: ownOutcome(), Copies: pathsOf(chosen.copies)}

	request := view.variablesRequest(goal.Trust, r.Outcomes, chosen.copies)
	planned := variables.Make(request)
	files, err := view.ownFiles(request, planned.Files)
	view.addLeftovers(&r, goal.Trust)
	if err := cmp.Or(err, view.Files.ReadFault(), view.Files.WriteFault()); err != nil {
		return apply.Result{}, ledger.Ledger{}, err
	}
	err = writeOwnFiles(volume, slices.Concat(files, o.slotLinks(chosen.copies)))
	r.Assignments, r.Changed = planned.Assignments, view.Files.Changed() || volume.Changed()
	return r, p.LedgerAfter(errs), err
}

func finish(volume *rootfs.FS, trust plan.Trust, copies []rootfs.Copy, l ledger.Ledger) error {
	if err := volume.WriteIfChanged("/"+truststore.OverlayCAs, kinds.PEMOf(trust.Carried)); err != nil {
		return err
	}
	return writeState(volume, copies, l)
}

func writeState(volume *rootfs.FS, copies []rootfs.Copy, l ledger.Ledger) error {
	text, err := json.Marshal(state{Copies: append([]rootfs.Copy{}, copies...), Ledger: l.Encode()})
	if err != nil {
		return err
	}
	return volume.WriteIfChanged(stateFile, text)
}
