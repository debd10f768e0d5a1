package imagetrust_test

import (
	"errors"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/trustbundle/installer/internal/test/testca"
	"github.com/trustbundle/installer/internal/test/testimage"
	"github.com/trustbundle/installer/trustbundle"
)

// withOverlay returns the image with one, and the overlay.
func (img image) withOverlay(overlay trustbundle.Overlay) (image, image) {
	dir := image{Image: testimage.New(img.TB)}
	img.opts.Overlay = overlay
	img.opts.Overlay.Dir = dir.Dir
	return img, dir
}

func TestAnOverlayHasTheImagesFilesAndTheCA(t *testing.T) {
	root, corp := testca.Root("Root"), testca.Root("Corp")
	for name, layOut := range map[string]func(testimage.Image, *testca.Cert){
		"Debian": testimage.Image.Debian, "Alpine": testimage.Image.Alpine, "RHEL": testimage.Image.RHEL, "SUSE": testimage.Image.SUSE,
	} {
		t.Run(name, func(t *testing.T) {
			img, overlay := newImage(t).withOverlay(trustbundle.Overlay{})
			layOut(img.Image, root)
			img.Write("/etc/ssl/certs/site.pem", "the image's own", 0o600)
			original := img.Snapshot()

			if warnings := img.add(corp).Warnings; len(warnings) > 0 {
				t.Errorf("the warnings are %q", warnings)
			}
			img.wantSnapshot("the image", original)
			if info, err := os.Stat(overlay.Path("/etc/ssl/certs/site.pem")); err != nil || info.Mode() != 0o600 {
				t.Errorf("the image's file is %v, %v", info, err)
			}
			bundle := overlay.Read("/etc/trustbundle/env/SSL_CERT_FILE")
			hashed := overlay.Read("/etc/ssl/certs/" + img.HashName(corp))
			if !isIn(bundle, root) || !isIn(bundle, corp) || !isIn(hashed, corp) {
				t.Errorf("the variables lead to\n%s", bundle)
			}

			first := overlay.Snapshot()
			img.add(testca.Root("Other"))
			img.add(corp)
			overlay.wantSnapshot("a later run", first)
		})
	}
}

func TestAnOverlayKeepsTheCAsThatTheImageWasBuiltWith(t *testing.T) {
	built, wired := testca.Root("Built"), testca.Root("Wired")
	img := newImage(t)
	img.Debian(testca.Root("Root"))
	img.add(built)
	img, overlay := img.withOverlay(trustbundle.Overlay{})
	img.add(wired)
	if !slices.Equal(overlay.filesWith(built), overlay.filesWith(wired)) || len(overlay.filesWith(built)) == 0 {
		t.Errorf("the one is in %q, and the other in %q", overlay.filesWith(built), overlay.filesWith(wired))
	}
}

func TestAnOverlayDeletesNothingElse(t *testing.T) {
	img, overlay := newImage(t).withOverlay(trustbundle.Overlay{})
	img.Debian(testca.Root("Root"))
	overlay.Write("/notes.txt", "mine", 0o644)
	dirs := map[string]string{
		"other files":             overlay.Dir,
		"the image":               img.Dir,
		"above a mirror's source": img.Path("/etc"),
		"in a mirror's source":    img.Path("/etc/ssl/certs/new"),
	}
	for name, dir := range dirs {
		t.Run(name, func(t *testing.T) {
			original := img.Snapshot()
			img.opts.Overlay.Dir = dir
			if _, err := img.tryToAdd(testca.Root("Corp")); err == nil || overlay.Read("/notes.txt") != "mine" {
				t.Errorf("err = %v", err)
			}
			img.wantSnapshot("the image", original)
		})
	}
}

func TestAStoreThatAVolumeWillHideIsUnreached(t *testing.T) {
	tests := []struct{ name, mounted string }{
		{name: "the hash directory", mounted: "/etc/ssl/certs"},
		{name: "the anchors", mounted: "/usr/local/share/ca-certificates"},
		{name: "the bundle", mounted: "/etc/ssl/certs/ca-certificates.crt"},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			img, _ := newImage(t).withOverlay(trustbundle.Overlay{Mounted: []string{test.mounted}})
			img.Debian(testca.Root("Root"))
			unreached := unreachedIn(img.add(testca.Root("Corp")))
			isHidden := func(s trustbundle.Store) bool {
				return s.Path == test.mounted && strings.Contains(s.Reason, "hides it")
			}
			if !slices.ContainsFunc(unreached, isHidden) {
				t.Errorf("the unreached stores are %+v", unreached)
			}
		})
	}
}

func TestStrictModeWritesNoOverlayThatWouldMissAStore(t *testing.T) {
	img, overlay := newImage(t).withOverlay(trustbundle.Overlay{})
	img.Debian(testca.Root("Root"))
	img.Write("/opt/jdk/lib/security/cacerts", "no keystore", 0o644)
	empty := overlay.Snapshot()

	img.opts.Strict = true
	if _, err := img.tryToAdd(testca.Root("Corp")); !errors.Is(err, trustbundle.ErrStrict) {
		t.Errorf("err = %v", err)
	}
	overlay.wantSnapshot("the overlay", empty)
}

func TestNoCopyIsEasierToReadThanItsSource(t *testing.T) {
	root, own := testca.Root("Root"), testca.Root("Own")
	img, overlay := newImage(t, "SSL_CERT_FILE=/srv/private.pem", "DENO_CERT=/closed/open.pem").withOverlay(trustbundle.Overlay{})
	img.Alpine(root)
	img.Write("/opt/jdk/lib/security/cacerts", testimage.Cacerts(root), 0o600)
	img.Write("/srv/private.pem", own.PEM(), 0o640)
	img.Write("/closed/open.pem", own.PEM(), 0o644)
	for dir, mode := range map[string]os.FileMode{"/closed": 0o700, "/opt/jdk": 0o750 | os.ModeSetgid} {
		if err := os.Chmod(img.Path(dir), mode); err != nil {
			t.Fatal(err)
		}
	}
	img.add(testca.Root("Corp"))

	for name, want := range map[string]string{
		"/opt/jdk":                           "dgrwxr-x---",
		"/opt/jdk/lib/security/cacerts":      "-rw-------",
		"/etc/trustbundle/env/SSL_CERT_FILE": "-rw-r-----",
		"/etc/trustbundle/env/DENO_CERT":     "-rw-------",
	} {
		if got, _, _ := strings.Cut(overlay.Snapshot()[name], " "); got != want {
			t.Errorf("%s has the mode %s, want %s", name, got, want)
		}
	}
}
