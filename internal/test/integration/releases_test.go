package integration

// The tests in this file keep two promises: what an earlier release's docs showed still
// works, and what it wrote still opens.

import (
	"encoding/base64"
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"software.sslmate.com/src/go-pkcs12"

	"github.com/trustbundle/installer/internal/test/testca"
	"github.com/trustbundle/installer/internal/test/testimage"
	"github.com/trustbundle/installer/internal/test/testshell"
	"github.com/trustbundle/installer/trustbundle"
)

func firstRelease() testshell.Release  { return testshell.Releases()[0] }
func secondRelease() testshell.Release { return testshell.Releases()[1] }
func thirdRelease() testshell.Release  { return testshell.Releases()[2] }
func fourthRelease() testshell.Release { return testshell.Releases()[3] }

// shellForReleases has the files that the flags in this file name.
func shellForReleases(t *testing.T) shell {
	sh := newShell(t)
	old := testca.Root("Old").PEM()
	sh.Write("old.pem", old)
	sh.Write("next.pem", testca.Root("Next").PEM())
	sh.Write("system.pem", testca.Root("System").PEM())
	sh.Write(
		"secret.yaml",
		"transportTLS: {trustBundleKey: own.pem, trustBundle: {secretKeyRef: {name: tls}}, fingerprint: '"+pinOf(old)+"'}",
	)
	sh.Write("system.yaml", "transportTLS: {trustMode: system}")
	return sh
}

// workloadsOfEachKind all have an init container whose image the installer can borrow.
func workloadsOfEachKind(t *testing.T) string {
	containers := regexp.MustCompile(`(?m)^( *)containers:$`)
	return containers.ReplaceAllString(
		testca.ReadFile(t, repo, "testdata/workloads.yaml"),
		"${1}initContainers: [{name: init, image: init}]\n$0",
	)
}

// commandOf returns the words of a command, with $PIN as the pin of old.pem.
func commandOf(sh shell, program, args string) []string {
	return append([]string{program}, strings.Fields(strings.ReplaceAll(args, "$PIN", pinOf(sh.Read("old.pem"))))...)
}

// File is an alias of an internal type, whose package has moved. No program could import
// that package, but apidiff reports it. The conversion below holds the fields in its place.
var onlyFileHasMoved = regexp.MustCompile(`(?m)^- \./trustbundle\.(File: changed from \S+/input\.File to \S+/input\.File|` +
	`Options\.TrustFiles: changed from \[\]File to \[\]File|ReadFunc: changed from .* to func\(string\) \(\[\]File, error\))\n`)

// inTheChangelog are the fields that were taken out on purpose, each with its step.
var inTheChangelog = regexp.MustCompile(`(?m)^- \./trustbundle(/inject\.Config\.(AllClients|KeepImageRoots)|\.Overlay\.With(out)?Dirs): removed\n`)

var _ = trustbundle.File(struct {
	Name        string
	Data        []byte
	Skip        string
	InDirectory bool
}{})

func TestTheGoAPIOfEachReleaseStillHolds(t *testing.T) {
	for _, release := range testshell.Releases() {
		t.Run(release.Name, func(t *testing.T) {
			t.Parallel()
			sh := newShell(t)
			sh.Cd(sourceOf(release)).Run("apidiff", "-m", "-w", sh.Path("api"), module)
			breaks := sh.Cd(inRepo("")).Run("apidiff", "-m", "-incompatible", sh.Path("api"), module)
			if breaks = inTheChangelog.ReplaceAllString(onlyFileHasMoved.ReplaceAllString(breaks, ""), ""); breaks != "" {
				t.Error(breaks)
			}
		})
	}
}

func TestTheOutputsOfEachReleaseAreTakenOver(t *testing.T) {
	tests := []struct {
		name    string
		release testshell.Release
		flags   string
		bundle  string
	}{
		{name: "a bundle of release 1", release: firstRelease(), flags: "--output-bundle=out.crt", bundle: "out.crt"},
		{name: "a store of release 1", release: firstRelease(), flags: "--output-dir=out", bundle: "out/ca-certificates.crt"},
		{name: "a bundle of release 2", release: secondRelease(), flags: "--output-bundle=out.crt", bundle: "out.crt"},
		{name: "a store of release 2", release: secondRelease(), flags: "--output-dir=out", bundle: "out/ca-certificates.crt"},
		{name: "a store of release 4", release: fourthRelease(), flags: "--output-dir=out", bundle: "out/ca-certificates.crt"},
		{name: "a store of release 3", release: thirdRelease(), flags: "--output-dir=out", bundle: "out/ca-certificates.crt"},
		{
			name: "a store with the paths of distributions", release: secondRelease(),
			flags: "--output-dir=out --distribution-paths", bundle: "out/pem/tls-ca-bundle.pem",
		},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			sh := shellForReleases(t)
			install := func(program, ca string) string {
				return sh.Run(commandOf(sh, program, "--system-bundle=system.pem --trust-bundle="+ca+" "+test.flags)...)
			}
			theirs := programOf(test.release, installer)
			install(theirs, "old.pem")
			sh.Contains(install(installer, "old.pem"), "(unchanged)")

			install(installer, "next.pem")
			want := string(bundleOf(sh.Read("system.pem") + sh.Read("next.pem")).PEM())
			if sh.Read(test.bundle) != want {
				t.Errorf("%s holds another bundle", test.bundle)
			}
			sh.Contains(install(theirs, "next.pem"), "(unchanged)")
		})
	}
}

// withEveryKindOfStore gives an image those that no distribution's layout has.
func withEveryKindOfStore(img testimage.Image, root *testca.Cert) {
	public := testca.PEM(testimage.PublicRoots()...)
	img.Write("/opt/jdk/lib/security/cacerts", testimage.Cacerts(root), 0o644)
	img.Write("/opt/new/lib/security/cacerts", testca.PKCS12(pkcs12.Modern2023, "changeit", root), 0o644)
	img.Write("/venv/lib/python3.12/site-packages/certifi/cacert.pem", public, 0o644)
	img.Write("/venv/lib/python3.12/site-packages/botocore/cacert.pem", public, 0o644)
	img.Write("/usr/bin/chromium", "", 0o755)
	img.Write("/opt/google/chrome/chrome", "", 0o755)
	img.Write("/etc/opt/chrome/policies/managed/own.json", `{"CACertificates": ["`+base64.StdEncoding.EncodeToString(root.DER)+`"]}`, 0o644)
	img.Write("/usr/lib/firefox/firefox", "", 0o755)
}

func TestAnImageThatAnEarlierReleaseChanged(t *testing.T) {
	layouts := map[string]func(testimage.Image, *testca.Cert){"Debian": testimage.Image.Debian, "RHEL": testimage.Image.RHEL}
	for _, release := range []testshell.Release{thirdRelease(), fourthRelease()} {
		for name, layOut := range layouts {
			t.Run(release.Name+" "+name, func(t *testing.T) {
				sh := shellForReleases(t).With("JAVA_HOME=/opt/jdk", "VIRTUAL_ENV=/venv")
				img, root := testimage.Image{TB: t, Dir: sh.Path("root")}, testca.Root("Root")
				layOut(img, root)
				withEveryKindOfStore(img, root)
				// The CA is given in a file of the image's, as a Dockerfile's COPY would leave it.
				img.Write("/corp.pem", sh.Read("old.pem"), 0o644)
				original := snapshotWithoutPKCS12(img)
				wantOriginalAfterUndo := func(when string) {
					sh.Run(installer, "--add-to=root", "--undo")
					if diff := cmp.Diff(original, snapshotWithoutPKCS12(img)); diff != "" {
						t.Errorf("after an undo %s (-original +got):\n%s", when, diff)
					}
				}
				addAsTheyDid := []string{programOf(release, installer), "--trust-bundle=root/corp.pem", "--add-to=root"}

				sh.Contains(sh.Run(addAsTheyDid...), "(chromium)")
				wantOriginalAfterUndo("at once")

				sh.Run(addAsTheyDid...)
				sh.Run(installer, "--trust-bundle=next.pem", "--add-to=root")
				firstLine := strings.Split(sh.Read("old.pem"), "\n")[3]
				if left := sh.Try("grep", "-rlF", firstLine, "root").Stdout; left != "root/corp.pem\n" {
					t.Errorf("the retired CA is in:\n%s", left)
				}
				wantOriginalAfterUndo("of a later CA")
			})
		}
	}
}

// snapshotWithoutPKCS12 has the certificates of that keystore in the place of its bytes, since it is
// encoded afresh.
func snapshotWithoutPKCS12(img testimage.Image) map[string]string {
	const file = "/opt/new/lib/security/cacerts"
	all := img.Snapshot()
	all[file] = pinOf(img.Read(file))
	return all
}

// flagsOfTheFirstRelease use each of its flags at least once.
func flagsOfTheFirstRelease() []string {
	return []string{
		"--ca=old.pem",
		"--ca=old.pem --image=installer:1 --store --mount-path=/tls --image-pull-secret=ours --run-as-user=7",
		"--ca=old.pem --image=installer:1 --watch --container=init --container=llm-worker",
		"--ca=old.pem --image=installer:1 --configmap-hash --configmap-name=own --run-as-user=none",
		"--values=secret.yaml --image=installer:1",
	}
}

// flagsOfTheSecondRelease use each flag that it added at least once.
func flagsOfTheSecondRelease() []string {
	return []string{
		"--image=installer:2 --ca=old.pem --inline --all-containers",
		"--image=installer:2 --ca=old.pem --all-containers --exclude=proxy --keep-image-roots --image-pull-secret=ours",
		"--image=installer:2 --ca=old.pem --all-clients --with-env=OWN --without-env=GIT_SSL_CAINFO --mount-path=/tls",
		"--image=installer:2 --ca=old.pem --all-containers --watch",
		"--image=installer:2 --ca=old.pem --expected-fingerprint=$PIN --configmap-hash",
		"--image=installer:2 --from-configmap=corp:roots.pem --expected-fingerprint=$PIN --watch --sidecar-cpu=50m --sidecar-memory=48Mi",
		"--image=installer:2 --from-secret=tls --unpinned --store --container=app --container=init",
		"--image=installer:2 --from-cluster-trust-bundle=corp --unpinned --all-containers --run-as-user=none",
	}
}

// flagsOfTheThirdRelease use each flag that it added at least once.
func flagsOfTheThirdRelease() []string {
	return []string{
		"--image=installer:3 --ca=old.pem --additive --all-containers --inline",
		"--image=installer:3 --ca=old.pem --additive --all-containers --inline --image-volume --copy-resources",
		"--image=installer:3 --ca=old.pem --additive --container=llm-worker --with-dir=/opt/jdk/lib/security --without-dir=/etc/pki/trust",
		"--image=installer:3 --from-secret=tls --expected-fingerprint=$PIN --additive --all-containers --without-env=JDK_JAVA_OPTIONS",
	}
}

// flagsOfTheFourthRelease use each flag that it added at least once.
func flagsOfTheFourthRelease() []string {
	return []string{
		"--image=installer:4 --ca=old.pem",
		"--image=installer:4 --ca=old.pem --slots=3 --for-client=java --distrust=" + strings.Repeat("ab", 32),
	}
}

// flagsThatAreGone asked for what is now always done. The changelog says to leave them out.
var flagsThatAreGone = regexp.MustCompile(` --(inline|all-containers|all-clients|keep-image-roots)\b`)

// NVCF's wiring never changes, so a stored manifest shows no difference after a later run.
func TestNVCFsWiringIsThatOfTheFirstRelease(t *testing.T) {
	workloads := workloadsOfEachKind(t)
	for _, flags := range flagsOfTheFirstRelease() {
		t.Run(flags, func(t *testing.T) {
			sh := shellForReleases(t)
			theirs := func(manifest, flags string) string {
				return sh.Feed(manifest).Run(commandOf(sh, programOf(firstRelease(), "trustctl"), "inject "+flags)...)
			}
			ours := func(manifest, flags string) string { return sh.Inject(manifest, strings.Fields(flags)...) }
			same := func(what, want, got string) {
				if diff := cmp.Diff(want, got); diff != "" {
					t.Errorf("%s (-release 1 +today):\n%s", what, diff)
				}
			}
			wired := theirs(workloads, flags)
			same("wiring", wired, ours(workloads, "--nvcf "+flags))
			same("a second run", wired, ours(wired, "--nvcf "+flags))
			same("an update", wired, ours(wired, "--update"))
			same("unwiring", theirs(wired, "--values=system.yaml"), ours(wired, "--remove"))
			if strings.Contains(flags, "old.pem") {
				same("a rotation", theirs(wired, strings.ReplaceAll(flags, "old.pem", "next.pem")),
					ours(wired, "--update --ca=next.pem"))
			}
		})
	}
}

func TestTheManifestsOfEachReleaseStillOpen(t *testing.T) {
	workloads := workloadsOfEachKind(t)
	for release, allFlags := range map[testshell.Release][]string{
		firstRelease():  flagsOfTheFirstRelease(),
		secondRelease(): flagsOfTheSecondRelease(),
		thirdRelease():  flagsOfTheThirdRelease(),
		fourthRelease(): flagsOfTheFourthRelease(),
	} {
		for _, flags := range allFlags {
			t.Run(release.Name+" "+flags, func(t *testing.T) {
				t.Parallel()
				sh := shellForReleases(t)
				theirInject := func(manifest, flags string) string {
					return sh.Feed(manifest).Run(commandOf(sh, programOf(release, "trustctl"), "inject "+flags)...)
				}
				stored := theirInject(workloads, flags)
				original := theirInject(stored, "--values=system.yaml")
				wantOriginal := func(what, manifest string) {
					if diff := cmp.Diff(original, sh.Inject(manifest, "--remove")); diff != "" {
						t.Errorf("--remove after %s (-original +got):\n%s", what, diff)
					}
				}

				wantOriginal("nothing", stored)
				rotated := sh.Inject(stored, "--update", "--ca=next.pem", "--image=installer:new")
				sh.Contains(sh.Feed(rotated).Run("trustctl", "audit", "--ca=next.pem", "--json", "-"), `"state":"current"`)
				wantOriginal("a rotation", rotated)
				wantOriginal("the same command", sh.Feed(stored).Run(commandOf(sh, "trustctl", "inject "+flagsThatAreGone.ReplaceAllString(flags, ""))...))
				sh.Feed(stored).Fails(`"kind":"Deployment"`, "trustctl", "audit", "--ca=next.pem", "--json", "-")
			})
		}
	}
}

func TestTheAuditReadsAReceiptOfTheSecondRelease(t *testing.T) {
	sh := shellForReleases(t)
	sh.Run(commandOf(sh, programOf(secondRelease(), installer),
		"--system-bundle=system.pem --trust-bundle=old.pem --output-dir=out --receipt=receipt")...)
	status := fmt.Sprintf(`{"phase": "Running", "initContainerStatuses": [{"name": %q, "state": {"terminated": {"exitCode": 0, "message": %q}}}]}`,
		installer, sh.Read("receipt"))
	pod := `{"kind": "Pod", "metadata": {"name": "p"}, "spec": {"containers": [{"name": "app", "image": "app:1"}]}, "status": ` + status + `}`

	// With an unpinned Secret, only the receipt says what the Pod trusts.
	wired := sh.Feed(pod).Run(commandOf(sh, programOf(secondRelease(), "trustctl"),
		"inject --image=i --from-secret=tls --unpinned --all-containers")...)
	sh.Feed(wired).Fails(`"state":"stale","reason":"[^"]*earlier release.*`+pinOf(sh.Read("old.pem")), "trustctl", "audit", "--json", "-")
}
