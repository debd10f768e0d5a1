package inject

import (
	"fmt"
	"path"
	"slices"

	"github.com/trustbundle/installer/internal/clientenv"
	"github.com/trustbundle/installer/internal/pod"
)

// mountPaths returns every path at which a container is to see the store, the
// one that the variables point at first.
func (pl *planner) mountPaths() []string {
	own := pl.settings.MountPath
	paths := []string{own}
	for _, system := range clientenv.SystemPaths() {
		if pl.settings.AllClients && !isWithin(own, system.Dir) && !isWithin(system.Dir, own) {
			paths = append(paths, system.Dir)
		}
	}
	return paths
}

// mountsFor returns the mounts to add to c, and the paths that are left out.
func (pl *planner) mountsFor(c pod.Container, volume string) (mounts []pod.Mount, leftOut []string) {
	for _, dir := range pl.mountPaths() {
		conflict := pl.mountConflict(c, dir)
		switch {
		case conflict != nil:
			pl.warn(WarnMountLeftOut, fmt.Sprintf("%v; a client that reads only %s will not see the private CAs", conflict, dir))
			leftOut = append(leftOut, dir)
		case slices.Contains(leftOut, clientenv.HiddenBy(dir)):
			leftOut = append(leftOut, dir)
		default:
			mounts = append(mounts, pod.Mount{Name: volume, MountPath: dir, ReadOnly: true})
		}
	}
	return mounts, leftOut
}

// mountConflict is stricter than the API server, which takes nested mounts and
// one path spelled in two ways, where one mount would hide a part of the other.
func (pl *planner) mountConflict(c pod.Container, ours string) *ConflictError {
	others := slices.DeleteFunc(slices.Clone(c.VolumeMounts), func(m pod.Mount) bool { return pl.existing.OwnsMount(c, m) })
	for _, d := range c.VolumeDevices {
		others = append(others, pod.Mount{Name: d.Name, MountPath: d.DevicePath})
	}
	for _, m := range others {
		var relation string
		switch theirs := path.Join("/", m.MountPath); {
		case ours == theirs:
			relation = "is already the path of"
		case isWithin(theirs, ours):
			relation = "contains"
		case isWithin(ours, theirs):
			relation = "lies inside"
		default:
			continue
		}
		return &ConflictError{
			Kind: ConflictMountPath, Container: c.Name,
			reason: fmt.Sprintf("mount path conflict: %s %s the mount of volume %q at %q", ours, relation, m.Name, m.MountPath),
			fix:    "choose another mount path, such as /nvcf/transport-tls",
		}
	}
	return nil
}
