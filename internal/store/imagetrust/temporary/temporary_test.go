//go:build linux

package temporary_test

// These tests work on a plain directory, as on an engine's snapshot. Overlayfs and the
// distributions' own tools judge the same code in the end-to-end tests.

import (
	"crypto/sha1"
	"encoding/base64"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/trustbundle/installer/internal/store/imagetrust/finder"
	"github.com/trustbundle/installer/internal/store/imagetrust/rootfs"
	"github.com/trustbundle/installer/internal/store/imagetrust/temporary"
	"github.com/trustbundle/installer/internal/store/imagetrust/variables"
	"github.com/trustbundle/installer/internal/test/testca"
	"github.com/trustbundle/installer/internal/test/testimage"
	"github.com/trustbundle/installer/trustbundle"
)

const (
	bundle  = "/etc/ssl/certs/ca-certificates.crt"
	anchors = "/usr/local/share/ca-certificates"
)

// A container is an image, the request for it, and the journal that was saved last.
type container struct {
	testimage.Image
	request temporary.Request
	journal temporary.Journal
	// saveErr is what saving a journal gives.
	saveErr error
}

func newContainer(t *testing.T, ca *testca.Cert) *container {
	public := testca.Root("Public")
	return &container{Image: testimage.New(t), request: temporary.Request{
		CAs: [][]byte{ca.DER}, PublicRoots: func() [][]byte { return [][]byte{public.DER} },
		Owner: temporary.Owner{UID: os.Geteuid(), GID: os.Getegid()},
	}}
}

func (c *container) root() temporary.Root {
	files, err := rootfs.Open(c.Dir, rootfs.Options{Mounts: c.request.Container.Mounts})
	c.check(err)
	c.Cleanup(files.Close)
	return temporary.Root{Files: files, Save: func(journal temporary.Journal) error {
		c.journal = journal
		return c.saveErr
	}}
}

func (c *container) check(err error) {
	c.Helper()
	if err != nil {
		c.Fatal(err)
	}
}

func (c *container) add() temporary.Added {
	c.Helper()
	added, err := c.root().Add(c.Context(), c.request, temporary.Journal{})
	c.check(err)
	return added
}

func (c *container) undo() {
	c.Helper()
	c.check(c.root().Undo(c.Context(), c.journal, false))
}

func (c *container) appendToBundle(text string) { c.Write(bundle, c.Read(bundle)+text, 0o644) }

func (c *container) wantSnapshot(want map[string]string) {
	c.Helper()
	if diff := cmp.Diff(want, c.Snapshot()); diff != "" {
		c.Errorf("the root (-want +got):\n%s", diff)
	}
}

// age gives every file and directory an old date, and returns a function that lists the newer ones.
func (c *container) age() (newer func() []string) {
	old := time.Date(2001, 2, 3, 4, 5, 6, 7, time.UTC)
	each := func(do func(name string, info fs.FileInfo)) {
		c.check(filepath.Walk(c.Dir, func(name string, info fs.FileInfo, err error) error {
			if err == nil && info.Mode()&fs.ModeSymlink == 0 {
				do(name, info)
			}
			return err
		}))
	}
	each(func(name string, _ fs.FileInfo) { c.check(os.Chtimes(name, old, old)) })
	return func() (names []string) {
		each(func(name string, info fs.FileInfo) {
			if !info.ModTime().Equal(old) {
				names = append(names, name)
			}
		})
		return names
	}
}

func TestAnUntouchedRootGetsBackItsBytesAndItsDates(t *testing.T) {
	corp, root := testca.Root("Corp"), testca.Root("Root")
	for name, layOut := range map[string]func(testimage.Image, *testca.Cert){
		"Debian": testimage.Image.Debian, "Alpine": testimage.Image.Alpine, "RHEL": testimage.Image.RHEL, "Fedora": testimage.Image.Fedora,
		"SUSE": testimage.Image.SUSE, "Arch": testimage.Image.Arch, "Photon": testimage.Image.Photon, "distroless": testimage.Image.Distroless,
		"no roots": func(testimage.Image, *testca.Cert) {},
		"browsers": func(img testimage.Image, _ *testca.Cert) {
			img.Write("/usr/bin/chromium", "", 0o755)
			img.Write("/etc/firefox/policies/policies.json", `{"policies": {}}`, 0o644)
		},
	} {
		t.Run(name, func(t *testing.T) {
			c := newContainer(t, corp)
			layOut(c.Image, root)
			before, newer := c.Snapshot(), c.age()
			added := c.add()
			files := c.root().Files
			named, err := files.Read(added.Variables.Apply(nil).Get("SSL_CERT_FILE"))
			if err != nil || !strings.Contains(string(named), corp.PEM()) || strings.Count(string(named), "BEGIN") != 2 || len(added.Unreached) > 0 {
				t.Errorf("SSL_CERT_FILE leads to %q (%v), and %v are unreached", named, err, added.Unreached)
			}
			c.undo()
			c.undo() // An undo that was cut off is run again.
			c.wantSnapshot(before)
			if names := newer(); len(names) > 0 {
				t.Errorf("these have a new date: %q", names)
			}
		})
	}
}

func TestAnUndoLeavesWhatTheContainerWouldHaveMadeWithoutUs(t *testing.T) {
	corp, own, root := testca.Root("Corp"), testca.Root("Own"), testca.Root("Root")
	install := func(ca *testca.Cert) func(*container) {
		return func(c *container) {
			trust, _ := trustbundle.Parse([]byte(ca.PEM()))
			_, err := trustbundle.Install(c.Context(), trustbundle.Options{AddTo: c.Dir, Trust: trust})
			c.check(err)
		}
	}
	tests := map[string]func(*container){
		"appends another CA":             func(c *container) { c.appendToBundle(own.PEM()) },
		"appends the same CA":            func(c *container) { c.appendToBundle(corp.PEM()) },
		"copies the bundle":              func(c *container) { c.Write("/out/anything", c.Read(bundle), 0o600) },
		"copies the keystore":            func(c *container) { c.Write("/out/anything", c.Read("/etc/ssl/certs/java/cacerts"), 0o600) },
		"keeps a file with the same CA":  func(c *container) { c.Write("/app/ca.pem", corp.PEM(), 0o600) },
		"makes the same CA an anchor":    func(c *container) { c.Write(anchors+"/corp.crt", corp.PEM(), 0o644) },
		"changes the bundle's mode":      func(c *container) { c.check(os.Chmod(c.Path(bundle), 0o600)) },
		"deletes the bundle":             func(c *container) { c.Remove(bundle) },
		"deletes the anchors":            func(c *container) { c.check(os.RemoveAll(c.Path(anchors))) },
		"deletes every store":            func(c *container) { c.check(os.RemoveAll(c.Path("/etc/ssl"))) },
		"installs the same CA for good":  install(corp),
		"installs another CA for good":   install(own),
		"moves the directory of bundles": func(c *container) { c.check(os.Rename(c.Path("/etc/ssl"), c.Path("/etc/moved"))) },
	}
	for name, act := range tests {
		t.Run(name, func(t *testing.T) {
			without, with := newContainer(t, corp), newContainer(t, corp)
			without.Debian(root)
			act(without)
			with.Debian(root)
			with.add()
			act(with)
			with.undo()
			with.wantSnapshot(without.Snapshot())
		})
	}
}

func TestACopyThatAToolHasMadeFromOurAnchorGoes(t *testing.T) {
	const extracted = "/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem"
	corp, root := testca.Root("Corp"), testca.Root("Root")
	for name, isAnchoredToo := range map[string]bool{"only ours": false, "the container's own anchor too": true} {
		t.Run(name, func(t *testing.T) {
			c := newContainer(t, corp)
			c.RHEL(root)
			c.add()
			c.Write(extracted, testca.PEM(corp, root), 0o644) // p11-kit drops the marks.
			if isAnchoredToo {
				c.Write("/etc/pki/ca-trust/source/anchors/corp.pem", corp.PEM(), 0o644)
			}
			c.undo()
			if has := strings.Contains(c.Read(extracted), corp.PEM()); has != isAnchoredToo {
				t.Errorf("the bundle has the CA: %v", has)
			}
		})
	}
}

func TestAnImageKeepsTheCAsThatItWasBuiltWith(t *testing.T) {
	corp, earlier := testca.Root("Corp"), testca.Root("Earlier")
	c := newContainer(t, corp)
	c.Debian(testca.Root("Root"))
	trust, _ := trustbundle.Parse([]byte(testca.PEM(corp, earlier)))
	_, err := trustbundle.Install(t.Context(), trustbundle.Options{AddTo: c.Dir, Trust: trust})
	c.check(err)
	c.Write("/copy.pem", "", 0o644)
	want := c.Snapshot()
	c.add()
	c.Write("/copy.pem", c.Read(bundle), 0o644)
	c.undo()
	want["/copy.pem"] = want[bundle]
	c.wantSnapshot(want)
}

func TestAnUpgradeThatApkHasPutBesideTheBundleTakesItsPlace(t *testing.T) {
	corp, upgrade := testca.Root("Corp"), testca.Root("Newer").PEM()
	tests := map[string]struct{ isAsPackaged, isMadeAfresh, wantsUpgrade, wantsBeside bool }{
		"the package's own bundle":                     {isAsPackaged: true, wantsUpgrade: true},
		"a bundle that is made afresh":                 {isAsPackaged: true, isMadeAfresh: true},
		"a bundle that the image's author has changed": {wantsBeside: true},
	}
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			c := newContainer(t, corp)
			c.Alpine(testca.Root("Root"))
			sum := sha1.Sum([]byte(c.Read(bundle)))
			c.Write("/lib/apk/db/installed", "F:etc/ssl/certs\nR:ca-certificates.crt\nZ:Q1"+base64.StdEncoding.EncodeToString(sum[:])+"\n", 0o644)
			if !test.isAsPackaged {
				c.appendToBundle("# Changed.\n")
			}
			c.add()
			c.Write(bundle+".apk-new", upgrade, 0o644)
			if test.isMadeAfresh {
				c.appendToBundle("# Made afresh.\n")
			}
			c.undo()
			_, isBeside := c.Snapshot()[bundle+".apk-new"]
			if got := c.Read(bundle); (got == upgrade) != test.wantsUpgrade || isBeside != test.wantsBeside || strings.Contains(got, corp.PEM()) {
				t.Errorf("the upgrade is beside the bundle: %v, and the bundle is:\n%s", isBeside, got)
			}
		})
	}
}

func TestNothingIsWrittenBeforeTheJournalIsSaved(t *testing.T) {
	c := newContainer(t, testca.Root("Corp"))
	c.Debian(testca.Root("Root"))
	before := c.Snapshot()
	c.saveErr = errors.New("the disk is full")
	if _, err := c.root().Add(t.Context(), c.request, temporary.Journal{}); !errors.Is(err, c.saveErr) {
		t.Errorf("the add gives %v", err)
	}
	c.wantSnapshot(before)
}

func TestTheVariablesOfAContainerAndOfAStep(t *testing.T) {
	const ofNode = "/.trustbundle-engine/trust-bundle.pem"
	tests := map[string]struct {
		container finder.Container
		selection variables.Selection
		isStep    bool
		want      map[string]string
	}{
		"a container": {want: map[string]string{
			"SSL_CERT_FILE": bundle, "NODE_EXTRA_CA_CERTS": ofNode, "REQUESTS_CA_BUNDLE": "", "STARGATE_TLS_CERT_PATH": "", "GIT_CONFIG_SYSTEM": "",
		}},
		"a step": {isStep: true, want: map[string]string{"REQUESTS_CA_BUNDLE": bundle}},
		"a step that tells pip of a CA": {
			isStep: true, container: finder.Container{Command: []string{"sh", "-c", "pip install --cert /own.pem x"}},
			want: map[string]string{"REQUESTS_CA_BUNDLE": ""},
		},
		"a bundle of its own": {
			container: finder.Container{Environ: []string{"SSL_CERT_FILE=/own.pem"}},
			want:      map[string]string{"SSL_CERT_FILE": "/.trustbundle-engine/env/SSL_CERT_FILE"},
		},
		"a volume over the bundle": {
			container: finder.Container{Mounts: []string{"/etc/ssl/certs"}},
			want:      map[string]string{"GRPC_DEFAULT_SSL_ROOTS_FILE_PATH": "", "NODE_EXTRA_CA_CERTS": ofNode},
		},
		"a selection": {
			selection: variables.Selection{With: []string{"MY_CAS"}, Without: []string{"SSL_CERT_FILE"}},
			want:      map[string]string{"MY_CAS": bundle, "SSL_CERT_FILE": ""},
		},
	}
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			c := newContainer(t, testca.Root("Corp"))
			c.Debian(testca.Root("Root"))
			c.Write("/own.pem", testca.Root("Own").PEM(), 0o644)
			c.request.Container, c.request.Variables, c.request.IsStep = test.container, test.selection, test.isStep
			changes := c.add().Variables
			environ := changes.Apply(test.container.Environ)
			for variable, want := range test.want {
				if got := environ.Get(variable); got != want {
					t.Errorf("%s is %q, want %q", variable, got, want)
				}
				if got, was := changes.Revert(environ).Get(variable), test.container.Environ.Get(variable); got != was {
					t.Errorf("%s goes back to %q, want %q", variable, got, was)
				}
			}
		})
	}
}
