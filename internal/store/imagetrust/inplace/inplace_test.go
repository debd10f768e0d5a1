package inplace_test

import (
	"maps"
	"strings"
	"testing"

	"github.com/trustbundle/installer/internal/store/imagetrust/apply"
	"github.com/trustbundle/installer/internal/store/imagetrust/finder"
	"github.com/trustbundle/installer/internal/store/imagetrust/inplace"
	"github.com/trustbundle/installer/internal/store/imagetrust/ledger"
	"github.com/trustbundle/installer/internal/store/imagetrust/plan"
	"github.com/trustbundle/installer/internal/store/imagetrust/rootfs"
	"github.com/trustbundle/installer/internal/store/truststore"
	"github.com/trustbundle/installer/internal/test/testca"
	"github.com/trustbundle/installer/internal/test/testimage"
)

func load(t *testing.T, img testimage.Image, fallbackDir string) *inplace.Image {
	t.Helper()
	files, err := rootfs.Open(img.Dir, rootfs.Options{})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(files.Close)
	job := apply.Job{Files: files, Container: finder.Container{Root: img.Dir}}
	job.Found = job.Finder().Find(t.Context())
	return inplace.Load(job, fallbackDir)
}

func goalOf(ca *testca.Cert) plan.Goal {
	return plan.Goal{Trust: plan.Trust{CAs: [][]byte{ca.DER}, All: [][]byte{ca.DER}}}
}

func TestWhereOurOwnStoreCannotBeWritten(t *testing.T) {
	tests := []struct {
		name  string
		block func(testimage.Image)
	}{
		{name: "a file is there", block: func(img testimage.Image) { img.Write("/etc/trustbundle", "", 0o644) }},
		{name: "the image's own directory is there", block: func(img testimage.Image) { img.Write("/etc/trustbundle/notes", "", 0o644) }},
		{name: "a link leads in a circle", block: func(img testimage.Image) { img.Link("/etc/trustbundle", "trustbundle") }},
		{name: "a directory has the ledger's name", block: func(img testimage.Image) { img.Write("/etc/trustbundle/"+ledger.FileName+"/a", "", 0o644) }},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			img, goal := testimage.New(t), goalOf(testca.Root("Corp"))
			img.Alpine(testca.Root("Root"))
			test.block(img)
			original := img.Snapshot()
			if r, err := load(t, img, "").Add(t.Context(), goal); err != nil || r.Own.Err == nil || !maps.Equal(img.Snapshot(), original) {
				t.Errorf("a build has changed the image, or gives %v, %v", r.Own.Err, err)
			}
			if r, err := load(t, img, t.TempDir()+"/own").Add(t.Context(), goal); err != nil || r.Own.Err != nil || r.RefusedOwn == nil {
				t.Errorf("a command gives %+v, %v", r, err)
			}
		})
	}
}

func TestEveryCopyInOurOwnStoreIsMarked(t *testing.T) {
	img, corp := testimage.New(t), testca.Root("Corp")
	img.Alpine(testca.Root("Root"))
	if _, err := load(t, img, "").Add(t.Context(), goalOf(corp)); err != nil {
		t.Fatal(err)
	}
	for name, mark := range map[string]string{
		"ca-certificates.crt": truststore.ImageMark.Comment(), "trust-bundle.pem": truststore.ImageMark.Comment(),
		img.HashName(corp): truststore.ImageMark.Comment(), "java/cacerts": truststore.ImageMark.NameOf(corp.DER),
	} {
		if !strings.Contains(img.Read("/etc/trustbundle/"+name), mark) {
			t.Errorf("%s has no mark", name)
		}
	}
}

func TestForeseeingChangesNothing(t *testing.T) {
	img := testimage.New(t)
	img.Debian(testca.Root("Root"))
	original := img.Snapshot()
	if r := load(t, img, "").Foresee(goalOf(testca.Root("Corp"))); len(r.Stores) != 4 || !maps.Equal(img.Snapshot(), original) {
		t.Errorf("the image has changed, or the stores are %v", r.Stores)
	}
}
