package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/trustbundle/installer/internal/kube/audit"
	"github.com/trustbundle/installer/internal/test/testca"
)

// awaitStates waits until the audit gives these workloads these states.
func (ns namespace) awaitStates(want map[string]audit.State, flags ...string) {
	ns.Helper()
	for name, state := range want {
		ns.AwaitOutput(fmt.Sprintf(`"name":%q,"pods":[1-9],"state":%q`, name, state),
			append([]string{"trustctl", "audit", "--json", "-n", ns.name}, flags...)...)
	}
}

func TestARotationWithTheAuditAsItsGate(t *testing.T) {
	ns, old, next := newNamespace(onNode(t), "rotation"), testca.Root("Old"), testca.Root("Next")
	ns.Write("old.pem", old.PEM())
	ns.Write("both.pem", old.PEM()+next.PEM())
	ns.Write("next.pem", next.PEM())
	var serving atomic.Pointer[testca.Cert]
	var successes, failures atomic.Int64
	serving.Store(leafForPods(old))
	server := serveToNode(t, http.NotFoundHandler(), serving.Load)
	// The client reports over plain HTTP.
	counter := plainServer(t, func(path string) {
		if path == "/ok" {
			successes.Add(1)
		} else {
			failures.Add(1)
		}
	})
	script := fmt.Sprintf(`trap exit TERM
		while sleep 0.1; do
			[ -n "$SSL_CERT_FILE" ] || continue
			client %s && result=ok || result=failed
			wget -qO- http://%s/$result
		done`, server, counter)
	// With no grace period, a Pod would vanish from the audit while it still runs.
	ns.apply(strings.Replace(deploymentOf("client", podSpec(script, "")), "Seconds: 0", "Seconds: 30", 1))
	ns.kubectl("rollout", "status", "deployment/client")

	// The Pod is older than the label.
	ns.Run("kubectl", "label", "namespace", ns.name, optIn)
	usePolicy(ns, "--ca=old.pem")
	step := func(ca, state string) {
		t.Helper()
		ns.Feed(ns.Run("trustctl", "policy", "--api-version=v1beta1", "--image="+installerImage, "--ca="+ca)).Run("kubectl", "apply", "-f-")
		ns.awaitAdmission(pinOf(ns.Read(ca)), true)
		r := ns.Try("trustctl", "audit", "-n", ns.name, "--ca="+ca)
		_, commands, _ := strings.Cut(r.Stdout, "To mend them:")
		if r.Code != 1 || !strings.Contains(r.Stdout, "1 workload: 1 "+state) || commands == "" {
			t.Fatalf("exit %d:\n%s%s", r.Code, r.Stdout, r.Stderr)
		}
		ns.Run("sh", "-ec", commands)
		ns.Run("trustctl", "audit", "-n", ns.name, "--ca="+ca, "--wait=2m")
	}
	keepsConnecting := func() {
		before := successes.Load()
		testca.Eventually(t, "more handshakes", func() bool { return successes.Load() > before+5 })
	}
	step("old.pem", "unwired")
	keepsConnecting()
	step("both.pem", "stale")
	serving.Store(leafForPods(next))
	keepsConnecting()
	step("next.pem", "stale")
	keepsConnecting()
	if failures.Load() > 0 {
		t.Errorf("%d handshakes failed", failures.Load())
	}
	serving.Store(leafForPods(old))
	testca.Eventually(t, "the old CA to be refused", func() bool { return failures.Load() > 0 })
}

func TestTheAuditSeesEachState(t *testing.T) {
	ns, ca, other := newNamespace(onNode(t), "states"), testca.Root("Corp").PEM(), testca.Root("Other").PEM()
	ns.Write("ca.pem", ca)
	ns.Write("other.pem", other)
	idle := func(name string) string { return deploymentOf(name, podSpec("true"+stay, "")) }
	viaConfigMap := func(name string, flags ...string) string {
		return ns.Inject(idle(name), append(flags, "--ca=ca.pem", "--image="+installerImage, "--configmap-name="+name)...)
	}
	ns.apply(`{apiVersion: v1, kind: Secret, metadata: {name: tls}, stringData: {ca.crt: ` + string(must(json.Marshal(ca))) + `}}`)
	for _, manifest := range []string{
		ns.Inject(idle("current"), allInline("ca.pem")...),
		ns.Inject(idle("stale"), allInline("other.pem")...),
		idle("unwired"),
		strings.ReplaceAll(idle("skipped"), "{labels: {", "{labels: {trustbundle.github.io/inject: disabled, "),
		strings.ReplaceAll(ns.Inject(idle("failing"), allInline("ca.pem")...), pinOf(ca), pinOf(other)),
		strings.Replace(ns.Inject(idle("partial"), allInline("ca.pem")...), " containers: [", " containers: ["+container("late", "true"+stay)+", ", 1),
		ns.Inject(idle("secret"), "--from-secret=tls", "--unpinned", "--all-containers", "--image="+installerImage),
		viaConfigMap("stranded", "--container=app"),
		viaConfigMap("refusing", "--all-containers", "--watch"),
		viaConfigMap("refusing-v1", "--container=app", "--watch"),
	} {
		ns.apply(manifest)
	}
	const flag = "--ca=ca.pem"
	for _, name := range []string{"stranded", "refusing", "refusing-v1"} {
		ns.kubectl("rollout", "status", "deployment/"+name)
		ns.awaitStates(map[string]audit.State{name: audit.Current}, flag)
		ns.kubectl("patch", "configmap/"+name, "--patch",
			`{"data": {"nvcf-ca-bundle.pem": `+string(must(json.Marshal(other)))+`}}`)
	}
	ns.awaitStates(map[string]audit.State{
		"current": audit.Current,
		"stale":   audit.Stale,
		"unwired": audit.Unwired,
		"skipped": audit.Skipped,
		"failing": audit.Failing,
		"partial": audit.Partial,
		"secret":  audit.Current, "stranded": audit.Stranded, "refusing": audit.Failing, "refusing-v1": audit.Failing,
	}, flag)
	ns.awaitStates(map[string]audit.State{"secret": audit.Unknown})
	for _, format := range []string{"json", "yaml"} {
		ns.Feed(ns.kubectl("get", "pods,configmaps", "--output="+format)).Fails(`Deployment/stranded +1 +stranded`,
			"trustctl", "audit", flag, "-")
	}

	// Someone who may only list Pods is told what they did not see.
	ns.kubectl("create", "role", "pods", "--verb=list", "--resource=pods")
	ns.kubectl("create", "rolebinding", "pods", "--role=pods", "--serviceaccount="+ns.name+":default")
	limited := ns.With("KUBECONFIG=" + ns.Write("limited", ns.Run("kubectl", "config", "view", "--raw")))
	limited.Run("kubectl", "config", "set-credentials", "test",
		"--token="+strings.TrimSpace(ns.kubectl("create", "token", "default")))
	limited.Fails(`(?s)Deployment/stale.*not seen: configmaps: .*forbidden.*not seen: the logs`, "trustctl",
		"audit", "--context=test", "-n", ns.name, flag)
	limited.Fails("cannot list Pods", "trustctl", "audit")
}
