package trustbundle_test

// Real clients and the distributions' own tools judge these stores in the end-to-end tests.

import (
	"encoding/base64"
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"software.sslmate.com/src/go-pkcs12"

	"github.com/trustbundle/installer/internal/test/testca"
	"github.com/trustbundle/installer/internal/test/testimage"
	"github.com/trustbundle/installer/trustbundle"
)

// An image is a file system to add to, and the options for that.
type image struct {
	testimage.Image
	opts trustbundle.Options
}

func newImage(t *testing.T, environ ...string) image {
	img := testimage.New(t)
	return image{Image: img, opts: trustbundle.Options{AddTo: img.Dir, Environ: environ}}
}

func (img image) try(cas ...*testca.Cert) (trustbundle.Report, error) {
	opts := img.opts
	if opts.Undo = len(cas) == 0; !opts.Undo {
		opts.Trust = bundleOf(img, cas...)
		opts.Pins = append(opts.Pins, opts.Trust.Fingerprint())
	}
	return trustbundle.Install(img.Context(), opts)
}

func (img image) add(cas ...*testca.Cert) trustbundle.Report {
	img.Helper()
	report, err := img.try(cas...)
	if err != nil {
		img.Fatalf("%v, after the warnings %q", err, report.Warnings)
	}
	return report
}

func (img image) undo() {
	img.Helper()
	img.add()
}

func (img image) wantSnapshot(what string, want map[string]string) {
	img.Helper()
	if diff := cmp.Diff(want, img.Snapshot()); diff != "" {
		img.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

// isIn reports whether some content has a certificate, as PEM, DER or one line of base64.
func isIn(content string, c *testca.Cert) bool {
	forms := []string{strings.TrimSpace(c.PEM()), string(c.DER), base64.StdEncoding.EncodeToString(c.DER)}
	return slices.ContainsFunc(forms, func(form string) bool { return strings.Contains(content, form) })
}

// filesWith returns the files that have a certificate, but for those of our own store.
func (img image) filesWith(c *testca.Cert) (names []string) {
	for name, content := range img.Snapshot() {
		if isIn(content, c) && !strings.HasPrefix(name, "/etc/trustbundle/") {
			name = strings.Replace(name, img.HashName(c), "HASH.0", 1)
			if dir, _, isAnchor := strings.Cut(name, "/trustbundle-"); isAnchor {
				name = dir + "/ANCHOR"
			}
			names = append(names, name)
		}
	}
	return slices.Sorted(slices.Values(names))
}

func unreachedIn(report trustbundle.Report) []trustbundle.Store {
	return slices.DeleteFunc(report.Stores, func(s trustbundle.Store) bool { return s.Reached })
}

func codesOf(warnings []trustbundle.Warning) (codes []trustbundle.WarningCode) {
	for _, w := range warnings {
		codes = append(codes, w.Code)
	}
	return codes
}

// withRuntimes is Alpine with a JDK, three Pythons and a browser in places of their own.
func withRuntimes(img testimage.Image, root *testca.Cert) {
	img.Alpine(root)
	img.Write("/srv/jdk/bin/java", "", 0o755)
	img.Write("/srv/jdk/lib/security/cacerts", testca.PKCS12(pkcs12.Passwordless, "", root), 0o640)
	img.Link("/usr/bin/java", "/srv/jdk/bin/java")
	img.Write("/srv/venv/lib/python3.12/site-packages/certifi/cacert.pem", root.PEM(), 0o644)
	img.Write("/usr/local/lib/python3.12/site-packages/pip/_vendor/certifi/cacert.pem", root.PEM(), 0o644)
	img.Write("/srv/pyenv/versions/3.13/lib/python3.13/site-packages/certifi/cacert.pem", root.PEM(), 0o644)
	img.Write("/usr/bin/chromium", "", 0o755)
}

func TestAddingToEachLayout(t *testing.T) {
	const extracted = "/etc/pki/ca-trust/extracted"
	minimal := []string{"/etc/ssl/certs/HASH.0", "/etc/ssl/certs/ca-certificates.crt", "/usr/local/share/ca-certificates/ANCHOR"}
	tests := []struct {
		name   string
		layOut func(testimage.Image, *testca.Cert)
		want   []string
	}{
		{name: "Debian", layOut: testimage.Image.Debian, want: append([]string{"/etc/ssl/certs/java/cacerts"}, minimal...)},
		{name: "Alpine", layOut: testimage.Image.Alpine, want: minimal},
		{name: "distroless", layOut: testimage.Image.Distroless, want: minimal},
		{name: "nothing at all", layOut: func(testimage.Image, *testca.Cert) {}, want: minimal},
		{name: "RHEL", layOut: testimage.Image.RHEL, want: []string{
			extracted + "/java/cacerts",
			extracted + "/openssl/ca-bundle.trust.crt",
			extracted + "/pem/directory-hash/HASH.0",
			extracted + "/pem/tls-ca-bundle.pem",
			"/etc/pki/ca-trust/source/anchors/ANCHOR",
			"/etc/pki/tls/certs/HASH.0",
		}},
		{name: "SUSE", layOut: testimage.Image.SUSE, want: []string{
			"/etc/pki/trust/anchors/ANCHOR",
			"/var/lib/ca-certificates/ca-bundle.pem",
			"/var/lib/ca-certificates/java-cacerts",
			"/var/lib/ca-certificates/openssl/HASH.0",
			"/var/lib/ca-certificates/pem/HASH.0",
		}},
		{name: "runtimes with stores of their own", layOut: withRuntimes, want: append([]string{
			"/etc/chromium/policies/managed/trustbundle.json",
			"/srv/jdk/lib/security/cacerts",
			"/srv/pyenv/versions/3.13/lib/python3.13/site-packages/certifi/cacert.pem",
			"/srv/venv/lib/python3.12/site-packages/certifi/cacert.pem",
			"/usr/local/lib/python3.12/site-packages/pip/_vendor/certifi/cacert.pem",
		}, minimal...)},
	}
	// The two have one subject, so that they compete for a hash name.
	root, old, next := testca.Root("Root"), testca.Root("Corp"), testca.Root("Corp")
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			fresh := func() image {
				img := newImage(t, "PATH=/usr/bin:/srv/pyenv/shims", "VIRTUAL_ENV=/srv/venv")
				test.layOut(img.Image, root)
				return img
			}
			img := fresh()
			original, hadRoot := img.Snapshot(), img.filesWith(root)

			report := img.add(old)
			if diff := cmp.Diff(slices.Sorted(slices.Values(test.want)), img.filesWith(old)); diff != "" {
				t.Errorf("the files with the CA (-want +got):\n%s", diff)
			}
			if !slices.Equal(hadRoot, img.filesWith(root)) || slices.Contains(codesOf(report.Warnings), trustbundle.WarnUnreached) {
				t.Errorf("the root is in %q, and the warnings are %q", img.filesWith(root), report.Warnings)
			}
			added := img.Snapshot()
			for name, was := range original {
				if mode, _, _ := strings.Cut(was, " "); !strings.HasPrefix(added[name], mode) {
					t.Errorf("%s has lost the mode %s", name, mode)
				}
			}

			if img.add(old).Changed {
				t.Error("a second run says that it has changed something")
			}
			img.wantSnapshot("a second run", added)

			img.add(old, next)
			img.add(next)
			direct := fresh()
			direct.add(next)
			img.wantSnapshot("a rotation leaves a trace", direct.Snapshot())

			img.undo()
			img.wantSnapshot("an undo", original)
		})
	}
}

func TestOnlyAnImageWithNoRootsGetsTheSystemBundle(t *testing.T) {
	const bundle = "/etc/ssl/certs/ca-certificates.crt"
	root, public, corp := testca.Root("Root"), testca.Root("Public"), testca.Root("Corp")
	system := testca.WriteFile(t, t.TempDir(), "system.pem", public.PEM())
	tests := []struct {
		name, systemBundle string
		layOut             func(testimage.Image)
		wantPublic         bool
		wantWarnings       []trustbundle.WarningCode
	}{
		{name: "it has roots", systemBundle: system, layOut: func(img testimage.Image) { img.Alpine(root) }},
		{name: "it has no bundle", systemBundle: system, layOut: func(testimage.Image) {}, wantPublic: true},
		{
			name:         "its bundle is empty",
			systemBundle: system,
			layOut:       func(img testimage.Image) { img.Write(bundle, "", 0o644) },
			wantPublic:   true,
		},
		{
			name:         "its bundle is binary",
			systemBundle: system,
			layOut:       func(img testimage.Image) { img.Write(bundle, "\x00", 0o644) },
			wantWarnings: []trustbundle.WarningCode{trustbundle.WarnUnreached},
		},
		{
			name:         "none was given",
			layOut:       func(testimage.Image) {},
			wantWarnings: []trustbundle.WarningCode{trustbundle.WarnNoSystemBundle},
		},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			img := newImage(t)
			test.layOut(img.Image)
			original := img.Snapshot()
			img.opts.SystemBundle = test.systemBundle
			if got := codesOf(img.add(corp).Warnings); !slices.Equal(got, test.wantWarnings) {
				t.Errorf("the warnings are %q", got)
			}
			img.opts.SystemBundle = "" // What it was given stays.
			if img.add(corp).Changed {
				t.Error("a second run has changed something")
			}
			for _, name := range []string{bundle, "/etc/trustbundle/ca-certificates.crt"} {
				if got := isIn(img.Read(name), public); got != test.wantPublic {
					t.Errorf("%s has the public root: %v", name, got)
				}
			}
			img.undo()
			img.wantSnapshot("an undo", original)
		})
	}
}

func TestAStoreThatCannotBeChangedIsNamedAndLeftAlone(t *testing.T) {
	const cacerts, certifi = "/opt/jdk/lib/security/cacerts", "/usr/lib/python3/dist-packages/certifi/cacert.pem"
	root, corp := testca.Root("Root"), testca.Root("Corp")
	tests := []struct {
		name, path string
		layOut     func(testimage.Image)
		want       string
	}{
		{
			"an unknown password",
			cacerts,
			func(img testimage.Image) { img.Write(cacerts, testca.PKCS12(pkcs12.Modern2023, "x", root), 0o644) },
			"unknown password",
		},
		{
			"a damaged keystore",
			cacerts,
			func(img testimage.Image) { img.Write(cacerts, testimage.Cacerts(root)[:60], 0o644) },
			"damaged",
		},
		{"a directory", certifi, func(img testimage.Image) { img.Mkdir(certifi) }, "not a regular file"},
		{"binary data", certifi, func(img testimage.Image) { img.Write(certifi, "\x00\x01", 0o644) }, "not PEM"},
		{
			"a huge file",
			certifi,
			func(img testimage.Image) { img.Write(certifi, strings.Repeat("#\n", 9<<20), 0o644) },
			"too large",
		},
		{
			"a file where our store would be", "/etc/trustbundle",
			func(img testimage.Image) { img.Write("/etc/trustbundle/notes.txt", "mine", 0o644) },
			"files of the image's own",
		},
		{
			"a link to itself",
			"/etc/ssl/cert.pem",
			func(img testimage.Image) { img.Link("/etc/ssl/cert.pem", "cert.pem") },
			"symbolic links",
		},
		{
			"a later policy of Chromium's", "/etc/chromium/policies/managed",
			func(img testimage.Image) {
				img.Write("/etc/chromium/policies/managed/z.json", `{"CACertificates": []}`, 0o644)
			},
			"z.json sets CACertificates",
		},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			img := newImage(t)
			img.Alpine(root)
			test.layOut(img.Image)
			original := img.Snapshot()

			strict := img
			strict.opts.Strict = true
			if _, err := strict.try(corp); !errors.Is(err, trustbundle.ErrStrict) {
				t.Errorf("in strict mode err = %v", err)
			}
			img.wantSnapshot("strict mode", original)

			unreached := unreachedIn(img.add(corp))
			if len(unreached) != 1 || unreached[0].Path != test.path || !strings.Contains(unreached[0].Reason, test.want) {
				t.Errorf("the unreached stores are %+v", unreached)
			}
			if img.Snapshot()[test.path] != original[test.path] {
				t.Error("the store has changed")
			}
		})
	}
}

func TestNoLinkLeadsOutOfTheImage(t *testing.T) {
	outside := testimage.New(t)
	outside.Debian(testca.Root("Outside"))
	original := outside.Snapshot()
	for name, prefix := range map[string]string{"an absolute link": "", "a relative link": strings.Repeat("../", 20)} {
		for _, link := range []string{
			"/etc", "/etc/ssl/certs", "/etc/ssl/certs/ca-certificates.crt", "/etc/trustbundle/ca-certificates.crt", "/usr/local",
		} {
			t.Run(name+" at "+link, func(t *testing.T) {
				img := newImage(t)
				img.Link(link, prefix+outside.Path(strings.Replace(link, "trustbundle", "ssl/certs", 1)))
				if report := img.add(testca.Root("Corp")); report.Counts.System > 0 {
					t.Error("it has read roots from outside")
				}
				img.undo()
				image{Image: outside}.wantSnapshot("the files outside", original)
			})
		}
	}
}

func TestAWrongPinChangesNothing(t *testing.T) {
	img := newImage(t)
	img.Debian(testca.Root("Root"))
	original := img.Snapshot()
	opts := img.opts
	opts.Trust, opts.Pins = bundleOf(t, testca.Root("Corp")), []trustbundle.BundleFingerprint{{1}}
	if _, err := trustbundle.Install(t.Context(), opts); !errors.As(err, new(*trustbundle.MismatchError)) {
		t.Errorf("err = %v", err)
	}
	img.wantSnapshot("the image", original)
}

func TestChromiumKeepsTheImagesOwnCAs(t *testing.T) {
	own, corp := testca.Root("Own"), testca.Root("Corp")
	img := newImage(t)
	img.Write(
		"/etc/opt/chrome/policies/managed/a.json",
		`{"CACertificates": ["`+base64.StdEncoding.EncodeToString(own.DER)+`"]}`,
		0o644,
	)
	img.Write("/etc/opt/chrome/policies/managed/z.json", `{"HomepageLocation": "about:blank"}`, 0o644)
	img.add(corp)
	if policy := img.Read("/etc/opt/chrome/policies/managed/trustbundle.json"); !isIn(policy, own) || !isIn(policy, corp) {
		t.Errorf("the policy that wins is %s", policy)
	}
}

func TestADamagedBlockOfTheImagesIsAWarning(t *testing.T) {
	const bundle = "/etc/ssl/certs/ca-certificates.crt"
	text := testca.Root("Root").PEM() + testca.Root("Cut").PEM()[:100] + "\n"
	img := newImage(t)
	img.Write(bundle, text, 0o644)

	if got := codesOf(img.add(testca.Root("Corp")).Warnings); !slices.Equal(got, []trustbundle.WarningCode{trustbundle.WarnOddStore}) {
		t.Errorf("the warnings are %q", got)
	}
	if !strings.HasPrefix(img.Read(bundle), text) {
		t.Error("the image's bytes are not kept")
	}
}

func TestACAThatJavaCannotLoadStaysOutOfItsKeystore(t *testing.T) {
	const cacerts = "/etc/ssl/certs/java/cacerts"
	corp, odd := testca.Root("Corp"), testca.OddRoots()["compressed point"]
	img := newImage(t)
	img.Debian(testca.Root("Root"))

	unreached := unreachedIn(img.add(corp, odd))
	if len(unreached) != 1 || !strings.Contains(unreached[0].Reason, "Java cannot load it") {
		t.Errorf("the unreached stores are %+v", unreached)
	}
	if keystore := img.Read(cacerts); !isIn(keystore, corp) || isIn(keystore, odd) {
		t.Error("the keystore does not have just the CA that Java loads")
	}
}

func TestReachingNoStoreIsAnError(t *testing.T) {
	img := newImage(t)
	for _, dir := range []string{"/etc", "/usr"} {
		img.Write(dir, "a file", 0o644)
	}
	if _, err := img.try(testca.Root("Corp")); err == nil || !strings.Contains(err.Error(), "no store was reached") {
		t.Errorf("err = %v", err)
	}
}

func TestOptionsThatDoNotSuitAnImage(t *testing.T) {
	dir := t.TempDir()
	tests := []struct {
		name string
		opts trustbundle.Options
		want string
	}{
		{name: "an undo of nothing", opts: trustbundle.Options{Undo: true}, want: "need a file system"},
		{
			name: "an overlay of nothing",
			opts: trustbundle.Options{Overlay: trustbundle.Overlay{Dir: dir}},
			want: "need a file system",
		},
		{name: "a bundle as well", opts: trustbundle.Options{AddTo: dir, OutputBundle: dir}, want: "and an output"},
		{name: "a store as well", opts: trustbundle.Options{AddTo: dir, OutputDir: dir}, want: "and an output"},
		{
			name: "a variable that is a path",
			opts: trustbundle.Options{AddTo: dir, Overlay: trustbundle.Overlay{Dir: dir, WithEnv: []string{"../A"}}},
			want: "not the name of a variable",
		},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			test.opts.Trust = bundleOf(t, testca.Root("Corp"))
			if _, err := trustbundle.Install(t.Context(), test.opts); err == nil || !strings.Contains(err.Error(), test.want) {
				t.Errorf("err = %v, want %q", err, test.want)
			}
		})
	}
}
