package e2e

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"github.com/trustbundle/installer/internal/test/testca"
)

// rewriteLikeAMesh adds a sidecar, and fills in the image "auto".
func rewriteLikeAMesh(script string) func([]byte) []byte {
	return func(raw []byte) []byte {
		var p corev1.Pod
		must(0, json.Unmarshal(raw, &p))
		var operations []string
		for i, c := range p.Spec.Containers {
			if c.Image == "auto" {
				operations = append(operations,
					fmt.Sprintf(`{"op": "replace", "path": "/spec/containers/%d/image", "value": %q}`, i, appImage))
				operations = append(operations,
					fmt.Sprintf(`{"op": "add", "path": "/spec/containers/%d/imagePullPolicy", "value": "Never"}`, i))
			}
		}
		if slices.ContainsFunc(p.Spec.Containers, func(c corev1.Container) bool { return c.Name == "added" }) {
			return []byte("[]")
		}
		sidecar := must(yaml.YAMLToJSON([]byte(container("added", script))))
		operations = append(operations, fmt.Sprintf(`{"op": "add", "path": "/spec/containers/-", "value": %s}`, sidecar))
		return []byte("[" + strings.Join(operations, ",") + "]")
	}
}

func TestTheAdditiveWiringComposes(t *testing.T) {
	sh, ca := onNode(t), testca.Root("Corp")
	sh.Write("ca.pem", ca.PEM())
	script := "client " + serverFor(t, ca) + stay
	tests := []struct {
		name  string
		use   func(namespace, ...string)
		flags []string
	}{
		{name: "policy", use: usePolicy},
		{name: "policy with an image volume", use: usePolicy, flags: []string{"--image-volume"}},
		{name: "webhook with an image volume", use: useWebhook, flags: []string{"--image-volume"}},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			ns := newNamespace(sh.In(t), test.name, optIn)
			ns.apply(`{apiVersion: v1, kind: LimitRange, metadata: {name: l}, spec: {limits: [{type: Container, min: {memory: 80Mi}, max: {cpu: 300m, memory: 99Mi}}]}}`)
			ns.apply(`{apiVersion: v1, kind: ResourceQuota, metadata: {name: q}, spec: {hard: {limits.cpu: 1200m, requests.memory: 400Mi}}}`)
			test.use(ns, append(test.flags, "--ca=ca.pem")...)
			addMutator(ns, "z-mesh", rewriteLikeAMesh(script))
			ns.awaitAdmission("nvcf-trust-for-added", true)

			ns.apply(deploymentOf("web", strings.ReplaceAll(podSpec(script, ""), appImage, "auto")))
			ns.awaitLog("connected", "deployment/web")
			ns.await("connected", "logs", "deployment/web", "--container=added")
			ns.await("Guaranteed", "get", "pods", "--output=jsonpath={.items[*].status.qosClass}")
			ns.AwaitOutput("1 workload: 1 current\n", "trustctl", "audit", "--ca=ca.pem", "-n", ns.name)

			pod := ns.kubectl("get", "pods", "--output=jsonpath={.items[0].metadata.name}")
			ns.kubectl("debug", pod, "--copy-to=copy", "--container=app", "--profile=restricted", "--", "sh", "-c", script)
			ns.awaitLog("connected", "pod/copy")
			ns.kubectl("delete", "resourcequota", "q") // It is full, and the clean-up tries one more Pod.
		})
	}
}

func TestAWiredPodCanBeResized(t *testing.T) {
	ns := newNamespace(onNode(t), "resize")
	ns.Write("ca.pem", testca.Root("Corp").PEM())
	sized := func(cpu string) string {
		return fmt.Sprintf(`"resources": {"requests": {"cpu": %q, "memory": "99Mi"}, "limits": {"cpu": %[1]q, "memory": "99Mi"}}`, cpu)
	}
	pod := strings.Replace(podOf("p", podSpec("echo up"+stay, "")), "{name: app,", "{name: app, "+sized("1300m")+",", 1)
	ns.apply(ns.Inject(pod, usualFlags("ca.pem")...))
	ns.awaitLog("up", "pod/p")
	ns.kubectl("patch", "pod/p", "--subresource=resize", `--patch={"spec": {"containers": [{"name": "app", `+sized("1100m")+`}]}}`)
	ns.AwaitOutput(ns.name+` +p +1100m`, "kubectl", "describe", "node")
}

func TestTheAuditSeesThatAdmissionHasGone(t *testing.T) {
	ns := newNamespace(onNode(t), "gone", optIn)
	usePolicy(ns, "--ca="+ns.Write("ca.pem", testca.Root("Corp").PEM()))
	ns.apply(deploymentOf("web", podSpec("true"+stay, "")))
	ns.kubectl("rollout", "status", "deployment/web")
	audit := []string{"trustctl", "audit", "--ca=ca.pem", "-n", ns.name}
	ns.Contains(ns.Run(append(audit, "--wait=2m", "--json")...), `"state":"current"`, `"installerVersions":["`)

	ns.Run("kubectl", "delete", "mutatingadmissionpolicies", "--all")
	ns.awaitAdmission(installer, false)
	ns.Fails(`Deployment/web .*stranded.*\n.*next Pod will not be wired`, audit...)
	ns.Fails("there is no namespace", "trustctl", "audit", "-n", "misspelt")
}

func TestAnInitContainerMakesTheSecretOfALaterOne(t *testing.T) {
	ns := newNamespace(onNode(t), "secret")
	ns.Write("ca.pem", testca.Root("Corp").PEM())
	asked := make(chan struct{}, 1)
	maker := container("maker", "wget -qO- http://"+plainServer(t, func(string) { asked <- struct{}{} })+"/")
	spec := strings.Replace(podSpec("echo $TOKEN"+stay, "initContainers: ["+maker+"],"), "{name: app,", "{name: app, envFrom: [{secretRef: {name: made}}],", 1)
	ns.apply(ns.Inject(podOf("p", spec), usualFlags("ca.pem")...))

	testca.Eventually(t, "the init container to run", func() bool { return len(asked) > 0 })
	ns.kubectl("create", "secret", "generic", "made", "--from-literal=TOKEN=granted")
	ns.awaitLog("granted", "pod/p")
	if r := ns.Try("kubectl", "-n", ns.name, "logs", "p"); r.Stdout != "granted\n" || r.Stderr != "" {
		t.Errorf("with no container named, kubectl prints %q and %q", r.Stdout, r.Stderr)
	}
}

func TestAPodThatFittedItsQuotaStillFits(t *testing.T) {
	ns, ca := newNamespace(onNode(t), "small", optIn), testca.Root("Corp")
	usePolicy(ns, "--ca="+ns.Write("ca.pem", ca.PEM()))
	ns.apply(`{apiVersion: v1, kind: ResourceQuota, metadata: {name: q}, spec: {hard: {limits.cpu: 100m, limits.memory: 16Mi, pods: 1}}}`)
	ns.await("16Mi", "get", "resourcequota/q", "--output=jsonpath={.status.hard}")
	defer ns.kubectl("delete", "resourcequota", "q") // The clean-up tries one more Pod.
	spec := podSpec("client "+serverFor(t, ca)+stay, "")
	ns.apply(deploymentOf("web", strings.Replace(spec, "{name: app,", "{name: app, resources: {limits: {cpu: 100m, memory: 16Mi}},", 1)))
	ns.awaitLog("connected", "deployment/web")
	// Its own Pod merely fills the quota.
	ns.Run("trustctl", "audit", "--ca=ca.pem", "-n", ns.name, "--wait=1m")
}
