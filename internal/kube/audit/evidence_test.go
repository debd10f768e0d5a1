package audit

import (
	"encoding/base64"
	"fmt"
	"slices"
	"strings"
	"testing"

	jsonpatch "github.com/evanphx/json-patch/v5"

	"github.com/trustbundle/installer/internal/test/testca"
	"github.com/trustbundle/installer/trustbundle"
	"github.com/trustbundle/installer/trustbundle/inject"
)

// edit applies one operation of a JSON Patch. value is JSON.
func edit(object, op, path, value string) string {
	return patched(object, fmt.Sprintf(`{"op": %q, "path": %q, "value": %s}`, op, path, value))
}

func patched(object, operation string) string {
	patch := must(jsonpatch.DecodePatch([]byte("[" + operation + "]")))
	return string(must(patch.Apply([]byte(object))))
}

func TestWhatLiesAroundAPod(t *testing.T) {
	ca := bundleOf("Corp")
	admitted := withReceipt(wiredPod(inject.Config{Bundle: ca, Inline: true, AllContainers: true, Admission: true}), ca)
	withCondition := func(pod, kind, status string) string {
		condition := fmt.Sprintf(`{"type": %q, "status": %q, "message": "denied"}`, kind, status)
		return merge(deploymentOf(pod), `{"status": {"conditions": [`+condition+`]}}`)
	}
	refused := withCondition(plainPod, "ReplicaFailure", "True")
	inline := wiredPod(inject.Config{Bundle: ca, Inline: true})
	corp := inject.ConfigMapKeyRef{Name: "corp", Key: "roots"}
	fromConfigMap := withReceipt(wiredPod(inject.Config{FromConfigMap: corp, Unpinned: true}), ca)
	inBase64 := fmt.Sprintf(`{"kind": "ConfigMap", "metadata": {"name": "corp", "namespace": "team"}, "data": {"roots": %q}}`,
		base64.StdEncoding.EncodeToString(ca.PEM()))
	twoOwners := `{"metadata": {"ownerReferences": [
	{"kind": "ConfigMap", "name": "x"},
	{"kind": "ReplicaSet", "name": "web-1", "controller": true}]}}`

	tests := []stateCase{
		{
			name:       "every Pod is refused",
			objects:    []string{refused, namespaceWith("enabled")},
			wantState:  Stranded,
			wantReason: "denied",
		},
		{
			name:       "the next Pod is refused",
			objects:    []string{refused, admitted},
			wantState:  Stranded,
			wantReason: "denied",
			wantPods:   1,
			wantCAs:    1,
		},
		{
			name: "the Pods of a wired template are refused", objects: []string{withCondition(inline, "ReplicaFailure", "True")},
			wantState: Stranded, wantReason: "denied", wantCAs: 1,
		},
		{
			name:      "a refusal is over",
			objects:   []string{withCondition(inline, "ReplicaFailure", "False")},
			wantState: Current,
			wantCAs:   1,
		},
		{
			name:      "another condition holds",
			objects:   []string{withCondition(inline, "Available", "True")},
			wantState: Current,
			wantCAs:   1,
		},
		{name: "it has failed for good", objects: []string{withCondition(inline, "Failed", "True")}, wantState: Skipped},
		{name: "it has not failed", objects: []string{withCondition(inline, "Failed", "False")}, wantState: Current, wantCAs: 1},
		{name: "it is refused, and never opted in", objects: []string{refused}, wantState: Unwired},
		{name: "a template has not opted in", objects: []string{deploymentOf(plainPod)}, wantState: Unwired},
		{
			name: "a Pod opts out", objects: []string{optingOut(plainPod), namespaceWith("enabled")},
			wantState: Skipped, wantReason: "opted out", wantPods: 1,
		},
		{name: "a wired Pod has opted out since", objects: []string{optingOut(admitted)}, wantState: Skipped, wantPods: 1},
		{
			name:      "a Pod is older than admission for all namespaces",
			objects:   []string{plainPod, webhookForAll},
			wantState: Unwired, wantPods: 1, wantRestart: true,
		},
		{
			name:      "a system-critical Pod under that admission",
			objects:   []string{merge(plainPod, `{"spec": {"priorityClassName": "system-node-critical"}}`), webhookForAll},
			wantState: Skipped, wantReason: "system-critical", wantPods: 1,
		},
		{
			name:      "a mirror Pod",
			objects:   []string{merge(plainPod, `{"metadata": {"annotations": {"kubernetes.io/config.mirror": "1"}}}`)},
			wantState: Skipped, wantReason: "mirror Pod", wantPods: 1,
		},
		{
			name: "a Pod's ConfigMap is gone", objects: []string{fromConfigMap, configMapWith(ca)},
			wantState: Stranded, wantReason: "is gone", wantPods: 1, wantCAs: 1,
		},
		{
			name:      "a manifest leaves a ConfigMap to others",
			objects:   []string{deploymentOf(wiredPod(inject.Config{FromConfigMap: corp, Unpinned: true})), configMapWith(ca)},
			wantState: Unknown,
		},
		{
			name:      "a manifest lacks its own ConfigMap",
			objects:   []string{deploymentOf(wiredPod(inject.Config{Bundle: ca})), inBase64},
			wantState: Stranded, wantReason: "is gone", wantCAs: 1,
		},
		{
			name:      "a Pod may have read an earlier ConfigMap",
			objects:   []string{removed(fromConfigMap, "/status/initContainerStatuses"), inBase64},
			wantState: Unknown, wantReason: "nothing shows what it took", wantPods: 1,
		},
		{name: "CAs in base64", objects: []string{fromConfigMap, inBase64}, wantState: Current, wantPods: 1, wantCAs: 1},
		{
			name:      "the controller is the second owner",
			objects:   []string{merge(admitted, twoOwners)},
			wantState: Current,
			wantPods:  1,
			wantCAs:   1,
		},
		{
			name: "an evicted Pod",
			objects: []string{
				admitted, merge(ended(admitted, 137, ""), `{"status": {"phase": "Failed", "reason": "Evicted"}}`),
			},
			wantState: Current, wantPods: 1, wantCAs: 1,
		},
		{
			name:      "a Pod with the injector's label",
			objects:   []string{merge(plainPod, `{"metadata": {"labels": {"app.kubernetes.io/name": "trustbundle-injector"}}}`)},
			wantState: Unwired, wantPods: 1,
		},
		{
			name:      "a namespace that the webhook skips",
			objects:   []string{plainPod, webhookFor("ours", "enabled", "team")},
			wantState: Skipped,
			wantPods:  1,
		},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) { test.run(t, ca) })
	}
}

func optingOut(pod string) string {
	return merge(pod, `{"metadata": {"labels": {"trustbundle.github.io/inject": "disabled"}}}`)
}

func webhookFor(name, profile, skipped string) string {
	return fmt.Sprintf(`{"kind": "MutatingWebhookConfiguration", "metadata": {"name": %q},
	"webhooks": [{"namespaceSelector": {"matchExpressions": [
	{"key": "trustbundle.github.io/inject", "operator": "In", "values": [%q]},
	{"key": "kubernetes.io/metadata.name", "operator": "NotIn", "values": [%q]}]}}]}`, name, profile, skipped)
}

const webhookForAll = `{"kind": "MutatingWebhookConfiguration", "metadata": {"name": "all"}, "webhooks": [
	{"namespaceSelector": {"matchLabels": {"trustbundle.github.io/inject": "enabled"}}},
	{"namespaceSelector": {"matchExpressions": [{"key": "trustbundle.github.io/inject", "operator": "DoesNotExist"}]}}]}`

func inventoryOf(objects ...string) *Inventory {
	inventory := NewInventory()
	must(0, inventory.Read("in", strings.NewReader(strings.Join(objects, "\n"))))
	return inventory
}

func TestAWorkloadThatReliesOnAdmission(t *testing.T) {
	const binding = `{"kind": "MutatingAdmissionPolicyBinding", "metadata": {"name": "b"},
		"spec": {"policyName": "p", "matchResources": {"namespaceSelector": {"matchLabels": {"trustbundle.github.io/inject": "enabled"}}}}}`
	const policy = `{"kind": "MutatingAdmissionPolicy", "metadata": {"name": "p"}}`
	ca := bundleOf("Corp")
	admitted := withReceipt(wiredPod(inject.Config{Bundle: ca, Inline: true, AllContainers: true, Admission: true}), ca)
	optedIn := namespaceWith("enabled")
	const ofCertManager = `{"kind": "MutatingWebhookConfiguration", "metadata": {"name": "a"},
		"webhooks": [{"clientConfig": {"service": {"path": "/mutate"}}}, {"clientConfig": {}}]}`
	ours := webhookFor("a", "enabled", "")
	tests := []struct {
		name         string
		objects      []string
		isProven     bool // by a dry run
		wantState    State
		wantWarnings int
	}{
		{name: "a webhook", objects: []string{optedIn, webhookFor("a", "enabled", "")}, wantState: Current},
		{name: "a policy", objects: []string{optedIn, policy, binding}, wantState: Current},
		{
			name:         "both",
			objects:      []string{optedIn, policy, binding, webhookFor("a", "enabled", "")},
			wantState:    Current,
			wantWarnings: 1,
		},
		{name: "neither", objects: []string{optedIn}, wantState: Stranded},
		{name: "neither, but a dry run was wired", objects: []string{optedIn}, isProven: true, wantState: Current},
		{name: "a binding without its policy", objects: []string{optedIn, binding}, wantState: Stranded},
		{name: "another profile's webhook", objects: []string{optedIn, webhookFor("a", "blue", "")}, wantState: Stranded},
		{
			name:      "a webhook that has come to skip the namespace",
			objects:   []string{optedIn, webhookFor("a", "enabled", "team")},
			wantState: Stranded,
		},
		{
			name:      "a webhook that rules the profile out",
			objects:   []string{optedIn, strings.Replace(ours, `"In"`, `"NotIn"`, 1)},
			wantState: Stranded,
		},
		{
			name:      "a webhook for another label",
			objects:   []string{optedIn, strings.Replace(ours, "trustbundle.", "other.", 1)},
			wantState: Stranded,
		},
		{name: "another webhook with our path", objects: []string{namespaceWith(""), ofCertManager}, wantState: Stranded},
		{name: "a webhook for all namespaces", objects: []string{namespaceWith(""), webhookForAll}, wantState: Current},
		{name: "a template that has opted out", objects: []string{optedIn, ours, deploymentOf(optingOut(plainPod))}, wantState: Current},
		{name: "a namespace that was not seen", wantState: Current},
		{name: "a namespace that has opted out", objects: []string{namespaceWith("disabled"), ours}, wantState: Stranded},
		{name: "a label that was taken off", objects: []string{namespaceWith(""), policy, binding}, wantState: Stranded},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			inventory := inventoryOf(append(test.objects, admitted)...)
			inventory.listed[kindWebhooks] = true
			if test.isProven {
				inventory.wiredInDryRun[optIn{namespace: "team"}] = true
			}
			if row := inventory.Report(Demand{CAs: ca})[0]; row.State != test.wantState {
				t.Errorf("it is %s (%s), want %s", row.State, row.Reason, test.wantState)
			}
			if warnings := inventory.Warnings(); len(warnings) != test.wantWarnings {
				t.Errorf("it warns %q", warnings)
			}
		})
	}
}

func TestKindsThatShowARefusalOnlyByTheirCounts(t *testing.T) {
	tests := []struct {
		kind, spec, status string
		want               State
	}{
		{"StatefulSet", `{"replicas": 2}`, `{"observedGeneration": 1}`, Stranded},
		{"StatefulSet", `{"replicas": 0}`, `{"observedGeneration": 1}`, Skipped},
		{"StatefulSet", `{"replicas": 2}`, `{}`, Skipped},
		{"StatefulSet", `{"replicas": 2}`, `{"observedGeneration": 1, "replicas": 1}`, Skipped},
		{"DaemonSet", `{}`, `{"desiredNumberScheduled": 3}`, Stranded},
		{"DaemonSet", `{}`, `{"desiredNumberScheduled": 3, "currentNumberScheduled": 1}`, Skipped},
		{"DaemonSet", `{}`, `{}`, Skipped},
		{"Job", `{}`, `{}`, Skipped},
		{"Job", `{}`, `{"startTime": "2020-01-01T00:00:00Z", "active": 1}`, Skipped},
		{"Job", `{}`, `{"startTime": "2020-01-01T00:00:00Z"}`, Stranded},
		{"Job", `{"suspend": true}`, `{"startTime": "2020-01-01T00:00:00Z"}`, Skipped},
	}
	for _, test := range tests {
		t.Run(test.kind+" "+test.spec+" "+test.status, func(t *testing.T) {
			workload := merge(
				deploymentOf(plainPod),
				fmt.Sprintf(`{"kind": %q, "spec": %s, "status": %s}`, test.kind, test.spec, test.status),
			)
			if row := inventoryOf(workload, namespaceWith("enabled")).Report(Demand{})[0]; row.State != test.want {
				t.Errorf("it is %s (%s), want %s", row.State, row.Reason, test.want)
			}
		})
	}
}

func TestWhichRowAPodCountsIn(t *testing.T) {
	ownedBy := func(object, kind, name string) string {
		return merge(object, fmt.Sprintf(`{"metadata": {"ownerReferences": [{"kind": %q, "name": %q, "controller": true}]}}`, kind, name))
	}
	workload := func(kind, name string) string {
		return merge(deploymentOf(plainPod), fmt.Sprintf(`{"kind": %q, "metadata": {"name": %q}}`, kind, name))
	}
	tests := []struct {
		name    string
		objects []string
		want    []string
	}{
		{name: "a ReplicaSet's name suggests a Deployment", objects: []string{plainPod}, want: []string{"Deployment/web"}},
		{
			name:    "a ReplicaSet's name suggests none",
			objects: []string{ownedBy(plainPod, "ReplicaSet", "solo")},
			want:    []string{"ReplicaSet/solo"},
		},
		{name: "another kind has such a name", objects: []string{ownedBy(plainPod, "Job", "web-1")}, want: []string{"Job/web-1"}},
		{
			name:    "a ReplicaSet names its owner",
			objects: []string{plainPod, ownedBy(workload("ReplicaSet", "web-1"), "Rollout", "canary")},
			want:    []string{"Rollout/canary"},
		},
		{
			name:    "a Job is a CronJob's",
			objects: []string{ownedBy(plainPod, "Job", "run"), ownedBy(workload("Job", "run"), "CronJob", "nightly")},
			want:    []string{"CronJob/nightly"},
		},
		{
			name:    "a Job is an operator's",
			objects: []string{ownedBy(plainPod, "Job", "run"), ownedBy(workload("Job", "run"), "Backup", "nightly")},
			want:    []string{"Job/run"},
		},
		{name: "a node owns a static Pod", objects: []string{ownedBy(plainPod, "Node", "n")}, want: []string{"Pod/web-1-a"}},
		{
			name:    "a stored Pod's owner is no controller",
			objects: []string{merge(plainPod, `{"metadata": {"uid": "1"}}`)},
			want:    []string{"Pod/web-1-a"},
		},
		{
			name:    "problems come first",
			objects: []string{ownedBy(optingOut(plainPod), "Job", "a"), ownedBy(plainPod, "Job", "b")},
			want:    []string{"Job/b", "Job/a"},
		},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			var got []string
			for _, row := range inventoryOf(test.objects...).Report(Demand{}) {
				got = append(got, row.Kind+"/"+row.Name)
			}
			if !slices.Equal(got, test.want) {
				t.Errorf("the rows are %q, want %q", got, test.want)
			}
		})
	}
}

func TestOneBadPodAmongManyDecidesTheState(t *testing.T) {
	ca := bundleOf("Corp")
	good := withReceipt(wiredPod(inject.Config{Bundle: ca, Inline: true, AllContainers: true}), ca)
	bad := removed(good, worker+"/volumeMounts")
	if row := inventoryOf(good, bad, good).Report(Demand{CAs: ca})[0]; row.State != Partial || row.Pods != 3 {
		t.Errorf("it is %s with %d Pods", row.State, row.Pods)
	}
}

func TestAPodWithTwoPinsAndNoReceipt(t *testing.T) {
	first, second := bundleOf("First"), bundleOf("Second")
	pod := wiredPod(inject.Config{
		FromSecret: inject.SecretKeyRef{Name: "tls"},
		Pins:       []trustbundle.BundleFingerprint{first.Fingerprint(), second.Fingerprint()},
	})
	tests := []struct {
		name   string
		wanted trustbundle.Bundle
		want   State
	}{
		{name: "either is wanted", wanted: second, want: Unknown},
		{name: "neither is wanted", wanted: bundleOf("Third"), want: Stale},
		{name: "nothing is wanted", want: Unknown},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			if row := inventoryOf(pod).Report(Demand{CAs: test.wanted})[0]; row.State != test.want {
				t.Errorf("it is %s (%s), want %s", row.State, row.Reason, test.want)
			}
		})
	}
}

// A namespace that is wrongly taken for skipped would open the gate.
func TestWhenAnUnwiredPodsNamespaceIsLeftAlone(t *testing.T) {
	const skipsTeam = `{"key": "kubernetes.io/metadata.name", "operator": "NotIn", "values": ["team"]}`
	const selectsOurs = `{"key": "trustbundle.github.io/inject", "operator": "In", "values": ["enabled"]}`
	const foreignWebhook = `{"kind": "MutatingWebhookConfiguration", "metadata": {"name": "mesh"},
		"webhooks": [{"namespaceSelector": {"matchExpressions": [` + skipsTeam + `]}}]}`
	const bindingAlone = `{"kind": "MutatingAdmissionPolicyBinding", "metadata": {"name": "b"}, "spec": {"policyName": "gone",
		"matchResources": {"namespaceSelector": {"matchExpressions": [` + selectsOurs + "," + skipsTeam + `]}}}}`
	optedIn, skipping := namespaceWith("enabled"), webhookFor("a", "enabled", "team")

	tests := []struct {
		name    string
		objects []string
		want    State
	}{
		{name: "our webhook skips it", objects: []string{optedIn, skipping}, want: Skipped},
		{name: "our webhook skips another", objects: []string{optedIn, webhookFor("a", "enabled", "other")}, want: Unwired},
		{
			name:    "one skips it, and one serves it",
			objects: []string{optedIn, skipping, webhookFor("b", "enabled", "")},
			want:    Unwired,
		},
		{name: "someone else's webhook skips it", objects: []string{optedIn, foreignWebhook}, want: Unwired},
		{name: "a binding with no policy skips it", objects: []string{optedIn, bindingAlone}, want: Unwired},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			if row := inventoryOf(append(test.objects, plainPod)...).Report(Demand{})[0]; row.State != test.want {
				t.Errorf("it is %s (%s), want %s", row.State, row.Reason, test.want)
			}
		})
	}
}

func TestWhenARestartIsOffered(t *testing.T) {
	ca := bundleOf("Corp")
	current := wiredPod(inject.Config{Bundle: ca, Inline: true})
	stale := wiredPod(inject.Config{Bundle: bundleOf("Old"), Inline: true})
	ownedBy := func(kind string) string {
		return merge(stale, `{"metadata": {"ownerReferences": [{"kind": "`+kind+`", "name": "web"}]}}`)
	}
	tests := []struct {
		name    string
		objects []string
		want    string
	}{
		{name: "a StatefulSet", objects: []string{ownedBy("StatefulSet")}, want: "statefulset/web -n team"},
		{name: "a DaemonSet", objects: []string{ownedBy("DaemonSet")}, want: "daemonset/web -n team"},
		{name: "a Job, which kubectl cannot restart", objects: []string{ownedBy("Job")}},
		{
			name:    "a Pod from before its template was wired",
			objects: []string{plainPod, deploymentOf(current)},
			want:    "deployment/web -n team",
		},
		{name: "a template with no Pods", objects: []string{deploymentOf(stale)}},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			row := inventoryOf(test.objects...).Report(Demand{CAs: ca})[0]
			if got := strings.TrimPrefix(row.Restart, "kubectl rollout restart "); got != test.want {
				t.Errorf("the command is %q, want %q", row.Restart, test.want)
			}
		})
	}
}

func TestAPodIsHeldToItsTemplateWhereNoCAsAreGiven(t *testing.T) {
	old, next := bundleOf("Old"), bundleOf("Next")
	pod := withReceipt(wiredPod(inject.Config{Bundle: old, Inline: true}), old)
	template := deploymentOf(wiredPod(inject.Config{Bundle: next, Inline: true}))
	if row := inventoryOf(pod, template).Report(Demand{})[0]; row.State != Stale || row.Restart == "" {
		t.Errorf("it is %s (%s), with the command %q", row.State, row.Reason, row.Restart)
	}
}

func TestAnImageThatAnotherPodCannotPull(t *testing.T) {
	ca := bundleOf("Corp")
	pod := wiredPod(inject.Config{Bundle: ca, Inline: true})
	const cannotPull = `"state": {"waiting": {"reason": "ImagePullBackOff"}}`
	elsewhere := func(pod string) string { return merge(pod, `{"metadata": {"name": "other", "ownerReferences": null}}`) }
	ownImageIsMissing := edit(ended(pod, 0, ""), "add", "/status/initContainerStatuses/-", `{"name": "nvcf-trust-for-llm-worker", `+cannotPull+`}`)

	for other, want := range map[string]State{withStatus(pod, cannotPull): Stranded, ownImageIsMissing: Current} {
		rows := inventoryOf(withReceipt(pod, ca), elsewhere(other)).Report(Demand{CAs: ca})
		if rows[0].State != Failing || rows[1].State != want {
			t.Errorf("the rows are %+v, want the second %s", rows, want)
		}
	}
}

func TestAWiringOfAnEarlierReleaseIsStale(t *testing.T) {
	for _, file := range []string{"wired-v2.yaml", "wired-v3.yaml"} {
		row := inventoryOf(testca.ReadFile(t, "../../../testdata", file)).Report(Demand{})[0]
		if row.State != Stale || len(row.CAs) != 1 {
			t.Errorf("%s is %s (%s), with %d CAs", file, row.State, row.Reason, len(row.CAs))
		}
	}
}
