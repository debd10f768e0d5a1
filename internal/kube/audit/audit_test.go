package audit

import (
	"fmt"
	"strings"
	"testing"

	jsonpatch "github.com/evanphx/json-patch/v5"

	"github.com/trustbundle/installer/internal/test/testca"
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
	"ownerReferences": [{"kind": "ReplicaSet", "name": "web-1"}]}, "spec": {"containers": [{"name": "llm-worker", "image": "w:1"}]},
	"status": {"phase": "Running"}}`

func injectorFor(cfg inject.Config) *inject.Injector {
	cfg.Image = "ours"
	return must(inject.New(cfg))
}

func wiredPod(cfg inject.Config) string {
	return string(must(injectorFor(cfg).Apply([]byte(plainPod))))
}

func configMapWith(cas trustbundle.Bundle) string {
	return string(injectorFor(inject.Config{Bundle: cas}).ConfigMap("team"))
}

func deploymentOf(pod string) string {
	return `{"kind": "Deployment", "metadata": {"name": "web", "namespace": "team"}, "spec": {"template": ` + pod + `}}`
}

func namespaceWith(label string) string {
	return `{"kind": "Namespace", "metadata": {"name": "team", "labels": {"trustbundle.github.io/inject": "` + label + `"}}}`
}

// withStatus gives a Pod's installer the fields of a container's status.
func withStatus(pod, fields string) string {
	return merge(pod, `{"status": {"initContainerStatuses": [{"name": "nvcf-trust-bundle-install", `+fields+`}]}}`)
}

func ended(pod string, exitCode int, message string) string {
	return withStatus(pod, fmt.Sprintf(`"state": {"terminated": {"exitCode": %d, "message": %q}}`, exitCode, message))
}

// withReceipt has every step of a Pod succeed, and report these CAs.
func withReceipt(pod string, cas trustbundle.Bundle) string {
	return withStepsReceipt(pod, cas, `"verdict":"complete"}`)
}

// A stateCase is some objects of the one workload Deployment/web.
type stateCase struct {
	name    string
	objects []string

	wantState State
	// wantReason is a part of the reason.
	wantReason        string
	wantPods, wantCAs int
	wantRestart       bool
}

// run audits the objects as JSON and as YAML.
func (test stateCase) run(t *testing.T, wanted trustbundle.Bundle) {
	asJSON := `{"items": [` + strings.Join(test.objects, ",") + `], "kind": "List"}`
	asYAML := "# YAML\n" + strings.ReplaceAll(strings.Join(test.objects, "\n---\n"), "\n\t", " ")
	for _, text := range []string{asJSON, asYAML} {
		inventory := NewInventory()
		must(0, inventory.Read("in", strings.NewReader(text)))
		rows := inventory.Report(Demand{CAs: wanted})
		if len(rows) != 1 || rows[0].Kind+"/"+rows[0].Name != "Deployment/web" {
			t.Fatalf("the rows are %+v", rows)
		}
		row := rows[0]
		if row.State != test.wantState || !strings.Contains(row.Reason, test.wantReason) {
			t.Errorf("it is %s (%s), want %s (%s)", row.State, row.Reason, test.wantState, test.wantReason)
		}
		if row.Pods != test.wantPods || len(row.CAs) != test.wantCAs {
			t.Errorf("it has %d Pods and %d CAs, want %d and %d", row.Pods, len(row.CAs), test.wantPods, test.wantCAs)
		}
		if (row.Restart != "") != test.wantRestart {
			t.Errorf("the restart command is %q", row.Restart)
		}
	}
}

func TestStates(t *testing.T) {
	ca, other := bundleOf("Corp"), bundleOf("Other")
	inline := withReceipt(wiredPod(inject.Config{Bundle: ca, Inline: true, AllContainers: true}), ca)
	stale := withReceipt(wiredPod(inject.Config{Bundle: other, Inline: true}), other)
	staleTemplate := wiredPod(inject.Config{Bundle: other, Inline: true})
	nvcf := wiredPod(inject.Config{Bundle: ca})
	byAgent := strings.ReplaceAll(merge(nvcf, `{"metadata": {"annotations": null}}`), `"--`, `"-`)
	watching := wiredPod(inject.Config{Bundle: ca, Watch: true})
	unpinned := wiredPod(inject.Config{FromSecret: inject.SecretKeyRef{Name: "tls"}, Unpinned: true})
	following := wiredPod(inject.Config{
		FromConfigMap: inject.ConfigMapKeyRef{Name: "nvcf-transport-trust-bundle", Key: "nvcf-ca-bundle.pem"},
		Unpinned:      true,
	})

	tests := []stateCase{
		{name: "inline CAs", objects: []string{inline, inline}, wantState: Current, wantPods: 2, wantCAs: 1},
		{name: "NVCF's wiring", objects: []string{nvcf, configMapWith(ca)}, wantState: Current, wantPods: 1, wantCAs: 1},
		{
			name:      "wired by NVCF's agent",
			objects:   []string{byAgent, configMapWith(ca)},
			wantState: Current,
			wantPods:  1,
			wantCAs:   1,
		},
		{
			name:      "wired by admission",
			objects:   []string{inline, deploymentOf(plainPod)},
			wantState: Current,
			wantPods:  1,
			wantCAs:   1,
		},
		{name: "only a manifest", objects: []string{deploymentOf(nvcf), configMapWith(ca)}, wantState: Current, wantCAs: 1},
		{
			name:      "a receipt for an unpinned source",
			objects:   []string{withReceipt(unpinned, ca), deploymentOf(unpinned)},
			wantState: Current, wantPods: 1, wantCAs: 1,
		},
		{name: "no receipt for an unpinned source", objects: []string{unpinned}, wantState: Unknown, wantPods: 1},

		{
			name:        "half-way through a rollout",
			objects:     []string{inline, stale},
			wantState:   Stale,
			wantPods:    2,
			wantCAs:     2,
			wantRestart: true,
		},
		{
			name:      "a stale template",
			objects:   []string{stale, deploymentOf(staleTemplate)},
			wantState: Stale,
			wantPods:  1,
			wantCAs:   1,
		},
		{
			name:        "a receipt for other CAs",
			objects:     []string{withReceipt(unpinned, other)},
			wantState:   Stale,
			wantPods:    1,
			wantRestart: true,
		},
		{
			name:      "a source that has moved on",
			objects:   []string{withReceipt(following, ca), configMapWith(other)},
			wantState: Stale, wantReason: "holds now", wantPods: 1, wantCAs: 1, wantRestart: true,
		},
		{
			name:      "an old Pod, with a template that matches the ConfigMap",
			objects:   []string{wiredPod(inject.Config{Bundle: other}), configMapWith(ca), deploymentOf(nvcf)},
			wantState: Stale, wantPods: 1, wantCAs: 1, wantRestart: true,
		},

		{
			name:      "a rewritten ConfigMap",
			objects:   []string{nvcf, configMapWith(other)},
			wantState: Stranded, wantReason: "no longer matches the pin", wantPods: 1, wantCAs: 1,
		},
		{
			name:      "a ConfigMap that is gone",
			objects:   []string{nvcf, merge(configMapWith(ca), `{"metadata": {"name": "another"}}`)},
			wantState: Stranded, wantReason: "is gone", wantPods: 1, wantCAs: 1,
		},
		{
			name: "a pin file that does not match",
			objects: []string{
				watching, merge(configMapWith(ca), `{"data": {"fingerprint": "`+other.Fingerprint().String()+`"}}`),
			},
			wantState: Stranded, wantReason: "no longer matches the pin", wantPods: 1, wantCAs: 1,
		},

		{
			name:      "an installer that has failed",
			objects:   []string{ended(inline, 1, "error: mismatch"), stale},
			wantState: Failing, wantReason: "exited with code 1: mismatch", wantPods: 2, wantCAs: 2,
		},
		{
			name:      "an installer that cannot start",
			objects:   []string{withStatus(inline, `"state": {"waiting": {"reason": "ImagePullBackOff"}}`)},
			wantState: Failing, wantReason: "cannot start: ImagePullBackOff", wantPods: 1, wantCAs: 1,
		},
		{
			name:      "a container that was added later",
			objects:   []string{strings.Replace(inline, `"containers":[{`, `"containers":[{"name":"late","image":"l:1"},{`, 1)},
			wantState: Partial, wantReason: `"late"`, wantPods: 1, wantCAs: 1,
		},

		{name: "no wiring", objects: []string{plainPod}, wantState: Unwired, wantPods: 1},
		{
			name:        "older than the label",
			objects:     []string{plainPod, namespaceWith("enabled")},
			wantState:   Unwired,
			wantPods:    1,
			wantRestart: true,
		},
		{name: "opted out", objects: []string{plainPod, namespaceWith("disabled")}, wantState: Skipped, wantPods: 1},
		{
			name:      "a Windows Pod",
			objects:   []string{merge(plainPod, `{"spec": {"os": {"name": "windows"}}}`), namespaceWith("enabled")},
			wantState: Skipped, wantReason: "Windows", wantPods: 1,
		},
		{
			name: "a workload that will make no more Pods",
			objects: []string{merge(deploymentOf(staleTemplate),
				`{"status": {"conditions": [{"type": "Complete", "status": "True"}]}}`)},
			wantState: Skipped, wantReason: "has finished",
		},
		{name: "finished", objects: []string{merge(stale, `{"status": {"phase": "Succeeded"}}`)}, wantState: Skipped},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) { test.run(t, ca) })
	}
}

func TestOnlyTwoStatesOpenTheGate(t *testing.T) {
	for _, state := range States() {
		if want := state != "current" && state != "skipped"; state.IsProblem() != want {
			t.Errorf("IsProblem of %s is %v", state, !want)
		}
	}
}

func TestASidecarsLastWordCounts(t *testing.T) {
	pin := bundleOf("Corp").Fingerprint()
	jsonReport := `{"trustFingerprint":"` + pin.String() + `"}` + "\n"
	jsonRefusal := `{"error":"bad"}` + "\n"
	tests := []struct{ name, log, wantRefusal string }{
		{name: "a report among lines in words", log: "installed 3\n" + jsonReport + "error: something\n"},
		{name: "a report in JSON", log: jsonReport},
		{name: "a refusal in JSON", log: jsonReport + jsonRefusal, wantRefusal: "bad"},
		{name: "a recovery in JSON", log: jsonReport + jsonRefusal + jsonReport},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			var got facts
			NewInventory().addSidecarReports(&got, []sidecarReport{readSidecarLog("step", test.log)})
			if _, refusal, _ := strings.Cut(got.failure, ": "); got.installed.pin != pin || refusal != test.wantRefusal {
				t.Errorf("got the pin %s and the failure %q", got.installed.pin, got.failure)
			}
		})
	}
}

func TestARestartCommandIsQuoted(t *testing.T) {
	got := restartCommand(objectID{"Deployment", "a b", "x'; rm"})
	if want := `kubectl rollout restart 'deployment/x'\''; rm' -n 'a b'`; got != want {
		t.Errorf("got %s", got)
	}
}

func TestBrokenInputIsAnError(t *testing.T) {
	tests := []struct{ name, input, want string }{
		{name: "nothing", input: "", want: "in: the input is empty"},
		{name: "a list that is cut off", input: "{\"items\": [\n" + plainPod, want: "in:4: unexpected EOF"},
		{name: "a damaged item", input: "{\"items\": [\n{\"kind\": x}]}", want: "in:2: invalid character"},
		{name: "other YAML", input: "a: b", want: "in:1: it is not a Kubernetes object"},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			err := NewInventory().Read("in", strings.NewReader(test.input))
			if err == nil || !strings.HasPrefix(err.Error(), test.want) {
				t.Errorf("err = %v, want %s", err, test.want)
			}
		})
	}
}
