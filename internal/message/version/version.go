// Package version names the build of this module that is running.
package version

import "runtime/debug"

const module = "github.com/trustbundle/installer"

// String returns the version that the go command recorded for this module,
// also when another program has mounted the installer, and the toolchain's.
func String() string {
	info, ok := debug.ReadBuildInfo()
	if !ok {
		return "(unknown)"
	}
	v := info.Main.Version
	for _, dep := range info.Deps {
		if dep.Path == module {
			v = dep.Version
		}
	}
	if v == "" {
		v = "(devel)"
	}
	return v + " " + info.GoVersion
}
