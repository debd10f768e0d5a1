package integration

import (
	"crypto/tls"
	"crypto/x509"
	"slices"
	"strings"
	"testing"

	registrationv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/yaml"

	"github.com/trustbundle/installer/internal/test/testca"
	"github.com/trustbundle/installer/internal/test/testshell"
)

const chart = "charts/trustbundle-injector"

// A renderedChart has the objects that the tests look into.
type renderedChart struct {
	webhooks   registrationv1.MutatingWebhookConfiguration
	deployment appsv1.Deployment
	service    corev1.Service
	secret     corev1.Secret
	configMap  corev1.ConfigMap
}

// renderChart fails on a field that Kubernetes does not know.
func renderChart(sh shell, flags ...string) renderedChart {
	sh.Helper()
	text := sh.Run(append([]string{"helm", "template", "trust", inRepo(chart), "--namespace=home"}, flags...)...)
	var rendered renderedChart
	for document := range strings.SplitSeq(text, "\n---\n") {
		var object metav1.TypeMeta
		sh.Check(yaml.Unmarshal([]byte(document), &object))
		switch object.Kind {
		case "MutatingWebhookConfiguration":
			sh.Check(yaml.UnmarshalStrict([]byte(document), &rendered.webhooks))
		case "Deployment":
			sh.Check(yaml.UnmarshalStrict([]byte(document), &rendered.deployment))
		case "Service":
			sh.Check(yaml.UnmarshalStrict([]byte(document), &rendered.service))
		case "Secret":
			sh.Check(yaml.UnmarshalStrict([]byte(document), &rendered.secret))
		case "ConfigMap":
			sh.Check(yaml.UnmarshalStrict([]byte(document), &rendered.configMap))
		}
	}
	if len(rendered.webhooks.Webhooks) == 0 {
		sh.Fatalf("the chart has no webhook:\n%s", text)
	}
	return rendered
}

func shellWithCA(t *testing.T) shell {
	sh := newShell(t)
	sh.Write("ca.pem", testca.Root("Corp").PEM())
	return sh
}

func TestTheChartPassesLint(t *testing.T) {
	sh := shellWithCA(t)
	for _, certManager := range []string{"true", "false"} {
		sh.Run("helm", "lint", "--strict", inRepo(chart), "--set-file=ca=ca.pem", "--set=certManager.enabled="+certManager)
	}
}

func TestTheChartRefusesBadValues(t *testing.T) {
	tests := []struct {
		name      string
		flags     string
		wantError string
	}{
		{name: "no CAs", wantError: "ca must be the private CAs as PEM"},
		{name: "a misspelt key", flags: "--set-file=ca=ca.pem --set=replicaz=1", wantError: "replicaz"},
		{name: "all namespaces of an old cluster", flags: "--set-file=ca=ca.pem --set=allNamespaces=true --kube-version=1.27.0", wantError: "1.28"},
		{name: "a private key", flags: "--set-file=ca=with-key.pem", wantError: "private key"},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			sh, ca := shellWithCA(t), testca.Root("With a key")
			sh.Write("with-key.pem", ca.PEM()+ca.KeyPEM())
			sh.Fails(test.wantError, append([]string{"helm", "template", inRepo(chart)}, strings.Fields(test.flags)...)...)
		})
	}
}

func TestWhichPodsTheChartSendsToTheWebhook(t *testing.T) {
	flags := []string{"--set-file=ca=ca.pem", "--set=skipNamespaces={skipped}"}
	byLabel := renderChart(shellWithCA(t), flags...)
	inAll := renderChart(shellWithCA(t), append(flags, "--set=allNamespaces=true")...)
	ownNamespace := podChoice{name: "the release's own namespace", namespace: "home", podLabel: "enabled"}
	for _, test := range append(podChoices(), ownNamespace) {
		t.Run(test.name, func(t *testing.T) {
			if got, want := byLabel.callsFor(test), test.wantWired || test.isSkippedByWebhook; got > 1 || (got == 1) != want {
				t.Errorf("the webhook is called %d times", got)
			}
			if test.priorityClass != "" {
				return // A match condition decides that, and the end-to-end tests have a real API server run it.
			}
			if got, want := inAll.callsFor(test), test.wantWiredInAll || test.isSkippedByWebhook; got > 1 || (got == 1) != want {
				t.Errorf("with all namespaces, the webhook is called %d times", got)
			}
		})
	}
}

// callsFor counts the webhooks whose selectors match a Pod.
func (rendered renderedChart) callsFor(choice podChoice) (calls int) {
	selects := func(selector *metav1.LabelSelector, set labels.Set) bool {
		return must(metav1.LabelSelectorAsSelector(selector)).Matches(set)
	}
	namespace := labels.Set{corev1.LabelMetadataName: choice.namespace}
	if value := namespaceLabels()[choice.namespace]; value != "" {
		namespace[injectLabel] = value
	}
	for _, webhook := range rendered.webhooks.Webhooks {
		if selects(webhook.NamespaceSelector, namespace) && selects(webhook.ObjectSelector, choice.pod().Labels) {
			calls++
		}
	}
	return calls
}

func TestTheChartsWebhooksFailClosedAndRunAgain(t *testing.T) {
	for _, webhook := range renderChart(shellWithCA(t), "--set-file=ca=ca.pem").webhooks.Webhooks {
		if got := *webhook.FailurePolicy; got != registrationv1.Fail {
			t.Errorf("%s: failurePolicy is %s, so a Pod could start unwired", webhook.Name, got)
		}
		if got := *webhook.ReinvocationPolicy; got != registrationv1.IfNeededReinvocationPolicy {
			t.Errorf("%s: reinvocationPolicy is %s, so a container that is added later would be missed", webhook.Name, got)
		}
	}
}

func TestTheAPIServerWouldTrustTheChartsCertificate(t *testing.T) {
	rendered := renderChart(shellWithCA(t), "--set-file=ca=ca.pem")
	serving := must(tls.X509KeyPair(rendered.secret.Data["tls.crt"], rendered.secret.Data["tls.key"]))
	for _, webhook := range rendered.webhooks.Webhooks {
		service := webhook.ClientConfig.Service
		if service.Name != rendered.service.Name {
			t.Errorf("%s calls the Service %q, and the chart makes %q", webhook.Name, service.Name, rendered.service.Name)
		}
		_, err := serving.Leaf.Verify(x509.VerifyOptions{
			DNSName: service.Name + "." + service.Namespace + ".svc",
			Roots:   bundleOf(string(webhook.ClientConfig.CABundle)).CertPool(),
		})
		if err != nil {
			t.Errorf("%s: %v", webhook.Name, err)
		}
	}
}

func TestTheWebhookStartsWithTheChartsArguments(t *testing.T) {
	retired := "sha256:" + strings.Repeat("ab", 32)
	sh := shellWithCA(t)
	rendered := renderChart(
		sh,
		"--set-file=ca=ca.pem",
		"--set=installer.imagePullSecrets={regcred},installer.image.tag=7,profile=blue,slots=3,forClients={go},distrust={"+retired+"}",
	)
	for name, data := range rendered.secret.Data {
		sh.Write("tls/"+name, string(data))
	}
	sh.Write("ca/ca.pem", rendered.configMap.Data["ca.pem"])

	// The files are in this directory, and not where the Pod mounts them.
	var args []string
	for _, arg := range rendered.deployment.Spec.Template.Spec.Containers[0].Args {
		args = append(args, strings.Replace(arg, "=/", "=", 1))
	}
	caBundle := string(rendered.secret.Data["ca.crt"])
	host := rendered.service.Name + ".home.svc"
	webhook := serveWebhook(sh, caBundle, host, slices.Concat([]string{"trustctl"}, args))
	answer := webhook.review(`{"spec": {"containers": [{"name": "app", "image": "app:1"}]}}`)
	sh.Contains(string(answer.Patch), "registry.example/installer:7", "regcred", pinOf(sh.Read("ca.pem")), "nvcf-trust-for-app")
	sh.Contains(string(answer.Patch), "--slots=3", "--for-client=go", "--distrust="+retired)
	ofAnotherProfile := webhook.review(`{"metadata": {"labels": {"` + injectLabel + `": "enabled"}}, "spec": {"containers": [{"name": "app", "image": "app:1"}]}}`)
	if len(ofAnotherProfile.Patch) > 0 {
		t.Errorf("a Pod of another profile gets %s", ofAnotherProfile.Patch)
	}
}

func TestTheChartOnTheNodesNetwork(t *testing.T) {
	sh := shellWithCA(t)
	rendered := renderChart(
		sh,
		"--set-file=ca=ca.pem",
		"--set=hostNetwork=true,port=10260",
		"--set-string=webhookAnnotations.own=true",
	)
	spec := rendered.deployment.Spec.Template.Spec
	sh.Contains(strings.Join(spec.Containers[0].Args, " "), "--listen=:10260")
	if port := spec.Containers[0].Ports[0].ContainerPort; port != 10260 || !spec.HostNetwork {
		t.Errorf("the port is %d, and hostNetwork is %v", port, spec.HostNetwork)
	}
	if got := rendered.webhooks.Annotations["own"]; got != "true" {
		t.Errorf("the annotation is %q", got)
	}
}

// "helm upgrade --reuse-values" gives a chart the old defaults in the place of its own.
func TestTheChartTakesTheValuesOfEarlierReleases(t *testing.T) {
	for _, release := range []testshell.Release{secondRelease(), thirdRelease()} {
		t.Run(release.Name, func(t *testing.T) {
			sh := shellWithCA(t)
			sh.Run("cp", "-r", inRepo(chart), "chart")
			sh.Run("cp", sourceOf(release)+"/"+chart+"/values.yaml", "chart")
			text := sh.Run("helm", "template", "chart", "--set-file=ca=ca.pem", "--set=additive=true")
			sh.Contains(text, "--listen=:8443", `values: ["enabled"]`, "registry.example/installer:5")
		})
	}
}

func TestTheChartOnOpenShift(t *testing.T) {
	const api = "--api-versions=security.openshift.io/v1"
	for flags, want := range map[string]bool{"": false, api: true, "--set=openShift=true": true, api + " --set=openShift=false": false} {
		pod := renderChart(shellWithCA(t), append(strings.Fields(flags), "--set-file=ca=ca.pem")...).deployment.Spec.Template.Spec
		if hasNoUID := pod.SecurityContext.RunAsUser == nil; hasNoUID != want || slices.Contains(pod.Containers[0].Args, "--run-as-user=none") != want {
			t.Errorf("with %q, the webhook has no UID: %v, and the arguments %q", flags, hasNoUID, pod.Containers[0].Args)
		}
	}
}

func TestTheChartTakesAFileToDistrust(t *testing.T) {
	sum := strings.Repeat("ab", 32)
	for flags, want := range map[string][]string{
		"--set-file=ca=ca.pem --set-file=distrust=old.pem":                                  {"--distrust=/ca/distrust.pem"},
		"--set=extraArgs={--from-secret=tls,--unpinned} --set-file=distrust=old.pem":        {"--distrust=/ca/distrust.pem"},
		"--set-file=ca=ca.pem --set=distrust[0]=" + sum + " --set-file=distrust[1]=old.pem": {"--distrust=/ca/distrust.pem", "--distrust=" + sum},
	} {
		sh, old := shellWithCA(t), testca.Root("Old").PEM()
		sh.Write("old.pem", old)
		rendered := renderChart(sh, strings.Fields(flags)...)
		webhook := rendered.deployment.Spec.Template.Spec.Containers[0]
		got := slices.DeleteFunc(webhook.Args, func(arg string) bool { return !strings.HasPrefix(arg, "--distrust") })
		if !slices.Equal(got, want) || pinOf(rendered.configMap.Data["distrust.pem"]) != pinOf(old) || len(webhook.VolumeMounts) != 2 {
			t.Errorf("with %s, the webhook has %q and the mounts %v", flags, got, webhook.VolumeMounts)
		}
	}
}
