package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/trustbundle/installer/internal/kube/audit/judge"
	"github.com/trustbundle/installer/internal/test/testca"
)

// awaitStates waits until the audit gives these workloads these states.
func (ns namespace) awaitStates(want map[string]judge.State, flags ...string) {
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
		ns.Run("trustctl", "preview", "-n", ns.name, "--ca="+ca, "--wait=1m")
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
		ns.Inject(idle("current"), usualFlags("ca.pem")...),
		ns.Inject(idle("stale"), usualFlags("other.pem")...),
		idle("unwired"),
		strings.ReplaceAll(idle("skipped"), "{labels: {", "{labels: {trustbundle.github.io/inject: disabled, "),
		strings.ReplaceAll(ns.Inject(idle("failing"), usualFlags("ca.pem")...), pinOf(ca), pinOf(other)),
		strings.Replace(ns.Inject(idle("partial"), usualFlags("ca.pem")...), " containers: [", " containers: ["+container("late", "true"+stay)+", ", 1),
		ns.Inject(idle("secret"), "--from-secret=tls", "--unpinned", "--image="+installerImage),
		viaConfigMap("stranded", "--nvcf", "--container=app"),
		viaConfigMap("refusing", "--watch"),
		viaConfigMap("refusing-v1", "--nvcf", "--container=app", "--watch"),
	} {
		ns.apply(manifest)
	}
	const flag = "--ca=ca.pem"
	for _, name := range []string{"stranded", "refusing", "refusing-v1"} {
		ns.kubectl("rollout", "status", "deployment/"+name)
		ns.awaitStates(map[string]judge.State{name: judge.Current}, flag)
		ns.kubectl("patch", "configmap/"+name, "--patch",
			`{"data": {"nvcf-ca-bundle.pem": `+string(must(json.Marshal(other)))+`}}`)
	}
	ns.awaitStates(map[string]judge.State{
		"current": judge.Current,
		"stale":   judge.Stale,
		"unwired": judge.Unwired,
		"skipped": judge.Skipped,
		"failing": judge.Failing,
		"partial": judge.Partial,
		"secret":  judge.Current, "stranded": judge.Stranded, "refusing": judge.Failing, "refusing-v1": judge.Failing,
	}, flag)
	ns.awaitStates(map[string]judge.State{"secret": judge.Unknown})
	for _, format := range []string{"json", "yaml"} {
		ns.Feed(ns.kubectl("get", "pods,configmaps", "--output="+format)).Fails(`Deployment/stranded +1 +stranded`,
			"trustctl", "audit", flag, "-")
	}

	// Someone who may only list Pods is told what they did not see.
	ns.kubectl("create", "role", "pods", "--verb=list", "--resource=pods")
	ns.kubectl("create", "rolebinding", "pods", "--role=pods", "--serviceaccount="+ns.name+":default")
	limited := ns.asItsDefaultAccount()
	limited.Fails(`(?s)Deployment/stale.*not seen: configmaps, which needs the right to list configmaps: .*forbidden.*not seen: the logs`,
		"trustctl", "audit", "--context=test", "-n", ns.name, flag)
	limited.Fails("cannot list Pods", "trustctl", "audit")
}

// asItsDefaultAccount returns a shell whose kubectl has only the rights of that service account.
func (ns namespace) asItsDefaultAccount() shell {
	limited := ns.With("KUBECONFIG=" + ns.Write("limited", ns.Run("kubectl", "config", "view", "--raw")))
	limited.Run("kubectl", "config", "set-credentials", "test", "--token="+strings.TrimSpace(ns.kubectl("create", "token", "default")))
	return limited
}

func TestTheRolesInTheDocsAreEnoughForProof(t *testing.T) {
	ns := newNamespace(onNode(t), "roles", optIn)
	usePolicy(ns, "--ca="+ns.Write("ca.pem", testca.Root("Corp").PEM()))
	ns.apply(deploymentOf("web", podSpec("true"+stay, "")))
	ns.kubectl("rollout", "status", "deployment/web")
	_, roles, _ := strings.Cut(testca.ReadFile(t, repo, "docs/audit.md"), "# audit-roles.yaml\n")
	roles, _, _ = strings.Cut(roles, "```")
	keep(ns.shell, strings.ReplaceAll(roles, "namespace: team", "namespace: "+ns.name))
	account, limited := "--serviceaccount="+ns.name+":default", ns.asItsDefaultAccount()
	audit := []string{"trustctl", "audit", "-n", ns.name, "--ca=ca.pem"}

	keep(ns.shell, ns.kubectl("create", "clusterrolebinding", "reader", "--clusterrole=trustctl-audit", account, "--dry-run=client", "--output=yaml"))
	limited.Run(append(audit, "--allow-unseen", "--wait=1m")...)
	limited.Fails("hint: grant the rights to create pods there;", audit...)
	limited.Feed(limited.Run(append(audit, "--prometheus")...)).Run("promtool", "check", "metrics")

	ns.kubectl("create", "rolebinding", "trier", "--role=trustctl-dry-run", account)
	limited.Run(append(audit, "--wait=1m")...)
}

func TestThePreviewAndTheAuditTryEachWorkloadsOwnPod(t *testing.T) {
	sh := onNode(t)
	sh.Write("ca.pem", testca.Root("Corp").PEM())
	usePolicy(newNamespace(sh, "elsewhere", optIn), "--ca=ca.pem")
	ns := newNamespace(sh, "team")
	sized := func(memory string) string {
		return strings.Replace(podSpec("true"+stay, ""), "{name: app,", "{name: app, resources: {limits: {memory: "+memory+"}},", 1)
	}
	ns.apply(strings.Replace(deploymentOf("small", sized("32Mi")), "{name: small}", "{name: small, labels: {tier: web}}", 1))
	ns.apply(deploymentOf("large", sized("200Mi")))
	ns.apply(`{apiVersion: apps/v1, kind: StatefulSet, metadata: {name: db}, spec: {replicas: 0, selector: {matchLabels: {app: db}},
		volumeClaimTemplates: [{metadata: {name: data}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}],
		template: {metadata: {labels: {app: db}}, spec: ` +
		strings.Replace(sized("32Mi"), "{name: app,", "{name: app, volumeMounts: [{name: data, mountPath: /data}],", 1) + `}}}`)
	ns.kubectl("rollout", "status", "deployment")
	preview := []string{"trustctl", "preview", "-n", ns.name, "--ca=ca.pem"}
	audit := []string{"trustctl", "audit", "-n", ns.name, "--ca=ca.pem"}

	before := ns.kubectl("get", "pods", "--output=name")
	ns.Contains(words(ns.Run(preview...)), "Deployment/large yes yes", "StatefulSet/db yes yes", "CN=Corp", "3 workloads: 3 current")
	ns.Fails("no policy or webhook serves", append(preview, "--profile=misspelt")...)
	if after := ns.kubectl("get", "pods", "--output=name"); after != before {
		t.Errorf("the preview has left these Pods:\n%s", after)
	}
	// The selector matches the workload, and none of its Pods.
	ns.Run("kubectl", "label", "namespace", ns.name, optIn)
	ns.Fails(`Deployment/small +1 +unwired(?s:.*)1 workload`, append(audit, "--selector=tier=web")...)
	ns.kubectl("rollout", "restart", "deployment")
	ns.Run(append(audit, "--wait=2m")...)

	ns.apply(`{apiVersion: v1, kind: LimitRange, metadata: {name: l}, spec: {limits: [{type: Container, max: {memory: 100Mi}}]}}`)
	ns.AwaitOutput(`Deployment/large +1 +stranded.*\n.*would be refused: .*maximum memory(?s:.*)1 stranded, 2 current`, audit...)
	ns.Fails(`Deployment/large +\S+ +no `, preview...)
}
