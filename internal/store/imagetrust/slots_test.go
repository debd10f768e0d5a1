package imagetrust_test

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/trustbundle/installer/internal/test/testca"
	"github.com/trustbundle/installer/internal/test/testimage"
	"github.com/trustbundle/installer/trustbundle"
)

// slotsIn returns where each slot that is in use will be mounted. It fails the test unless the
// runtime can mount every slot.
func slotsIn(img, overlay image) (targets []string) {
	img.Helper()
	for i := range img.opts.Overlay.Slots {
		source, destination := overlay.Path(fmt.Sprint(i)), overlay.Path(fmt.Sprint("/etc/trustbundle/.", i))
		if target, err := os.Readlink(destination); err == nil {
			targets, destination = append(targets, target), img.Path(target)
		}
		from, fromErr := os.Stat(source)
		to, toErr := os.Lstat(destination)
		if fromErr != nil || toErr != nil || from.Mode().Type() != to.Mode().Type() {
			img.Errorf("slot %d cannot be mounted: %v, %v", i, fromErr, toErr)
		}
	}
	return targets
}

func TestWhatGetsASlot(t *testing.T) {
	const usual, anchors = "/etc/ssl/certs", "/usr/local/share/ca-certificates"
	root, corp := testca.Root("Root"), testca.Root("Corp")
	public := testca.PEM(testimage.PublicRoots()...)
	tests := []struct {
		name    string
		layOut  func(testimage.Image, *testca.Cert)
		files   map[string]string
		overlay trustbundle.Overlay

		want []string
		// wantUnreached is a store's path, a colon and a part of the reason.
		wantUnreached string
	}{
		{name: "Debian", layOut: testimage.Image.Debian, want: []string{usual, anchors}},
		{name: "Alpine gains no directory for anchors", layOut: testimage.Image.Alpine, want: []string{usual}},
		{name: "RHEL", layOut: testimage.Image.RHEL, want: []string{"/etc/pki/ca-trust", "/etc/pki/tls/certs"}},
		{name: "SUSE", layOut: testimage.Image.SUSE, want: []string{"/var/lib/ca-certificates", "/etc/pki/trust"}},
		{name: "Arch", layOut: testimage.Image.Arch, want: []string{"/etc/ca-certificates", usual}},
		{name: "an image with nothing", layOut: func(testimage.Image, *testca.Cert) {}},
		{
			name: "a small directory", layOut: testimage.Image.Alpine, files: map[string]string{"/app/certifi/cacert.pem": public},
			want: []string{usual, "/app/certifi"},
		},
		{
			name: "one file of a large directory", layOut: testimage.Image.Alpine,
			files: map[string]string{"/app/botocore/cacert.pem": public, "/app/botocore/data/large": strings.Repeat("x", 1<<20)},
			want:  []string{usual, "/app/botocore/cacert.pem"},
		},
		{
			name: "one file of a top-level directory", layOut: testimage.Image.Alpine, files: map[string]string{"/app/cacert.pem": public},
			want: []string{usual, "/app/cacert.pem"},
		},
		{
			name: "a store that has the CA needs none", layOut: testimage.Image.Alpine,
			files: map[string]string{"/app/certifi/cacert.pem": public + corp.PEM()}, want: []string{usual},
		},
		{
			name: "a small parent of a directory that the image lacks", layOut: testimage.Image.Alpine,
			files: map[string]string{"/usr/bin/chromium": "", "/etc/chromium/master_preferences": ""},
			want:  []string{usual, "/etc/chromium"},
		},
		{
			name: "but never a top-level one", layOut: testimage.Image.Alpine, files: map[string]string{"/usr/bin/chromium": ""},
			want: []string{usual}, wantUnreached: "/etc/chromium/policies/managed: top-level",
		},
		{
			name: "one file where the directory's mount would hide another", layOut: testimage.Image.Alpine,
			files: map[string]string{"/app/certifi/cacert.pem": public}, overlay: trustbundle.Overlay{Mounted: []string{"/app/certifi/data"}},
			want: []string{usual, "/app/certifi/cacert.pem"},
		},
		{
			name: "none under a mount of the container's", layOut: testimage.Image.Debian, overlay: trustbundle.Overlay{Mounted: []string{"/usr/local"}},
			want: []string{usual}, wantUnreached: anchors + ": hides it",
		},
		{
			name: "those in use come first", layOut: testimage.Image.Alpine, overlay: trustbundle.Overlay{Slots: 2},
			files: map[string]string{"/a/certifi/cacert.pem": public, "/venv/lib/python3/site-packages/certifi/cacert.pem": public},
			want:  []string{usual, "/venv/lib/python3/site-packages/certifi"}, wantUnreached: "/a/certifi/cacert.pem: no slot",
		},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			test.overlay.Slots = cmp.Or(test.overlay.Slots, 4)
			img, overlay := newImage(t, "VIRTUAL_ENV=/venv").withOverlay(test.overlay)
			test.layOut(img.Image, root)
			for name, content := range test.files {
				img.Write(name, content, 0o644)
			}

			unreached := unreachedIn(img.add(corp))
			if got := slotsIn(img, overlay); !slices.Equal(got, test.want) {
				t.Errorf("the slots are %q, want %q", got, test.want)
			}
			wantPath, wantReason, _ := strings.Cut(test.wantUnreached, ": ")
			isAsWanted := len(unreached) == 1 && unreached[0].Path == wantPath && strings.Contains(unreached[0].Reason, wantReason)
			if !isAsWanted && (len(unreached) > 0 || wantPath != "") {
				t.Errorf("the unreached stores are %+v", unreached)
			}
			for _, target := range test.want {
				isInSlot := func(file string) bool { return strings.HasPrefix(file, target) }
				if !slices.ContainsFunc(overlay.filesWith(corp), isInSlot) {
					t.Errorf("the slot for %s lacks the CA", target)
				}
			}
			if !isIn(overlay.Read("/etc/trustbundle/env/SSL_CERT_FILE"), corp) {
				t.Error("SSL_CERT_FILE does not lead to the CA")
			}
		})
	}
}

func TestASlotHasThePlacesOfTheContainersMounts(t *testing.T) {
	img, overlay := newImage(t).withOverlay(trustbundle.Overlay{
		Slots: 2, Mounted: []string{"/etc/ssl/certs/more"}, MountedFiles: []string{"/etc/ssl/certs/own"},
	})
	img.Debian(testca.Root("Root"))
	img.add(testca.Root("Corp"))
	if all := overlay.Snapshot(); !strings.HasPrefix(all["/etc/ssl/certs/more"], "d") || !strings.HasPrefix(all["/etc/ssl/certs/own"], "-") {
		t.Errorf("they are %q and %q", all["/etc/ssl/certs/more"], all["/etc/ssl/certs/own"])
	}
}

func TestSlotsFollowAnotherImageInTheSameVolume(t *testing.T) {
	root, corp := testca.Root("Root"), testca.Root("Corp")
	img, overlay := newImage(t).withOverlay(trustbundle.Overlay{Slots: 3})
	for _, test := range []struct {
		layOut    func(testimage.Image, *testca.Cert)
		wantSlots int
	}{{testimage.Image.Alpine, 1}, {testimage.Image.RHEL, 2}, {testimage.Image.Debian, 2}, {testimage.Image.Alpine, 1}} {
		img.Remove("/etc")
		img.Remove("/usr")
		test.layOut(img.Image, root)
		img.add(corp)
		if got := slotsIn(img, overlay); len(got) != test.wantSlots {
			t.Errorf("the slots are %q, want %d", got, test.wantSlots)
		}
	}
}

func TestAnOverlayInUseIsBroughtUpToDate(t *testing.T) {
	const single = "/app/cacert.pem"
	root, baked, old, next, added := testca.Root("Root"), testca.Root("Baked"), testca.Root("Old"), testca.Root("Next"), testca.Root("Added")
	img := newImage(t)
	img.Debian(root)
	img.Write(single, testca.PEM(testimage.PublicRoots()...), 0o644)
	img.add(baked)
	img, overlay := img.withOverlay(trustbundle.Overlay{Slots: 4, InUse: true})
	img.add(old, baked)
	overlay.Write(usualBundle, overlay.Read(usualBundle)+added.PEM(), 0o644)
	mounted, err := os.Open(overlay.Path(single))
	if err != nil {
		t.Fatal(err)
	}
	defer mounted.Close()

	img.add(next)
	for name, content := range overlay.Snapshot() {
		if isIn(content, old) {
			t.Errorf("%s still has the retired CA", name)
		}
	}
	if got, want := overlay.filesWith(next), overlay.filesWith(baked); !slices.Equal(got, want) || !isIn(overlay.Read(usualBundle), added) {
		t.Errorf("the new CA is in %q and the image's in %q, or the container's own is lost", got, want)
	}
	if seen, _ := io.ReadAll(mounted); !isIn(string(seen), next) {
		t.Error("a mount of the single file does not see the new CA")
	}
	if img.add(next).Changed {
		t.Error("a second run says that it has changed something")
	}
}

func TestOurStoreInAPodKeepsWhatTheImageWasBuiltWith(t *testing.T) {
	own, baked, retired, wired := testca.Root("Own"), testca.Root("Baked"), testca.Root("Retired"), testca.Root("Wired")
	img := newImage(t, "PIP_CERT=/srv/own.pem")
	img.Debian(testca.Root("Root"))
	img.Write("/srv/own.pem", own.PEM(), 0o644)
	img.add(baked, retired)
	img.opts.Environ = []string{"PIP_CERT=/etc/trustbundle/env/PIP_CERT", "NODE_EXTRA_CA_CERTS=/etc/trustbundle/trust-bundle.pem"}
	img, overlay := img.distrusting(retired).withOverlay(trustbundle.Overlay{Slots: 4})
	img.add(wired)

	for name, want := range map[string][]*testca.Cert{
		"env/PIP_CERT":            {own, baked, wired},
		"env/NODE_EXTRA_CA_CERTS": {baked, wired},
		"env/DENO_CERT":           {wired},
		"trust-bundle.pem":        {baked, wired},
	} {
		if got, _ := trustbundle.Parse([]byte(overlay.Read("/etc/trustbundle/" + name))); !got.Equal(bundleOf(t, want...)) {
			t.Errorf("%s has %d certificates, or the wrong ones", name, got.Len())
		}
	}
	if got := overlay.filesWith(retired); len(got) > 0 {
		t.Errorf("the distrusted CA is in %q", got)
	}
}
