package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/trustbundle/installer/internal/testca"
)

// measure reports the time and the peak memory of one run, and returns the seconds.
func measure(b *testing.B, sh shell, name string, args ...string) float64 {
	start := time.Now()
	peak := peakMB(sh, args...)
	seconds := time.Since(start).Seconds()
	b.ReportMetric(seconds, name+"-s")
	b.ReportMetric(peak, name+"-MB")
	return seconds
}

func BenchmarkInject(b *testing.B) {
	sh := benchShell(b, 0)
	var stream, list, values strings.Builder
	list.WriteString("apiVersion: v1\nkind: List\nitems:\n")
	original := testca.ReadFile(b, repo, "testdata/deployment.yaml")
	for i := range 10_000 {
		deployment := strings.Replace(original, "name: worker", fmt.Sprint("name: worker-", i), 1)
		stream.WriteString("---\n" + deployment)
		list.WriteString("- " + strings.ReplaceAll(strings.TrimSpace(deployment), "\n", "\n  ") + "\n")
		fmt.Fprintf(&values, "key%d:\n  image: {repository: registry.example/a, tag: '1'}\n  replicas: 2\n", i)
	}
	last := buildLastRelease(sh)
	inject := []string{"trustctl", "inject", "--ca=router.pem"}
	sh.Run(append(inject, sh.Write("stream.yaml", stream.String()))...) // it must succeed
	measure(b, sh, "last-release", last+"trustctl", "inject", "--ca=router.pem", "stream.yaml")
	measure(b, sh, "stream", append(inject, "stream.yaml")...)
	measure(b, sh, "list", append(inject, sh.Write("list.yaml", list.String()))...)
	measure(b, sh, "all-inline", append(inject, "--all-containers", "--inline", "--image=i", "stream.yaml")...)
	measure(b, sh, "values", "trustctl", "values", "--ca=router.pem", "--reuse="+sh.Write("values.yaml", values.String()))
}

// BenchmarkAudit repeats a Pod as the node has stored it, ten to a Deployment.
func BenchmarkAudit(b *testing.B) {
	ns := newNamespace(onNode(b), "audit")
	ns.Write("ca.pem", testca.Root("Corp").PEM())
	ns.Feed(ns.Inject(deploymentOf("model", podSpec("true"+stay, "")), allInline("ca.pem")...)).Run("kubectl", "-n", ns.name, "create", "-f-")
	ns.kubectl("rollout", "status", "deployment/model")
	var stored struct{ Items []json.RawMessage }
	ns.Check(json.Unmarshal([]byte(ns.kubectl("get", "pods", "--output=json")), &stored))
	b.ReportMetric(0, "ns/op")

	seconds := map[int]float64{}
	for _, count := range []int{50_000, 150_000} {
		file := must(os.Create(ns.Path("pods.json")))
		separator := `{"apiVersion": "v1", "kind": "List", "items": [`
		for i := range count {
			must(file.WriteString(separator + strings.ReplaceAll(string(stored.Items[0]), `"model-`, fmt.Sprintf(`"model%d-`, i/10))))
			separator = ",\n"
		}
		must(file.WriteString("]}"))
		ns.Check(file.Close())
		audit := []string{"trustctl", "audit", "--ca=ca.pem", "pods.json"}
		ns.Contains(ns.Run(audit...), fmt.Sprint(count/10, " current"))
		seconds[count] = measure(b, ns.shell, fmt.Sprint(count), audit...)
		if count == 50_000 {
			b.ReportMetric(float64(must(os.Stat(file.Name())).Size())/1e6, "file-MB")
			measure(b, ns.shell, "jq", "jq", ".items|length", "pods.json")
		}
	}
	b.ReportMetric(seconds[150_000]/seconds[50_000], "x-for-thrice")
}
