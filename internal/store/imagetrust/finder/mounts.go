package finder

// A Pod's step does not have its container's volumes in their places. It is shown those that are in
// the places of trust, under one directory. This file reads them there.

import (
	"path"
	"strings"

	"github.com/trustbundle/installer/internal/files/subpath"
	"github.com/trustbundle/installer/internal/store/distro"
	"github.com/trustbundle/installer/internal/store/imagetrust/rootfs"
)

// whereToRead returns the path at which a file of the container's can be read now. It returns
// [rootfs.ErrMounted] for one on a volume that is not shown.
func (f *Finder) whereToRead(name string) (string, error) {
	resolved := f.resolved(name)
	if !f.files.IsMounted(name) && !f.files.IsMounted(resolved) {
		return name, nil
	}
	var innermost, where string
	for _, mount := range f.container.Mounts {
		for _, spelling := range [][2]string{{resolved, f.resolved(mount)}, {name, mount}} {
			file, mountPoint := spelling[0], spelling[1]
			if subpath.IsWithin(file, mountPoint) && len(mount) >= len(innermost) {
				innermost, where = mount, path.Join(f.container.MountsAt, mount, strings.TrimPrefix(file, mountPoint))
			}
		}
	}
	isShown := f.container.MountsAt != "" && isPlaceOfTrust(innermost) && f.files.Exists(path.Join(f.container.MountsAt, innermost))
	if !isShown {
		return "", rootfs.ErrMounted
	}
	return where, nil
}

func isPlaceOfTrust(mount string) bool { return subpath.IsWithinAny(mount, distro.PlacesOfTrust()) }

// MountedTrust returns the files on the container's own volumes in the places of trust. Each Name
// is resolved. A volume that is not shown is one file that is unseen.
func (f *Finder) MountedTrust() (files []OwnFile) {
	const deepest = 3 // Debian's tool reads the subdirectories of its anchors.
	for _, mount := range f.container.Mounts {
		if isPlaceOfTrust(mount) {
			files = append(files, f.ownFilesAt(OwnFile{Name: f.resolved(mount), NamedBy: aMount}, deepest)...)
		}
	}
	return files
}
