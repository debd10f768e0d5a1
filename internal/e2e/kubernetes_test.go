package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/trustbundle/installer/internal/testca"
	"github.com/trustbundle/installer/trustbundle/inject"
)

func TestKubernetes(t *testing.T) {
	cluster := onNode(t)
	cluster.write("old.pem", testca.Root("Old").PEM())
	cluster.write("new.pem", testca.Root("New").PEM())
	workloads := testca.ReadFile(t, repo, "testdata/workloads.yaml")
	pod, _, _ := strings.Cut(workloads, "---\n")
	wired := func(sh shell, manifest string, flags ...string) shell {
		return sh.feed(sh.feed(manifest).run(append([]string{"trustctl", "inject", "--image=installer:1"}, flags...)...))
	}

	t.Run("every kind is accepted", func(t *testing.T) {
		ns := newNamespace(cluster.in(t), "kinds", "pod-security.kubernetes.io/enforce=privileged")
		sh := ns.shell
		for kind, group := range map[string]string{"Rollout": "workloads.example", "LeaderWorkerSet": "leaderworkerset.x-k8s.io"} {
			sh.feed(fmt.Sprintf(`{"apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition", "metadata": {"name": "%ss.%s"},
				"spec": {"group": "%[2]s", "scope": "Namespaced", "names": {"kind": %q, "plural": "%[1]ss"}, "versions": [{"name": "v1", "served": true, "storage": true,
				"schema": {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}}}]}}`, strings.ToLower(kind), group, kind)).run("kubectl", "apply", "-f-")
		}
		testca.Eventually(t, "the custom kinds", func() bool { return sh.try("kubectl", "get", "rollouts,leaderworkersets").code == 0 })
		if created := wired(sh, workloads, "--ca=old.pem").run("kubectl", "create", "-n", ns.name, "--validate=strict", "-f-"); strings.Count(created, "created") != 11 {
			t.Errorf("want a ConfigMap and ten workloads:\n%s", created)
		}
		// What the server has filled in is not taken for a difference.
		stored := sh.run("kubectl", "get", "-n", ns.name, "configmaps,pods,deployments,cronjobs", "-o=yaml")
		if again := wired(sh, stored, "--ca=old.pem").stdin; again != stored {
			t.Errorf("a second run changed the stored objects:\n%s", again)
		}
	})

	t.Run("restricted", func(t *testing.T) {
		ns := newNamespace(cluster.in(t), "restricted")
		sh := ns.shell
		create := []string{"kubectl", "create", "-n", ns.name, "--dry-run=server", "-o=jsonpath={.status.qosClass}", "-f-"}
		sh.feed(strings.Replace(pod, "runAsNonRoot: true", "runAsNonRoot: false", 1)).fails("violates PodSecurity", create...)
		sh.write("secret.yaml", "transportTLS: {trustBundle: {secretKeyRef: {name: tls}}, fingerprint: '"+pinOf(sh.read("old.pem"))+"'}")
		guaranteed := pod + "      resources: {limits: {cpu: 2, memory: 1Gi, nvidia.com/gpu: 1}}\n"
		for _, flags := range []string{"--ca=old.pem", "--ca=old.pem --watch --store", "--ca=old.pem --configmap-hash --run-as-user=none", "-f secret.yaml",
			"--ca=old.pem --all-containers --inline --keep-image-roots", "--ca=old.pem --all-containers --watch"} {
			sh.contains(wired(sh, guaranteed, strings.Fields(flags)...).run(create...), "Guaranteed")
		}
	})

	cluster.write("chart/Chart.yaml", "{apiVersion: v2, name: worker, version: 1.0.0}")
	cluster.write("chart/templates/deployment.yaml", testca.ReadFile(t, repo, "testdata/deployment.yaml"))
	cluster.write("plugin/plugin.yaml", "{apiVersion: v1, type: postrenderer/v1, name: trustctl, version: 1.0.0, runtime: subprocess, runtimeConfig: {platformCommand: [{command: trustctl}]}}")
	for _, helm := range []string{"helm", "helm4"} {
		t.Run(helm, func(t *testing.T) {
			sh := cluster.in(t).with("HELM_NAMESPACE=" + helm)
			if helm == "helm4" {
				sh.run(helm, "plugin", "install", "./plugin")
			}
			release := func(verb string, flags ...string) []string {
				args := []string{helm, verb, "worker", "./chart", "--create-namespace", "--post-renderer=trustctl", "--post-renderer-args=inject"}
				for _, flag := range flags {
					args = append(args, "--post-renderer-args="+flag)
				}
				return args
			}
			live := func() string {
				return sh.run("kubectl", "get", "-n", helm, "deployments,configmaps", "-o=jsonpath={..generation} {..args} {..fingerprint}")
			}
			oldPin, newPin := pinOf(sh.read("old.pem")), pinOf(sh.read("new.pem"))
			sh.run(release("install", "--ca=old.pem")...)
			sh.contains(live(), "1 [", oldPin+`"] `+oldPin)
			sh.run(release("upgrade", "--ca=new.pem")...)
			sh.contains(live(), "2 [", newPin+`"] `+newPin)
			// Helm 4 does not pass on what the post-renderer said.
			sh.fails("not an absolute path|exited with error", release("upgrade", "--ca=old.pem", "--mount-path=certs")...)
			sh.contains(live()+sh.run(helm, "status", "worker"), "2 [", newPin+`"] `+newPin, "STATUS: deployed", "REVISION: 2")

			sh.run(release("upgrade", "--ca=old.pem", "--configmap-hash")...)
			sh.run(release("upgrade", "--ca=new.pem", "--configmap-hash")...)
			sh.run(helm, "rollback", "worker")
			sh.contains(live(), oldPin+`"] `+oldPin)

			// Only one of two workloads spells out its namespace.
			sh.write("chart/templates/spelled.yaml", strings.Replace(sh.read("chart/templates/deployment.yaml"), "name: worker", "name: spelled\n  namespace: {{ .Release.Namespace }}", 1))
			defer os.RemoveAll(sh.path("chart/templates/spelled.yaml"))
			sh.run(helm, "uninstall", "worker")
			sh.run(release("install", "--ca=old.pem")...)
			sh.awaitOutput("2 workloads: 2 current", "sh", "-c", "kubectl get -n $0 deployments,configmaps -o json | trustctl audit -", helm)
			sh.run(helm, "uninstall", "worker")
		})
	}
}

func TestKustomizeFunction(t *testing.T) {
	sh, ca := newShell(t), testca.Root("CA").PEM()
	sh.write("ca.pem", ca)
	sh.write("deployment.yaml", testca.ReadFile(t, repo, "testdata/deployment.yaml"))
	sh.write("kustomization.yaml", "resources: [deployment.yaml]\nnamespace: workers\ntransformers: [trust.yaml]\n")
	sh.write("trust.yaml", `apiVersion: trustbundle.github.io/v1
kind: Inject
metadata:
  name: trust
  annotations:
    config.kubernetes.io/function: |
      exec: {path: trustctl, args: [inject, --ca, ca.pem]}
spec:
  transportTLS: {installedBundleMountPath: /nvcf/transport-tls}
`)
	out := sh.run("kustomize", "build", "--enable-alpha-plugins", "--enable-exec")
	sh.contains(out, "- "+pinOf(ca), "mountPath: /nvcf/transport-tls", "name: nvcf-transport-trust-bundle\n  namespace: workers")
}

// wirePod is all that a caller with a corev1.Pod needs.
func wirePod(injector *inject.Injector, pod *corev1.Pod) (*corev1.Pod, error) {
	raw, err := json.Marshal(pod)
	if err == nil {
		raw, err = injector.Apply(raw)
	}
	if err != nil {
		return nil, err
	}
	var wired corev1.Pod
	return &wired, json.Unmarshal(raw, &wired)
}

func TestWiringATypedPod(t *testing.T) {
	injector := must(inject.New(inject.Config{Bundle: bundleOf(testca.Root("CA").PEM())}))
	pod := must(wirePod(injector, &corev1.Pod{Spec: corev1.PodSpec{
		InitContainers: []corev1.Container{{Name: "init", Image: "init:1"}},
		Containers:     []corev1.Container{{Name: "llm-worker"}},
	}}))
	if c := pod.Spec.InitContainers[1]; c.Name != installer || c.Image != "init:1" || pod.Spec.Volumes[1].EmptyDir.Medium != corev1.StorageMediumMemory {
		t.Errorf("got %+v", pod.Spec)
	}
	if again := must(injector.Patch(must(json.Marshal(pod)))); len(again) > 0 {
		t.Errorf("a second run gives %s", must(json.Marshal(again)))
	}
}
