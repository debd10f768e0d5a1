package clientenv

import (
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
