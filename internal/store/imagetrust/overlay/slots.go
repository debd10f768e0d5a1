package overlay

// A Pod's mounts are fixed before anyone has seen its image. But a container runtime follows
// a link at a mount's destination, so the container mounts numbered slots, and links say
// where each one goes. This file chooses what an overlay copies, and so what the slots hold.

import (
	"errors"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/trustbundle/installer/internal/files/access"
	"github.com/trustbundle/installer/internal/files/subpath"
	"github.com/trustbundle/installer/internal/store/distro"
	"github.com/trustbundle/installer/internal/store/imagetrust/finder"
	"github.com/trustbundle/installer/internal/store/imagetrust/plan"
	"github.com/trustbundle/installer/internal/store/imagetrust/rootfs"
	"github.com/trustbundle/installer/internal/store/truststore"
)

// largeDirSize is that from which a program's directory is not copied for the sake of one file.
const largeDirSize = 1 << 20

var (
	// ErrNoSlot is the cause of a store's failure, if the overlay has too few slots.
	ErrNoSlot = errors.New("no slot is left for it")

	errSlotTooHigh   = errors.New("it would need a mount on a top-level or system directory")
	errSlotHides     = errors.New("a mount there would hide another of the container's")
	errCopyTooLarge  = errors.New("the copies would have more than 24 MiB")
	errCopyIsNotSame = errors.New("its directory holds what this user cannot copy as it is")
)

// A choice says what an overlay copies, and why some stores get no copy.
type choice struct {
	copies []rootfs.Copy
	// obstacles and isAbsent are by the stores' resolved paths. A container gains no directory, so a
	// store that is absent gains no CA, and a variable leads to the CAs in its place.
	obstacles map[string]error
	isAbsent  map[string]bool
}

// limit returns the part of a plan that can be made in the copies.
func (c choice) limit(p *plan.Plan) *plan.Plan {
	edits := slices.Clone(p.Edits)
	for i, edit := range edits {
		if c.isAbsent[edit.Store.Path] {
			edits[i] = edit.WithoutGains()
		}
		if edit.Obstacle == nil {
			edits[i].Obstacle = c.obstacles[edit.Store.Path]
		}
	}
	return p.WithEdits(edits)
}

// chooseCopies gives each store that has to change a copy, or else an obstacle.
func (o *Overlay) chooseCopies(p *plan.Plan) choice {
	o.Files.RenewBudget()
	c := chooser{Overlay: o}
	result := choice{obstacles: map[string]error{}, isAbsent: map[string]bool{}}
	if o.Slots == 0 {
		c.addUsualDirs()
	}
	for _, edit := range p.Edits {
		store := edit.Store
		// A copy that is kept current may have to change later.
		mayChange := o.IsKept && !store.OnlyLoses || !edit.IsEmpty()
		switch {
		case store.IsGenerated && o.Slots > 0 && !o.Files.Exists(store.Directory()):
			result.isAbsent[store.Path] = true
		case store.Err == nil && mayChange && !c.covers(store.Path):
			result.obstacles[store.Path] = c.addFor(store)
		}
	}
	for _, chosen := range c.chosen {
		result.copies = append(result.copies, chosen.Copy)
	}
	return result
}

type sizedCopy struct {
	rootfs.Copy
	size int64
}

type chooser struct {
	*Overlay
	chosen []sizedCopy
}

// addUsualDirs is for copies that are mounted by hand. Whoever does that does it whatever the image has.
func (c *chooser) addUsualDirs() {
	for _, dir := range slices.Concat(distro.Homes(), c.Search.WithDirs) {
		resolved, err := c.Files.Resolve(dir)
		if err != nil || subpath.IsWithinAny(dir, c.Search.WithoutDirs) || c.covers(resolved) || c.overlapsOwnStore(resolved) {
			continue
		}
		if _, info, err := c.Files.Stat(resolved); err == nil && !info.IsDir() {
			continue
		}
		if size, err := c.sizeOf(resolved, c.Files.Budget().BytesCopied, false); err == nil {
			_ = c.add(sizedCopy{rootfs.Copy{Path: resolved}, size}) // Each store in it then gets its own answer.
		}
	}
}

func (c *chooser) covers(resolved string) bool {
	return slices.ContainsFunc(c.chosen, func(other sizedCopy) bool { return subpath.IsWithin(resolved, other.Path) })
}

// add takes a copy in the place of those that it includes.
func (c *chooser) add(next sizedCopy) error {
	others := slices.DeleteFunc(slices.Clone(c.chosen), func(other sizedCopy) bool { return subpath.IsWithin(other.Path, next.Path) })
	total := next.size
	for _, other := range others {
		total += other.size
	}
	switch {
	case total > c.Files.Budget().BytesCopied:
		return errCopyTooLarge
	case c.Slots > 0 && len(others) >= c.Slots:
		return ErrNoSlot
	}
	c.chosen = append(slices.Clip(others), next)
	return nil
}

func (c *chooser) addFor(store finder.Store) error {
	next, err := c.copyFor(store)
	if err != nil {
		return err
	}
	return c.add(next)
}

// copyFor prefers a directory, in which a program can replace the store's file as it always could.
func (c *chooser) copyFor(store finder.Store) (next sizedCopy, err error) {
	dir := store.Directory()
	for c.Slots > 0 && dir != "/" && !c.Files.Exists(dir) {
		dir = path.Dir(dir) // A link must never dangle, so a parent stands in for what the image lacks.
	}
	dirs := []string{dir}
	for _, home := range distro.Homes() {
		// One copy of all that a distribution's tool writes saves slots.
		if resolved, ok := c.Files.Find(home); ok && subpath.IsWithin(dir, resolved) {
			dirs = slices.Insert(dirs, 0, resolved)
		}
	}
	limit := c.Files.Budget().BytesCopied
	isProgramsDir := !store.IsGenerated && (!store.IsDir || dir != store.Path)
	if isProgramsDir {
		limit = largeDirSize
	}
	for _, next.Path = range dirs {
		if err = c.checkMountPoint(next.Path); err == nil {
			if next.size, err = c.sizeOf(next.Path, limit, isProgramsDir); err == nil {
				return next, nil
			}
		}
	}
	info, statErr := c.Files.Lstat(store.Path)
	if store.IsDir || statErr != nil {
		return sizedCopy{}, err
	}
	return sizedCopy{rootfs.Copy{Path: store.Path, IsFile: true}, info.Size()}, c.checkMountPoint(store.Path)
}

func (c *chooser) overlapsOwnStore(resolved string) bool {
	own, err := c.Files.Resolve(truststore.OwnDir)
	return subpath.Overlap(resolved, truststore.OwnDir) || err == nil && subpath.Overlap(resolved, own)
}

// checkMountPoint says why a copy cannot be mounted in its place, if it cannot.
func (c *chooser) checkMountPoint(resolved string) error {
	// A runtime mounts in the order of depth, and a slot has this one.
	slotDepth := strings.Count(truststore.SlotPath(0), "/")
	comesFirst := func(mount string) bool {
		return subpath.Overlap(mount, resolved) && strings.Count(mount, "/") <= slotDepth
	}
	switch {
	case strings.Count(resolved, "/") < 2, subpath.IsWithinAny(resolved, []string{"/proc", "/sys", "/dev", "/run"}), isOverlaysOwnName(resolved):
		return errSlotTooHigh
	case c.overlapsOwnStore(resolved), c.Files.IsMounted(resolved), slices.ContainsFunc(c.Files.Mounts(), comesFirst):
		return errSlotHides
	}
	return nil
}

// isOverlaysOwnName reports whether a path starts with a name that the overlay's directory needs
// for itself: that of a slot, or of its state.
func isOverlaysOwnName(resolved string) bool {
	top, _, _ := strings.Cut(resolved[1:], "/")
	return strings.Trim(top, "0123456789") == "" || top == truststore.OverlayMark
}

// sizeOf returns the memory that a directory's copy takes. With mustBeSame it refuses a directory
// whose copy would lack something, or would let this user change code that the user could not.
func (c *chooser) sizeOf(dir string, limit int64, mustBeSame bool) (size int64, err error) {
	const pageSize, entrySize = 4096, 1024
	names, err := c.Files.List(dir)
	switch {
	case errors.Is(err, rootfs.ErrOverBudget):
		return 0, err
	case err != nil && mustBeSame && !rootfs.IsMissing(err):
		return 0, errCopyIsNotSame
	}
	for _, name := range names {
		inner := path.Join(dir, name)
		info, err := c.Files.Lstat(inner)
		switch {
		case err != nil, info.Mode()&fs.ModeSymlink != 0:
			size += entrySize
		case info.IsDir():
			innerSize, err := c.sizeOf(inner, limit-size, mustBeSame)
			if err != nil {
				return 0, err
			}
			size += entrySize + innerSize
		case mustBeSame && !c.copiesAsItIs(inner, info):
			return 0, errCopyIsNotSame
		default:
			size += max(entrySize, (info.Size()+pageSize-1)/pageSize*pageSize)
		}
		if size > limit {
			return 0, errCopyTooLarge
		}
	}
	return size, nil
}

func (c *chooser) copiesAsItIs(file string, info fs.FileInfo) bool {
	const anyoneRuns = 0o111
	isCode := info.Mode()&anyoneRuns != 0 ||
		slices.Contains([]string{".py", ".pyc", ".so", ".rb", ".js", ".jar", ".pm", ".php", ".sh"}, path.Ext(file))
	isPrivileged := info.Mode()&(fs.ModeSetuid|fs.ModeSetgid) != 0 // No copy is.
	if !info.Mode().IsRegular() || isPrivileged || isCode && !access.IsWritable(info) {
		return false
	}
	_, err := c.Files.RightsOf(file)
	return err == nil
}
