package e2e

import (
	"bytes"
	"crypto/tls"
	"encoding/json"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/trustbundle/installer/internal/test/e2e/node"
	"github.com/trustbundle/installer/internal/test/testca"
	"github.com/trustbundle/installer/trustbundle/inject"
)

// apiClient creates Pods with no kubectl to wait for.
type apiClient struct {
	*http.Client
	token string
}

func trusting(pem string) *http.Client {
	return &http.Client{
		Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: bundleOf(pem).CertPool()}, MaxIdleConnsPerHost: 200},
	}
}

func newAPIClient(sh shell) apiClient {
	token := regexp.MustCompile(`token: (\w+)`).FindStringSubmatch(testca.ReadFile(sh, world.node.Kubeconfig()))[1]
	return apiClient{trusting(testca.ReadFile(sh, world.node.Dir, "node.crt")), token}
}

func (c apiClient) create(ns namespace, manifest string) {
	request := must(http.NewRequestWithContext(ns.Context(), http.MethodPost,
		"https://"+node.IP+":6443/api/v1/namespaces/"+ns.name+"/pods", strings.NewReader(manifest)))
	request.Header = http.Header{"Authorization": {"Bearer " + c.token}, "Content-Type": {"application/yaml"}}
	response, err := c.Do(request)
	ns.Check(err)
	body := must(io.ReadAll(response.Body))
	ns.Check(response.Body.Close())
	if response.StatusCode != http.StatusCreated {
		ns.Fatalf("%s", body)
	}
}

// manyFiles is a script that makes 200,000 files under the working directory.
const manyFiles = `for d in $(seq 2000); do mkdir -p opt/many/$d; (cd opt/many/$d; seq 100 | xargs touch); done`

func deliverLargeImage(sh shell) (name string) {
	sh.Run("sh", "-ec", "umask 022; mkdir large; cd large; ROOTS="+sh.Write("roots.pem", world.roots)+"; "+withBusyBox+withRoots+manyFiles)
	name = "registry.example/large:1"
	deliverRoot(sh, "large", map[string]imageConfig{name: {Env: []string{"PATH=/bin"}}})
	return name
}

// BenchmarkPodStart times from a Pod's creation until its worker calls.
func BenchmarkPodStart(b *testing.B) {
	ns, started := newNamespace(onNode(b), "start"), make(chan time.Time, 1)
	ns.Write("ca.pem", testca.Root("Corp").PEM())
	api := newAPIClient(ns.shell)
	script := "wget -qO- http://" + plainServer(b, func(string) { started <- time.Now() }) + "/" + stay
	pod := podOf("NAME", podSpec(script, ""))
	sidecar := func(pod string, flags ...string) string {
		configMap, wired, _ := strings.Cut(
			ns.Inject(pod, append(flags, "--ca=ca.pem", "--watch", "--image="+installerImage)...)[len("---"):],
			"\n---\n",
		)
		ns.apply(configMap)
		return wired
	}
	three := strings.Replace(
		pod,
		"containers: [",
		"containers: ["+container("b", "true"+stay)+", "+container("c", "true"+stay)+", ",
		1,
	)
	idle := func(pod string, count int) string {
		var steps []string
		for i := range count {
			steps = append(steps, container(fmt.Sprint("idle", i), "true"))
		}
		return strings.Replace(pod, " containers: [", " initContainers: ["+strings.Join(steps, ", ")+"], containers: [", 1)
	}
	fromVolume := append(usualFlags("ca.pem"), "--image-volume")
	large := strings.Replace(pod, appImage, deliverLargeImage(ns.shell), 1)
	last, lastImage := deliverRelease(ns.shell, 4)
	byLast := func(flags ...string) string {
		return ns.Feed(pod).Run(append([]string{last + "trustctl", "inject", "--ca=ca.pem", "--image=" + lastImage}, flags...)...)
	}
	b.ReportMetric(float64(len(ns.Inject(pod, append(usualFlags("ca.pem"), "--json")...))-len(byLast("--json"))), "bytes-more-than-last-release")
	variants := []podVariant{
		{"last-release", byLast()},
		{"unwired", pod},
		{"1-idle", idle(pod, 1)},
		{"2-idle", idle(pod, 2)},
		{"wired", ns.Inject(pod, usualFlags("ca.pem")...)},
		{"image-volume", ns.Inject(pod, fromVolume...)},
		{"200000-files", ns.Inject(large, usualFlags("ca.pem")...)},
		{"three-4-idle", idle(three, 4)},
		{"three-wired", ns.Inject(three, usualFlags("ca.pem")...)},
		{"sidecar", sidecar(pod)},
	}
	b.ReportMetric(0, "ns/op")
	timeStarts(b, ns, api, started, variants)
}

// BenchmarkPodStartOnAWrappedNode does the same for a Pod of three containers, and no wiring.
func BenchmarkPodStartOnAWrappedNode(b *testing.B) {
	ns, started := newNamespace(onNode(b), "wrapped"), make(chan time.Time, 1)
	script := "wget -qO- http://" + plainServer(b, func(string) { started <- time.Now() }) + "/" + stay
	others := "containers: [" + container("b", "true"+stay) + ", " + container("c", "true"+stay) + ", "
	pod := strings.Replace(podOf("NAME", podSpec(script, "")), "containers: [", others, 1)
	b.ReportMetric(0, "ns/op")
	timeStarts(b, ns, newAPIClient(ns.shell), started, []podVariant{{"unwrapped", pod}})
	wrapNode(ns.shell, testca.Root("Corp"))
	timeStarts(b, ns, newAPIClient(ns.shell), started, []podVariant{{"wrapped", pod}})
}

type podVariant struct{ name, manifest string }

// timeStarts reports the mean time until each variant's worker has called.
func timeStarts(b *testing.B, ns namespace, api apiClient, started <-chan time.Time, variants []podVariant) {
	const rounds = 10
	totals := make([]time.Duration, len(variants))
	for round := range rounds {
		for i, v := range variants {
			// The kubelet looks at its containers once a second, so the rounds cover each phase.
			time.Sleep(time.Second + time.Until(time.Now().Truncate(time.Second).Add(time.Second+time.Duration(round)*time.Second/rounds)))
			name, start := fmt.Sprintf("p%d-%s", round, v.name), time.Now()
			api.create(ns, strings.ReplaceAll(v.manifest, "NAME", name))
			totals[i] += (<-started).Sub(start)
			ns.kubectl("delete", "pod", name, "--grace-period=1")
		}
	}
	for i, v := range variants {
		b.ReportMetric(totals[i].Seconds()/rounds, v.name+"-s")
	}
}

// BenchmarkAdmission creates Pods that no scheduler takes, in turns.
func BenchmarkAdmission(b *testing.B) {
	sh, ca := onNode(b), testca.Root("Corp").PEM()
	sh.Write("ca.pem", ca)
	none, fixed, webhook := newNamespace(sh, "none"), newNamespace(sh, "fixed"), newNamespace(sh, "webhook")
	policy := newNamespace(sh, "policy", "trustbundle.github.io/inject=additive")
	lastWebhook := newNamespace(sh, "last-webhook")
	last := newNamespace(sh, "last", optIn)
	pod := podOf("NAME", podSpec("true", "schedulerName: none,"))
	model, _ := none.admit(strings.ReplaceAll(pod, "NAME", "model"))
	injector := must(inject.New(inject.Config{
		Bundle:        bundleOf(ca),
		Inline:        true,
		AllContainers: true,
		Image:         installerImage,
		Admission:     true,
		Additive:      true,
	}))
	patch := must(json.Marshal(must(injector.Patch(must(json.Marshal(model))))))
	const addr = node.CallerIP + ":9443"
	issuer := testca.Root("Fixed")
	leaf := leafForPods(issuer)
	sh.Start("fixed.log", "fixed-webhook", addr, sh.Write("fixed.crt", leaf.PEM()),
		sh.Write("fixed.key", leaf.KeyPEM()), string(patch))
	register(fixed, "fixed", addr, issuer, "IfNeeded")
	fixed.awaitAdmission(installer, true)
	// The ServiceAccount plugin edits the installer, which makes for a second call.
	once := newNamespace(sh, "once")
	register(once, "fixed", addr, issuer, "Never")
	once.awaitAdmission(installer, true)
	useWebhook(webhook, "--ca=ca.pem")
	usePolicy(policy, "--ca=ca.pem", "--profile=additive")
	lastPrograms := buildLastRelease(sh)
	lastWebhook.shell = lastWebhook.Cd(newShell(b).Dir)
	lastAddr, lastCA, _ := startWebhookOf(lastPrograms+"trustctl", lastWebhook.shell, "--additive", "--ca="+sh.Path("ca.pem"))
	register(lastWebhook, "last", lastAddr, lastCA, "IfNeeded")
	lastWebhook.awaitAdmission(installer, true)
	keep(sh, sh.Run(lastPrograms+"trustctl", "policy", "--additive", "--api-version=v1beta1", "--image="+installerImage, "--ca=ca.pem"))
	last.awaitAdmission(installer, true)

	const rounds = 401
	api, all := newAPIClient(sh), []namespace{none, fixed, webhook, policy, once, lastWebhook, last}
	samples := make([][]float64, len(all))
	for round := range rounds {
		for _, i := range rand.Perm(len(all)) { // each Pod slows the next
			start := time.Now()
			api.create(all[i], strings.ReplaceAll(pod, "NAME", fmt.Sprint("p", round)))
			samples[i] = append(samples[i], time.Since(start).Seconds()*1e3)
		}
	}
	median := func(i int) float64 { return slices.Sorted(slices.Values(samples[i]))[rounds/2] }
	b.ReportMetric(0, "ns/op")
	names := []string{"none", "fixed-patch", "webhook", "policy", "fixed-called-once", "last-releases-webhook", "last-releases-policy"}
	for i, name := range names {
		b.ReportMetric(median(i), name+"-ms")
	}
	b.ReportMetric(median(2)/median(1), "webhook-x-fixed")
}

func BenchmarkWebhookUnderLoad(b *testing.B) {
	b.Run("usual", func(b *testing.B) { loadWebhook(b, 200, 100, 0) })
	b.Run("1MB", func(b *testing.B) { loadWebhook(b, 60, 5, 22_000) })
}

// loadWebhook has some clients each send reviews of a Pod that has some variables.
func loadWebhook(b *testing.B, clients, each, variables int) {
	ns := newNamespace(onNode(b), "load")
	addr, ca, server := startWebhook(ns.shell, "--ca="+ns.Write("ca.pem", testca.Root("Corp").PEM()))
	pod, _ := ns.admit(podOf("p", podSpec("true", "")))
	for i := range variables {
		pod.Spec.Containers[0].Env = append(pod.Spec.Containers[0].Env,
			corev1.EnvVar{Name: fmt.Sprint("VARIABLE_", i), Value: "some value"})
	}
	review := fmt.Appendf(
		nil,
		`{"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": {"uid": "1", "kind": {"kind": "Pod"}, "operation": "CREATE", "object": %s}}`,
		must(json.Marshal(pod)),
	)
	client, start := trusting(ca.PEM()), time.Now()
	var all sync.WaitGroup
	for range clients {
		all.Go(func() {
			for range each {
				response, err := client.Do(must(http.NewRequestWithContext(b.Context(), http.MethodPost,
					"https://"+addr+"/mutate", bytes.NewReader(review))))
				if err != nil {
					b.Error(err)
					return
				}
				if body := must(io.ReadAll(response.Body)); response.Body.Close() != nil || !bytes.Contains(body, []byte("JSONPatch")) {
					b.Errorf("%s", body)
				}
			}
		})
	}
	all.Wait()
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(float64(clients*each)/time.Since(start).Seconds(), "requests/s")
	b.ReportMetric(float64(peakKB(ns.shell, server.Process.Pid))*1024/1e6, "MB")
}

// BenchmarkDryRuns audits 1,000 Deployments with no Pods, no two of which have the same template.
func BenchmarkDryRuns(b *testing.B) {
	const count = 1000
	ns := newNamespace(onNode(b), "dry", optIn)
	usePolicy(ns, "--ca="+ns.Write("ca.pem", testca.Root("Corp").PEM()))
	var manifests strings.Builder
	for i := range count {
		manifests.WriteString(strings.Replace(deploymentOf(fmt.Sprint("d", i), podSpec("true", "")), "spec:\n", "spec:\n  replicas: 0\n", 1))
	}
	ns.Feed(manifests.String()).Run("kubectl", "-n", ns.name, "create", "--validate=false", "-f-")
	audit := []string{"trustctl", "audit", "--ca=ca.pem", "--namespace=" + ns.name}
	ns.Contains(ns.Run(audit...), fmt.Sprint(count, " current"))
	b.ReportMetric(0, "ns/op")
	measure(b, ns.shell, "audit", audit...)
}

// BenchmarkAuditOfALargeCluster comes last, since it leaves the API server full.
func BenchmarkAuditOfALargeCluster(b *testing.B) {
	const count, creators = 50_000, 8
	ns := newNamespace(onNode(b), "large")
	ns.Write("ca.pem", testca.Root("Corp").PEM())
	pod := ns.Inject(podOf("NAME", podSpec("true", "schedulerName: none,")), append(usualFlags("ca.pem"), "--json")...)
	api := newAPIClient(ns.shell)
	var creating sync.WaitGroup
	for first := range creators {
		creating.Go(func() {
			for i := first; i < count; i += creators {
				api.create(ns, strings.ReplaceAll(pod, "NAME", fmt.Sprint("p", i)))
			}
		})
	}
	creating.Wait()

	// Each kubectl notes its own peak.
	ns.Script("bin/kubectl", `exec /usr/bin/time -aqf%M -o peaks-of-kubectl `+tool("bin/kubectl")+` "$@"`)
	sh := ns.With("PATH=" + ns.Path("bin") + ":" + os.Getenv("PATH"))
	audit := []string{"trustctl", "audit", "--ca=ca.pem", "--namespace=" + ns.name}
	sh.Contains(sh.Try(audit...).Stdout, fmt.Sprint(count, " starting"))
	b.ReportMetric(0, "ns/op")
	measure(b, sh, "largest-process", audit...)
	kilobytes := strings.TrimSpace(sh.Run("sh", "-c", "sort -n peaks-of-kubectl | tail -1"))
	b.ReportMetric(must(strconv.ParseFloat(kilobytes, 64))*1024/1e6, "kubectl-MB")
	measure(b, sh, "with-selector", append(audit, "--selector=app")...)
	measure(b, sh, "last-release", append([]string{buildLastRelease(ns.shell) + "trustctl"}, audit[1:]...)...)
}
