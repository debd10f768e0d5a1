package audit

import (
	"encoding/base64"
	"fmt"
	"slices"
	"strings"
	"testing"

	jsonpatch "github.com/evanphx/json-patch/v5"

	"github.com/trustbundle/installer/trustbundle"
	"github.com/trustbundle/installer/trustbundle/inject"
)

// edit applies one operation of a JSON Patch. value is JSON.
func edit(object, op, path, value string) string {
	patch := fmt.Sprintf(`[{"op": %q, "path": %q, "value": %s}]`, op, path, value)
	return string(must(must(jsonpatch.DecodePatch([]byte(patch))).Apply([]byte(object))))
}

// withStepsReceipt gives the step of an additive Pod a receipt with more fields. These need not be whole.
func withStepsReceipt(pod string, cas trustbundle.Bundle, rest string) string {
	message := `{"trustFingerprint":"` + cas.Fingerprint().String() + `","version":"3.1",` + rest
	return strings.Replace(
		ended(pod, 0, message),
		`"initContainerStatuses":[{"name":"nvcf-trust-bundle-install"`,
		`"initContainerStatuses":[{"name":"nvcf-trust-for-llm-worker"`,
		1,
	)
}

func TestCurrentNeedsEvidence(t *testing.T) {
	const worker, installer = "/spec/containers/0", "/spec/initContainers/0"
	ca := bundleOf("Corp")
	cfg := inject.Config{Bundle: ca, Inline: true, AllContainers: true}
	wired := withReceipt(wiredPod(cfg), ca)
	ownStore := merge(plainPod, `{"spec": {"containers": [{"name": "llm-worker",
		"env": [{"name": "SSL_CERT_FILE", "value": "/own"}], "volumeMounts": [{"name": "own", "mountPath": "/etc/ssl/certs"}]}]}}`)
	ownStore = string(must(injectorFor(cfg).Apply([]byte(ownStore))))
	cfg.Additive = true
	additive := withStepsReceipt(wiredPod(cfg), ca, `"stores":[]}`)
	pending := merge(wiredPod(cfg), `{"status": {"phase": "Pending"}}`)

	tests := []struct {
		name, pod  string
		wantState  State
		wantReason string
	}{
		{"a mount is gone", edit(wired, "remove", worker+"/volumeMounts/1", "0"), Partial, "mount at /etc/ssl/certs"},
		{
			"a later namesake",
			edit(wired, "add", worker+"/env/-", `{"name": "SSL_CERT_FILE", "value": "/own"}`),
			Partial,
			"our SSL_CERT_FILE",
		},
		{"an earlier namesake", edit(wired, "add", worker+"/env/0", `{"name": "SSL_CERT_FILE", "value": "/own"}`), Current, ""},
		{
			"a file over the bundle",
			edit(wired, "add", worker+"/volumeMounts/-", `{"name": "own", "mountPath": "/etc/trustbundle/ca-certificates.crt"}`), Partial, "over our files",
		},
		{"a volume is replaced", edit(wired, "replace", "/spec/volumes/1", `{"name": "nvcf-trust-merged-certs", "configMap": {}}`), Partial, "volume"},
		{"the installer writes elsewhere", edit(wired, "add", installer+"/args/-", `"--output-dir=/tmp"`), Partial, "other arguments"},
		{"the installer has lost a mount", edit(wired, "remove", installer+"/volumeMounts/1", "0"), Partial, "mount at /merged-certs"},
		{"a store of its own", ownStore, Partial, "common clients"},

		{"additive", additive, Current, ""},
		{"additive, and not yet run", pending, Starting, ""},
		{"additive, with no receipt", wiredPod(cfg), Unknown, "no receipt"},
		{"additive, with a receipt that was cut", withStepsReceipt(wiredPod(cfg), ca, `"stores":[{"kind":"java","pa`), Current, ""},
		{"additive, with another image", edit(additive, "add", worker+"/image", `"new"`), Partial, "another image"},
		{"additive, without a variable", edit(additive, "remove", worker+"/env/1", "0"), Partial, "our SSL_CERT_FILE"},
		{"additive, without its step", edit(additive, "remove", "/spec/initContainers/1", "0"), Partial, "is missing"},
		{
			"additive, in an image that names other roots",
			withStepsReceipt(wiredPod(cfg), ca, `"gaveWay":["SSL_CERT_FILE","SSL_CERT_DIR"]}`), Partial, "leads common clients away",
		},

		{
			"between two crashes",
			withStatus(pending, `"started": true, "state": {"running": {}}, "lastState": {"terminated": {"exitCode": 1, "message": "error: bad"}}`), Failing, "code 1: bad",
		},
		{"an error in JSON", ended(wired, 1, `{"error": "bad", "hint": "mend"}`), Failing, "code 1: bad"},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			stateCase{objects: []string{test.pod}, wantState: test.wantState, wantReason: test.wantReason, wantPods: 1, wantCAs: 1}.run(t, ca)
		})
	}
}

func TestWhatLiesAroundAPod(t *testing.T) {
	ca := bundleOf("Corp")
	admitted := withReceipt(wiredPod(inject.Config{Bundle: ca, Inline: true, AllContainers: true, Admission: true}), ca)
	refused := merge(deploymentOf(plainPod), `{"status": {"conditions": [{"type": "ReplicaFailure", "status": "True", "message": "denied"}]}}`)
	fromConfigMap := withReceipt(wiredPod(inject.Config{FromConfigMap: inject.ConfigMapKeyRef{Name: "corp", Key: "roots"}, Unpinned: true}), ca)
	inBase64 := `{"kind": "ConfigMap", "metadata": {"name": "corp", "namespace": "team"}, "data": {"roots": "` + base64.StdEncoding.EncodeToString(ca.PEM()) + `"}}`
	twoOwners := `{"metadata": {"ownerReferences": [{"kind": "ConfigMap", "name": "x"}, {"kind": "ReplicaSet", "name": "web-1", "controller": true}]}}`

	tests := []stateCase{
		{name: "every Pod is refused", objects: []string{refused, namespaceWith("enabled")}, wantState: Stranded, wantReason: "denied"},
		{name: "the next Pod is refused", objects: []string{refused, admitted}, wantState: Stranded, wantReason: "denied", wantPods: 1, wantCAs: 1},
		{name: "CAs in base64", objects: []string{fromConfigMap, inBase64}, wantState: Current, wantPods: 1, wantCAs: 1},
		{
			name:      "the controller is the second owner",
			objects:   []string{merge(admitted, twoOwners)},
			wantState: Current,
			wantPods:  1,
			wantCAs:   1,
		},
		{
			name:      "an evicted Pod",
			objects:   []string{admitted, merge(ended(admitted, 137, ""), `{"status": {"phase": "Failed", "reason": "Evicted"}}`)},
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

func webhookFor(name, profile, skipped string) string {
	return fmt.Sprintf(`{"kind": "MutatingWebhookConfiguration", "metadata": {"name": %q}, "webhooks": [{"namespaceSelector": {"matchExpressions": [
	{"key": "trustbundle.github.io/inject", "operator": "In", "values": [%q]},
	{"key": "kubernetes.io/metadata.name", "operator": "NotIn", "values": [%q]}]}}]}`, name, profile, skipped)
}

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
		{name: "a label that was taken off", objects: []string{namespaceWith(""), policy, binding}, wantState: Stranded},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			inventory := inventoryOf(append(test.objects, admitted)...)
			inventory.listed[kindWebhooks] = true
			if test.isProven {
				for namespace, f := range inventory.allFacts() {
					inventory.trials = append(inventory.trials, trial{optIn: optIn{namespace: namespace}, result: f})
				}
			}
			if row := inventory.Report(ca)[0]; row.State != test.wantState {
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
		{"DaemonSet", `{}`, `{"desiredNumberScheduled": 3}`, Stranded},
		{"Job", `{}`, `{"startTime": "2020-01-01T00:00:00Z"}`, Stranded},
		{"Job", `{"suspend": true}`, `{"startTime": "2020-01-01T00:00:00Z"}`, Skipped},
	}
	for _, test := range tests {
		t.Run(test.kind+" "+test.spec, func(t *testing.T) {
			workload := merge(
				deploymentOf(plainPod),
				fmt.Sprintf(`{"kind": %q, "spec": %s, "status": %s}`, test.kind, test.spec, test.status),
			)
			if row := inventoryOf(workload, namespaceWith("enabled")).Report(trustbundle.Bundle{})[0]; row.State != test.want {
				t.Errorf("it is %s (%s), want %s", row.State, row.Reason, test.want)
			}
		})
	}
}

func TestARowShowsWhatTheReceiptsSay(t *testing.T) {
	ca := bundleOf("Corp")
	cfg := inject.Config{Bundle: ca, Inline: true, AllContainers: true}
	old := withReceipt(wiredPod(cfg), ca)
	cfg.Additive = true
	cut := withStepsReceipt(
		wiredPod(cfg),
		ca,
		`"stores":[{"kind":"java","path":"/jdk/cacerts","reached":false,"reason":"locked"},{"kind":"bun`,
	)

	row := inventoryOf(old, cut).Report(ca)[0]
	if want := []string{"llm-worker: /jdk/cacerts (java): locked"}; !slices.Equal(row.Unreached, want) {
		t.Errorf("unreached: %q", row.Unreached)
	}
	if want := []string{"3.1", "unknown"}; !slices.Equal(row.InstallerVersions, want) {
		t.Errorf("versions: %q", row.InstallerVersions)
	}
}
