package imagetrust

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"syscall"

	"github.com/trustbundle/installer/internal/cert/keystore"
	"github.com/trustbundle/installer/internal/message/hint"
	"github.com/trustbundle/installer/internal/message/printable"
	"github.com/trustbundle/installer/internal/store/truststore"
)

// ErrNotUndone is the cause of an undo's failure, if one of our CAs is or may be left.
var ErrNotUndone = errors.New("cannot prove that the CAs are gone")

// Undo takes out all that any run has added, and then looks again. Our own stores say which
// CAs to look for, so they go last, and only if none is left.
func (img *Image) Undo() (Result, error) {
	c := img.changeFor(nil)
	r, errs := img.update(c, nil)
	left := img.stillHolding(c, errs)
	if len(left) == 0 {
		left = img.removeOwnStores()
	}
	if len(left) == 0 {
		img.removeMadeDirs()
	}
	// A store that could not be changed is in order if it has nothing of ours.
	r.Stores = slices.DeleteFunc(r.Stores, func(o Outcome) bool { return o.Err != nil })
	r.Changed = img.tree.changed
	if len(left) > 0 {
		r.Stores = left
		more := ""
		if len(left) > 1 {
			more = fmt.Sprintf(" (and %d more)", len(left)-1)
		}
		return r, fmt.Errorf("%w: %s: %s%s", ErrNotUndone, printable.String(left[0].Path), left[0].Reason(), more)
	}
	if failure := cmp.Or(img.tree.readFault, img.tree.writeFault); failure != nil {
		return r, hint.With(failure, "run it again as the user who added the CAs, on a file system that can be written")
	}
	r.Stores = append(r.Stores, Outcome{Kind: Own, Path: truststore.OwnDir})
	return r, nil
}

// stillHolding reads every store afresh. It returns those that have one of our CAs, or may.
func (img *Image) stillHolding(c change, errs []error) (left []Outcome) {
	for i, p := range img.places {
		p.load(img.tree)
		at := slices.IndexFunc(p.entries, func(e entry) bool { return c.at(p).ownerOf(e) != theImage })
		o := Outcome{Kind: p.kind, Path: p.name, InUse: true}
		switch {
		case at >= 0 && errs[i] != nil:
			o.Err = fmt.Errorf("it still has one of them: %s", reasonOf(errs[i]))
		case at >= 0:
			o.Path = cmp.Or(p.entries[at].file, p.name)
			o.Err = errors.New("it has one of them, and nothing shows that we put it there")
		case isOpaque(p.readErr):
			o.Err = fmt.Errorf("it cannot be read: %s", reasonOf(p.readErr))
		default:
			continue
		}
		left = append(left, o)
	}
	if img.walkErr != nil {
		left = append(left, Outcome{Kind: Walk, Path: "/", InUse: true, Err: img.walkErr})
	}
	// Whoever could write our usual store could also write where this user cannot look.
	if len(img.usualOwnStore().privateCAs()) > 0 {
		for _, dir := range img.closedDirs {
			left = append(left, Outcome{Kind: Walk, Path: dir, InUse: true, Err: errors.New("this user cannot look into it")})
		}
	}
	if fault := img.tree.readFault; fault != nil {
		left = append(left, Outcome{Kind: Walk, Path: "/", InUse: true, Err: fault})
	}
	return left
}

// isOpaque reports whether an error of reading hides which certificates a store has.
func isOpaque(err error) bool {
	showsAll := []error{errNotPEM, errHasKey, errNotRegular, errNotJSON, errNSS, errJKSPassword, keystore.ErrFormat, syscall.ELOOP}
	return err != nil && !isMissing(err) && !slices.ContainsFunc(showsAll, func(known error) bool { return errors.Is(err, known) })
}

func (img *Image) removeOwnStores() (left []Outcome) {
	for _, own := range img.ownStores() {
		if err := own.remove(); err != nil {
			left = append(left, Outcome{Kind: Own, Path: own.name, InUse: true, Err: err})
		}
		img.tree.changed = img.tree.changed || own.tree.changed
		own.close()
	}
	return left
}

// removeMadeDirs leaves its failures in the tree.
func (img *Image) removeMadeDirs() {
	dirs := []string{img.usualOwnStore().dir}
	for _, p := range img.places {
		dirs = append(dirs, p.directory())
	}
	for _, dir := range dirs {
		_ = img.tree.unmakeDirs(dir)
	}
	if img.tree.writeFault != nil {
		return // A later run needs the marks.
	}
	for _, dir := range dirs {
		_ = img.tree.unmark(dir)
	}
	_ = img.tree.sync()
}
