// Package versions knows every version of the wiring that a Pod may have.
package versions

import (
	"github.com/trustbundle/installer/internal/wiring"
	"github.com/trustbundle/installer/internal/wiring/nvcf"
	"github.com/trustbundle/installer/internal/wiring/pod"
)

// Find reads what a Pod has of ours.
func Find(p *pod.Pod) wiring.Found {
	return wiring.Find(p, append([]wiring.Version{nvcf.V1{}}, wiring.AdditiveVersions()...))
}
