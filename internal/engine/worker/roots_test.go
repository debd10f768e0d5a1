//go:build linux

package worker

import (
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/trustbundle/installer/internal/store/truststore"
	"github.com/trustbundle/installer/internal/test/testca"
)

func TestAnImageWithNoRootsGetsNoPrivateCAOfTheMachines(t *testing.T) {
	public, anchored, inDER, added := testca.Root("Public"), testca.Root("Anchored"), testca.Root("In DER"), testca.Root("Added")
	roots := machinesRoots{
		bundle:  []byte(testca.PEM(public, anchored, inDER) + truststore.ImageMark.Comment() + added.PEM()),
		anchors: [][]byte{[]byte(anchored.PEM()), inDER.DER},
	}
	if diff := cmp.Diff([][]byte{public.DER}, roots.public()); diff != "" {
		t.Errorf("the roots (-want +got):\n%s", diff)
	}
}
