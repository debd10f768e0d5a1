package wiring

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/trustbundle/installer/internal/files/subpath"
	"github.com/trustbundle/installer/internal/message/hint"
	"github.com/trustbundle/installer/internal/message/printable"
	"github.com/trustbundle/installer/internal/wiring/pod"
)

const fixMountPath = "use a directory of its own, such as /nvcf/transport-tls"

// ReservedDirs returns those that [CheckMountPath] keeps for the installer.
func ReservedDirs() []string { return []string{MergedDir, TrustDir} }

// CheckMountPath says why a store cannot be mounted at dir, if it cannot.
func CheckMountPath(dir string) error {
	refuse := func(why, fix string) error { return hint.With(fmt.Errorf("%q %s", dir, why), fix) }
	isPlainText := printable.String(dir) == dir && strings.TrimSpace(dir) == dir
	switch {
	case !path.IsAbs(dir):
		return refuse("is not an absolute path", fixMountPath)
	case path.Clean(dir) != dir:
		return refuse("is not canonical", fmt.Sprintf("write it as %q", path.Clean(dir)))
	case dir == "/":
		return refuse("is the root directory, and would hide the whole image", fixMountPath)
	case subpath.IsWithin(dir, MergedDir):
		return refuse("is reserved: the installer writes to "+MergedDir, fixMountPath)
	case subpath.IsWithin(dir, TrustDir):
		return refuse("is reserved: the installer reads from "+TrustDir, fixMountPath)
	case strings.Contains(dir, ":"), strings.Contains(dir, "$("), !isPlainText:
		return refuse(`has a ":", a "$(", a trailing space or a character that does not print`, fixMountPath)
	}
	return nil
}

// OwnPaths returns the cleaned paths of [ownMounts].
func OwnPaths(c pod.Container) (paths []string) {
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

// OverlapConflict is stricter than the API server. That accepts nested mounts, and one
// path spelled in two ways, though one mount would then hide a part of the other.
func OverlapConflict(c pod.Container, ours string) *Conflict {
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
