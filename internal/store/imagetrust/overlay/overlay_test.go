package overlay_test

import (
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/trustbundle/installer/internal/files/atomicfs"
	"github.com/trustbundle/installer/internal/store/imagetrust/apply"
	"github.com/trustbundle/installer/internal/store/imagetrust/finder"
	"github.com/trustbundle/installer/internal/store/imagetrust/overlay"
	"github.com/trustbundle/installer/internal/store/imagetrust/plan"
	"github.com/trustbundle/installer/internal/store/imagetrust/rootfs"
	"github.com/trustbundle/installer/internal/test/testca"
	"github.com/trustbundle/installer/internal/test/testimage"
)

func addTo(t *testing.T, img testimage.Image, budget rootfs.Budget, opts overlay.Options) apply.Result {
	t.Helper()
	files, err := rootfs.Open(img.Dir, rootfs.Options{Budget: budget})
	if err != nil {
		t.Fatal(err)
	}
	defer files.Close()
	job := apply.Job{Files: files, Container: finder.Container{Root: img.Dir}}
	job.Found = job.Finder().Find(t.Context())
	cas := [][]byte{testca.Root("Corp").DER}
	result, err := (&overlay.Overlay{Job: job, Options: opts}).Add(t.Context(), plan.Goal{Trust: plan.Trust{CAs: cas, All: cas}})
	if err != nil {
		t.Fatal(err)
	}
	return result
}

func TestWhatIsCopiedForAStore(t *testing.T) {
	const jdk = "/lib/security/cacerts"
	tests := []struct {
		name, store string
		change      func(testimage.Image, *rootfs.Budget)
		// The overlay has wantCopy, or else the store's error has wantReason.
		wantCopy, wantReason string
	}{
		{name: "its directory", store: "/opt/jdk" + jdk, wantCopy: "/opt/jdk/lib/security"},
		{
			name: "the file alone, beside a setuid program", store: "/opt/jdk" + jdk, wantCopy: "/opt/jdk" + jdk,
			change: func(img testimage.Image, _ *rootfs.Budget) {
				img.Write("/opt/jdk/lib/security/su", "", 0o755|os.ModeSetuid)
			},
		},
		{
			name: "what a link above it leads to", store: "/var/usrlocal/share/ca-certificates/unused", wantCopy: "/var/usrlocal/share/ca-certificates",
			change: func(img testimage.Image, _ *rootfs.Budget) { img.Link("/usr/local", "../var/usrlocal") },
		},
		{
			name: "nothing, once all the copies are too large", store: "/opt/jdk" + jdk, wantReason: "the copies would have more than",
			change: func(_ testimage.Image, budget *rootfs.Budget) { budget.BytesCopied = 5000 },
		},
		{name: "nothing, where a slot's name would be in the way", store: "/0" + jdk, wantReason: "top-level or system directory"},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			img, budget, root := testimage.New(t), rootfs.UsualBudget(), testca.Root("Root")
			img.Alpine(root)
			img.Write(test.store, testimage.Cacerts(root), 0o644)
			if test.change != nil {
				test.change(img, &budget)
			}
			result := addTo(t, img, budget, overlay.Options{Dir: t.TempDir(), Slots: 4})
			hasReason := func(o plan.Outcome) bool {
				return o.Path == test.store && o.Err != nil && strings.Contains(o.Reason(), test.wantReason)
			}
			if test.wantCopy != "" && !slices.Contains(result.Copies, test.wantCopy) || slices.ContainsFunc(result.Stores, hasReason) != (test.wantReason != "") {
				t.Errorf("it has copied %q, and the stores are %v", result.Copies, result.Stores)
			}
		})
	}
}

func TestTheRunAfterAKilledOneWorks(t *testing.T) {
	for _, dir := range []string{"/", "/.trustbundle-overlay", "/etc/trustbundle", "/etc/trustbundle/env", "/etc/ssl/certs"} {
		for name, isKept := range map[string]bool{"afresh": false, "where it stands": true} {
			t.Run(dir+" "+name, func(t *testing.T) {
				img, volume := testimage.New(t), testimage.New(t)
				img.Alpine(testca.Root("Root"))
				opts := overlay.Options{Dir: volume.Dir, Slots: 2, IsKept: isKept}
				addTo(t, img, rootfs.Budget{}, opts)
				volume.Write(dir+"/"+atomicfs.StageName+"/new", "half a file", 0o600)
				if result := addTo(t, img, rootfs.Budget{}, opts); !result.Changed || !overlay.IsComplete(volume.Dir) {
					t.Error("the overlay has not gained the next CA")
				}
			})
		}
	}
}
