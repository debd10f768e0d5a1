//go:build linux

package temporary

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"os"
	"path"
	"slices"

	"github.com/trustbundle/installer/internal/files/access"
	"github.com/trustbundle/installer/internal/files/atomicfs"
	"github.com/trustbundle/installer/internal/store/distro"
	"github.com/trustbundle/installer/internal/store/imagetrust/finder"
	"github.com/trustbundle/installer/internal/store/imagetrust/kinds"
	"github.com/trustbundle/installer/internal/store/imagetrust/plan"
	"github.com/trustbundle/installer/internal/store/imagetrust/rootfs"
	"github.com/trustbundle/installer/internal/store/imagetrust/variables"
)

// A Request says what a container is to get.
type Request struct {
	Container finder.Container
	Search    finder.Options
	Variables variables.Selection
	IsStep    bool
	// CAs are in DER. PublicRoots is called only for an image that has none.
	CAs         [][]byte
	PublicRoots func() [][]byte
	// Owner is the container's root.
	Owner Owner
}

// Added says what a container has got.
type Added struct {
	Variables variables.Changes
	// Unreached are the stores in use that lack the CAs.
	Unreached []plan.Outcome
}

// Add gives a root the CAs. earlier is what [Root.Suspend] has left, or empty. After an error the
// caller undoes the journal that was saved last.
func (r Root) Add(ctx context.Context, request Request, earlier Journal) (Added, error) {
	prepared, err := prepare(ctx, r.Files, request)
	if err != nil {
		return Added{}, err
	}
	r.Files.RenewBudget()
	journal := Journal{
		CAs: request.CAs, Dirs: earlier.Dirs, Ledger: prepared.ledger, Index: request.Search.Index,
		HadDebianTool: r.Files.Exists(distro.DebianTool), ImagesLedger: sha256.Sum256(imagesLedgerText(r.Files)),
	}
	apk := readApkDatabase(r.Files)
	for _, w := range prepared.writes {
		if err := r.enter(&journal, w, apk); err != nil {
			return Added{}, failureAt(w.Path, err)
		}
	}
	if err := cmp.Or(r.Files.ReadFault(), ctx.Err()); err != nil {
		return Added{}, err
	}
	if err := r.Save(journal); err != nil {
		return Added{}, err
	}
	for _, w := range prepared.writes {
		if err := r.write(w, request.Owner); err != nil {
			return Added{}, failureAt(w.Path, err)
		}
	}
	return prepared.Added, nil
}

// enter notes what a write is about to replace.
func (r Root) enter(journal *Journal, w write, apk apkDatabase) error {
	for _, dir := range dirsAbove(w.Path) {
		if !journal.hasDir(dir) {
			journal.Dirs = append(journal.Dirs, Dir{Path: dir, Before: stateOf(r.Files, dir), IsOnlyBelow: r.isOnlyBelow(dir)})
		}
	}
	file := File{Path: w.Path, Before: stateOf(r.Files, w.Path), Sum: sha256.Sum256(w.content()), IsOnlyBelow: r.isOnlyBelow(w.Path)}
	var original []byte
	if file.Before.Exists {
		var err error
		if original, err = contentOf(r.Files, w.Path); err != nil {
			return err
		}
	}
	if !file.IsOnlyBelow {
		file.Original = original
	}
	file.IsApksOwn = apk.wouldReplace(r.Files, file, original)
	journal.Files = append(journal.Files, file)
	return nil
}

// dirsAbove returns those of a path, from the root down.
func dirsAbove(resolved string) (dirs []string) {
	for resolved != "/" {
		resolved = path.Dir(resolved)
		dirs = append(dirs, resolved)
	}
	slices.Reverse(dirs)
	return dirs
}

func (r Root) write(w write, owner Owner) error {
	for _, dir := range dirsAbove(w.Path) {
		if _, err := r.Files.Lstat(dir); errors.Is(err, os.ErrNotExist) {
			if err := alter(r.Files, dir, owner.makeDir); err != nil {
				return err
			}
		}
	}
	switch {
	case w.Action == kinds.PutLink:
		return alter(r.Files, w.Path, owner.makeLink(w.Other))
	case stateOf(r.Files, w.Path).isRegular():
		return r.rewrite(w.Path, w.Data)
	}
	rights := access.Public()
	if w.rights != nil {
		rights = *w.rights
	}
	return alter(r.Files, w.Path, atomicfs.Replace(w.Data, func(f *os.File) error {
		return cmp.Or(f.Chown(owner.UID, owner.GID), rights.GiveToCopy(f))
	}))
}

func failureAt(resolved string, err error) error {
	return &os.PathError{Op: "change", Path: resolved, Err: errors.New(rootfs.Reason(err))}
}
