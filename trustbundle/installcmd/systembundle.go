package installcmd

import (
	"os"

	"github.com/trustbundle/installer/internal/files/input"
)

// isAbsent reports whether an image has no roots at path.
func isAbsent(path string) bool {
	info, err := os.Stat(path)
	return path != input.Stdin && os.IsNotExist(err) || err == nil && info.Mode().IsRegular() && info.Size() == 0
}
