package imagetrust

// A Pod's mounts are fixed before anyone has seen its image. But a container runtime follows
// a link at a mount's destination, so the container mounts numbered slots, and links say
// where each one goes. This file chooses what an overlay copies, and so what the slots hold.

import (
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/trustbundle/installer/internal/files/access"
	"github.com/trustbundle/installer/internal/files/subpath"
	"github.com/trustbundle/installer/internal/store/distro"
	"github.com/trustbundle/installer/internal/store/truststore"
)

// A copied is a directory or a file of the image that an overlay has at the same path.
type copied struct {
	// Path has no links in it.
	Path   string `json:"path"`
	IsFile bool   `json:"isFile,omitempty"`

	size int64
}

const (
	// maxCopiesSize bounds all the copies of one container, which are kept in memory.
	// A distribution's take less than 3 MiB.
	maxCopiesSize = 24 << 20
	// largeDirSize is that from which a program's directory is not copied for the sake of one file.
	largeDirSize = 1 << 20
)

var (
	// ErrNoSlot is the cause of a store's failure, if the overlay has too few slots.
	ErrNoSlot = errors.New("no slot is left for it")

	errSlotTooHigh   = errors.New("it would need a mount on a top-level or system directory")
	errSlotHides     = errors.New("a mount there would hide another of the container's")
	errCopyTooLarge  = fmt.Errorf("the copies would have more than %d MiB", maxCopiesSize>>20)
	errCopyIsNotSame = errors.New("its directory holds what this user cannot copy as it is")
)

// planCopies gives each place that has to change a copy, or else an obstacle. It never
// returns nil, which would leave the image itself open to writes.
func (img *Image) planCopies(c change) []copied {
	plan := copyPlan{Image: img, copies: []copied{}}
	overlay := img.opts.Overlay
	if overlay.Slots == 0 {
		// Whoever mounts these by hand does so whatever the image has.
		for _, dir := range slices.Concat(distro.Homes(), img.opts.WithDirs) {
			resolved, err := img.tree.resolve(dir)
			if err == nil && !isWithinAny(dir, img.opts.WithoutDirs) && !plan.covers(resolved) {
				if size, err := plan.sizeOf(resolved, maxCopiesSize, false); err == nil {
					plan.add(copied{Path: resolved, size: size})
				}
			}
		}
	}
	for _, p := range img.places {
		isAbsent := p.isGenerated && overlay.Slots > 0 && !img.tree.exists(p.directory())
		// A copy that is kept current may have to change later.
		mayChange := overlay.IsKept && !p.onlyLoses || c.at(p).isNeeded()
		switch {
		case isAbsent:
			p.onlyLoses = true // The container gains no directory, and a variable leads to the CAs.
		case p.readErr == nil && mayChange && !plan.covers(p.path):
			p.obstacle = plan.addFor(p)
		}
	}
	return plan.copies
}

type copyPlan struct {
	*Image
	copies []copied
}

func (plan *copyPlan) covers(resolved string) bool {
	return slices.ContainsFunc(plan.copies, func(c copied) bool { return subpath.IsWithin(resolved, c.Path) })
}

// outside returns the copies that a new one would not take in.
func (plan *copyPlan) outside(dir string) []copied {
	return slices.DeleteFunc(slices.Clone(plan.copies), func(c copied) bool { return subpath.IsWithin(c.Path, dir) })
}

func (plan *copyPlan) add(c copied) { plan.copies = append(plan.outside(c.Path), c) }

func (plan *copyPlan) addFor(p *place) error {
	c, err := plan.choose(p)
	if err != nil {
		return err
	}
	others := plan.outside(c.Path)
	total := c.size
	for _, other := range others {
		total += other.size
	}
	switch slots := plan.opts.Overlay.Slots; {
	case total > maxCopiesSize:
		return errCopyTooLarge
	case slots > 0 && len(others) >= slots:
		return ErrNoSlot
	}
	plan.add(c)
	return nil
}

// choose prefers a directory, in which a program can replace the store's file as it always could.
func (plan *copyPlan) choose(p *place) (c copied, err error) {
	dir := p.directory()
	for plan.opts.Overlay.Slots > 0 && !plan.tree.exists(dir) {
		dir = path.Dir(dir) // A link must never dangle, so a parent stands in for what the image lacks.
	}
	dirs := []string{dir}
	for _, home := range distro.Homes() {
		// One copy of all that a distribution's tool writes saves slots.
		if resolved, ok := plan.tree.find(home); ok && subpath.IsWithin(dir, resolved) {
			dirs = slices.Insert(dirs, 0, resolved)
		}
	}
	limit, isProgramsDir := int64(maxCopiesSize), !p.isGenerated && (!p.isDir || dir != p.path)
	if isProgramsDir {
		limit = largeDirSize
	}
	for _, c.Path = range dirs {
		if err = plan.checkMountPoint(c); err == nil {
			if c.size, err = plan.sizeOf(c.Path, limit, isProgramsDir); err == nil {
				return c, nil
			}
		}
	}
	info, statErr := plan.tree.lstat(p.path)
	if p.isDir || statErr != nil {
		return copied{}, err
	}
	c = copied{Path: p.path, IsFile: true, size: info.Size()}
	return c, plan.checkMountPoint(c)
}

// checkMountPoint says why a copy cannot be mounted in its place, if it cannot.
func (plan *copyPlan) checkMountPoint(c copied) error {
	// A runtime mounts in the order of depth, and a slot has this one.
	slotDepth := strings.Count(truststore.SlotPath(0), "/")
	comesFirst := func(mount string) bool {
		return subpath.Overlap(mount, c.Path) && strings.Count(mount, "/") <= slotDepth
	}
	switch {
	case strings.Count(c.Path, "/") < 2, isWithinAny(c.Path, []string{"/proc", "/sys", "/dev", "/run"}):
		return errSlotTooHigh
	case subpath.Overlap(c.Path, plan.usualOwnStore().dir), plan.tree.isMounted(c.Path), slices.ContainsFunc(plan.tree.mounted, comesFirst):
		return errSlotHides
	}
	return nil
}

// sizeOf returns the memory that a directory's copy takes. With mustBeSame it refuses one
// whose copy would lack something, or would let this user change code that it could not.
func (plan *copyPlan) sizeOf(dir string, limit int64, mustBeSame bool) (size int64, err error) {
	const pageSize = 4096
	names, err := plan.tree.list(dir)
	if err != nil && mustBeSame && !isMissing(err) {
		return 0, errCopyIsNotSame
	}
	for _, name := range names {
		inner := path.Join(dir, name)
		info, err := plan.tree.lstat(inner)
		switch {
		case err != nil, info.Mode()&fs.ModeSymlink != 0:
		case info.IsDir():
			innerSize, err := plan.sizeOf(inner, limit-size, mustBeSame)
			if err != nil {
				return 0, err
			}
			size += innerSize
		case mustBeSame && !plan.copiesAsItIs(inner, info):
			return 0, errCopyIsNotSame
		default:
			size += (info.Size() + pageSize - 1) / pageSize * pageSize
		}
		if size > limit {
			return 0, errCopyTooLarge
		}
	}
	return size, nil
}

func (plan *copyPlan) copiesAsItIs(file string, info fs.FileInfo) bool {
	const anyoneRuns = 0o111
	isCode := info.Mode()&anyoneRuns != 0 ||
		slices.Contains([]string{".py", ".pyc", ".so", ".rb", ".js", ".jar", ".pm", ".php", ".sh"}, path.Ext(file))
	if !info.Mode().IsRegular() || isCode && !access.IsWritable(info) {
		return false
	}
	_, err := plan.tree.rightsOf(file)
	return err == nil
}
