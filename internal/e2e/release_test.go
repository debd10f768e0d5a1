package e2e

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/trustbundle/installer/internal/testca"
)

// buildFirstRelease takes it from git history into "first", and returns the directory of its programs.
func buildFirstRelease(sh shell) string {
	sh.run("sh", "-ec", `mkdir first; git -C "$0" archive $1 | tar -xC first; make -C first build`, inRepo(""), firstRelease)
	return sh.path("first/bin") + "/"
}

func TestPromisesOfTheFirstRelease(t *testing.T) {
	sh, old, next := newShell(t), testca.Root("Old"), testca.Root("Next")
	buildFirstRelease(sh)
	sh.write("old.pem", old.PEM())
	sh.write("next.pem", next.PEM())
	sh.write("system.pem", testca.Root("System").PEM())
	workloads := testca.ReadFile(t, repo, "testdata/workloads.yaml")

	t.Run("the Go API", func(t *testing.T) {
		sh := sh.in(t)
		sh.cd(".").run("go", "build", "-o", sh.path("apidiff"), "golang.org/x/exp/cmd/apidiff")
		sh.cd(sh.path("first")).run(sh.path("apidiff"), "-m", "-w", sh.path("first.api"), module)
		changes := sh.cd(inRepo("")).run(sh.path("apidiff"), "-m", sh.path("first.api"), module)
		sh.contains(changes, "Loader: added")
		if strings.Contains(changes, "Incompatible") {
			t.Error(changes)
		}
	})

	t.Run("its outputs are taken over", func(t *testing.T) {
		sh := sh.in(t)
		for output, bundle := range map[string]string{"--output-bundle=out.crt": "out.crt", "--output-dir=store": "store/ca-certificates.crt"} {
			flags := []string{"--system-bundle=system.pem", output}
			sh.run(append([]string{"first/bin/" + installer, "--trust-bundle=old.pem"}, flags...)...)
			sh.contains(sh.run(append([]string{installer, "--trust-bundle=old.pem"}, flags...)...), "(unchanged)")
			sh.run(append([]string{installer, "--trust-bundle=next.pem"}, flags...)...)
			if sh.read(bundle) != string(bundleOf(sh.read("system.pem")+next.PEM()).PEM()) {
				t.Errorf("%s holds another bundle", bundle)
			}
			sh.contains(sh.run(append([]string{"first/bin/" + installer, "--trust-bundle=next.pem"}, flags...)...), "(unchanged)")
		}
	})

	t.Run("its flags give its Pods", func(t *testing.T) {
		sh := sh.in(t)
		sh.write("secret.yaml", "transportTLS: {trustBundleKey: own.pem, trustBundle: {secretKeyRef: {name: tls}}, fingerprint: '"+pinOf(old.PEM())+"'}")
		for _, text := range []string{
			"--ca=old.pem", "--ca=old.pem --store --mount-path=/tls --image-pull-secret=a --run-as-user=7", "--ca=old.pem --watch --container=init --container=llm-worker",
			"--ca=old.pem --configmap-hash --configmap-name=own --run-as-user=none", "-f secret.yaml",
		} {
			flags := append(strings.Fields(text), "--image=installer:1")
			theirs := sh.feed(workloads).run(append([]string{"first/bin/trustctl", "inject"}, flags...)...)
			rotated := sh.feed(theirs).run(append([]string{"first/bin/trustctl", "inject"}, strings.Fields(strings.NewReplacer("old.pem", "next.pem", "-f secret.yaml", "--ca=next.pem").Replace(text)+" --image=installer:1")...)...)
			for what, pair := range map[string][2]string{
				"wiring":       {theirs, sh.inject(workloads, flags...)},
				"a second run": {theirs, sh.inject(theirs, flags...)},
				"an update":    {theirs, sh.inject(theirs, "--update")},
				"a rotation":   {rotated, sh.inject(theirs, "--update", "--ca=next.pem")},
				"unwiring":     {sh.feed(theirs).run("first/bin/trustctl", "inject", "-f", sh.write("system.yaml", "transportTLS: {trustMode: system}")), sh.inject(theirs, "--remove")},
			} {
				if diff := cmp.Diff(pair[0], pair[1]); diff != "" && (what != "a rotation" || strings.Contains(text, "--ca")) {
					t.Errorf("%s, %s (-first release +today):\n%s", text, what, diff)
				}
			}
		}
	})

	t.Run("its installer runs in today's Pods", func(t *testing.T) {
		ns, w := newNamespace(onNode(t), "first"), newWorkshop(t)
		const image = "registry.example/installer:1"
		w.build(sh.path("first"), image, "", "--build-arg BUILDER_IMAGE=docker.io/library/golang:1.26")
		w.deliver(image)
		for name, flags := range map[string]string{"plain": "", "store": "--store", "watch": "--watch"} {
			ns.apply(ns.inject(podOf(name, podSpec("client "+serverFor(t, old)+stay, "")), strings.Fields(flags+" --container=app --image="+image+" --ca="+sh.path("old.pem"))...))
			defer ns.awaitLog("connected", "pod/"+name)
		}
	})
}
