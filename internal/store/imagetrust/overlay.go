package imagetrust

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/trustbundle/installer/internal/files/atomicfs"
	"github.com/trustbundle/installer/internal/files/input"
	"github.com/trustbundle/installer/internal/files/subpath"
	"github.com/trustbundle/installer/internal/message/hint"
	"github.com/trustbundle/installer/internal/message/printable"
	"github.com/trustbundle/installer/internal/store/distro"
	"github.com/trustbundle/installer/internal/store/truststore"
)

// An Overlay is a directory that takes copies of an image's stores, each at its own path.
type Overlay struct {
	Dir string
	// Slots is how many mounts a container has for them, or 0 if someone mounts each by hand.
	Slots int
	// IsKept is set if it may be in use. One that is complete is then brought up to date
	// where it stands, with all that a container has added to it.
	IsKept bool
	// MountedDirs and MountedFiles are the paths that the container's own volumes will hide.
	// StorePaths are those at which it mounts our own store too.
	MountedDirs, MountedFiles, StorePaths []string
	// WithEnv and WithoutEnv say how the container's variables differ from the usual ones.
	WithEnv, WithoutEnv []string
}

func (o Overlay) mounts() []string { return slices.Concat(o.MountedDirs, o.MountedFiles, o.StorePaths) }

const (
	// overlayMark is a directory in an overlay. Without it nothing there is deleted.
	overlayMark = truststore.OverlayMark
	// stateFile is written last, so an overlay that has it is complete.
	stateFile = overlayMark + "/state.json"
)

type overlayState struct {
	Copies []copied        `json:"copies"`
	Ledger json.RawMessage `json:"ledger"`
}

// IsComplete reports whether a directory is an overlay that can be mounted.
func IsComplete(dir string) bool {
	_, err := os.Stat(filepath.Join(dir, stateFile))
	return err == nil
}

// addInOverlay treats a failure as an error, which keeps a container from starting with a
// part of its files.
func (img *Image) addInOverlay(ctx context.Context, trust Trust) (Result, error) {
	c := img.changeFor(trust.CAs)
	copies := img.planCopies(c)
	overlay, err := img.openOverlay(ctx, copies)
	if err != nil {
		return Result{}, img.overlayError(err)
	}
	defer overlay.close()
	maker := &copier{from: newTree(img.tree.root), to: overlay.root}
	defer maker.from.forgetDirs()

	var state overlayState
	text, _ := overlay.read("/" + stateFile) // Without it, the overlay is made afresh.
	isResumed := img.opts.Overlay.IsKept && json.Unmarshal(text, &state) == nil
	if isResumed {
		copies = append([]copied{}, state.Copies...)
		img.ledger.merge(state.Ledger)
	} else if err := img.copyAfresh(overlay, maker, copies); err != nil {
		return Result{}, img.overlayError(err)
	}
	// From here on the image's tree shows the copies. Closing it closes this second handle.
	if img.tree.overlay, err = overlay.root.OpenRoot("."); err != nil {
		return Result{}, img.overlayError(err)
	}
	img.tree.copies = copies
	for _, p := range img.places {
		if _, isCopied := img.tree.copyOf(p.path); isCopied && isResumed {
			p.load(img.tree)
		}
	}

	c = img.changeFor(trust.CAs)
	img.enter(c)
	if isResumed {
		err = writeState(overlay, copies, img.ledger)
	}
	r, errs := img.update(c, trust.Seed)
	l := img.newLeads(c, trust, errs)
	r.Assignments = l.inOverlay()
	err = cmp.Or(err, l.addOwnStore(), img.tree.readFault, img.tree.writeFault)
	if err == nil && !isResumed {
		err = cmp.Or(maker.makeDir(path.Dir(truststore.OwnDir)), img.linkHomes(maker))
	}
	if err == nil {
		err = img.writeOwnFiles(overlay, append(l.files, img.slotLinks()...))
	}
	if err == nil && !isResumed {
		err = cmp.Or(img.linkSlots(overlay), maker.finish(), maker.from.readFault)
	}
	if err == nil {
		err = overlay.writeIfChanged("/"+truststore.OverlayCAs, pemOf(trust.CAs))
	}
	if err == nil {
		img.forgetRetired(c, errs)
		err = writeState(overlay, copies, img.ledger)
	}

	r.Changed = img.tree.changed || overlay.changed
	r.Stores = append(r.Stores, Outcome{Kind: Own, Path: truststore.OwnDir})
	r.Oddities = distinct(slices.Concat(maker.oddities, r.Oddities))
	for _, what := range copies {
		r.Copies = append(r.Copies, what.Path)
	}
	return r, img.overlayError(err)
}

func writeState(overlay *tree, copies []copied, l *ledger) error {
	text, err := json.Marshal(overlayState{Copies: copies, Ledger: l.encode()})
	if err != nil {
		return err
	}
	return overlay.writeIfChanged("/"+stateFile, text)
}

func (img *Image) overlayError(err error) error {
	if err == nil {
		return nil
	}
	fix := cmp.Or(hint.Of(err), "give it a volume that this user can write, with room for the image's trust stores")
	return hint.With(fmt.Errorf("cannot write the overlay %s: %s", printable.String(img.opts.Overlay.Dir), reasonOf(err)), fix)
}

// openOverlay locks the overlay, and returns it as a tree of its own.
func (img *Image) openOverlay(ctx context.Context, copies []copied) (*tree, error) {
	dir := img.opts.Overlay.Dir
	for _, what := range append(slices.Clip(copies), copied{Path: truststore.OwnDir}) {
		source := filepath.Join(img.opts.Root, what.Path)
		if input.Overlaps(source, dir, true) || input.Overlaps(dir, source, true) {
			return nil, hint.With(fmt.Errorf("it overlaps the image's %s", what.Path), "choose an empty directory elsewhere")
		}
	}
	if err := os.MkdirAll(dir, dirMode); err != nil {
		return nil, err
	}
	unlock, err := atomicfs.Lock(ctx, dir)
	if err != nil {
		return nil, err
	}
	img.unlock = unlock
	root, err := os.OpenRoot(dir)
	if err != nil {
		return nil, err
	}
	return newTree(root), nil
}

func emptyOverlay(overlay *tree) error {
	defer overlay.forgetDirs()
	names, err := overlay.list("/")
	if err != nil {
		return err
	}
	names = slices.DeleteFunc(names, func(name string) bool { return name == "lost+found" })
	if len(names) == 0 {
		return overlay.root.Mkdir(overlayMark, dirMode)
	}
	if !slices.Contains(names, overlayMark) {
		return hint.With(fmt.Errorf("it holds %q, and no overlay", names[0]), "choose an empty directory")
	}
	if err := overlay.remove("/" + stateFile); err != nil {
		return err
	}
	for _, name := range names {
		if name != overlayMark {
			err = errors.Join(err, empty(overlay, "/"+name))
		}
	}
	return err
}

// empty removes the files below a path. It keeps the directories, since the kubelet
// mounts those again when a container restarts.
func empty(overlay *tree, name string) error {
	info, err := overlay.root.Lstat("." + name)
	if err != nil || !info.IsDir() {
		return overlay.root.Remove("." + name)
	}
	// An earlier run may have given it away, or closed it. What fails here shows below.
	_ = overlay.root.Chown("."+name, os.Geteuid(), -1)
	_ = overlay.root.Chmod("."+name, privateDirMode)
	names, err := overlay.list(name)
	for _, inner := range names {
		err = errors.Join(err, empty(overlay, path.Join(name, inner)))
	}
	return err
}

func (img *Image) copyAfresh(overlay *tree, maker *copier, copies []copied) error {
	if err := emptyOverlay(overlay); err != nil {
		return err
	}
	for _, what := range copies {
		if err := maker.copy(what); err != nil {
			return err
		}
	}
	for _, mount := range img.opts.Overlay.mounts() {
		resolved, _ := img.tree.resolve(mount)
		isInside := func(what copied) bool { return resolved != what.Path && subpath.IsWithin(resolved, what.Path) }
		if slices.ContainsFunc(copies, isInside) {
			if err := maker.makeMountPoint(resolved, slices.Contains(img.opts.Overlay.MountedFiles, mount)); err != nil {
				return err
			}
		}
	}
	return nil
}

// linkHomes lets each usual directory be found by its own path, also where the image has a link there.
func (img *Image) linkHomes(maker *copier) error {
	for _, dir := range slices.Concat(distro.Homes(), img.opts.WithDirs) {
		resolved, _ := img.tree.resolve(dir)
		_, isLinkCopied := img.tree.copyOf(dir)
		if _, isCopied := img.tree.copyOf(resolved); !isCopied || isLinkCopied {
			continue
		}
		target := strings.Repeat("../", strings.Count(dir, "/")-1) + resolved[1:]
		if err := cmp.Or(maker.makeDir(path.Dir(dir)), maker.to.RemoveAll("."+dir), maker.to.Symlink(target, "."+dir)); err != nil {
			return err
		}
	}
	return nil
}
