package e2e

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/trustbundle/installer/internal/test/testca"
)

// definitionOf returns a CustomResourceDefinition that takes any fields.
func definitionOf(kind, group string) string {
	return fmt.Sprintf(`apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: %[1]s.%[2]s}
spec:
  group: %[2]s
  scope: Namespaced
  names: {kind: %[3]s, plural: %[1]s}
  versions:
    - name: v1
      served: true
      storage: true
      schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}
`, strings.ToLower(kind)+"s", group, kind)
}

// helm4Plugin makes trustctl a post-renderer of Helm 4, which takes only plugins.
const helm4Plugin = `apiVersion: v1
type: postrenderer/v1
name: trustctl
version: 1.0.0
runtime: subprocess
runtimeConfig: {platformCommand: [{command: trustctl}]}
`

func TestKubernetes(t *testing.T) {
	cluster := onNode(t)
	cluster.Write("old.pem", testca.Root("Old").PEM())
	cluster.Write("new.pem", testca.Root("New").PEM())
	workloads := testca.ReadFile(t, repo, "testdata/workloads.yaml")
	pod, _, _ := strings.Cut(workloads, "---\n")
	wired := func(sh shell, manifest string, flags ...string) shell {
		return sh.Feed(sh.Feed(manifest).Run(append([]string{"trustctl", "inject", "--image=installer:1"}, flags...)...))
	}

	t.Run("every kind is accepted", func(t *testing.T) {
		ns := newNamespace(cluster.In(t), "kinds", "pod-security.kubernetes.io/enforce=privileged")
		sh := ns.shell
		sh.Feed(definitionOf("Rollout", "workloads.example")).Run("kubectl", "apply", "-f-")
		sh.Feed(definitionOf("LeaderWorkerSet", "leaderworkerset.x-k8s.io")).Run("kubectl", "apply", "-f-")
		testca.Eventually(t, "the custom kinds", func() bool {
			return sh.Try("kubectl", "get", "rollouts,leaderworkersets").Code == 0
		})
		created := wired(sh, workloads, "--nvcf", "--ca=old.pem").Run("kubectl", "create", "-n", ns.name, "--validate=strict", "-f-")
		if strings.Count(created, "created") != 11 {
			t.Errorf("want a ConfigMap and ten workloads:\n%s", created)
		}
		// What the server has filled in is not taken for a difference.
		stored := sh.Run("kubectl", "get", "-n", ns.name, "configmaps,pods,deployments,cronjobs", "-o=yaml")
		if again := wired(sh, stored, "--nvcf", "--ca=old.pem").Stdin; again != stored {
			t.Errorf("a second run changed the stored objects:\n%s", again)
		}
	})

	t.Run("restricted", func(t *testing.T) {
		ns := newNamespace(cluster.In(t), "restricted")
		sh := ns.shell
		create := []string{"kubectl", "create", "-n", ns.name, "--dry-run=server", "-o=jsonpath={.status.qosClass}", "-f-"}
		sh.Feed(strings.Replace(pod, "runAsNonRoot: true", "runAsNonRoot: false", 1)).Fails("violates PodSecurity", create...)
		sh.Write(
			"secret.yaml",
			"transportTLS: {trustBundle: {secretKeyRef: {name: tls}}, fingerprint: '"+pinOf(sh.Read("old.pem"))+"'}",
		)
		guaranteed := pod + "      resources: {limits: {cpu: 2, memory: 1Gi, nvidia.com/gpu: 1}}\n"
		for _, flags := range []string{
			"--ca=old.pem",
			"--ca=old.pem --nvcf",
			"--ca=old.pem --nvcf --watch --store",
			"--ca=old.pem --configmap-hash --run-as-user=none",
			"-f secret.yaml",
			"--ca=old.pem --image-volume",
			"--ca=old.pem --watch",
		} {
			sh.Contains(wired(sh, guaranteed, strings.Fields(flags)...).Run(create...), "Guaranteed")
		}
	})

	cluster.Write("chart/Chart.yaml", "{apiVersion: v2, name: worker, version: 1.0.0}")
	cluster.Write("chart/templates/deployment.yaml", testca.ReadFile(t, repo, "testdata/deployment.yaml"))
	cluster.Write("plugin/plugin.yaml", helm4Plugin)
	for _, helm := range []string{"helm", "helm4"} {
		t.Run(helm, func(t *testing.T) {
			sh := cluster.In(t).With("HELM_NAMESPACE=" + helm)
			if helm == "helm4" {
				sh.Run(helm, "plugin", "install", "./plugin")
			}
			release := func(verb string, flags ...string) []string {
				args := []string{helm, verb, "worker", "./chart", "--create-namespace", "--post-renderer=trustctl"}
				for _, flag := range append([]string{"inject"}, flags...) {
					args = append(args, "--post-renderer-args="+flag)
				}
				return args
			}
			live := func() string {
				return sh.Run("kubectl", "get", "-n", helm, "deployments,configmaps", "-o=jsonpath={..generation} {..args} {..fingerprint}")
			}
			oldPin, newPin := pinOf(sh.Read("old.pem")), pinOf(sh.Read("new.pem"))
			sh.Run(release("install", "--ca=old.pem")...)
			sh.Contains(live(), "1 [", oldPin+`"] `+oldPin)
			sh.Run(release("upgrade", "--ca=new.pem")...)
			sh.Contains(live(), "2 [", newPin+`"] `+newPin)
			// Helm 4 does not pass on what the post-renderer said.
			sh.Fails("not an absolute path|exited with error", release("upgrade", "--ca=old.pem", "--mount-path=certs")...)
			sh.Contains(live()+sh.Run(helm, "status", "worker"), "2 [", newPin+`"] `+newPin, "STATUS: deployed", "REVISION: 2")

			sh.Run(release("upgrade", "--ca=old.pem", "--configmap-hash")...)
			sh.Run(release("upgrade", "--ca=new.pem", "--configmap-hash")...)
			sh.Run(helm, "rollback", "worker")
			sh.Contains(live(), oldPin+`"] `+oldPin)

			// Only one of two workloads spells out its namespace.
			const spelled = "name: spelled\n  namespace: {{ .Release.Namespace }}"
			template := sh.Read("chart/templates/deployment.yaml")
			sh.Write("chart/templates/spelled.yaml", strings.Replace(template, "name: worker", spelled, 1))
			defer os.RemoveAll(sh.Path("chart/templates/spelled.yaml"))
			sh.Run(helm, "uninstall", "worker")
			sh.Run(release("install", "--ca=old.pem")...)
			const audit = "kubectl get -n $0 deployments,configmaps -o json | trustctl audit -"
			sh.AwaitOutput("2 workloads: 2 current", "sh", "-c", audit, helm)
			sh.Run(helm, "uninstall", "worker")
		})
	}
}

func TestKustomizeFunction(t *testing.T) {
	sh, ca := newShell(t), testca.Root("CA").PEM()
	sh.Write("ca.pem", ca)
	sh.Write("deployment.yaml", testca.ReadFile(t, repo, "testdata/deployment.yaml"))
	sh.Write("kustomization.yaml", "resources: [deployment.yaml]\nnamespace: workers\ntransformers: [trust.yaml]\n")
	sh.Write("trust.yaml", `apiVersion: trustbundle.github.io/v1
kind: Inject
metadata:
  name: trust
  annotations:
    config.kubernetes.io/function: |
      exec: {path: trustctl, args: [inject, --ca, ca.pem]}
spec:
  transportTLS: {installedBundleMountPath: /nvcf/transport-tls}
`)
	out := sh.Run("kustomize", "build", "--enable-alpha-plugins", "--enable-exec")
	sh.Contains(out, "- "+pinOf(ca), "mountPath: /nvcf/transport-tls", "name: nvcf-transport-trust-bundle\n  namespace: workers")
}
