//go:build linux

package worker

import (
	"io/fs"
	"os"
	"path/filepath"

	"github.com/trustbundle/installer/internal/store/distro"
	"github.com/trustbundle/installer/internal/store/imagetrust/kinds"
)

// machinesRoots are the bytes of this machine's bundle, and of the anchors that were added to that.
type machinesRoots struct {
	bundle  []byte
	anchors [][]byte
}

func readMachinesRoots() (roots machinesRoots) {
	for _, name := range distro.Bundles() {
		if text, err := os.ReadFile(name); err == nil {
			roots.bundle = text
			break
		}
	}
	for _, tool := range distro.Tools() {
		_ = filepath.WalkDir(tool.Anchors, func(name string, _ fs.DirEntry, _ error) error {
			if data, err := os.ReadFile(name); err == nil {
				roots.anchors = append(roots.anchors, data)
			}
			return nil
		})
	}
	return roots
}

// public leaves out the machine's own private CAs, which nobody has asked a container to trust.
func (m machinesRoots) public() (ders [][]byte) {
	isPrivate := map[kinds.Sum]bool{}
	for _, data := range m.anchors {
		for _, c := range kinds.CertificatesInAnyFormat(data) {
			isPrivate[c.Sum] = true
		}
	}
	seeded, others := kinds.RootsIn(m.bundle)
	for _, c := range append(seeded, others...) {
		if !isPrivate[c.Sum] && !c.IsMarked() {
			ders = append(ders, c.DER)
		}
	}
	return ders
}
