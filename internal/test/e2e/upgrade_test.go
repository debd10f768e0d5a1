package e2e

// These tests follow the changelog, from what release 3 has left in a cluster.

import (
	"strings"
	"testing"

	"github.com/trustbundle/installer/internal/test/testca"
	"github.com/trustbundle/installer/internal/test/testshell"
)

const lastInstallerImage = "registry.example/installer:3"

func TestAnUpgradeFromRelease3(t *testing.T) {
	sh, ca := onNode(t), testca.Root("Corp")
	sh.Write("ca.pem", ca.PEM())
	last, w := buildRelease(sh, testshell.Releases()[2]), newWorkshop(t)
	w.assemble(lastInstallerImage, withRoots+"install -D -t usr/bin "+last+installer, "--user=65532")
	w.assemble("registry.example/trustctl:3", withRoots+"install -D -t usr/bin "+last+"trustctl", "--user=65532", `--entrypoint=["/usr/bin/trustctl"]`)
	w.deliver(lastInstallerImage, "registry.example/trustctl:3")
	// It would restart after a single handshake that fails.
	worker := deploymentOf("web", podSpec("while client "+serverFor(t, ca)+"; do sleep 0.2; done; exit 1", ""))

	wantCurrent := func(ns namespace) {
		ns.Helper()
		ns.Run("trustctl", "audit", "-n", ns.name, "--ca=ca.pem", "--wait=2m")
		ns.awaitLog("connected", "deployment/web")
		if events := ns.kubectl("get", "events", "--field-selector=reason=BackOff", "--output=name"); events != "" {
			ns.Errorf("a container has failed: %s", events)
		}
	}
	upgradeAdmission := func(ns namespace, upgrade func()) {
		ns.awaitAdmission(lastInstallerImage, true)
		ns.apply(worker)
		ns.awaitLog("connected", "deployment/web")
		upgrade()
		ns.Run("trustctl", "preview", "-n", ns.name, "--ca=ca.pem", "--wait=1m")
		ns.Fails("1 stale(?s:.*)rollout restart", "trustctl", "audit", "-n", ns.name)
		ns.kubectl("rollout", "restart", "deployment")
		wantCurrent(ns)
	}

	t.Run("the policy", func(t *testing.T) {
		ns := newNamespace(sh.In(t), "policy", optIn)
		keep(ns.shell, ns.Run(last+"trustctl", "policy", "--api-version=v1beta1", "--ca=ca.pem", "--image="+lastInstallerImage))
		upgradeAdmission(ns, func() { usePolicy(ns, "--ca=ca.pem") })
	})

	t.Run("the chart", func(t *testing.T) {
		home, ns := newNamespace(sh.In(t), "home"), newNamespace(sh.In(t), "chart", optIn)
		t.Cleanup(func() {
			home.Run("helm", "uninstall", "trust")
			ns.awaitAdmission(installer, false)
		})
		home.Run("helm", "install", "trust", last+"../"+chart, "--wait", "--set-file=ca=ca.pem")
		upgradeAdmission(ns, func() {
			home.Run("helm", "upgrade", "trust", inRepo(chart), "--wait", "--reset-then-reuse-values")
			home.await(`\A\S+ \S+\z`, "get", "pods", "--output=jsonpath={.items[*].metadata.name}")
		})
	})

	for record, flags := range map[string]string{"v1": "--container=app", "v2": "--all-containers", "v3": "--all-containers --additive --inline"} {
		t.Run("a manifest of "+record, func(t *testing.T) {
			t.Parallel()
			ns := newNamespace(sh.In(t), record)
			stored := ns.Feed(worker).Run(append([]string{last + "trustctl", "inject", "--ca=ca.pem", "--image=" + lastInstallerImage}, strings.Fields(flags)...)...)
			ns.apply(stored)
			ns.awaitLog("connected", "deployment/web")
			ns.apply(ns.Inject(stored, "--update", "--image="+installerImage))
			wantCurrent(ns)

			// With only the image raised, it works or says how to mend it.
			raised := newNamespace(ns.shell, record+"-raised")
			raised.apply(strings.ReplaceAll(stored, lastInstallerImage, installerImage))
			if record == "v3" {
				raised.await("trustctl inject --update --image", "describe", "pods")
			} else {
				raised.awaitLog("connected", "deployment/web")
			}
		})
	}
}
