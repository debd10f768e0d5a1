package imagetrust

import (
	"bytes"
	"errors"
	"os"
	"path"
	"slices"

	"github.com/trustbundle/installer/internal/files/atomicfs"
	"github.com/trustbundle/installer/internal/store/truststore"
)

// slotLinks returns the link in our own store that says where each slot in use is mounted.
func (img *Image) slotLinks() (links []file) {
	for i, what := range img.tree.copies {
		if i < img.opts.Overlay.Slots {
			links = append(links, file{name: path.Base(truststore.SlotPath(i)), target: what.Path})
		}
	}
	return links
}

// linkSlots gives the volume a name for each slot. One that is not in use is an empty
// directory, mounted on another, since a runtime refuses a link that leads nowhere.
func (img *Image) linkSlots(overlay *tree) error {
	root := overlay.root
	for i := range img.opts.Overlay.Slots {
		name, mountPoint := truststore.SlotName(i), "."+truststore.SlotPath(i)
		var err error
		if i < len(img.tree.copies) {
			err = errors.Join(root.RemoveAll(name), root.Symlink(img.tree.copies[i].Path[1:], name))
		} else {
			err = errors.Join(makeOpenDir(overlay, "/"+name), makeOpenDir(overlay, mountPoint[1:]))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// makeOpenDir makes a directory that any user can enter, whatever the umask.
func makeOpenDir(overlay *tree, dir string) error {
	info, err := overlay.root.Lstat("." + dir)
	if err == nil && info.Mode().Perm() == dirMode {
		return nil
	}
	return errors.Join(overlay.root.MkdirAll("."+dir, dirMode), overlay.root.Chmod("."+dir, dirMode))
}

// writeOwnFiles makes the overlay's own store have just these files. It replaces each
// by itself, since a container has the directory mounted.
func (img *Image) writeOwnFiles(overlay *tree, files []file) error {
	wanted := map[string]bool{}
	for _, f := range files {
		name := path.Join(truststore.OwnDir, f.name)
		for dir := path.Dir(name); dir != path.Dir(truststore.OwnDir) && !wanted[dir]; dir = path.Dir(dir) {
			wanted[dir] = true
			if err := makeOpenDir(overlay, dir); err != nil {
				return err
			}
		}
		wanted[name] = true
		if err := writeOwnFile(overlay, name, f); err != nil {
			return err
		}
	}
	var err error
	for _, dir := range append(truststore.HashSubdirectories(), ".") {
		names, _ := overlay.list(path.Join(truststore.OwnDir, dir)) // One that is not there has no names.
		for _, name := range slices.Backward(names) {
			if retired := path.Join(truststore.OwnDir, dir, name); truststore.IsHashName(name) && !wanted[retired] {
				err = errors.Join(err, overlay.remove(retired))
			}
		}
	}
	return err
}

func writeOwnFile(overlay *tree, name string, f file) error {
	target, _ := overlay.readlink(name)
	if f.target != "" {
		if target == f.target {
			return nil
		}
		info, err := overlay.lstat(name)
		if isMissing(err) {
			return overlay.alter(name, func(dir *os.Root, name string) error { return dir.Symlink(f.target, name) })
		}
		if err == nil && info.IsDir() {
			if err := overlay.removeAll(name); err != nil { // An earlier image had no use for this slot.
				return err
			}
		}
		return overlay.alter(name, atomicfs.Link(f.target))
	}
	if old, err := overlay.read(name); target == "" && err == nil && bytes.Equal(old, f.data) {
		return nil
	}
	return overlay.alter(name, atomicfs.Replace(f.data, f.rights.GiveToCopy))
}
