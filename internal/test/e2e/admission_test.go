package e2e

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	admissionv1 "k8s.io/api/admission/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"github.com/trustbundle/installer/internal/test/e2e/node"
	"github.com/trustbundle/installer/internal/test/testca"
	"github.com/trustbundle/installer/internal/test/testpods"
)

// awaitAdmission waits until what a new Pod of the namespace gets has, or lacks, some text.
func (ns namespace) awaitAdmission(text string, has bool) {
	ns.Helper()
	testca.Eventually(ns, "admission to change", func() bool {
		r := ns.Feed(podOf("probe", podSpec("true", ""))).Try("kubectl", "-n", ns.name, "create",
			"--dry-run=server", "--output=json", "-f-")
		return r.Code == 0 && strings.Contains(r.Stdout, text) == has
	})
}

// keep applies cluster-wide objects until the test ends.
func keep(s shell, manifest string) {
	s.Helper()
	s.Feed(manifest).Run("kubectl", "apply", "-f-")
	s.Cleanup(func() { s.Feed(manifest).Run("kubectl", "delete", "--ignore-not-found", "-f-") })
}

// usePolicy has the policy wire ns, which has opted in.
func usePolicy(ns namespace, flags ...string) {
	ns.Helper()
	ns.Cleanup(func() { ns.awaitAdmission(installer, false) })
	policy := []string{"trustctl", "policy", "--api-version=v1beta1", "--image=" + installerImage}
	keep(ns.shell, ns.Run(append(policy, flags...)...))
	ns.awaitAdmission(installer, true)
}

// useWebhook has a webhook outside the cluster wire ns.
func useWebhook(ns namespace, flags ...string) {
	ns.Helper()
	addr, ca, _ := startWebhook(ns.shell, flags...)
	ns.Cleanup(func() { ns.awaitAdmission(installer, false) })
	register(ns, "m-ours", addr, ca, "IfNeeded")
	ns.awaitAdmission(installer, true)
}

func startWebhook(sh shell, flags ...string) (addr string, ca *testca.Cert, cmd *exec.Cmd) {
	return startWebhookOf("trustctl", sh, flags...)
}

func startWebhookOf(trustctl string, sh shell, flags ...string) (addr string, ca *testca.Cert, cmd *exec.Cmd) {
	ca = testca.Root("Webhook")
	leaf, listener := leafForPods(ca), must(new(net.ListenConfig).Listen(sh.Context(), "tcp", node.CallerIP+":0"))
	sh.Check(listener.Close())
	addr = listener.Addr().String()
	cmd = sh.Start("webhook.log", append([]string{trustctl, "webhook", "--listen=" + addr, "--image=" + installerImage,
		"--tls-cert=" + sh.Write("tls.crt", leaf.PEM()), "--tls-key=" + sh.Write("tls.key", leaf.KeyPEM())}, flags...)...)
	sh.AwaitOutput("listening", "cat", "webhook.log")
	return addr, ca, cmd
}

// register sends the Pods of ns to a webhook. The API server calls them in the order of their names.
func register(ns namespace, name, addr string, ca *testca.Cert, reinvocation string) {
	keep(ns.shell, fmt.Sprintf(`apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata: {name: %s-%s}
webhooks:
  - name: %[1]s.webhook.example
    clientConfig: {url: "https://%[3]s/mutate", caBundle: %[4]s}
    namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: %[2]s}}
    rules: [{operations: [CREATE], apiGroups: [""], apiVersions: [v1], resources: [pods]}]
    reinvocationPolicy: %[5]s
    admissionReviewVersions: [v1]
    sideEffects: None
`, name, ns.name, addr, base64.StdEncoding.EncodeToString([]byte(ca.PEM())), reinvocation))
}

// addMutator registers someone else's webhook. patch returns a JSON Patch.
func addMutator(ns namespace, name string, patch func(pod []byte) []byte) {
	ca := testca.Root("Other webhook")
	leaf, patchType := leafForPods(ca), admissionv1.PatchTypeJSONPatch
	addr := serveToNode(ns, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var review admissionv1.AdmissionReview
		must(0, json.NewDecoder(r.Body).Decode(&review))
		review.Response = &admissionv1.AdmissionResponse{
			UID:       review.Request.UID,
			Allowed:   true,
			Patch:     patch(review.Request.Object.Raw),
			PatchType: &patchType,
		}
		review.Request = nil
		must(0, json.NewEncoder(w).Encode(review))
	}), func() *testca.Cert { return leaf })
	register(ns, name, addr, ca, "Never")
}

// admitAll returns the Pods as they would be stored, but for what differs by nature.
func (ns namespace) admitAll(pods string) (admitted []corev1.Pod) {
	ns.Helper()
	decoder := json.NewDecoder(strings.NewReader(ns.Feed(pods).Run("kubectl", "-n", ns.name, "create",
		"--dry-run=server", "--validate=false", "--output=json", "-f-")))
	for decoder.More() {
		var p corev1.Pod
		ns.Check(decoder.Decode(&p))
		if text, wired := p.Annotations["trustbundle.github.io/wiring"]; wired {
			p.Annotations["trustbundle.github.io/wiring"] = strings.Replace(text, `"admission":true,`, "", 1)
		}
		p.UID, p.Namespace, p.CreationTimestamp.Time = "", "", p.CreationTimestamp.Truncate(1<<62)
		admitted = append(admitted, p)
	}
	return admitted
}

// hasBadChoice is true of a Pod that inject refuses, and admission only warns of.
func hasBadChoice(pod string) bool {
	isInPod := func(text string) bool { return strings.Contains(pod, text) }
	return slices.ContainsFunc([]string{"NOT_OURS", "relative", "A=b", "/etc/trustbundle/x", "/data/tls"}, isInPod)
}

func TestThreeWaysGiveTheSamePod(t *testing.T) {
	sh, ca := onNode(t), testca.Root("Corp").PEM()
	sh.Write("ca.pem", ca)
	for _, class := range []string{"kata-qemu", "katana"} {
		keep(sh, "{apiVersion: node.k8s.io/v1, kind: RuntimeClass, metadata: {name: "+class+"}, handler: runc}")
	}
	pods := strings.Join(append(slices.DeleteFunc(testpods.Ordinary(220), hasBadChoice)[:120], testpods.Large()), "\n")
	for name, flags := range map[string]string{
		"defaults": "--ca=ca.pem",
		"choices":  "--ca=ca.pem --exclude=proxy --with-env=PGSSLROOTCERT --without-env=DENO_CERT --image-pull-secret=ours --run-as-user=7 --mount-path=/tls",
		"named":    "--from-secret=tls --expected-fingerprint=" + pinOf(ca) + " --container=app --container=second",
	} {
		t.Run(name, func(t *testing.T) {
			ns := newNamespace(sh.In(t), name, optIn, "pod-security.kubernetes.io/enforce=privileged")
			want := ns.admitAll(ns.Inject(pods, strings.Fields(flags+" --image="+installerImage)...))
			wired := slices.DeleteFunc(slices.Clone(want), func(p corev1.Pod) bool { return len(p.Spec.Volumes) < 2 })
			if len(want) != 121 || len(wired) < 50 {
				t.Fatalf("%d Pods, %d wired", len(want), len(wired))
			}
			for way, use := range map[string]func(namespace, ...string){"policy": usePolicy, "webhook": useWebhook} {
				t.Run(way, func(t *testing.T) {
					ns := namespace{ns.In(t), ns.name}
					use(ns, strings.Fields(flags)...)
					for i, got := range ns.admitAll(pods) {
						if diff := cmp.Diff(want[i], got); diff != "" {
							t.Fatalf("%s (-inject +%s):\n%s", got.Name, way, diff)
						}
					}
				})
			}
		})
	}
}

func TestThePolicyTakesTheLargestBundle(t *testing.T) {
	ns, large := newNamespace(onNode(t), "large", optIn), testca.PEM(rsaRoots(80)...)
	usePolicy(ns, "--ca="+ns.Write("ca.pem", large))
	p, _ := ns.admit(podOf("p", podSpec("true", "")))
	if len(large) < 110_000 || pinOf(p.Spec.InitContainers[0].Env[0].Value) != pinOf(large) {
		t.Errorf("a bundle of %d bytes did not arrive", len(large))
	}
}

// corporateMount is what a Kyverno policy might do to every container, and a sidecar besides.
func corporateMount(raw []byte, script string) []byte {
	var p corev1.Pod
	must(0, json.Unmarshal(raw, &p))
	var sidecar corev1.Container
	must(0, yaml.Unmarshal([]byte(container("added", script)), &sidecar))
	for _, list := range [][]corev1.Container{p.Spec.InitContainers, p.Spec.Containers} {
		for i := range list {
			list[i].VolumeMounts = append(list[i].VolumeMounts,
				corev1.VolumeMount{Name: "corporate", MountPath: "/etc/ssl/certs"})
			list[i].Env = append(list[i].Env, corev1.EnvVar{Name: "CURL_CA_BUNDLE", Value: "/etc/ssl/certs/theirs.crt"})
		}
	}
	early := *sidecar.DeepCopy()
	early.Name, early.Command[2] = "early", strings.TrimSuffix(early.Command[2], stay)
	p.Spec.InitContainers, p.Spec.Containers = slices.Insert(p.Spec.InitContainers, 0, early), append(p.Spec.Containers, sidecar)
	p.Spec.Volumes = append(p.Spec.Volumes, corev1.Volume{Name: "corporate"})
	return fmt.Appendf(nil, `[{"op": "replace", "path": "/spec", "value": %s}]`, must(json.Marshal(p.Spec)))
}

func TestBesideAnotherWebhook(t *testing.T) {
	sh, ca := onNode(t), testca.Root("Corp")
	sh.Write("ca.pem", ca.PEM())
	script := "client -stargate " + serverFor(t, ca) + " && echo $CURL_CA_BUNDLE $(ls /etc/ssl/certs | wc -l)" + stay
	for name, tc := range map[string]struct {
		use    func(namespace, ...string)
		theirs string
	}{"theirs first": {useWebhook, "a-theirs"}, "ours first": {useWebhook, "z-theirs"}, "policy": {usePolicy, "z-theirs"}} {
		t.Run(name, func(t *testing.T) {
			ns := newNamespace(sh.In(t), name, optIn)
			ns.apply(`{apiVersion: v1, kind: LimitRange, metadata: {name: l}, spec: {limits: [{type: Container, max: {cpu: 200m, memory: 99Mi}}]}}`)
			tc.use(ns, "--ca=ca.pem", "--with-env=STARGATE_TLS_CERT_PATH")
			addMutator(ns, tc.theirs, func(pod []byte) []byte { return corporateMount(pod, script) })
			ns.awaitAdmission("corporate", true)
			ns.apply(podOf("p", podSpec(script, "")))
			ns.awaitLog("connected\n/etc/ssl/certs/theirs.crt 0", "pod/p")
			ns.await("connected", "logs", "pod/p", "--container=added")
			// Their mount holds the system's roots, in this Pod and in the next. Only NVCF's variable leads to the CA.
			ns.AwaitOutput("2 workloads: 2 partial", "trustctl", "audit", "-n", ns.name)
			if _, warnings := ns.admit(podOf("q", podSpec("true", ""))); name != "policy" {
				ns.Contains(warnings, "Warning: trustbundle: own-trust-kept")
			}
		})
	}
}
