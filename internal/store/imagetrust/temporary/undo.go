//go:build linux

package temporary

import (
	"cmp"
	"context"
	"os"
	"slices"

	"github.com/trustbundle/installer/internal/files/atomicfs"
	"github.com/trustbundle/installer/internal/store/distro"
	"github.com/trustbundle/installer/internal/store/truststore"
)

// Suspend takes the CAs out of a container that will go on. It returns the journal for the next
// add, or for [Root.Undo]. Both can be run again if they were cut off.
func (r Root) Suspend(ctx context.Context, journal Journal) (Journal, error) {
	var dirs []string
	for _, dir := range journal.Dirs {
		dirs = append(dirs, dir.Path)
	}
	r.Files.Sweep(dirs...)
	for _, step := range []func(*Journal) error{
		r.mendUpgrades, r.restoreUntouched, func(j *Journal) error { return r.takeOutMarked(ctx, j) }, r.removeMade,
	} {
		r.Files.RenewBudget()
		if err := cmp.Or(step(&journal), r.Files.ReadFault()); err != nil {
			return Journal{}, err
		}
	}
	if err := r.sync(); err != nil {
		return Journal{}, err
	}
	return Journal{Dirs: slices.DeleteFunc(journal.Dirs, func(dir Dir) bool { return !dir.IsOnlyBelow })}, nil
}

// Undo takes out all that an add has brought. If dropsDirs is set, it leaves no directory of ours in
// the upper one either, and the caller must then make overlayfs forget what it has looked up.
func (r Root) Undo(ctx context.Context, journal Journal, dropsDirs bool) error {
	rest, err := r.Suspend(ctx, journal)
	if err != nil || r.Upper == nil || !dropsDirs {
		return err
	}
	r.Upper.RenewBudget()
	return r.dropDirs(rest.Dirs)
}

func (r Root) sync() error {
	if r.Upper == nil {
		return r.Files.Sync()
	}
	return cmp.Or(r.Files.Sync(), r.Upper.Sync())
}

func (r Root) mendUpgrades(journal *Journal) error {
	for _, file := range journal.Files {
		if err := r.mendApk(file); err != nil {
			return failureAt(file.Path, err)
		}
	}
	return nil
}

// restoreUntouched puts back each file that we have replaced and that the container has left alone.
// Those files leave the journal.
func (r Root) restoreUntouched(journal *Journal) error {
	var left, toRestore []File
	for _, file := range journal.Files {
		switch {
		case !file.Before.Exists, !file.isUntouched(r.Files):
			left = append(left, file)
		case !file.IsOnlyBelow:
			toRestore = append(toRestore, file)
		case r.canDrop(file.Path):
			journal.Dropping = append(journal.Dropping, file)
		default:
			left = append(left, file)
		}
	}
	for _, file := range toRestore {
		if err := r.restore(file); err != nil {
			return failureAt(file.Path, err)
		}
	}
	journal.Files = left
	if len(journal.Dropping) == 0 {
		return nil
	}
	// Without this note, a whiteout that a killed undo has left would pass for the container's own.
	if err := r.Save(*journal); err != nil {
		return err
	}
	for _, file := range journal.Dropping {
		if err := r.dropFile(file); err != nil {
			return failureAt(file.Path, err)
		}
	}
	return nil
}

func (r Root) restore(file File) error {
	switch {
	case file.Before.isLink():
		return alter(r.Files, file.Path, file.Before.Owner.makeLink(string(file.Original)))
	case stateOf(r.Files, file.Path).isRegular():
		return r.rewrite(file.Path, file.Original)
	}
	return alter(r.Files, file.Path, atomicfs.Replace(file.Original, func(f *os.File) error {
		return cmp.Or(f.Chown(file.Before.Owner.UID, file.Before.Owner.GID), f.Chmod(file.Before.Mode))
	}))
}

// removeMade removes the files and the directories that the image lacked.
func (r Root) removeMade(journal *Journal) error {
	for _, file := range slices.Backward(journal.Files) {
		if !file.Before.Exists && file.hasOurContent(r.Files) {
			if err := r.remove(file.Path); err != nil {
				return failureAt(file.Path, err)
			}
		}
	}
	// The package with Debian's tool would have made the directory of anchors, had we not.
	toolHasCome := !journal.HadDebianTool && r.Files.Exists(distro.DebianTool)
	for _, dir := range slices.Backward(journal.Dirs) {
		var err error
		switch {
		case dir.Before.Exists, toolHasCome && dir.Path == distro.UsualAnchors:
		case dir.Path == truststore.EngineDir && stateOf(r.Files, dir.Path).Exists:
			err = alter(r.Files, dir.Path, (*os.Root).RemoveAll)
		default:
			err = removeIfEmpty(r.Files, dir.Path)
		}
		if err != nil {
			return failureAt(dir.Path, err)
		}
	}
	return nil
}
