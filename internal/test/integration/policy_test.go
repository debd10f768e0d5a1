package integration

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/trustbundle/installer/internal/test/testca"
	"github.com/trustbundle/installer/internal/test/testpods"
	"github.com/trustbundle/installer/trustbundle"
	"github.com/trustbundle/installer/trustbundle/inject"
)

func printPolicy(sh shell, flags string) string {
	sh.Helper()
	return sh.Run(strings.Fields("trustctl policy --image=installer:4 " + flags)...)
}

func podDiff(want, got *corev1.Pod) string {
	return cmp.Diff(want, got, cmpopts.EquateEmpty(), cmpopts.IgnoreTypes(metav1.TypeMeta{}))
}

func isWired(pod *corev1.Pod) bool {
	return slices.ContainsFunc(
		pod.Spec.InitContainers,
		func(c corev1.Container) bool { return strings.HasPrefix(c.Name, "nvcf-trust-") },
	)
}

func TestThePolicyAgreesWithPlan(t *testing.T) {
	ca, old := testca.Root("Corp").PEM(), testca.Root("Old").PEM()
	pins := []trustbundle.BundleFingerprint{bundleOf(ca).Fingerprint()}
	retired := trustbundle.Fingerprint{1}
	tests := []struct {
		name   string
		flags  string
		config inject.Config
	}{
		{
			name:   "the defaults",
			flags:  "--ca=ca.pem",
			config: inject.Config{Bundle: bundleOf(ca), Inline: true, AllContainers: true},
		},
		{
			name: "every choice",
			flags: "--ca=ca.pem --exclude=proxy --with-env=PGSSLROOTCERT --without-env=DENO_CERT --image-pull-secret=ours --run-as-user=7 " +
				"--mount-path=/tls --slots=4 --with-dir=/data --without-dir=/opt --for-client=go --distrust=" + retired.String(),
			config: inject.Config{
				Bundle: bundleOf(ca), Inline: true, AllContainers: true, Exclude: []string{"proxy"},
				WithEnv: []string{"PGSSLROOTCERT"}, WithoutEnv: []string{"DENO_CERT"},
				ImagePullSecrets: []string{"ours"}, RunAsUser: 7, MountPath: "/tls", Slots: 4,
				WithDirs: []string{"/data"}, WithoutDirs: []string{"/opt"},
				ForClients: []trustbundle.Client{trustbundle.ClientGo}, Distrust: []trustbundle.Fingerprint{retired},
			},
		},
		{
			name:   "an image volume",
			flags:  "--ca=ca.pem --image-volume --exclude=proxy",
			config: inject.Config{Bundle: bundleOf(ca), Inline: true, AllContainers: true, ImageVolume: true, Exclude: []string{"proxy"}},
		},
		{
			name:  "named containers and a Secret",
			flags: "--from-secret=tls --expected-fingerprint=" + pinOf(ca) + " --container=app --container=second --copy-resources",
			config: inject.Config{
				FromSecret: inject.SecretKeyRef{Name: "tls"}, Pins: pins, Containers: []string{"app", "second"}, CopyResources: true,
			},
		},
		{
			name:  "a ConfigMap that is watched, and no UID",
			flags: "--from-configmap=corp:roots.pem --unpinned --watch --sidecar-cpu=50m --run-as-user=none",
			config: inject.Config{
				FromConfigMap: inject.ConfigMapKeyRef{Name: "corp", Key: "roots.pem"}, Unpinned: true, AllContainers: true,
				Watch: true, SidecarCPU: "50m", RunAsUser: inject.NoUID,
			},
		},
		{
			name: "several sources",
			flags: "--ca=ca.pem --from-secret=tls --from-configmap=corp:roots.pem --from-cluster-trust-bundle=corp --watch --image-volume " +
				"--distrust=old.pem --expected-fingerprint=" + pinOf(ca),
			config: inject.Config{
				Bundle: bundleOf(ca), Inline: true, AllContainers: true, Watch: true, ImageVolume: true, Pins: pins,
				FromSecrets: []inject.SecretKeyRef{{Name: "tls"}}, FromConfigMaps: []inject.ConfigMapKeyRef{{Name: "corp", Key: "roots.pem"}},
				FromClusterTrustBundle: "corp", DistrustIdentities: []trustbundle.Identity{slices.Collect(bundleOf(old).All())[0].Identity()},
			},
		},
		{
			name:  "an image volume and a ClusterTrustBundle",
			flags: "--from-cluster-trust-bundle=corp --unpinned --image-volume",
			config: inject.Config{
				FromClusterTrustBundle: "corp",
				Unpinned:               true,
				AllContainers:          true,
				ImageVolume:            true,
			},
		},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			t.Parallel()
			sh := newShell(t)
			sh.Write("ca.pem", ca)
			sh.Write("old.pem", old)
			server := startAPIServer(t, printPolicy(sh, test.flags))
			test.config.Image, test.config.Admission = "installer:4", true
			injector := must(inject.New(test.config))

			wiredCount := 0
			for _, podJSON := range testpods.Ordinary(100) {
				pod := decodePod(podJSON)
				want := must(wirePod(injector, pod))
				for _, call := range []string{"first", "second"} {
					var err error
					pod, err = server.admit(t, "opted-in", pod)
					if err != nil {
						t.Fatalf("the %s call refuses %s: %v", call, podJSON, err)
					}
					if diff := podDiff(want, pod); diff != "" {
						t.Fatalf("the %s call on %s (-Plan +policy):\n%s", call, podJSON, diff)
					}
				}
				if isWired(pod) {
					wiredCount++
				}
			}
			if wiredCount < 40 {
				t.Errorf("only %d Pods were wired, so the comparison shows little", wiredCount)
			}
		})
	}
}

// A podChoice says whether admission wires a Pod. The policy's selectors and the
// chart's must both give these.
type podChoice struct {
	name          string
	namespace     string
	podLabel      string
	priorityClass string
	// These say whether it is wired as a rule, and with --all-namespaces.
	wantWired, wantWiredInAll bool
	// isSkippedByWebhook is for a Pod that no selector can tell from one to wire.
	isSkippedByWebhook bool
}

func podChoices() []podChoice {
	return []podChoice{
		{name: "the namespace opts in", namespace: "opted-in", wantWired: true, wantWiredInAll: true},
		{name: "both opt in", namespace: "opted-in", podLabel: "enabled", wantWired: true, wantWiredInAll: true},
		{name: "the Pod opts in", namespace: "unlabelled", podLabel: "enabled", wantWired: true, wantWiredInAll: true},
		{name: "neither opts in", namespace: "unlabelled", wantWiredInAll: true},
		{name: "a system-critical Pod", namespace: "unlabelled", priorityClass: "system-cluster-critical"},
		{name: "a system-critical Pod that opts in", namespace: "opted-in", priorityClass: "system-node-critical", wantWired: true},
		{name: "a Pod that opts out of an unlabelled namespace", namespace: "unlabelled", podLabel: "disabled"},
		{name: "a namespace that opts out, and a plain Pod", namespace: "opted-out"},
		{name: "the Pod names another profile", namespace: "opted-in", podLabel: "blue", isSkippedByWebhook: true},
		{name: "the namespace names another profile", namespace: "blue"},
		{name: "the Pod's profile beats its namespace's", namespace: "blue", podLabel: "enabled", wantWired: true, wantWiredInAll: true},
		{name: "the Pod opts out", namespace: "opted-in", podLabel: "disabled"},
		{name: "the namespace opts out", namespace: "opted-out", podLabel: "enabled"},
		{name: "kube-system", namespace: "kube-system", podLabel: "enabled"},
		{name: "a namespace that is skipped", namespace: "skipped", podLabel: "enabled"},
	}
}

func (c podChoice) pod() *corev1.Pod {
	pod := &corev1.Pod{Spec: corev1.PodSpec{Containers: []corev1.Container{{Name: "app", Image: "app:1"}}, PriorityClassName: c.priorityClass}}
	if c.podLabel != "" {
		pod.Labels = map[string]string{injectLabel: c.podLabel}
	}
	return pod
}

func TestWhichPodsThePolicyWires(t *testing.T) {
	sh := newShell(t)
	sh.Write("ca.pem", testca.Root("Corp").PEM())
	byLabel := startAPIServer(t, printPolicy(sh, "--ca=ca.pem --skip-namespace=skipped"))
	inAll := startAPIServer(t, printPolicy(sh, "--ca=ca.pem --skip-namespace=skipped --all-namespaces"))
	for _, test := range podChoices() {
		t.Run(test.name, func(t *testing.T) {
			if got := isWired(must(byLabel.admit(t, test.namespace, test.pod()))); got != test.wantWired {
				t.Errorf("wired = %v, want %v", got, test.wantWired)
			}
			if got := isWired(must(inAll.admit(t, test.namespace, test.pod()))); got != test.wantWiredInAll {
				t.Errorf("with all namespaces, wired = %v, want %v", got, test.wantWiredInAll)
			}
		})
	}
}

func TestAPolicyThatCannotRunRefusesThePod(t *testing.T) {
	sh := newShell(t)
	sh.Write("ca.pem", testca.Root("Corp").PEM())
	broken := strings.Replace(printPolicy(sh, "--ca=ca.pem"), "variables.leftAlone ?", "1 / 0 == 1 ?", 1)
	pod, err := startAPIServer(t, broken).admit(t, "opted-in", podChoice{}.pod())
	if err == nil {
		t.Errorf("the Pod was admitted, and wired = %v", isWired(pod))
	}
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
	if c := pod.Spec.InitContainers[1]; c.Name != installer || c.Image != "init:1" {
		t.Errorf("the second init container is %s of %s", c.Name, c.Image)
	}
	if medium := pod.Spec.Volumes[1].EmptyDir.Medium; medium != corev1.StorageMediumMemory {
		t.Errorf("the store's medium is %q", medium)
	}
	if again := must(injector.Patch(must(json.Marshal(pod)))); len(again) > 0 {
		t.Errorf("a second run gives %s", must(json.Marshal(again)))
	}
}
