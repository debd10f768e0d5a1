package e2e

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/trustbundle/installer/internal/test/testca"
)

// engineOnNode returns a command line of "trustctl engine". Its PATH leaves out the Buildah that the node has only by chance.
func engineOnNode(args string) []string {
	return world.node.Inside("sh", "-ec", "PATH=${PATH%%:/usr/sbin*} /tmp/trustctl engine "+args)
}

// wrapNode installs the wrapper on the node until the test ends. No other test may use the node meanwhile.
func wrapNode(sh shell, ca *testca.Cert) (report string) {
	sh.Helper()
	sh.Feed(sh.Run("cat", built("trustctl"))).Run(world.node.Inside("sh", "-ec", "cat >/tmp/trustctl; chmod 755 /tmp/trustctl")...)
	sh.Cleanup(func() { sh.Run(engineOnNode("uninstall")...) })
	return sh.Feed(ca.PEM()).Run(engineOnNode("install --ca=-")...)
}

func TestTheWrapperReachesTheNodesPods(t *testing.T) {
	sh, corp, team := onNode(t), testca.Root("Corp"), testca.Root("Team")
	sh.Contains(wrapNode(sh, corp), "containerd: a container saw the CAs")
	ns, reach := newNamespace(sh, "wrapped"), "client "+serverFor(t, corp)

	const failsOnce = "; [ -e /dev/shm/ran ] || { touch /dev/shm/ran; exit 1; }; echo again"
	ns.apply(podOf("plain", podSpec(reach+" || exit"+failsOnce+stay, "")))
	ns.apply(sh.Inject(podOf("wired", podSpec("client "+serverFor(t, team)+" && "+reach+stay, "")), usualFlags(sh.Write("team.pem", team.PEM()))...))
	sh.Feed(podOf("own", podSpec(reach+stay, ""))).AwaitOutput("created", "kubectl", "-n", "kube-system", "create", "-f-")
	t.Cleanup(func() { sh.Run("kubectl", "-n", "kube-system", "delete", "pod/own") })

	ns.awaitLog("connected\nagain", "plain")
	ns.awaitLog("connected\nconnected", "wired")
	namespace{sh, "kube-system"}.awaitLog("unknown authority", "own")
	ns.kubectl("exec", "plain", "--", "sh", "-ec", reach+"; test -s $NODE_EXTRA_CA_CERTS")
	if inits := ns.kubectl("get", "pod/plain", "--output=jsonpath={.spec.initContainers}"); inits != "" {
		t.Errorf("the Pod has the init containers %s", inits)
	}

	ns.kubectl(append([]string{"debug", "plain", "--profile=restricted", "--container=debugger", "--image=" + appImage, "--"}, strings.Fields(reach)...)...)
	ns.await("connected", "logs", "plain", "--container=debugger")

	var status struct{ Failures []json.RawMessage }
	sh.Check(json.Unmarshal([]byte(sh.Run(engineOnNode("status --json")...)), &status))
	if len(status.Failures) > 0 {
		t.Errorf("the wrapper has noted %s", status.Failures)
	}
}
