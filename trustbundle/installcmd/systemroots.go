package installcmd

// This file keeps --watch from replacing the public roots with nothing when the
// system bundle vanishes, also across a restart.

import (
	"fmt"
	"os"
	"path/filepath"

	"github.com/trustbundle/installer/internal/files/input"
	"github.com/trustbundle/installer/internal/message/hint"
	"github.com/trustbundle/installer/internal/store/truststore"
	"github.com/trustbundle/installer/trustbundle"
)

// readSystemRoots reports whether the system bundle gave an install any root.
func readSystemRoots(r trustbundle.Report) bool {
	return r.Counts.Installed > len(r.Certificates) || r.Counts.System > 0 && r.Counts.Dropped == 0
}

// keepSystemRoots refuses an install that would lose all of them.
func (f *follower) keepSystemRoots(next trustbundle.Report) error {
	if f.cfg.systemBundle == "" || f.cfg.addTo != "" || readSystemRoots(next) || !f.outputHasSystemRoots(next.Bundle) {
		return nil
	}
	err := fmt.Errorf("system bundle %s has vanished or is empty", f.cfg.systemBundle)
	return hint.With(err, `put it back, or restart with --system-bundle "" to do without public roots`)
}

func (f *follower) outputHasSystemRoots(next trustbundle.Bundle) bool {
	if f.last.Counts.Installed > 0 {
		return readSystemRoots(f.last)
	}
	old, err := loadRegular(f.cfg.bundlePath())
	if err != nil {
		return false
	}
	private := next
	if f.cfg.outputDir != "" {
		listed, _ := loadRegular(filepath.Join(f.cfg.outputDir, truststore.TrustBundle)) // an adopted bundle has no such list
		private = trustbundle.Merge(next, listed)
	} else if _, err := os.Stat(f.noSystemMark()); err == nil {
		return false
	}
	return trustbundle.Merge(old, private).Len() > private.Len()
}

// loadRegular reads a file that may be anything, and so must not block.
func loadRegular(path string) (trustbundle.Bundle, error) {
	r := input.Reader{RegularOnly: true}
	loaded, err := trustbundle.Loader{Read: r.Read}.Load(path)
	return loaded.Bundle, err
}

// noSystemMark is an empty directory, which no client reads. A lone bundle does
// not say which of its CAs are private, so without the mark a restart takes any
// that it would lose for a system root.
func (f *follower) noSystemMark() string {
	dir, name := filepath.Split(f.cfg.outputBundle)
	return dir + ".trustbundle-no-system-" + name
}

// noteSystemRoots ignores failure: with no mark, a restart only refuses more.
func (f *follower) noteSystemRoots(r trustbundle.Report) {
	switch {
	case f.cfg.outputDir != "", f.cfg.addTo != "":
	case f.cfg.systemBundle != "" && !readSystemRoots(r):
		_ = os.Mkdir(f.noSystemMark(), 0o755)
	default:
		_ = os.Remove(f.noSystemMark())
	}
}
