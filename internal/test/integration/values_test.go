package integration

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"github.com/trustbundle/installer/internal/test/testca"
)

const operatorChart = "testdata/operator-chart"

// seenByTheChart returns the values as JSON, once Helm has merged files over the defaults.
func seenByTheChart(sh shell, files ...string) string {
	sh.Helper()
	var rendered corev1.ConfigMap
	sh.Check(yaml.Unmarshal([]byte(sh.Run("helm", "template", inRepo(operatorChart),
		"--values="+strings.Join(files, ","))), &rendered))
	return rendered.Data["values"]
}

func TestAnUpgradeKeepsTheChartsDefaultPolicy(t *testing.T) {
	sh := newShell(t)
	sh.Write("ca.pem", testca.Root("Corp").PEM())
	sh.Write("defaults.yaml", sh.Run("helm", "show", "values", inRepo(operatorChart)))
	sh.Write("current.yaml", "image: {tag: old}")
	sh.Write(
		"secret.yaml",
		"operatorConfig: {workload: {transportTLS: {trustBundle: {secretKeyRef: {name: tls}}}}}\ntransportTLS: {trustBundleKey: own.pem}",
	)
	for _, flags := range []string{"", "--values=secret.yaml", "--ca=ca.pem --chart-defaults=defaults.yaml"} {
		next := sh.Write("next.yaml", sh.Run(strings.Fields("trustctl values --reuse=current.yaml "+flags)...))
		sh.Contains(seenByTheChart(sh, next), "Unrestricted", `"tag":"old"`)
	}
}

// randomMapping writes one in block style, or with an empty margin in flow style.
func randomMapping(random *rand.Rand, margin string, depth int) string {
	scalars := []string{
		"1", "'1'", "yes", "\"no\"", "null", "0o17", "1e3", "[a, {b: c}]", "{}", "[]", "\"two\\nlines\"", "'# text'",
		"\" padded \"",
	}
	var entries []string
	for _, key := range random.Perm(4)[:1+random.IntN(3)] {
		value, comment := " "+scalars[random.IntN(len(scalars))], ""
		if margin != "" && random.IntN(3) == 0 {
			comment = " # a comment"
		}
		switch choice := random.IntN(5); {
		case depth == 0 || choice == 0:
			value += comment
		case choice == 1 || margin == "":
			value = " " + randomMapping(random, "", depth-1) + comment
		case choice == 2:
			value = " |" + comment + margin + "  a block" + margin + "    of text"
		default:
			value = comment + randomMapping(random, margin+"  ", depth-1)
		}
		entries = append(entries, fmt.Sprintf("k%d:%s", key, value))
	}
	if margin == "" {
		return "{" + strings.Join(entries, ", ") + "}"
	}
	return margin + strings.Join(entries, margin)
}

func TestValuesMergeAsHelmMergesThem(t *testing.T) {
	sh, random := newShell(t), rand.New(rand.NewPCG(3, 4))
	files := []string{"a.yaml", "b.yaml", "c.yaml"}
	for range 150 {
		for _, name := range files {
			sh.Write(name, randomMapping(random, "\n", 3)+"\n")
		}
		sh.Write("ours.yaml", sh.Run("trustctl", "values", "--reuse=a.yaml", "-f", "b.yaml", "-f", "c.yaml"))
		var want, got map[string]json.RawMessage
		sh.Check(json.Unmarshal([]byte(seenByTheChart(sh, files...)), &want))
		sh.Check(json.Unmarshal([]byte(seenByTheChart(sh, "ours.yaml")), &got))
		got["operatorConfig"] = want["operatorConfig"] // which is written anew
		if diff := cmp.Diff(string(must(json.Marshal(want))), string(must(json.Marshal(got)))); diff != "" {
			t.Fatalf("(-Helm +ours):\n%s\nfrom%s---%s---%s", diff, sh.Read("a.yaml"), sh.Read("b.yaml"), sh.Read("c.yaml"))
		}
	}
}
