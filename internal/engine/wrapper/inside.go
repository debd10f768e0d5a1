//go:build linux

package wrapper

// This file gives the wrapper to an engine that runs in a container.

import (
	"cmp"
	"debug/elf"
	"errors"
	"path"
	"slices"

	"github.com/trustbundle/installer/internal/engine/oci"
	"github.com/trustbundle/installer/internal/engine/setup"
	"github.com/trustbundle/installer/internal/store/clientenv"
)

// homeInside is in the container's /dev, which is in memory, so the mount leaves nothing in its root.
const homeInside = "/dev/.trustbundle-engine"

// withWrapperInside returns the variables and the mount by which the container's engine finds us.
func withWrapperInside(spec oci.Spec, environ clientenv.Environ, home string) (clientenv.Environ, []oci.Mount, error) {
	const usualPath = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
	var dev oci.Mount
	for _, mount := range spec.Mounts {
		switch path.Clean(mount.Destination) {
		case "/dev":
			dev = mount
		case homeInside:
			return environ, nil, nil
		}
	}
	if dev.Type != "tmpfs" {
		return environ, nil, errors.New("it has the machine's /dev")
	}
	mount := oci.Mount{Destination: homeInside, Type: "bind", Source: home, Options: []string{"bind", "ro", "nosuid", "nodev"}}
	onPath := path.Join(homeInside, setup.ForInnerEngines) + ":" + cmp.Or(environ.Get("PATH"), usualPath)
	return environ.With("PATH", onPath), []oci.Mount{mount}, nil
}

// checkStatic fails for a build of this program that needs the machine's libraries.
func checkStatic() error {
	self, err := elf.Open("/proc/self/exe")
	if err != nil {
		return err
	}
	defer self.Close() //nolint:errcheck // It was only read.
	if slices.ContainsFunc(self.Progs, func(p *elf.Prog) bool { return p.Type == elf.PT_INTERP }) {
		return errors.New("this trustctl needs the machine's libraries; install a release, or one that was built with CGO_ENABLED=0")
	}
	return nil
}
