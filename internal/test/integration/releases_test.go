package integration

// The tests in this file hold today's programs to what each earlier release did.

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/trustbundle/installer/internal/test/testca"
	"github.com/trustbundle/installer/internal/test/testpods"
	"github.com/trustbundle/installer/internal/test/testshell"
)

func firstRelease() testshell.Release  { return testshell.Releases()[0] }
func secondRelease() testshell.Release { return testshell.Releases()[1] }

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

var (
	adviceOnAdditive = regexp.MustCompile(`(?m)^note: .*--additive.*\n`)
	// correctedMount matches a Pod's own mount for which release 2 was wrong. Quick tests cover those.
	correctedMount = regexp.MustCompile(`"mountPath": "[^"]*(ssl|pki)`)
)

// withCorrections returns what release 2 has printed, as it should have been.
func withCorrections(text string) string {
	return strings.NewReplacer(
		"trustStorePassword=changeit", "trustStorePassword=",
		"newer version than v2", "newer version than v3",
		"installedBundleMountPath: ", "",
	).Replace(text)
}

// uncorrected returns the first of some Pods for which release 2 was right, but for Java's password.
func uncorrected(count int, generate func(int) []string) []string {
	return slices.DeleteFunc(generate(10*count), correctedMount.MatchString)[:count]
}

// runBoth requires that today's trustctl and a release's end in the same way, and returns that.
func runBoth(sh shell, release testshell.Release, args string) testshell.Result {
	sh.Helper()
	want := sh.Try(commandOf(sh, programOf(release, "trustctl"), args)...)
	got := sh.Try(commandOf(sh, "trustctl", args)...)
	want.Stdout, want.Stderr = withCorrections(want.Stdout), withCorrections(want.Stderr)
	got.Stderr = adviceOnAdditive.ReplaceAllString(got.Stderr, "")
	if !strings.Contains(args, "--values") {
		want.Stderr = strings.ReplaceAll(want.Stderr, "installedBundleMountPath (--", "mount path (--")
	}
	if diff := cmp.Diff(want, got); diff != "" {
		sh.Fatalf("trustctl %s (-%s +today):\n%s", args, release.Name, diff)
	}
	return got
}

func TestTheGoAPIOfEachReleaseStillHolds(t *testing.T) {
	for _, release := range testshell.Releases() {
		t.Run(release.Name, func(t *testing.T) {
			t.Parallel()
			sh := newShell(t)
			sh.Cd(sourceOf(release)).Run("apidiff", "-m", "-w", sh.Path("api"), module)
			if breaks := sh.Cd(inRepo("")).Run("apidiff", "-m", "-incompatible", sh.Path("api"), module); breaks != "" {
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

// Its messages have changed since, so only its manifests are compared.
func TestTheFlagsOfTheFirstReleaseGiveItsPods(t *testing.T) {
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
			same("wiring", wired, ours(workloads, flags))
			same("a second run", wired, ours(wired, flags))
			same("an update", wired, ours(wired, "--update"))
			same("unwiring", theirs(wired, "--values=system.yaml"), ours(wired, "--remove"))
			if strings.Contains(flags, "old.pem") {
				same("a rotation", theirs(wired, strings.ReplaceAll(flags, "old.pem", "next.pem")),
					ours(wired, "--update --ca=next.pem"))
			}
		})
	}
}

func TestTheFlagsOfTheSecondReleaseGiveItsPods(t *testing.T) {
	workloads := workloadsOfEachKind(t)
	manifests := slices.Concat(
		[]string{workloads, strings.Join(uncorrected(60, testpods.Ordinary), "\n")},
		uncorrected(24, testpods.Awkward),
	)
	allFlags := slices.Concat(flagsOfTheFirstRelease(), flagsOfTheSecondRelease())
	for i, flags := range allFlags {
		t.Run(flags, func(t *testing.T) {
			t.Parallel()
			sh := shellForReleases(t)
			otherFlags := allFlags[(i+1)%len(allFlags)]
			for j, manifest := range manifests {
				wired := runBoth(sh.Feed(manifest), secondRelease(), "inject "+flags)
				if j == 0 && !strings.Contains(wired.Stdout, installer) {
					t.Fatalf("the flags wire nothing: %s", wired.Stderr)
				}
				if wired.Code != 0 {
					continue
				}
				for _, next := range []string{flags, otherFlags, "--update", "--update --ca=next.pem", "--remove"} {
					runBoth(sh.Feed(wired.Stdout), secondRelease(), "inject "+next)
				}
			}
		})
	}
}

func admissionFlagsOfTheSecondRelease() []string {
	return []string{
		"--image=installer:2 --ca=old.pem",
		"--image=installer:2 --ca=old.pem --exclude=proxy --with-env=OWN --image-pull-secret=ours --run-as-user=none",
		"--image=installer:2 --from-secret=tls --expected-fingerprint=$PIN --container=app --store",
	}
}

func TestTheWebhookAnswersAsThatOfTheSecondRelease(t *testing.T) {
	onlyForTheWebhook := "--image=installer:2 --from-configmap=corp --unpinned --watch --keep-image-roots"
	for _, flags := range append(admissionFlagsOfTheSecondRelease(), onlyForTheWebhook) {
		t.Run(flags, func(t *testing.T) {
			sh := shellForReleases(t)
			issuer := testca.Root("Webhook")
			leaf := issuer.Leaf()
			sh.Write("tls.crt", leaf.PEM())
			sh.Write("tls.key", leaf.KeyPEM())
			serve := func(program string) webhook {
				own := newShell(t)
				own.Run("cp", "-r", sh.Dir+"/.", ".")
				return serveWebhook(
					own,
					issuer.PEM(),
					"localhost",
					commandOf(sh, program, "webhook --tls-cert=tls.crt --tls-key=tls.key "+flags),
				)
			}
			theirs, ours := serve(programOf(secondRelease(), "trustctl")), serve("trustctl")
			for _, pod := range uncorrected(300, testpods.Awkward) {
				want := theirs.review(pod)
				if want.Patch != nil {
					want.Patch = []byte(withCorrections(string(want.Patch)))
				}
				for i, warning := range want.Warnings {
					want.Warnings[i] = withCorrections(warning)
				}
				if diff := cmp.Diff(want, ours.review(pod)); diff != "" {
					t.Fatalf("%s (-release 2 +today):\n%s", pod, diff)
				}
			}
		})
	}
}

func TestThePolicyGivesThePodsOfTheSecondReleases(t *testing.T) {
	for _, flags := range admissionFlagsOfTheSecondRelease() {
		t.Run(flags, func(t *testing.T) {
			t.Parallel()
			sh := shellForReleases(t)
			theirs := startAPIServer(
				t,
				withCorrections(sh.Run(commandOf(sh, programOf(secondRelease(), "trustctl"), "policy "+flags)...)),
			)
			ours := startAPIServer(t, sh.Run(commandOf(sh, "trustctl", "policy "+flags)...))
			for _, podJSON := range uncorrected(60, testpods.Ordinary) {
				if strings.Contains(podJSON, "without-env") {
					continue // Release 2's policy passed over that annotation.
				}
				pod := decodePod(podJSON)
				if diff := podDiff(must(theirs.admit(t, "opted-in", pod)), must(ours.admit(t, "opted-in", pod))); diff != "" {
					t.Fatalf("%s (-release 2 +today):\n%s", podJSON, diff)
				}
			}
		})
	}
}

func TestTheAuditReadsTheRecordsOfEachRelease(t *testing.T) {
	workloads := workloadsOfEachKind(t)
	for release, allFlags := range map[testshell.Release][]string{
		firstRelease():  flagsOfTheFirstRelease(),
		secondRelease(): flagsOfTheSecondRelease(),
	} {
		for _, flags := range allFlags {
			t.Run(release.Name+" "+flags, func(t *testing.T) {
				sh := shellForReleases(t)
				wired := sh.Feed(workloads).Run(commandOf(sh, programOf(release, "trustctl"), "inject "+flags)...)
				for _, wanted := range []string{"", "--ca=old.pem", "--ca=next.pem"} {
					report := runBoth(sh.Feed(wired), secondRelease(), "audit --json - "+wanted)
					sh.Contains(report.Stdout, `"kind":"Deployment"`)
				}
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
	pod := `{"kind": "Pod", "metadata": {"name": "p"}, "spec": {"containers": [{"name": "app"}]}, "status": ` + status + `}`

	// With an unpinned Secret, only the receipt says what the Pod trusts.
	wired := sh.Feed(pod).Run(commandOf(sh, programOf(secondRelease(), "trustctl"),
		"inject --image=i --from-secret=tls --unpinned --all-containers")...)
	sh.Contains(sh.Feed(wired).Run("trustctl", "audit", "--ca=old.pem", "-"), "1 current")
	sh.Feed(wired).Fails("1 stale", "trustctl", "audit", "--ca=next.pem", "-")
}
