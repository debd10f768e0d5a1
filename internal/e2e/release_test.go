package e2e

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/trustbundle/installer/internal/testca"
)

// buildFirstRelease takes it from git history into "first", and returns the directory of its programs.
func buildFirstRelease(sh shell) string {
	sh.Run("sh", "-ec", `mkdir first; git -C "$0" archive $1 | tar -xC first; make -C first build`, inRepo(""), firstRelease)
	return sh.Path("first/bin") + "/"
}

func TestPromisesOfTheFirstRelease(t *testing.T) {
	sh, old, next := newShell(t), testca.Root("Old"), testca.Root("Next")
	buildFirstRelease(sh)
	sh.Write("old.pem", old.PEM())
	sh.Write("next.pem", next.PEM())
	sh.Write("system.pem", testca.Root("System").PEM())
	workloads := testca.ReadFile(t, repo, "testdata/workloads.yaml")

	t.Run("the Go API", func(t *testing.T) {
		sh := sh.In(t)
		sh.Cd(".").Run("go", "build", "-o", sh.Path("apidiff"), "golang.org/x/exp/cmd/apidiff")
		sh.Cd(sh.Path("first")).Run(sh.Path("apidiff"), "-m", "-w", sh.Path("first.api"), module)
		changes := sh.Cd(inRepo("")).Run(sh.Path("apidiff"), "-m", sh.Path("first.api"), module)
		sh.Contains(changes, "Loader: added")
		if strings.Contains(changes, "Incompatible") {
			t.Error(changes)
		}
	})

	t.Run("its outputs are taken over", func(t *testing.T) {
		sh := sh.In(t)
		for output, bundle := range map[string]string{"--output-bundle=out.crt": "out.crt", "--output-dir=store": "store/ca-certificates.crt"} {
			flags := []string{"--system-bundle=system.pem", output}
			sh.Run(append([]string{"first/bin/" + installer, "--trust-bundle=old.pem"}, flags...)...)
			sh.Contains(sh.Run(append([]string{installer, "--trust-bundle=old.pem"}, flags...)...), "(unchanged)")
			sh.Run(append([]string{installer, "--trust-bundle=next.pem"}, flags...)...)
			if sh.Read(bundle) != string(bundleOf(sh.Read("system.pem")+next.PEM()).PEM()) {
				t.Errorf("%s holds another bundle", bundle)
			}
			sh.Contains(sh.Run(append([]string{"first/bin/" + installer, "--trust-bundle=next.pem"}, flags...)...), "(unchanged)")
		}
	})

	t.Run("its flags give its Pods", func(t *testing.T) {
		sh := sh.In(t)
		sh.Write("secret.yaml", "transportTLS: {trustBundleKey: own.pem, trustBundle: {secretKeyRef: {name: tls}}, fingerprint: '"+pinOf(old.PEM())+"'}")
		for _, text := range []string{
			"--ca=old.pem", "--ca=old.pem --store --mount-path=/tls --image-pull-secret=a --run-as-user=7", "--ca=old.pem --watch --container=init --container=llm-worker",
			"--ca=old.pem --configmap-hash --configmap-name=own --run-as-user=none", "-f secret.yaml",
		} {
			flags := append(strings.Fields(text), "--image=installer:1")
			theirs := sh.Feed(workloads).Run(append([]string{"first/bin/trustctl", "inject"}, flags...)...)
			rotated := sh.Feed(theirs).Run(append([]string{"first/bin/trustctl", "inject"}, strings.Fields(strings.NewReplacer("old.pem", "next.pem", "-f secret.yaml", "--ca=next.pem").Replace(text)+" --image=installer:1")...)...)
			for what, pair := range map[string][2]string{
				"wiring":       {theirs, sh.Inject(workloads, flags...)},
				"a second run": {theirs, sh.Inject(theirs, flags...)},
				"an update":    {theirs, sh.Inject(theirs, "--update")},
				"a rotation":   {rotated, sh.Inject(theirs, "--update", "--ca=next.pem")},
				"unwiring":     {sh.Feed(theirs).Run("first/bin/trustctl", "inject", "-f", sh.Write("system.yaml", "transportTLS: {trustMode: system}")), sh.Inject(theirs, "--remove")},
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
		w.build(sh.Path("first"), image, "", "--build-arg BUILDER_IMAGE=docker.io/library/golang:1.26")
		w.deliver(image)
		for name, flags := range map[string]string{"plain": "", "store": "--store", "watch": "--watch"} {
			ns.apply(ns.Inject(podOf(name, podSpec("client "+serverFor(t, old)+stay, "")), strings.Fields(flags+" --container=app --image="+image+" --ca="+sh.Path("old.pem"))...))
			defer ns.awaitLog("connected", "pod/"+name)
		}
	})
}
