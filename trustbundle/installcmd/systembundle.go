package installcmd

import (
	"os"

	"github.com/trustbundle/installer/internal/files/input"
	"github.com/trustbundle/installer/internal/store/distro"
)

func findSystemBundle() string {
	for _, path := range distro.Bundles() {
		if _, err := os.Stat(path); !os.IsNotExist(err) {
			return path
		}
	}
	return distro.UsualBundle
}

// isAbsent reports whether an image has no roots at path.
func isAbsent(path string) bool {
	info, err := os.Stat(path)
	return path != input.Stdin && os.IsNotExist(err) || err == nil && info.Mode().IsRegular() && info.Size() == 0
}
