package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/trustbundle/installer/internal/test/testca"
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
	measure(b, sh, "additive", append(inject, "--image=i", "stream.yaml")...)
	measure(b, sh, "values", "trustctl", "values", "--ca=router.pem", "--reuse="+sh.Write("values.yaml", values.String()))
}

// BenchmarkTenTimesTheInput reports how much longer each command takes for it.
func BenchmarkTenTimesTheInput(b *testing.B) {
	sh := benchShell(b, 0)
	repeated := func(start, format string, count int) string {
		var text strings.Builder
		text.WriteString(start)
		for i := range count {
			fmt.Fprintf(&text, format, i)
		}
		return text.String()
	}
	keys := func(count int) string {
		return repeated("kind: ConfigMap\ndata:\n  ca.crt: "+strconv.Quote(sh.Read("router.pem"))+"\n",
			"  key%d: value\n", 10*count)
	}
	containers := func(count int) string {
		return repeated("kind: Pod\nmetadata: {name: p}\nspec:\n  containers:\n", "  - name: c%d\n    image: app\n", count/50)
	}
	pods := func(count int) string {
		return repeated("", "---\nkind: Pod\nmetadata: {name: p%d}\nspec: {containers: [{name: app, image: app}]}\n", count)
	}
	values := func(count int) string { return repeated("", "key%d: value\n", 5*count) }
	cas := func(count int) string { return testca.PEM(rsaRoots(count / 2)...) }
	const wire = "inject --ca=router.pem --image=i "
	for name, test := range map[string]struct {
		command string
		input   func(int) string
	}{
		"convert-keys":      {"convert in", keys},
		"inject-keys":       {wire + "in", keys},
		"audit-keys":        {"audit in", keys},
		"inject-containers": {wire + "in", containers},
		"inject-pods":       {wire + "in", pods},
		"audit-pods":        {"audit in", pods},
		"values":            {"values --ca=router.pem --reuse=in", values},
		"inspect":           {"inspect in", cas},
		"diff":              {"diff in router.pem", cas},
	} {
		secondsFor := func(count int) float64 {
			sh.Write("in", test.input(count))
			start := time.Now()
			sh.Try(strings.Fields("trustctl " + test.command)...)
			return time.Since(start).Seconds()
		}
		b.ReportMetric(secondsFor(10_000)/secondsFor(1_000), name+"-x")
	}
	b.ReportMetric(0, "ns/op")
}

// BenchmarkAudit repeats a Pod as the node has stored it, ten to a Deployment.
func BenchmarkAudit(b *testing.B) {
	ns := newNamespace(onNode(b), "audit")
	ns.Write("ca.pem", testca.Root("Corp").PEM())
	ns.Feed(ns.Inject(deploymentOf("model", podSpec("true"+stay, "")), usualFlags("ca.pem")...)).Run("kubectl", "-n",
		ns.name, "create", "-f-")
	ns.kubectl("rollout", "status", "deployment/model")
	var stored struct{ Items []json.RawMessage }
	ns.Check(json.Unmarshal([]byte(ns.kubectl("get", "pods", "--output=json")), &stored))
	b.ReportMetric(0, "ns/op")

	seconds := map[int]float64{}
	for _, count := range []int{50_000, 150_000} {
		file := must(os.Create(ns.Path("pods.json")))
		separator := `{"apiVersion": "v1", "kind": "List", "items": [`
		for i := range count {
			must(file.WriteString(separator + strings.ReplaceAll(string(stored.Items[0]), `"model-`,
				fmt.Sprintf(`"model%d-`, i/10))))
			separator = ",\n"
		}
		must(file.WriteString("]}"))
		ns.Check(file.Close())
		audit := []string{"trustctl", "audit", "--ca=ca.pem", "pods.json"}
		ns.Contains(ns.Run(audit...), fmt.Sprint(count/10, " current"))
		seconds[count] = measure(b, ns.shell, fmt.Sprint(count), audit...)
		if count == 50_000 {
			b.ReportMetric(float64(must(os.Stat(file.Name())).Size())/1e6, "file-MB")
			measure(b, ns.shell, "last-release", append([]string{buildLastRelease(ns.shell) + "trustctl"}, audit[1:]...)...)
			measure(b, ns.shell, "jq", "jq", ".items|length", "pods.json")
		}
	}
	b.ReportMetric(seconds[150_000]/seconds[50_000], "x-for-thrice")
}
