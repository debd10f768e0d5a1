package e2e

import (
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/trustbundle/installer/internal/test/testca"
)

const chart = "charts/trustbundle-injector"

func chartArgs(verb, ca string) []string {
	return []string{"helm", verb, "trust", inRepo(chart), "--wait", "--timeout=3m", "--set-file=ca=" + ca,
		"--set=image.repository=elsewhere.example/trustctl,installer.image.repository=elsewhere.example/installer,mirror=registry.example"}
}

// reachesTheServer has a Deployment, a CronJob and a Helm hook call from both kinds of container.
func reachesTheServer(ns namespace, server string) {
	ns.Helper()
	call := "client " + server
	job := "{template: {metadata: {labels: {app: job}}, spec: " + podSpec(call,
		"restartPolicy: Never, initContainers: ["+container("first", call)+"],") + "}, backoffLimit: 0}"
	ns.Write("app/Chart.yaml", "{apiVersion: v2, name: app, version: 1.0.0}")
	ns.Write("app/templates/all.yaml", deploymentOf("web", podSpec(call+stay, "initContainers: ["+container("first", call)+"],"))+
		"---\napiVersion: batch/v1\nkind: CronJob\nmetadata: {name: cron}\nspec: {schedule: '0 0 1 1 *', jobTemplate: {spec: "+job+"}}\n"+
		"---\napiVersion: batch/v1\nkind: Job\nmetadata: {name: hook, annotations: {helm.sh/hook: pre-install}}\nspec: "+job+"\n")
	ns.Run("helm", "install", "app", "./app", "--timeout=2m") // which fails if the hook does
	ns.kubectl("create", "job", "now", "--from=cronjob/cron")
	ns.await("Complete", "get", "job/now", "--output=jsonpath={.status.conditions[*].type}")
	ns.awaitLog("connected", "deployment/web")
}

// onlyOptedInPodsAreWired checks the selectors, with admission in place for team.
func onlyOptedInPodsAreWired(team namespace) {
	plain, refusing := newNamespace(team.shell, "plain"), newNamespace(team.shell, "refusing",
		"trustbundle.github.io/inject=disabled")
	for _, tc := range []struct {
		ns    namespace
		label string
		wired bool
	}{
		{team, "", true}, {team, "enabled", true}, {team, "disabled", false}, {plain, "", false}, {plain, "enabled", true},
		{refusing, "enabled", false}, {namespace{team.shell, "kube-system"}, "enabled", false},
	} {
		p, _ := tc.ns.admit(strings.Replace(podOf("p", podSpec("true", "")), "labels: {",
			`labels: {trustbundle.github.io/inject: "`+tc.label+`", `, 1))
		if wired := len(p.Spec.InitContainers) > 0; wired != tc.wired {
			team.Errorf("%s, label %q: wired is %v", tc.ns.name, tc.label, wired)
		}
	}
	// What trustctl inject has wired stays as it is.
	other := team.Write("other.pem", testca.Root("Other").PEM())
	p, _ := team.admit(team.Inject(podOf("p", podSpec("true", "")), usualFlags(other)...))
	team.Contains(fmt.Sprint(p.Spec.InitContainers[0].Args), pinOf(team.Read("other.pem")))
}

func TestThePolicyWiresANamespace(t *testing.T) {
	team, ca := newNamespace(onNode(t), "team", optIn), testca.Root("Corp")
	usePolicy(team, "--ca="+team.Write("ca.pem", ca.PEM()))
	reachesTheServer(team, serverFor(t, ca))
	onlyOptedInPodsAreWired(team)
}

func TestTheChart(t *testing.T) {
	sh, old, next := onNode(t), testca.Root("Old"), testca.Root("Next")
	sh.Write("old.pem", old.PEM())
	sh.Write("both.pem", old.PEM()+next.PEM())
	sh.Run("helm4", "lint", "--strict", inRepo(chart), "--set-file=ca=old.pem", "--set=certManager.enabled=true")

	home, team := newNamespace(sh, "home", optIn), newNamespace(sh, "team", optIn)
	t.Cleanup(func() { home.Try("helm", "uninstall", "trust") })
	home.Run(chartArgs("install", "old.pem")...)
	team.awaitAdmission(installer, true)
	server := serverFor(t, old)
	reachesTheServer(team, server)
	onlyOptedInPodsAreWired(team)

	// A rotation and a restart, while Pods are being created.
	const deployment = "deployment/trust-trustbundle-injector"
	certificate := func() string {
		return home.kubectl("get", "secret/trust-trustbundle-injector", "--output=jsonpath={.data}")
	}
	before, done := certificate(), make(chan struct{})
	var creating sync.WaitGroup
	created := 0
	creating.Go(func() {
		for i := 0; ; i++ {
			select {
			case <-done:
				return
			case <-time.After(100 * time.Millisecond):
			}
			args := []string{"kubectl", "-n", team.name, "create", "--output=json", "-f-", "--dry-run=server"}
			if i%6 == 0 { // the node could not start them all
				args, created = args[:len(args)-1], created+1
			}
			manifest := strings.Replace(
				podOf(fmt.Sprint("p", i), podSpec("client "+server, "restartPolicy: Never,")),
				"labels: {",
				"labels: {batch: during, ",
				1,
			)
			if r := team.Feed(manifest).Try(args...); r.Code != 0 || !strings.Contains(r.Stdout, installer) {
				t.Errorf("Pod %d was refused or not wired: %s", i, r.Stderr)
			}
		}
	})
	stop := sync.OnceFunc(func() { close(done); creating.Wait() })
	defer stop()
	home.Run(chartArgs("upgrade", "both.pem")...)
	home.kubectl("rollout", "restart", deployment)
	home.kubectl("rollout", "status", deployment)
	home.await(`\A\S+ \S+\z`, "get", "pods", "--output=jsonpath={.items[*].metadata.name}")
	stop()
	team.await(fmt.Sprintf(`\A(Succeeded ?){%d}\z`, created), "get", "pods", "--selector=batch=during",
		"--output=jsonpath={.items[*].status.phase}")
	team.awaitAdmission(pinOf(sh.Read("both.pem")), true)
	if certificate() != before {
		t.Error("the upgrade changed the webhook's certificate")
	}

	// An upgrade keeps the other values, and the test sees a wrong tag.
	upgrade := []string{"helm", "upgrade", "trust", inRepo(chart), "--wait", "--reset-then-reuse-values"}
	home.Run(append(upgrade, "--set=slots=5,port=10250")...)
	home.await(`\A\S+ \S+\z`, "get", "pods", "--output=jsonpath={.items[*].metadata.name}")
	team.awaitAdmission("--slots=5", true)
	home.Run("helm", "test", "trust", "--timeout=2m")
	// It also sees that the system's store has not gained the CAs, as under a runtime that follows no link.
	home.Run(append(upgrade, "--set=withoutDirs={/etc/ssl},testNamespace="+team.name)...)
	home.await(`\A\S+ \S+\z`, "get", "pods", "--output=jsonpath={.items[*].metadata.name}")
	home.Fails("failed", "helm", "test", "trust", "--timeout=1m")
	home.Run(append(upgrade, "--set=installer.image.tag=misspelt")...)
	home.await(`\A\S+ \S+\z`, "get", "pods", "--output=jsonpath={.items[*].metadata.name}")
	home.Fails("timed out|deadline", "helm", "test", "trust", "--timeout=8s")

	// With the webhook down, only Pods that opted in wait.
	home.kubectl("scale", deployment, "--replicas=0")
	home.await("No resources", "get", "pods")
	team.Feed(podOf("p", podSpec("true", ""))).Fails("failed calling webhook", "kubectl", "-n", team.name, "create", "-f-")
	home.admit(podOf("p", podSpec("true", "")))
	newNamespace(sh, "other").admit(podOf("p", podSpec("true", "")))

	home.Run("helm", "uninstall", "trust")
	team.awaitAdmission(installer, false)
	team.Contains(team.kubectl("exec", "deployment/web", "--container=app", "--", "client", server), "connected")
}

func TestAllNamespacesLetsAClusterStartWithTheWebhookDown(t *testing.T) {
	sh := onNode(t)
	sh.Write("ca.pem", testca.Root("Corp").PEM())
	home, plain := newNamespace(sh, "home"), newNamespace(sh, "plain")
	plain.apply(deploymentOf("web", podSpec("true"+stay, "")))
	plain.kubectl("rollout", "status", "deployment/web")
	t.Cleanup(func() {
		home.Run("helm", "uninstall", "trust")
		plain.awaitAdmission(installer, false)
	})
	home.Run(append(chartArgs("install", "ca.pem"), "--set=allNamespaces=true,replicas=1")...)

	plain.Run("trustctl", "preview", "-n", plain.name, "--ca=ca.pem", "--wait=1m")
	plain.Fails(`1 unwired(?s:.*)kubectl rollout restart`, "trustctl", "audit", "-n", plain.name, "--ca=ca.pem")
	plain.kubectl("rollout", "restart", "deployment/web")
	plain.Run("trustctl", "audit", "-n", plain.name, "--ca=ca.pem", "--wait=2m")
	home.Contains(home.Run("trustctl", "audit", "-n", home.name), "1 skipped")

	const deployment = "deployment/trust-trustbundle-injector"
	home.kubectl("scale", deployment, "--replicas=0")
	home.await("No resources", "get", "pods")
	pod := podOf("p", podSpec("true", ""))
	plain.Feed(pod).Fails("failed calling webhook", "kubectl", "-n", plain.name, "create", "-f-")
	plain.Fails("stranded(?s:.*)failed calling webhook", "trustctl", "audit", "-n", plain.name)
	namespace{sh, "kube-system"}.admit(pod)
	for _, class := range []string{"system-node-critical", "system-cluster-critical"} {
		plain.admit(podOf("p", podSpec("true", "priorityClassName: "+class+",")))
	}
	home.kubectl("scale", deployment, "--replicas=1")
	plain.awaitAdmission(installer, true)
}
