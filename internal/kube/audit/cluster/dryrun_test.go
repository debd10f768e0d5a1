package cluster

// The integration tests run this package with a stand-in for kubectl, and the end-to-end tests with a real API server.

import (
	"testing"

	"github.com/trustbundle/installer/internal/kube/audit/judge"
	"github.com/trustbundle/installer/internal/message/printable"
)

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
	draft := judge.Draft{PodJSON: []byte(`{"spec": {"future": 1, "containers": [{"name": "db"}]}}`), Claims: []string{"data"}}
	got := printable.JSONValue(draftOf(judge.DryRun{Namespace: "team", Draft: draft, Label: "blue"}))
	const want = `{"metadata":{"name":"","namespace":"team","labels":{"trustbundle.github.io/inject":"blue"}},"spec":{` +
		`"containers":[{"name":"db"}],"future":1,"volumes":[{"name":"data","persistentVolumeClaim":{"claimName":"data"}}]}}`
	if string(got) != want {
		t.Errorf("got %s", got)
	}
}
