package objects_test

// The judge's own tests say what the objects mean. These say that each is read whole.

import (
	"encoding/base64"
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"

	"github.com/trustbundle/installer/internal/kube/audit/judge"
	"github.com/trustbundle/installer/internal/kube/audit/objects"
	"github.com/trustbundle/installer/internal/test/testca"
	"github.com/trustbundle/installer/internal/wiring"
	"github.com/trustbundle/installer/trustbundle/inject"
)

// An object is one of Kubernetes', or a part of one.
type object map[string]any

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func named(kind, name string, owners ...object) object {
	return object{"kind": kind, "metadata": object{"name": name, "namespace": "team", "ownerReferences": owners}}
}

func (o object) with(key string, value any) object {
	o[key] = value
	return o
}

func controller(kind, name string) object {
	return object{"kind": kind, "name": name, "controller": true}
}

func plainSpec() object {
	return object{"containers": []object{{"name": "llm-worker", "image": "worker:1"}}}
}

func podOf(owners ...object) object {
	return named("Pod", "web-1-a", owners...).with("spec", plainSpec())
}

func workload(kind, name string, spec, status object, owners ...object) object {
	return named(kind, name, owners...).with("spec", spec.with("template", object{"spec": plainSpec()})).with("status", status)
}

func optedIn() object {
	return object{"kind": "Namespace", "metadata": object{"name": "team", "labels": object{wiring.Label: wiring.Enabled}}}
}

// rowsOf reads some objects as a list in JSON and as documents in YAML, which must give the same.
func rowsOf(t *testing.T, all ...object) (rows []string) {
	t.Helper()
	var documents []string
	for _, o := range all {
		documents = append(documents, string(must(yaml.Marshal(o))))
	}
	for _, text := range []string{string(must(json.Marshal(object{"kind": "List", "items": all}))), strings.Join(documents, "---\n")} {
		inventory := judge.NewInventory()
		if err := objects.Read(inventory, "in", strings.NewReader(text)); err != nil {
			t.Fatal(err)
		}
		var these []string
		for _, row := range inventory.Report(judge.Demand{}) {
			these = append(these, row.Kind+"/"+row.Name+" "+string(row.State))
		}
		if rows != nil && !slices.Equal(rows, these) {
			t.Errorf("JSON gives %q, and YAML %q", rows, these)
		}
		rows = these
	}
	return rows
}

func TestWhatIsReadOfEachKind(t *testing.T) {
	withCondition := func(kind, status string) object {
		return workload("Deployment", "web", object{}, object{"conditions": []object{{"type": kind, "status": status}}})
	}
	skippingTeam := object{"namespaceSelector": object{
		"matchLabels":      object{wiring.Label: wiring.Enabled},
		"matchExpressions": []object{{"key": "kubernetes.io/metadata.name", "operator": "NotIn", "values": []string{"team"}}},
	}}
	binding := named(judge.KindBinding, "b").with("spec", object{"policyName": "p", "matchResources": skippingTeam})
	policy := object{"kind": judge.KindPolicy, "metadata": object{"name": "p"}}
	storedPod := podOf(object{"kind": "ReplicaSet", "name": "web-1"})
	storedPod["metadata"].(object)["uid"] = "1"
	const started = "2020-01-01T00:00:00Z"

	tests := []struct {
		name    string
		objects []object
		want    string
	}{
		{name: "a Pod's controller is its second owner", objects: []object{podOf(object{"kind": "Node"}, controller("Job", "a"))}, want: "Job/a unwired"},
		{name: "a written Pod's only owner", objects: []object{podOf(object{"kind": "Job", "name": "a"})}, want: "Job/a unwired"},
		{name: "a stored Pod's owner is no controller", objects: []object{storedPod}, want: "Pod/web-1-a unwired"},
		{
			name:    "a Job is a CronJob's",
			objects: []object{podOf(controller("Job", "run")), workload("Job", "run", object{}, nil, controller("CronJob", "nightly"))},
			want:    "CronJob/nightly unwired",
		},
		{
			name:    "a Job is an operator's",
			objects: []object{podOf(controller("Job", "run")), workload("Job", "run", object{}, nil, controller("Backup", "nightly"))},
			want:    "Job/run unwired",
		},
		{name: "a field of the wrong type", objects: []object{podOf().with("spec", plainSpec().with("volumes", 1))}, want: "Pod/web-1-a unknown"},
		{name: "a Pod that has finished", objects: []object{podOf().with("status", object{"phase": "Succeeded"})}, want: "Pod/web-1-a skipped"},

		{name: "a webhook", objects: []object{podOf(), named(judge.KindWebhooks, "a").with("webhooks", []object{skippingTeam})}, want: "Pod/web-1-a skipped"},
		{name: "a policy and its binding", objects: []object{podOf(), policy, binding}, want: "Pod/web-1-a skipped"},
		{name: "a binding alone", objects: []object{podOf(), binding}, want: "Pod/web-1-a unwired"},

		{name: "a refusal", objects: []object{optedIn(), withCondition("ReplicaFailure", "True")}, want: "Deployment/web stranded"},
		{name: "a refusal that is over", objects: []object{optedIn(), withCondition("ReplicaFailure", "False")}, want: "Deployment/web skipped"},
		{name: "a workload that has failed for good", objects: []object{withCondition("Failed", "True")}, want: "Deployment/web skipped"},
		{name: "a workload that has completed", objects: []object{withCondition("Complete", "True")}, want: "Deployment/web skipped"},
		{name: "a workload that has not failed", objects: []object{withCondition("Failed", "False")}, want: "Deployment/web unwired"},

		{
			name:    "a StatefulSet that gets no Pods",
			objects: []object{optedIn(), workload("StatefulSet", "s", object{"replicas": 2}, object{"observedGeneration": 1})}, want: "StatefulSet/s stranded",
		},
		{
			name:    "a StatefulSet that wants none",
			objects: []object{optedIn(), workload("StatefulSet", "s", object{"replicas": 0}, object{"observedGeneration": 1})}, want: "StatefulSet/s skipped",
		},
		{name: "a StatefulSet's manifest", objects: []object{optedIn(), workload("StatefulSet", "s", object{"replicas": 2}, nil)}, want: "StatefulSet/s skipped"},
		{
			name:    "a DaemonSet that gets no Pods",
			objects: []object{optedIn(), workload("DaemonSet", "d", object{}, object{"desiredNumberScheduled": 3})}, want: "DaemonSet/d stranded",
		},
		{
			name:    "a DaemonSet that gets some",
			objects: []object{optedIn(), workload("DaemonSet", "d", object{}, object{"desiredNumberScheduled": 3, "currentNumberScheduled": 1})},
			want:    "DaemonSet/d skipped",
		},
		{name: "a Job that gets no Pods", objects: []object{optedIn(), workload("Job", "j", object{}, object{"startTime": started})}, want: "Job/j stranded"},
		{name: "a Job that runs", objects: []object{optedIn(), workload("Job", "j", object{}, object{"startTime": started, "active": 1})}, want: "Job/j skipped"},
		{
			name:    "a Job that is suspended",
			objects: []object{optedIn(), workload("Job", "j", object{"suspend": true}, object{"startTime": started})}, want: "Job/j skipped",
		},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			if got := rowsOf(t, test.objects...); !slices.Equal(got, []string{test.want}) {
				t.Errorf("the rows are %q, want %q", got, test.want)
			}
		})
	}
}

func TestTheCAsOfAConfigMap(t *testing.T) {
	ca := testca.Root("Corp")
	injector := must(inject.New(inject.Config{Image: "ours", FromConfigMap: inject.ConfigMapKeyRef{Name: "corp", Key: "roots"}, Unpinned: true}))
	var wired object
	must(0, json.Unmarshal(must(injector.Apply(must(json.Marshal(podOf())))), &wired))
	inBase64 := base64.StdEncoding.EncodeToString
	tests := []struct{ name, field, key, value, want string }{
		{name: "PEM", field: "data", key: "roots", value: ca.PEM(), want: "current"},
		{name: "PEM in base64", field: "data", key: "roots", value: inBase64([]byte(ca.PEM())), want: "current"},
		{name: "DER", field: "binaryData", key: "roots", value: inBase64(ca.DER), want: "current"},
		{name: "another key", field: "data", key: "other", value: ca.PEM(), want: "stranded"},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			rows := rowsOf(t, wired, named("ConfigMap", "corp").with(test.field, object{test.key: test.value}))
			if rows[0] != "Pod/web-1-a "+test.want {
				t.Errorf("the rows are %q", rows)
			}
		})
	}
}

func TestAWiringOfAnEarlierReleaseIsStale(t *testing.T) {
	for _, file := range []string{"wired-v2.yaml", "wired-v3.yaml"} {
		inventory := judge.NewInventory()
		must(0, objects.Read(inventory, file, strings.NewReader(testca.ReadFile(t, "../../../../testdata", file))))
		if row := inventory.Report(judge.Demand{})[0]; row.State != judge.Stale || len(row.CAs) != 1 {
			t.Errorf("%s is %s (%s), with %d CAs", file, row.State, row.Reason, len(row.CAs))
		}
	}
}

func TestBrokenInputIsAnError(t *testing.T) {
	tests := []struct{ name, input, want string }{
		{name: "nothing", input: "", want: "in: the input is empty"},
		{name: "a list that is cut off", input: "{\"items\": [\n{\"kind\": \"Pod\"}", want: "in:2: unexpected EOF"},
		{name: "a damaged item", input: "{\"items\": [\n{\"kind\": x}]}", want: "in:2: invalid character"},
		{name: "other YAML", input: "a: b", want: "in:1: it is not a Kubernetes object"},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			err := objects.Read(judge.NewInventory(), "in", strings.NewReader(test.input))
			if err == nil || !strings.HasPrefix(err.Error(), test.want) {
				t.Errorf("err = %v, want %s", err, test.want)
			}
		})
	}
}
