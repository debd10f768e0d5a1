//go:build linux

// Package temporary gives one container's root the CAs for as long as the container runs, and then
// takes them out exactly. It is the stage that an engine's wrapper uses.
//
// Every write is in a [Journal] before it is made, so an undo also mends an add that was cut off.
// What the container has not touched is put back from that journal. What it has changed or copied
// loses the copies that have the engine's mark.
package temporary

import (
	"cmp"
	"io/fs"
	"os"
	"path"
	"time"

	"github.com/trustbundle/installer/internal/files/atomicfs"
	"github.com/trustbundle/installer/internal/store/imagetrust/rootfs"
)

// A Root is the root file system of one container. No process of that container runs meanwhile.
type Root struct {
	Files *rootfs.FS
	// Upper is overlayfs' directory for what is written, or nil on any other file system.
	Upper *rootfs.FS
	// Save makes a journal durable, somewhere outside the root.
	Save func(Journal) error
}

// alter makes a change that leaves no sign in the date of the path's directory.
func alter(files *rootfs.FS, resolved string, change atomicfs.Change) error {
	parent, err := files.Lstat(path.Dir(resolved))
	if err != nil {
		return err
	}
	return cmp.Or(files.Alter(resolved, change), files.Alter(path.Dir(resolved), setDate(parent.ModTime())))
}

func setDate(date time.Time) atomicfs.Change {
	return func(dir *os.Root, name string) error { return dir.Chtimes(name, time.Time{}, date) }
}

// rewrite gives a file other bytes, and keeps its rights and its date.
func (r Root) rewrite(resolved string, data []byte) error {
	info, err := r.Files.Lstat(resolved)
	if err != nil {
		return err
	}
	rights, err := r.Files.RightsOf(resolved)
	if err != nil {
		return err
	}
	return alter(r.Files, resolved, atomicfs.ReplaceDated(data, info.ModTime(), rights.Keep))
}

func (r Root) remove(resolved string) error {
	if _, err := r.Files.Lstat(resolved); rootfs.IsMissing(err) {
		return nil
	}
	return alter(r.Files, resolved, (*os.Root).Remove)
}

// An Owner is who a new file belongs to, as this process counts users.
type Owner struct{ UID, GID int }

// makeDir does not rename a directory into its place, since overlayfs would mark that as opaque.
func (o Owner) makeDir(dir *os.Root, name string) error {
	const openToAll fs.FileMode = 0o755
	if err := dir.Mkdir(name, openToAll); err != nil {
		return err
	}
	return cmp.Or(dir.Lchown(name, o.UID, o.GID), dir.Chmod(name, openToAll))
}

func (o Owner) makeLink(target string) atomicfs.Change {
	return func(dir *os.Root, name string) error {
		if err := atomicfs.Link(target)(dir, name); err != nil {
			return err
		}
		return dir.Lchown(name, o.UID, o.GID)
	}
}
