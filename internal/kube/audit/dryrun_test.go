package audit

// The integration tests run these with a stand-in for kubectl, and the end-to-end tests with a real API server.

import (
	"strings"
	"testing"

	"github.com/trustbundle/installer/internal/message/printable"
	"github.com/trustbundle/installer/trustbundle/inject"
)

func TestWhenAQuotaIsMerelyFull(t *testing.T) {
	running := share{memoryLimit: 1000 * (64 << 20)}
	tests := []struct {
		name, refusal string
		want          bool
	}{
		{"the next Pod is as large", "exceeded quota: q, requested: limits.memory=64Mi, used: limits.memory=1Gi, limited: limits.memory=1Gi", true},
		{"the next Pod is larger", "exceeded quota: q, requested: limits.memory=128Mi, used: limits.memory=1Gi, limited: limits.memory=1Gi", false},
		{"the count of Pods is reached", "exceeded quota: q, requested: pods=1, used: pods=3, limited: pods=3", true},
		{"the count has been lowered", "exceeded quota: q, requested: pods=1, used: pods=3, limited: pods=2", false},
		{"a container lacks a limit", "failed quota: q: must specify limits.memory for: app", false},
	}
	for _, test := range tests {
		if got := fitsInPlaceOf(running, test.refusal); got != test.want {
			t.Errorf("%s: got %v", test.name, got)
		}
	}
}

func TestWhichFailuresAreTheClustersAnswer(t *testing.T) {
	for text, want := range map[refusal]bool{
		`Error from server (Forbidden): pods "p" is forbidden: violates PodSecurity "restricted:latest"`: true,
		`The Pod "p" is invalid: spec.containers[0].image: Required value`:                               true,
		`Error from server (Forbidden): pods is forbidden: User "u" cannot create resource "pods"`:       false,
		`The connection to the server was refused`:                                                       false,
	} {
		if got := isAnswer(text); got != want {
			t.Errorf("%s: got %v", text, got)
		}
	}
}

func TestTheDraftOfAStatefulSetsPod(t *testing.T) {
	inventory := NewInventory()
	inventory.isCluster = true
	must(0, inventory.Read("in", strings.NewReader(`{"kind": "StatefulSet", "metadata": {"name": "db"}, "spec": {
		"volumeClaimTemplates": [{"metadata": {"name": "data"}}],
		"template": {"spec": {"future": 1, "containers": [{"name": "db"}]}}}}`)))

	got := printable.JSONValue(draftOf("team", inventory.workloads[objectID{kind: "StatefulSet", name: "db"}].templates[0], "blue"))
	const want = `{"metadata":{"name":"","namespace":"team","labels":{"trustbundle.github.io/inject":"blue"}},"spec":{` +
		`"containers":[{"name":"db"}],"future":1,"volumes":[{"name":"data","persistentVolumeClaim":{"claimName":"data"}}]}}`
	if string(got) != want {
		t.Errorf("got %s", got)
	}
}

func TestWhatADryRunMeansForAWorkload(t *testing.T) {
	ca := bundleOf("Corp")
	admitted := wiredPod(inject.Config{Bundle: ca, Inline: true, Admission: true})
	withOtherCAs := wiredPod(inject.Config{Bundle: bundleOf("Other"), Inline: true, Admission: true})
	tests := []struct {
		name, next, refusal     string
		wantAudit, wantPreview  State
		wantWired, wantAdmitted Answer
	}{
		{"it is wired", admitted, "", Current, Current, Yes, Yes},
		{"it gets other CAs", withOtherCAs, "", Stale, Stale, Yes, Yes},
		{"it is not wired", plainPod, "", Stranded, Stranded, No, Yes},
		{"it is refused", admitted, "by a LimitRange", Stranded, Stranded, Yes, No},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			inventory := inventoryOf(namespaceWith("enabled"), withReceipt(admitted, ca), deploymentOf(test.next))
			next := &inventory.workloads[objectID{"Deployment", "team", "web"}].templates[0]
			next.isDryRun, next.wasTried, next.refusal = true, true, test.refusal

			if row := inventory.Report(Demand{CAs: ca})[0]; row.State != test.wantAudit {
				t.Errorf("in the audit it is %s (%s)", row.State, row.Reason)
			}
			if row := inventory.Preview(Demand{CAs: ca})[0]; row.State != test.wantPreview || row.Wired != test.wantWired || row.Admitted != test.wantAdmitted {
				t.Errorf("the preview has %+v", row)
			}
		})
	}
}
