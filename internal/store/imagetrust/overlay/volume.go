package overlay

// This file lays out an overlay's directory afresh. Nothing is mounted from it meanwhile.

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/trustbundle/installer/internal/files/subpath"
	"github.com/trustbundle/installer/internal/message/hint"
	"github.com/trustbundle/installer/internal/store/distro"
	"github.com/trustbundle/installer/internal/store/imagetrust/rootfs"
	"github.com/trustbundle/installer/internal/store/imagetrust/variables"
	"github.com/trustbundle/installer/internal/store/truststore"
)

// empty takes the files out of an overlay, and refuses a directory that is none. The state goes
// first, so that a run which is killed leaves nothing that seems complete.
func empty(root *os.Root) error {
	entries, err := fs.ReadDir(root.FS(), ".")
	if err != nil {
		return err
	}
	entries = slices.DeleteFunc(entries, func(e fs.DirEntry) bool { return e.Name() == "lost+found" })
	isMark := func(e fs.DirEntry) bool { return e.Name() == truststore.OverlayMark }
	switch {
	case len(entries) == 0:
		return root.Mkdir(truststore.OverlayMark, dirMode)
	case !slices.ContainsFunc(entries, isMark):
		return hint.With(fmt.Errorf("it holds %q, and no overlay", entries[0].Name()), "choose an empty directory")
	}
	if err := root.Remove("." + stateFile); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	for _, entry := range slices.DeleteFunc(entries, isMark) {
		err = errors.Join(err, removeFiles(root, entry.Name(), entry.IsDir()))
	}
	return err
}

// removeFiles removes the files at and below a path. It keeps the directories, since the kubelet
// mounts those again when a container restarts.
func removeFiles(root *os.Root, name string, isDir bool) error {
	if !isDir {
		return root.Remove(name)
	}
	// An earlier run may have given the directory away, or closed it. What fails here shows below.
	_ = root.Chown(name, os.Geteuid(), -1)
	_ = root.Chmod(name, privateDirMode)
	entries, err := fs.ReadDir(root.FS(), name)
	for _, entry := range entries {
		err = errors.Join(err, removeFiles(root, path.Join(name, entry.Name()), entry.IsDir()))
	}
	return err
}

func (o *Overlay) copyAll(c *copier, copies []rootfs.Copy) error {
	for _, what := range copies {
		if err := c.copy(what); err != nil {
			return err
		}
	}
	for _, mount := range o.Container.Mounts {
		resolved, _ := o.Files.Resolve(mount)
		isInside := func(what rootfs.Copy) bool { return resolved != what.Path && subpath.IsWithin(resolved, what.Path) }
		if slices.ContainsFunc(copies, isInside) {
			if err := c.makeMountPoint(resolved, slices.Contains(o.MountedFiles, mount)); err != nil {
				return err
			}
		}
	}
	return cmp.Or(c.makeDir(path.Dir(truststore.OwnDir)), o.linkUsualDirs(c, pathsOf(copies)))
}

// linkUsualDirs lets each usual directory be found by its own path, also where the image has a link
// on the way. Each link is relative, since whoever mounts such a path follows the link on the machine.
func (o *Overlay) linkUsualDirs(c *copier, copies []string) error {
	for _, dir := range slices.Concat(distro.Homes(), o.Search.WithDirs) {
		resolved, err := o.Files.Resolve(dir)
		if err != nil || resolved == dir || !subpath.IsWithinAny(resolved, copies) {
			continue
		}
		link, target := dir, resolved
		if subpath.IsWithinAny(dir, copies) {
			link = o.firstLinkOn(dir) // The copy has that link of the image's, which may be absolute.
			target, _ = o.Files.Resolve(link)
		}
		if slices.ContainsFunc(copies, func(copied string) bool { return subpath.IsWithin(copied, link) }) {
			continue
		}
		relative := cmp.Or(strings.Repeat("../", strings.Count(link, "/")-1)+strings.TrimPrefix(target, "/"), ".")
		if err := cmp.Or(c.makeDir(path.Dir(link)), c.to.RemoveAll("."+link), c.to.Symlink(relative, "."+link)); err != nil {
			return err
		}
	}
	return nil
}

// firstLinkOn returns the shortest start of a path that is a link in the image.
func (o *Overlay) firstLinkOn(name string) string {
	link := name
	for dir := name; dir != "/"; dir = path.Dir(dir) {
		if o.Files.IsLink(dir) {
			link = dir
		}
	}
	return link
}

// slotLinks returns the link in our own store that says where each slot in use is mounted.
func (o *Overlay) slotLinks(copies []rootfs.Copy) (links []variables.File) {
	for i, what := range copies[:min(len(copies), o.Slots)] {
		links = append(links, variables.File{Name: path.Base(truststore.SlotPath(i)), Target: what.Path})
	}
	return links
}

// linkSlots gives the volume a name for each slot. One that is not in use is an empty
// directory, mounted on another, since a runtime refuses a link that leads nowhere.
func (o *Overlay) linkSlots(root *os.Root, copies []rootfs.Copy) error {
	for i := range o.Slots {
		name := truststore.SlotName(i)
		var err error
		if i < len(copies) {
			err = errors.Join(root.RemoveAll(name), root.Symlink(copies[i].Path[1:], name))
		} else {
			err = errors.Join(makeOpenDir(root, "/"+name), makeOpenDir(root, truststore.SlotPath(i)))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// makeOpenDir makes a directory that any user can enter, whatever the umask.
func makeOpenDir(root *os.Root, dir string) error {
	return errors.Join(root.MkdirAll("."+dir, dirMode), root.Chmod("."+dir, dirMode))
}
