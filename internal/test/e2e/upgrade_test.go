package e2e

// These tests follow the changelog, from what earlier releases have left in a cluster.

import (
	"crypto/sha256"
	"fmt"
	"strings"
	"testing"

	"github.com/trustbundle/installer/internal/test/testca"
	"github.com/trustbundle/installer/internal/test/testshell"
)

// deliverRelease gives the node the images of an earlier release. It returns the directory of
// that release's programs, and the installer's image.
func deliverRelease(sh shell, number int) (programs, image string) {
	programs, w := buildRelease(sh, testshell.Releases()[number-1]), newWorkshop(sh.TB)
	image, trustctl := fmt.Sprint("registry.example/installer:", number), fmt.Sprint("registry.example/trustctl:", number)
	w.assemble(image, withRoots+"install -D -t usr/bin "+programs+installer, "--user=65532")
	w.assemble(trustctl, withRoots+"install -D -t usr/bin "+programs+"trustctl", "--user=65532", `--entrypoint=["/usr/bin/trustctl"]`)
	w.deliver(image, trustctl)
	return programs, image
}

func TestAnUpgradeFromEarlierReleases(t *testing.T) {
	sh, ca, old := onNode(t), testca.Root("Corp"), testca.Root("Old")
	sh.Write("ca.pem", ca.PEM())
	sh.Write("old.pem", old.PEM())
	oldSum := fmt.Sprintf("%x", sha256.Sum256(old.DER))
	last, lastInstallerImage := deliverRelease(sh, 4)
	third, thirdInstallerImage := deliverRelease(sh, 3)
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
		ns.Run("trustctl", "preview", "-n", ns.name, "--ca=ca.pem", "--distrust=old.pem", "--wait=1m")
		wantCurrent(ns)
		retirement := []string{"trustctl", "audit", "-n", ns.name, "--distrust=old.pem"}
		ns.Fails("1 unknown(?s:.*)rollout restart", retirement...)
		ns.kubectl("rollout", "restart", "deployment")
		ns.Run(append(retirement, "--wait=2m")...)
		wantCurrent(ns)
	}

	t.Run("the policy", func(t *testing.T) {
		ns := newNamespace(sh.In(t), "policy", optIn)
		keep(ns.shell, ns.Run(last+"trustctl", "policy", "--api-version=v1beta1", "--ca=ca.pem", "--distrust="+oldSum, "--image="+lastInstallerImage))
		upgradeAdmission(ns, func() { usePolicy(ns, "--ca=ca.pem", "--distrust=old.pem") })
	})

	t.Run("the chart", func(t *testing.T) {
		home, ns := newNamespace(sh.In(t), "home"), newNamespace(sh.In(t), "chart", optIn)
		t.Cleanup(func() {
			home.Run("helm", "uninstall", "trust")
			ns.awaitAdmission(installer, false)
		})
		home.Run("helm", "install", "trust", last+"../"+chart, "--wait", "--set-file=ca=ca.pem", "--set=distrust={"+oldSum+"}")
		upgradeAdmission(ns, func() {
			home.Run("helm", "upgrade", "trust", inRepo(chart), "--wait", "--reset-then-reuse-values", "--set-file=distrust=old.pem")
			home.await(`\A\S+ \S+\z`, "get", "pods", "--output=jsonpath={.items[*].metadata.name}")
		})
	})

	for record, wiredBy := range map[string]struct{ programs, image, flags string }{
		"v1": {last, lastInstallerImage, "--nvcf --container=app"},
		"v2": {third, thirdInstallerImage, "--all-containers"},
		"v3": {third, thirdInstallerImage, "--all-containers --additive --inline"},
		"v4": {last, lastInstallerImage, ""},
	} {
		t.Run("a manifest of "+record, func(t *testing.T) {
			t.Parallel()
			ns := newNamespace(sh.In(t), record)
			stored := ns.Feed(worker).Run(append([]string{wiredBy.programs + "trustctl", "inject", "--ca=ca.pem", "--image=" + wiredBy.image}, strings.Fields(wiredBy.flags)...)...)
			ns.apply(stored)
			ns.awaitLog("connected", "deployment/web")
			ns.apply(ns.Inject(stored, "--update", "--image="+installerImage))
			wantCurrent(ns)

			// With only the image raised, it works or says how to mend it.
			raised := newNamespace(ns.shell, record+"-raised")
			raised.apply(strings.ReplaceAll(stored, wiredBy.image, installerImage))
			if record == "v3" {
				raised.await("trustctl inject --update --image", "describe", "pods")
			} else {
				raised.awaitLog("connected", "deployment/web")
			}
			if record == "v4" {
				wantCurrent(raised)
			}
		})
	}
}
