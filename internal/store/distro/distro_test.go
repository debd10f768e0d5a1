package distro_test

import (
	"slices"
	"testing"

	"github.com/trustbundle/installer/internal/files/subpath"
	"github.com/trustbundle/installer/internal/store/distro"
)

func TestWhatOnlyADistributionsToolWrites(t *testing.T) {
	for path, want := range map[string]bool{
		"/etc/pki/ca-trust/extracted/pem/directory-hash/A.pem": true,
		"/var/lib/ca-certificates/pem/A.pem":                   true,
		"/etc/ca-certificates/extracted/cadir/A.pem":           true,
		"/etc/pki/ca-trust/source/anchors/A.pem":               false,
		"/var/lib/ca-certificates-java/A.pem":                  false,
		"/etc/ssl/certs/A.pem":                                 false,
	} {
		if got := distro.IsExtracted(path); got != want {
			t.Errorf("%s: got %v", path, got)
		}
	}
}

// An overlay that is mounted by hand has just these directories.
func TestTheHomesHoldWhatEachToolReadsAndWrites(t *testing.T) {
	stores := slices.Concat(distro.TrustedBundles(), distro.OtherPurposeBundles(), distro.FirmwareLists(), []string{distro.UsualBundle})
	for _, tool := range distro.Tools() {
		stores = append(append(stores, tool.Anchors), tool.Blocklists...)
	}
	for _, store := range stores {
		if !subpath.IsWithinAny(store, distro.Homes()) {
			t.Errorf("no home holds %s", store)
		}
	}
}

func TestDebiansPlacesComeFirst(t *testing.T) {
	if distro.Bundles()[0] != distro.UsualBundle || distro.HashDirs()[0] != distro.UsualDir || distro.Tools()[0].Anchors != distro.UsualAnchors {
		t.Error("an image with no stores would get another distribution's")
	}
}
