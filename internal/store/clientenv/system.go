package clientenv

import (
	"path"
	"slices"

	"github.com/trustbundle/installer/internal/files/subpath"
	"github.com/trustbundle/installer/internal/store/distro"
)

// SystemPlaces returns where clients look for a target when no variable names it.
func (t Target) SystemPlaces() []string {
	switch t {
	case TheDirectory:
		return distro.HashDirs()
	case TheJavaStore:
		return distro.Keystores()
	}
	return distro.Bundles()
}

// OwnTrust is the mounts by which a container gives some clients roots of its own choice.
type OwnTrust struct {
	// At has the paths of such mounts. Any mount within one of Inside is one too.
	At, Inside []string
}

// OwnTrust returns the mounts that a variable for the target would hide from its clients.
func (t Target) OwnTrust() (own OwnTrust) {
	// A mount at one of these is for data, though SUSE keeps its roots below them.
	notForRoots := []string{"/", "/var", "/var/lib"}
	for _, place := range t.SystemPlaces() {
		for dir := place; !slices.Contains(notForRoots, dir) && !slices.Contains(own.At, dir); dir = path.Dir(dir) {
			own.At = append(own.At, dir)
		}
	}
	if t == TheDirectory {
		own.Inside = t.SystemPlaces()
	}
	return own
}

// Includes reports whether a mount at a cleaned path is one of them.
func (own OwnTrust) Includes(mountPath string) bool {
	isInside := func(dir string) bool { return subpath.IsWithin(mountPath, dir) }
	return slices.Contains(own.At, mountPath) || slices.ContainsFunc(own.Inside, isInside)
}

// ReplacesSystemRoots reports whether the clients of a variable that the wiring usually
// sets stop reading the system's place for its target.
func (v Definition) ReplacesSystemRoots() bool {
	isUsual := v.Pod > Plain && v.Pod < Never
	return isUsual && !v.OnlyAdds
}
