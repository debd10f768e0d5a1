package audit

import (
	"bufio"
	"bytes"
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	jsonpatch "github.com/evanphx/json-patch/v5"

	"github.com/trustbundle/installer/internal/testca"
	"github.com/trustbundle/installer/trustbundle"
	"github.com/trustbundle/installer/trustbundle/inject"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func bundleOf(name string) trustbundle.Bundle {
	return must(trustbundle.Parse([]byte(testca.Root(name).PEM())))
}

func merge(object, patch string) string {
	return string(must(jsonpatch.MergePatch([]byte(object), []byte(patch))))
}

const plainPod = `{"kind": "Pod", "metadata": {"name": "web-1-a", "namespace": "team", "labels": {"pod-template-hash": "1"},
	"ownerReferences": [{"kind": "ReplicaSet", "name": "web-1"}]}, "spec": {"containers": [{"name": "llm-worker"}]}, "status": {"phase": "Running"}}`

func TestStates(t *testing.T) {
	ca, other := bundleOf("Corp"), bundleOf("Other")
	injector := func(cfg inject.Config) *inject.Injector {
		cfg.Image = "ours"
		return must(inject.New(cfg))
	}
	wired := func(cfg inject.Config) string { return string(must(injector(cfg).Apply([]byte(plainPod)))) }
	configMap := func(b trustbundle.Bundle) string { return string(injector(inject.Config{Bundle: b}).ConfigMap("team")) }
	deployment := func(pod string) string {
		return `{"kind": "Deployment", "metadata": {"name": "web", "namespace": "team"}, "spec": {"template": ` + pod + `}}`
	}
	ended := func(pod string, code int, message string) string {
		return merge(pod, fmt.Sprintf(`{"status": {"initContainerStatuses": [{"name": "nvcf-trust-bundle-install", "state": {"terminated": {"exitCode": %d, "message": %q}}}]}}`, code, message))
	}
	namespace := func(label string) string {
		return `{"kind": "Namespace", "metadata": {"name": "team", "labels": {"trustbundle.github.io/inject": "` + label + `"}}}`
	}
	inline, first := wired(inject.Config{Bundle: ca, Inline: true, AllContainers: true}), wired(inject.Config{Bundle: ca})
	stale := wired(inject.Config{Bundle: other, Inline: true})
	unpinned := wired(inject.Config{FromSecret: inject.SecretKeyRef{Name: "tls"}, Unpinned: true})
	following := wired(inject.Config{FromConfigMap: inject.ConfigMapKeyRef{Name: "nvcf-transport-trust-bundle", Key: "nvcf-ca-bundle.pem"}, Unpinned: true})
	receipt := func(b trustbundle.Bundle) string { return `{"trustFingerprint": "` + b.Fingerprint().String() + `"}` }

	for name, tc := range map[string]struct {
		objects []string
		want    string // the state, the number of Pods and of CAs, and whether a restart mends it
	}{
		"inline":                   {[]string{inline, inline}, "current 2 1 false"},
		"the first wiring":         {[]string{first, configMap(ca)}, "current 1 1 false"},
		"NVCF's agent":             {[]string{strings.ReplaceAll(merge(first, `{"metadata": {"annotations": null}}`), `"--`, `"-`), configMap(ca)}, "current 1 1 false"},
		"half-way through":         {[]string{inline, stale}, "stale 2 2 true"},
		"a stale template":         {[]string{stale, deployment(stale)}, "stale 1 1 false"},
		"a rewritten ConfigMap":    {[]string{first, configMap(other)}, "stranded 1 1 false"},
		"and a template to match":  {[]string{wired(inject.Config{Bundle: other}), configMap(ca), deployment(first)}, "stale 1 1 true"},
		"a ConfigMap that is gone": {[]string{first, merge(configMap(ca), `{"metadata": {"name": "another"}}`)}, "stranded 1 1 false"},
		"a failed installer":       {[]string{ended(inline, 1, "error: mismatch"), stale}, "failing 2 2 false"},
		"an added container":       {[]string{strings.Replace(inline, `"containers":[{`, `"containers":[{"name":"late"},{`, 1)}, "partial 1 1 false"},
		"no receipt":               {[]string{unpinned}, "unknown 1 0 false"},
		"a receipt":                {[]string{ended(unpinned, 0, receipt(ca)), deployment(unpinned)}, "current 1 1 false"},
		"another receipt":          {[]string{ended(unpinned, 0, receipt(other))}, "stale 1 0 true"},
		"a source that moved on":   {[]string{ended(following, 0, receipt(ca)), configMap(other)}, "stale 1 1 true"},
		"no wiring":                {[]string{plainPod}, "unwired 1 0 false"},
		"older than the label":     {[]string{plainPod, namespace("enabled")}, "unwired 1 0 true"},
		"opted out":                {[]string{plainPod, namespace("disabled")}, "skipped 1 0 false"},
		"wired by admission":       {[]string{inline, deployment(plainPod)}, "current 1 1 false"},
		"finished":                 {[]string{merge(stale, `{"status": {"phase": "Succeeded"}}`)}, "skipped 0 0 false"},
		"only a manifest":          {[]string{deployment(first), configMap(ca)}, "current 0 1 false"},
	} {
		for _, text := range []string{`{"items": [` + strings.Join(tc.objects, ",") + `], "kind": "List"}`, "# YAML\n" + strings.Join(tc.objects, "\n---\n")} {
			inventory := NewInventory()
			must(0, inventory.Read("in", strings.NewReader(strings.ReplaceAll(text, "\n\t", " "))))
			rows := inventory.Report(ca)
			if len(rows) != 1 || rows[0].Kind+"/"+rows[0].Name != "Deployment/web" || fmt.Sprint(rows[0].State, " ", rows[0].Pods, len(rows[0].CAs), rows[0].Restart != "") != tc.want {
				t.Errorf("%s: got %+v, want %s", name, rows, tc.want)
			}
		}
	}
}

func TestASidecarsLastWordCounts(t *testing.T) {
	pin := bundleOf("Corp").Fingerprint()
	text, textRefusal := "installed 3\n  trust      "+pin.String()+" (matches the pin)\n", "error: update refused, the last good output stays: bad\n"
	report, refusal := `{"trustFingerprint":"`+pin.String()+`"}`+"\n", `{"error":"bad"}`+"\n"
	for log, refusing := range map[string]bool{
		text: false, text + textRefusal: true, text + textRefusal + "the inputs are good again\n": false,
		report: false, report + refusal: true, report + refusal + report: false,
	} {
		var f facts
		if err := NewInventory().readLog(&f, strings.NewReader(log)); err != nil || f.installed.pin != pin || strings.HasSuffix(f.failure, ": bad") != refusing {
			t.Errorf("got %+v, %v from\n%s", f, err, log)
		}
	}
}

func TestARestartCommandIsQuoted(t *testing.T) {
	if got, want := restartCommand(objectID{"Deployment", "a b", "x'; rm"}), `kubectl rollout restart 'deployment/x'\''; rm' -n 'a b'`; got != want {
		t.Errorf("got %s", got)
	}
}

func TestBrokenInputIsAnError(t *testing.T) {
	for text, want := range map[string]string{
		"":                               "in: the input is empty",
		"{\"items\": [\n" + plainPod:     "in:3: unexpected EOF",
		"{\"items\": [\n{\"kind\": x}]}": "in:2: invalid character",
		"a: b":                           "in:1: it is not a Kubernetes object",
	} {
		if err := NewInventory().Read("in", strings.NewReader(text)); err == nil || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("err = %v, want %s", err, want)
		}
	}
}

func FuzzSplitterAgreesWithEncodingJSON(f *testing.F) {
	f.Add([]byte(`{"a": "\\\"]", "b": [1, {"items": []}]}`))
	f.Add([]byte(plainPod))
	f.Fuzz(func(t *testing.T, item []byte) {
		var want bytes.Buffer
		if json.Compact(&want, item) != nil {
			return
		}
		var got []string
		list := fmt.Sprintf(`{"kind": "List", "items": [%s, %[1]s]}`, item)
		s := splitter{in: bufio.NewReaderSize(strings.NewReader(list), 16)}
		if err := s.each(func(o rawObject) { got = append(got, string(o.data)) }); err != nil || len(got) != 2 || got[1] != want.String() {
			t.Errorf("got %q, %v", got, err)
		}
	})
}
