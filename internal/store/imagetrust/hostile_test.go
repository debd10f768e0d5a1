//go:build unix

package imagetrust_test

import (
	"context"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"path"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/trustbundle/installer/internal/files/subpath"
	"github.com/trustbundle/installer/internal/store/distro"
	"github.com/trustbundle/installer/internal/test/testca"
	"github.com/trustbundle/installer/internal/test/testimage"
	"github.com/trustbundle/installer/trustbundle"
)

// placesThatMatter are where a run reads or writes, and the directories above those.
func placesThatMatter() []string {
	return []string{
		"/etc", "/etc/ssl", "/etc/ssl/certs", usualBundle, "/etc/ssl/certs/java", "/etc/trustbundle", "/etc/trustbundle/..data",
		"/usr/local", "/usr/local/share/ca-certificates", "/usr/local/share/ca-certificates/inner", "/etc/pki/ca-trust",
		"/etc/chromium/policies/managed", "/etc/firefox/policies", "/etc/firefox/policies/policies.json",
		"/opt/jdk/lib/security", "/opt/jdk/lib/security/cacerts", "/srv/own.pem", "/etc/gitconfig", "/0/certs", "/tmp",
	}
}

// A canary stands for the rest of the machine. It looks like an image, so that a link to it leads to stores.
type canary struct {
	image
	secret *testca.Cert
	before map[string]string
}

func newCanary(t *testing.T) canary {
	c := canary{image: newImage(t), secret: testca.Root("Secret")}
	c.Debian(c.secret)
	c.Write("/srv/own.pem", c.secret.PEM(), 0o644)
	c.Write("/opt/jdk/lib/security/cacerts", testimage.Cacerts(c.secret), 0o644)
	c.before = c.Snapshot()
	return c
}

// wantUntouched requires that the canary has not changed, and that nothing of it was copied.
func (c canary) wantUntouched(written ...image) {
	c.Helper()
	c.wantSnapshot("the canary", c.before)
	for _, img := range written {
		for name, content := range img.Snapshot() {
			if isIn(content, c.secret) {
				c.Errorf("%s has the canary's certificate", name)
			}
		}
	}
}

func hostileImage(t *testing.T, random *rand.Rand, outside canary) image {
	img := newImage(t, "SSL_CERT_FILE=/srv/own.pem", "JAVA_HOME=/opt/jdk", "NODE_EXTRA_CA_CERTS=../../.."+outside.Path("/srv/own.pem"))
	img.Debian(testca.Root("Root"))
	img.Write("/usr/bin/chromium", "", 0o755)
	img.Write("/etc/ssl/certs/program", "", 0o755|fs.ModeSetuid|fs.ModeSetgid)
	img.Link("/out", outside.Dir)
	img.Mkdir(outside.Dir)
	places := placesThatMatter()
	var replaced []string
	for range 1 + random.IntN(3) {
		place := places[random.IntN(len(places))]
		if subpath.IsWithinAny(place, replaced) {
			continue // This test must not write through its own link.
		}
		replaced = append(replaced, place)
		targets := []string{
			outside.Path(place), "/missing/../out" + place, "/missing/../out", strings.Repeat("../", 12) + outside.Path(place),
			path.Base(place), ".", "/", "/0/certs", places[random.IntN(len(places))],
		}
		img.Link(place, targets[random.IntN(len(targets))])
		if isPipe := random.IntN(6) == 0; isPipe {
			img.Remove(place)
			if err := syscall.Mkfifo(img.Path(place), 0o644); err != nil {
				t.Fatal(err)
			}
		}
	}
	return img
}

// wantSafeToMount requires that no copy is privileged, and that no source of a mount leads out of the overlay.
func wantSafeToMount(overlay image, slots int) {
	overlay.Helper()
	for name, content := range overlay.Snapshot() {
		if mode, _, _ := strings.Cut(content, " "); strings.ContainsAny(mode, "ug") && !strings.Contains(mode, "d") {
			overlay.Errorf("%s has the mode %s", name, mode)
		}
	}
	sources := append(distro.Homes(), "/etc/trustbundle")
	for slot := range slots {
		sources = append(sources, fmt.Sprint("/", slot))
	}
	for i, source := range sources {
		resolved, err := filepath.EvalSymlinks(overlay.Path(source))
		isMounted := slots == 0 || i >= len(distro.Homes())
		if isMounted && err == nil && !subpath.IsWithin(resolved, overlay.Dir) {
			overlay.Errorf("%s leads to %s", source, resolved)
		}
	}
}

func TestNoImageReachesTheMachine(t *testing.T) {
	const images = 60
	corp := testca.Root("Corp")
	for seed := range uint64(images) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			outside := newCanary(t)
			img := hostileImage(t, rand.New(rand.NewPCG(seed, 0)), outside)
			original := img.Snapshot()
			// A run may well refuse such an image. What counts is what it has touched.
			for _, slots := range []int{0, 4} {
				wired, overlay := img.withOverlay(trustbundle.Overlay{Slots: slots})
				if _, err := wired.tryToAdd(corp); err == nil {
					wantSafeToMount(overlay, slots)
				}
				img.wantSnapshot("an overlay's image", original)
				outside.wantUntouched(overlay)
			}
			_, _ = img.beforeACommand().tryToAdd(corp)
			outside.wantUntouched(img)
			_ = img.tryToUndo()
			outside.wantUntouched(img)
		})
	}
}

func TestADirectoryThatIsSwappedForALinkLeadsNowhere(t *testing.T) {
	corp := testca.Root("Corp")
	for _, place := range []string{"/etc/trustbundle", "/etc/ssl/certs", "/opt"} {
		t.Run(place, func(t *testing.T) {
			t.Parallel()
			outside, img := newCanary(t), newImage(t)
			img.Alpine(testca.Root("Root"))
			img.Write("/opt/jdk/lib/security/cacerts", testimage.Cacerts(testca.Root("Root")), 0o644)
			img.add(corp)
			var swapper sync.WaitGroup
			ctx, stop := context.WithCancel(t.Context())
			swapper.Go(func() {
				// Each step may lose a race with the run, which is the point.
				for dir, aside := img.Path(place), img.Path(place+".aside"); ctx.Err() == nil; runtime.Gosched() {
					_ = os.Rename(dir, aside)
					_ = os.Symlink(outside.Path(strings.TrimSuffix(place, "/trustbundle")), dir)
					_ = os.Remove(dir)
					_ = os.Rename(aside, dir)
				}
			})
			for range 10 {
				_, _ = img.tryToAdd(testca.Root("Next"))
			}
			stop()
			swapper.Wait()
			outside.wantUntouched(img)
		})
	}
}
