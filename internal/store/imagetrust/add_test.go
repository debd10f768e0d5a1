package imagetrust_test

import (
	stdcmp "cmp"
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

// withRuntimes is Alpine with a JDK, three Pythons and a browser in places of their own.
func withRuntimes(img testimage.Image, root *testca.Cert) {
	img.Alpine(root)
	img.Write("/srv/jdk/bin/java", "", 0o755)
	img.Write("/srv/jdk/lib/security/cacerts", testca.PKCS12(pkcs12.Passwordless, "", root), 0o640)
	img.Link("/usr/bin/java", "/srv/jdk/bin/java")
	img.Write("/srv/venv/lib/python3.12/site-packages/certifi/cacert.pem", root.PEM(), 0o644)
	img.Write("/srv/venv/lib/python3.12/site-packages/pip/_vendor/certifi/cacert.pem", root.PEM(), 0o644)
	img.Write("/srv/pyenv/versions/3.13/lib/python3.13/site-packages/certifi/cacert.pem", root.PEM(), 0o644)
	img.Write("/usr/bin/chromium", "", 0o755)
}

func TestAddingToEachLayout(t *testing.T) {
	const extracted = "/etc/pki/ca-trust/extracted"
	minimal := []string{"/etc/ssl/certs/OURS.pem", "/etc/ssl/certs/ca-certificates.crt", "/usr/local/share/ca-certificates/OURS.crt"}
	ofRHEL := []string{
		extracted + "/java/cacerts",
		extracted + "/openssl/ca-bundle.trust.crt",
		extracted + "/pem/directory-hash/OURS.pem",
		extracted + "/pem/tls-ca-bundle.pem",
		"/etc/pki/ca-trust/source/anchors/OURS.crt",
		"/etc/pki/tls/certs/OURS.pem",
	}
	tests := []struct {
		name   string
		layOut func(testimage.Image, *testca.Cert)
		want   []string
	}{
		{name: "Debian", layOut: testimage.Image.Debian, want: append([]string{"/etc/ssl/certs/java/cacerts"}, minimal...)},
		{name: "Alpine", layOut: testimage.Image.Alpine, want: minimal},
		{name: "distroless", layOut: testimage.Image.Distroless, want: minimal},
		{name: "nothing at all", layOut: func(testimage.Image, *testca.Cert) {}, want: minimal},
		{name: "RHEL", layOut: testimage.Image.RHEL, want: ofRHEL},
		{name: "SUSE", layOut: testimage.Image.SUSE, want: []string{
			"/etc/pki/trust/anchors/OURS.crt",
			"/var/lib/ca-certificates/ca-bundle.pem",
			"/var/lib/ca-certificates/java-cacerts",
			"/var/lib/ca-certificates/openssl/OURS.pem",
			"/var/lib/ca-certificates/pem/OURS.pem",
		}},
		{name: "Fedora", layOut: testimage.Image.Fedora, want: ofRHEL},
		{name: "Amazon Linux 2023", layOut: testimage.Image.AmazonLinux2023, want: ofRHEL},
		{name: "Arch", layOut: testimage.Image.Arch, want: []string{
			"/etc/ca-certificates/extracted/cadir/OURS.pem",
			"/etc/ca-certificates/extracted/tls-ca-bundle.pem",
			"/etc/ca-certificates/trust-source/anchors/OURS.crt",
			"/etc/ssl/certs/OURS.pem",
		}},
		{name: "Photon", layOut: testimage.Image.Photon, want: []string{
			"/etc/pki/tls/certs/OURS.pem", "/etc/pki/tls/certs/ca-bundle.crt", "/etc/ssl/certs/OURS.pem",
		}},
		{name: "runtimes with stores of their own", layOut: withRuntimes, want: append([]string{
			"/etc/chromium/policies/managed/trustbundle.json",
			"/srv/jdk/lib/security/cacerts",
			"/srv/pyenv/versions/3.13/lib/python3.13/site-packages/certifi/cacert.pem",
			"/srv/venv/lib/python3.12/site-packages/certifi/cacert.pem",
			"/srv/venv/lib/python3.12/site-packages/pip/_vendor/certifi/cacert.pem",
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
			if hashed := "/etc/ssl/certs/" + img.HashName(old); !isIn(img.Read(hashed), old) {
				t.Errorf("%s lacks the CA", hashed)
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
			layOut:       func(img testimage.Image) { img.Write(usualBundle, "", 0o644) },
			wantPublic:   true,
		},
		{
			name:         "its bundle is binary",
			systemBundle: system,
			layOut:       func(img testimage.Image) { img.Write(usualBundle, "\x00", 0o644) },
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
			img := newImage(t).beforeACommand()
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
			for _, name := range []string{usualBundle, "/etc/trustbundle/ca-certificates.crt"} {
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
	const (
		usedJDK, otherJDK = "/opt/used/lib/security/cacerts", "/opt/other/lib/security/cacerts"
		certifi           = "/venv/lib/python3/site-packages/certifi/cacert.pem"
	)
	root, corp := testca.Root("Root"), testca.Root("Corp")
	locked := testca.PKCS12(pkcs12.Modern2023, "unknown", root)
	tests := []struct {
		name, file, content  string
		wantPath, wantReason string
		wantInUse            bool
	}{
		{name: "an unknown password", file: usedJDK, content: locked, wantReason: "unknown password", wantInUse: true},
		{name: "the same in a JDK that is not in use", file: otherJDK, content: locked, wantReason: "unknown password"},
		{name: "a damaged keystore", file: usedJDK, content: testimage.Cacerts(root)[:60], wantReason: "damaged", wantInUse: true},
		{name: "a directory", file: certifi + "/file", wantPath: certifi, wantReason: "not a regular file", wantInUse: true},
		{name: "binary data", file: certifi, content: "\x00\x01", wantReason: "not PEM", wantInUse: true},
		{name: "a huge file", file: certifi, content: strings.Repeat("#\n", 9<<20), wantReason: "too large", wantInUse: true},
		{name: "an NSS database", file: "/venv/lib/python3/cert9.db", wantReason: "NSS"},
		{
			name: "a policy that is no JSON", file: "/etc/chromium/policies/managed/own.json", content: `{"CACertificates": [`,
			wantPath: "/etc/chromium/policies/managed", wantReason: "own.json may set CACertificates",
		},
		{
			name: "a file where our store would be", file: "/etc/trustbundle/notes.txt",
			wantPath: "/etc/trustbundle", wantReason: "files of the image's own", wantInUse: true,
		},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			img := newImage(t, "JAVA_HOME=/opt/used", "VIRTUAL_ENV=/venv")
			img.Alpine(root)
			img.Write(test.file, test.content, 0o644)
			original, wantPath := img.Snapshot(), stdcmp.Or(test.wantPath, test.file)

			strict := img
			strict.opts.Strict = true
			if _, err := strict.tryToAdd(corp); err == nil {
				t.Error("strict mode passes")
			}
			img.wantSnapshot("strict mode", original)

			_, err := img.tryToAdd(corp)
			if errors.Is(err, trustbundle.ErrUnreached) != test.wantInUse {
				t.Errorf("in a build, err = %v", err)
			}
			if test.wantInUse {
				img.wantSnapshot("a build that fails", original)
			}

			unreached := unreachedIn(img.beforeACommand().add(corp))
			if len(unreached) != 1 || unreached[0].Path != wantPath || !strings.Contains(unreached[0].Reason, test.wantReason) {
				t.Errorf("the unreached stores are %+v", unreached)
			}
			if img.Snapshot()[test.file] != original[test.file] {
				t.Error("the store has changed")
			}

			if canBeLeftOut := wantPath != "/etc/trustbundle"; test.wantInUse && canBeLeftOut {
				img.opts.WithoutDirs = []string{"/opt/used", "/venv"}
				img.add(corp)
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
				img := newImage(t).beforeACommand()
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

func TestADamagedBlockOfTheImagesIsAWarning(t *testing.T) {
	text := testca.Root("Root").PEM() + testca.Root("Cut").PEM()[:100] + "\n"
	img := newImage(t)
	img.Write(usualBundle, text, 0o644)

	if got := codesOf(img.add(testca.Root("Corp")).Warnings); !slices.Equal(got, []trustbundle.WarningCode{trustbundle.WarnOddStore}) {
		t.Errorf("the warnings are %q", got)
	}
	if !strings.HasPrefix(img.Read(usualBundle), text) {
		t.Error("the image's bytes are not kept")
	}
}

func TestACAThatJavaCannotLoadStaysOutOfItsKeystore(t *testing.T) {
	const cacerts = "/etc/ssl/certs/java/cacerts"
	corp, odd := testca.Root("Corp"), testca.OddRoots()["compressed point"]
	img := newImage(t)
	img.Debian(testca.Root("Root"))

	if _, err := img.tryToAdd(corp, odd); !errors.Is(err, trustbundle.ErrUnreached) {
		t.Errorf("with no client named, err = %v", err)
	}
	img.opts.ForClients = []trustbundle.Client{trustbundle.ClientOpenSSL}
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
	if _, err := img.tryToAdd(testca.Root("Corp")); !errors.Is(err, trustbundle.ErrUnreached) {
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

func TestAnAnchorCountsOnlyUnderANameThatTheToolReads(t *testing.T) {
	root, corp := testca.Root("Root"), testca.Root("Corp")
	tests := []struct {
		name       string
		layOut     func(testimage.Image, *testca.Cert)
		file       string
		wantOurOwn bool
	}{
		{name: "Debian reads .crt", layOut: testimage.Image.Debian, file: "/usr/local/share/ca-certificates/corp.crt"},
		{name: "and subdirectories", layOut: testimage.Image.Debian, file: "/usr/local/share/ca-certificates/team/corp.crt"},
		{name: "but not .pem", layOut: testimage.Image.Debian, file: "/usr/local/share/ca-certificates/corp.pem", wantOurOwn: true},
		{name: "p11-kit reads any name", layOut: testimage.Image.RHEL, file: "/etc/pki/ca-trust/source/anchors/corp"},
		{name: "but no subdirectory", layOut: testimage.Image.RHEL, file: "/etc/pki/ca-trust/source/anchors/team/corp.crt", wantOurOwn: true},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			img := newImage(t)
			test.layOut(img.Image, root)
			img.Write(test.file, corp.PEM(), 0o644)
			original := img.Snapshot()
			img.add(corp)
			isOurAnchor := func(file string) bool { return strings.HasSuffix(file, "/OURS.crt") }
			if got := slices.ContainsFunc(img.filesWith(corp), isOurAnchor); got != test.wantOurOwn {
				t.Errorf("the CA is in %q", img.filesWith(corp))
			}
			img.undo()
			img.wantSnapshot("an undo", original)
		})
	}
}

// Fedora's tool deletes the links among the hash names, makes them again, and stops at a name that exists.
func TestAHashNameOfOursIsALink(t *testing.T) {
	root, corp := testca.Root("Root"), testca.Root("Corp")
	for name, wasAPlainFile := range map[string]bool{"a new one": false, "one that was a plain file": true} {
		t.Run(name, func(t *testing.T) {
			img := newImage(t)
			img.Fedora(root)
			hashed := "/etc/pki/tls/certs/" + img.HashName(corp)
			if wasAPlainFile {
				img.Write(hashed, mark+corp.PEM(), 0o644)
			}
			img.add(corp)
			if !strings.HasPrefix(img.Snapshot()[hashed], "L") || !isIn(img.Read(hashed), corp) {
				t.Errorf("it is %s", img.Snapshot()[hashed])
			}
		})
	}
}

func TestARunSweepsWhatAKilledOneLeft(t *testing.T) {
	root, corp := testca.Root("Root"), testca.Root("Corp")
	img, want := newImage(t), newImage(t)
	img.Debian(root)
	want.Debian(root)
	img.Write("/etc/ssl/certs/.trustbundle-stage/new", "half a bundle", 0o600)
	img.add(corp)
	want.add(corp)
	img.wantSnapshot("the image", want.Snapshot())
}

func TestDistrustTakesACertificateOutOfEveryStore(t *testing.T) {
	root, corp, baked := testca.Root("Root"), testca.Root("Corp"), testca.Root("Baked")
	public := testca.PEM(testimage.PublicRoots()...)
	img := newImage(t, "NODE_EXTRA_CA_CERTS=/app/extra.pem").distrusting(baked)
	img.Debian(root)
	img.Write(usualBundle, root.PEM()+baked.PEM(), 0o644)
	img.Write("/usr/local/share/ca-certificates/baked.crt", baked.PEM(), 0o644)
	img.Write("/usr/local/share/ca-certificates/both.crt", root.PEM()+baked.PEM(), 0o644)
	img.Link("/etc/ssl/certs/baked.pem", "/usr/local/share/ca-certificates/baked.crt")
	img.Link("/etc/ssl/certs/"+img.HashName(baked), "baked.pem")
	img.Write("/etc/ssl/certs/java/cacerts", testimage.Cacerts(root, baked), 0o644)
	img.Write("/code/certifi/cacert.pem", public+baked.PEM(), 0o644)
	img.Write("/app/extra.pem", root.PEM()+baked.PEM(), 0o644)
	img.Write("/app/pin/cacert.pem", baked.PEM(), 0o644)

	report := img.add(corp)
	if got, want := img.filesWith(baked), []string{"/app/pin/cacert.pem"}; !slices.Equal(got, want) {
		t.Errorf("it is still in %q, want %q", got, want)
	}
	if img.Read("/usr/local/share/ca-certificates/both.crt") != root.PEM() || img.Snapshot()["/etc/ssl/certs/baked.pem"] != "" {
		t.Error("an anchor has lost too much, or a link is left")
	}
	for _, own := range []string{"ca-certificates.crt", "env/NODE_EXTRA_CA_CERTS"} {
		if isIn(img.Read("/etc/trustbundle/"+own), baked) {
			t.Errorf("our own %s has it", own)
		}
	}
	if slices.Contains(codesOf(report.Warnings), trustbundle.WarnDistrustUnmatched) || len(report.Distrusted) != 1 {
		t.Errorf("the report is %+v", report)
	}
}

func TestTheDistributionsToolDoesNotBringADistrustedRootBack(t *testing.T) {
	root, corp := testca.Root("Root"), testca.Root("Corp")
	t.Run("Debian", func(t *testing.T) {
		img := newImage(t).distrusting(root)
		img.Debian(root)
		img.Write("/etc/ca-certificates.conf", "# Roots\nmozilla/Other.crt\nmozilla/Root.crt\n", 0o644)
		img.add(corp)
		if got := img.Read("/etc/ca-certificates.conf"); got != "# Roots\nmozilla/Other.crt\n!mozilla/Root.crt\n" {
			t.Errorf("the selection is\n%s", got)
		}
	})
	t.Run("RHEL", func(t *testing.T) {
		img := newImage(t).distrusting(root)
		img.RHEL(root)
		img.add(corp)
		if got := img.filesWith(root); len(got) != 2 || !strings.HasPrefix(got[0], "/etc/pki/ca-trust/source/blocklist/") {
			t.Errorf("the root is in %q, want the blocklist and the vendor's own file", got)
		}
	})
}

func TestAStoreThatKeepsADistrustedCertificateFailsABuild(t *testing.T) {
	baked := testca.Root("Baked")
	img := newImage(t).distrusting(baked)
	img.Alpine(testca.Root("Root"))
	img.Write("/opt/unused/lib/security/cacerts", strings.Replace(testimage.Cacerts(baked), "root0", "other", 1), 0o644)
	if _, err := img.tryToAdd(testca.Root("Corp")); !errors.Is(err, trustbundle.ErrUnreached) {
		t.Errorf("err = %v", err)
	}
}
