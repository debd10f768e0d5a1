package wiring

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/trustbundle/installer/internal/files/subpath"
	"github.com/trustbundle/installer/internal/message/hint"
	"github.com/trustbundle/installer/internal/message/printable"
	"github.com/trustbundle/installer/internal/store/distro"
	"github.com/trustbundle/installer/internal/wiring/pod"
)

// CheckMountPath says why a store cannot be mounted at dir, if it cannot.
func CheckMountPath(dir string) error {
	const example = "use a directory of its own, such as /nvcf/transport-tls"
	refuse := func(why, fix string) error { return hint.With(fmt.Errorf("%q %s", dir, why), fix) }
	isPlainText := printable.String(dir) == dir && strings.TrimSpace(dir) == dir
	switch {
	case !path.IsAbs(dir):
		return refuse("is not an absolute path", example)
	case path.Clean(dir) != dir:
		return refuse("is not canonical", fmt.Sprintf("write it as %q", path.Clean(dir)))
	case dir == "/":
		return refuse("is the root directory, and would hide the whole image", example)
	case subpath.IsWithin(dir, mergedDir):
		return refuse("is reserved: the installer writes to "+mergedDir, example)
	case subpath.IsWithin(dir, trustDir):
		return refuse("is reserved: the installer reads from "+trustDir, example)
	case strings.Contains(dir, ":"), strings.Contains(dir, "$("), !isPlainText:
		return refuse(`has a ":", a "$(", a trailing space or a character that does not print`, example)
	}
	return nil
}

// storePaths returns every path at which a container is to see the store. The
// variables point into the first.
func (s Settings) storePaths() []string {
	paths := []string{s.MountPath}
	if !s.AllClients {
		return paths
	}
	for _, system := range distro.MountPoints() {
		if !subpath.Overlap(s.MountPath, system.Dir) {
			paths = append(paths, system.Dir)
		}
	}
	return paths
}

// storeMounts returns the mounts of a store to add to c.
func (t target) storeMounts(c pod.Container, volume string, notes *Notes) (mounts []pod.Mount) {
	for _, dir := range t.freePaths(c, t.Settings.storePaths(), notes) {
		mounts = append(mounts, pod.Mount{Name: volume, MountPath: dir, ReadOnly: true})
	}
	return mounts
}

// freePaths returns those of some directories that no mount of the container's own has taken.
func (t target) freePaths(c pod.Container, dirs []string, notes *Notes) (free []string) {
	var leftOut []string
	for _, dir := range dirs {
		conflict := t.mountConflict(c, dir)
		switch {
		case conflict != nil:
			notes.warn(WarnMountLeftOut, fmt.Sprintf("%v; a client that reads only %s will not see the private CAs", conflict, dir))
			leftOut = append(leftOut, dir)
		case slices.Contains(leftOut, distro.HiddenBy(dir)):
			leftOut = append(leftOut, dir)
		default:
			free = append(free, dir)
		}
	}
	return free
}

// ownPaths returns the cleaned paths of [ownMounts].
func ownPaths(c pod.Container) (paths []string) {
	for _, m := range ownMounts(c) {
		paths = append(paths, path.Join("/", m.MountPath))
	}
	return paths
}

// ownMounts returns the mounts of a container, with its block devices.
func ownMounts(c pod.Container) []pod.Mount {
	mounts := slices.Clip(c.VolumeMounts)
	for _, device := range c.VolumeDevices {
		mounts = append(mounts, pod.Mount{Name: device.Name, MountPath: device.DevicePath})
	}
	return mounts
}

// mountConflict also counts the path that ours leads to on RHEL, unless the wiring is
// NVCF's own.
func (t target) mountConflict(c pod.Container, ours string) *Conflict {
	conflict := overlapConflict(c, ours)
	if conflict != nil || ours != distro.UsualDir || t.Version == (V1{}) {
		return conflict
	}
	conflict = overlapConflict(c, distro.DirOfRHEL)
	if conflict != nil {
		conflict.Reason += ", and on RHEL " + ours + " is a link to it"
	}
	return conflict
}

// overlapConflict is stricter than the API server. That accepts nested mounts, and one
// path spelled in two ways, though one mount would then hide a part of the other.
func overlapConflict(c pod.Container, ours string) *Conflict {
	for _, m := range ownMounts(c) {
		theirs := path.Join("/", m.MountPath)
		var relation string
		switch {
		case ours == theirs:
			relation = "is already the path of"
		case subpath.IsWithin(theirs, ours):
			relation = "contains"
		case subpath.IsWithin(ours, theirs):
			relation = "lies inside"
		default:
			continue
		}
		return &Conflict{
			Kind:      ConflictMountPath,
			Container: c.Name,
			Reason:    fmt.Sprintf("mount path conflict: %s %s the mount of volume %q at %q", ours, relation, m.Name, m.MountPath),
			Fix:       "choose another mount path, such as /nvcf/transport-tls",
		}
	}
	return nil
}
