package judge_test

import (
	"encoding/json"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/trustbundle/installer/internal/kube/audit/judge"
	"github.com/trustbundle/installer/internal/message/receipt"
	"github.com/trustbundle/installer/internal/test/testca"
	"github.com/trustbundle/installer/internal/wiring"
	"github.com/trustbundle/installer/internal/wiring/pod"
	"github.com/trustbundle/installer/trustbundle"
	"github.com/trustbundle/installer/trustbundle/inject"
)

const (
	namespace   = "team"
	workersStep = wiring.StepPrefix + wiring.Worker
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

// A testPod is a value: each method returns a changed copy.
type testPod struct{ judge.Pod }

// plainPod returns a running Pod of the Deployment "web", with the one container llm-worker.
func plainPod() testPod {
	return testPod{judge.Pod{
		ID:    judge.ID{Kind: "Pod", Namespace: namespace, Name: "web-1-a"},
		Owner: judge.ID{Kind: "ReplicaSet", Namespace: namespace, Name: "web-1"},
		Pod: &pod.Pod{
			Metadata: &pod.Metadata{Labels: pod.Strings{"pod-template-hash": []byte(`"1"`)}, Annotations: pod.Strings{}},
			Spec:     &pod.Spec{Containers: []pod.Container{{Name: wiring.Worker, Image: "worker:1"}}},
		},
		Status: judge.PodStatus{Phase: "Running"},
	}}
}

func (p testPod) with(change func(p *judge.Pod)) testPod {
	p.Pod.Pod = must(pod.Decode(must(json.Marshal(p.Pod.Pod))))
	p.Status.InitContainers = slices.Clone(p.Status.InitContainers)
	change(&p.Pod)
	return p
}

func (p testPod) wired(cfg inject.Config) testPod {
	cfg.Image = "ours"
	p.Pod.Pod = must(pod.Decode(must(must(inject.New(cfg)).Apply(must(json.Marshal(p.Pod.Pod))))))
	return p
}

func wiredPod(cfg inject.Config) testPod { return plainPod().wired(cfg) }

func (p testPod) withSpec(change func(spec *pod.Spec)) testPod {
	return p.with(func(p *judge.Pod) { change(p.Spec) })
}

func (p testPod) withContainer(name string, change func(c *pod.Container)) testPod {
	return p.withSpec(func(spec *pod.Spec) {
		for _, list := range [][]pod.Container{spec.InitContainers, spec.Containers} {
			if i := slices.Index(pod.Names(list), name); i >= 0 {
				change(&list[i])
			}
		}
	})
}

func (p testPod) withWorker(change func(c *pod.Container)) testPod {
	return p.withContainer(wiring.Worker, change)
}

func (p testPod) mounting(container, path string) testPod {
	return p.withContainer(container, func(c *pod.Container) {
		c.VolumeMounts = append(c.VolumeMounts, pod.Mount{Name: "own", MountPath: path})
	})
}

func (p testPod) setting(v pod.EnvVar) testPod {
	return p.withWorker(func(c *pod.Container) { c.Env = append(c.Env, v) })
}

func (p testPod) annotated(key, value string) testPod {
	return p.with(func(p *judge.Pod) { p.Metadata.Annotations[key] = []byte(strconv.Quote(value)) })
}

func (p testPod) withoutRecord() testPod {
	return p.with(func(p *judge.Pod) { p.Metadata.Annotations = nil })
}

func (p testPod) optingOut() testPod {
	return p.with(func(p *judge.Pod) { p.Metadata.Labels[wiring.Label] = []byte(strconv.Quote(wiring.Disabled)) })
}

func (p testPod) ownedBy(kind, name string) testPod {
	p.Owner.Kind, p.Owner.Name = kind, name
	return p
}

func (p testPod) inPhase(phase string) testPod {
	p.Status.Phase = phase
	return p
}

// withStatus replaces what the kubelet says of one init container.
func (p testPod) withStatus(name string, status judge.ContainerStatus) testPod {
	status.Name = name
	others := slices.DeleteFunc(slices.Clone(p.Status.InitContainers), func(s judge.ContainerStatus) bool { return s.Name == name })
	p.Status.InitContainers = slices.Concat(others, []judge.ContainerStatus{status})
	return p
}

func ended(exitCode int, message string) judge.ContainerStatus {
	return judge.ContainerStatus{State: judge.ContainerState{Terminated: &judge.Ending{ExitCode: exitCode, Message: message}}}
}

func waiting(reason string) judge.ContainerStatus {
	return judge.ContainerStatus{State: judge.ContainerState{Waiting: &judge.Ending{Reason: reason}}}
}

func running(hasStarted bool) judge.ContainerStatus {
	return judge.ContainerStatus{Started: hasStarted, State: judge.ContainerState{Running: &struct{}{}}}
}

func afterACrash(status judge.ContainerStatus) judge.ContainerStatus {
	status.LastState = ended(1, "error: bad").State
	return status
}

func receiptFor(cas trustbundle.Bundle) receipt.Receipt {
	return receipt.Receipt{Verdict: receipt.Complete, TrustFingerprint: cas.Fingerprint(), Version: "3.1", TakenOut: map[string]int{}}
}

// reporting has the copier succeed, and each container's step end with a message.
func (p testPod) reporting(message string) testPod {
	p = p.withStatus(wiring.Installer, ended(0, ""))
	for _, step := range pod.Names(p.Spec.InitContainers) {
		if strings.HasPrefix(step, wiring.StepPrefix) {
			p = p.withStatus(step, ended(0, message))
		}
	}
	return p
}

// installed has every step succeed with these CAs. changes edit the receipt.
func (p testPod) installed(cas trustbundle.Bundle, changes ...func(*receipt.Receipt)) testPod {
	r := receiptFor(cas)
	for _, change := range changes {
		change(&r)
	}
	return p.reporting(string(r.Line()))
}

func withVerdict(verdict receipt.Verdict) func(*receipt.Receipt) {
	return func(r *receipt.Receipt) { r.Verdict = verdict }
}

func keptFromCAs(variable string) func(*receipt.Receipt) {
	return func(r *receipt.Receipt) { r.KeptFromCAs = []string{variable} }
}

func (p testPod) template() judge.Template {
	return judge.Template{Workload: judge.ID{Kind: "Deployment", Namespace: namespace, Name: "web"}, Pod: p.Pod.Pod}
}

func (p testPod) asTemplate() judge.Entry { return p.template().Entry() }

func (p testPod) asRefusedTemplate() judge.Entry {
	t := p.template()
	t.Refusal = "its new Pods are refused: denied"
	return t.Entry()
}

func labelled(label string) judge.Entry { return judge.Namespace{Name: namespace, Label: label} }

func configMap(name string, cas trustbundle.Bundle) judge.Source {
	return judge.Source{
		ID:    judge.ID{Kind: judge.KindConfigMap, Namespace: namespace, Name: name},
		Texts: map[string]string{wiring.DefaultFile: string(cas.PEM())}, PinFile: cas.Fingerprint().String(),
	}
}

func ownConfigMap(cas trustbundle.Bundle) judge.Source { return configMap(wiring.TrustVolume, cas) }

func selecting(requirements ...judge.Requirement) judge.Match {
	return judge.Match{NamespaceSelector: judge.Selector{MatchExpressions: requirements}}
}

func profile(name string) judge.Requirement {
	return judge.Requirement{Key: wiring.Label, Operator: "In", Values: []string{name}}
}

func skipping(name string) judge.Requirement {
	return judge.Requirement{Key: "kubernetes.io/metadata.name", Operator: "NotIn", Values: []string{name}}
}

func webhook(name string, matches ...judge.Match) judge.Entry {
	return judge.Admitter{ID: judge.ID{Kind: judge.KindWebhooks, Name: name}, Exists: true, Matches: matches}
}

func webhookForAll() judge.Entry {
	return webhook("all", selecting(profile(wiring.Enabled)), selecting(judge.Requirement{Key: wiring.Label, Operator: "DoesNotExist"}))
}

func bindingFor(match judge.Match) judge.Entry {
	return judge.Admitter{ID: judge.ID{Kind: judge.KindPolicy, Name: "policy"}, Matches: []judge.Match{match}}
}

func policy() judge.Entry {
	return judge.Admitter{ID: judge.ID{Kind: judge.KindPolicy, Name: "policy"}, Exists: true}
}

func inventoryOf(pods []testPod, others ...judge.Entry) *judge.Inventory {
	inventory := judge.NewInventory()
	for _, p := range pods {
		inventory.Add(p.Entry())
	}
	inventory.Add(others...)
	return inventory
}

// A stateCase is the objects of one workload, and how that stands.
type stateCase struct {
	name string
	// pod is short for pods with one item.
	pod    testPod
	pods   []testPod
	others []judge.Entry

	want judge.State
	// wantReason and wantFix are parts of those.
	wantReason, wantFix string
	wantRestart         bool
}

func runStateCases(t *testing.T, demand judge.Demand, tests []stateCase) {
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			if test.pod.Pod.Pod != nil {
				test.pods = []testPod{test.pod}
			}
			rows := inventoryOf(test.pods, test.others...).Report(demand)
			if len(rows) != 1 {
				t.Fatalf("the rows are %+v", rows)
			}
			if row := rows[0]; row.State != test.want || !strings.Contains(row.Reason, test.wantReason) {
				t.Errorf("it is %s (%s), want %s (%s)", row.State, row.Reason, test.want, test.wantReason)
			}
			if row := rows[0]; row.State.IsProblem() == (row.Fix == "") || !strings.Contains(row.Fix, test.wantFix) {
				t.Errorf("it is %s, and the fix is %q", row.State, row.Fix)
			}
			if (rows[0].Restart != "") != test.wantRestart {
				t.Errorf("the restart command is %q", rows[0].Restart)
			}
		})
	}
}
