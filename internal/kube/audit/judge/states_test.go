package judge_test

import (
	"errors"
	"slices"
	"testing"

	"github.com/trustbundle/installer/internal/kube/audit/judge"
	"github.com/trustbundle/installer/internal/wiring"
	"github.com/trustbundle/installer/internal/wiring/pod"
	"github.com/trustbundle/installer/trustbundle"
	"github.com/trustbundle/installer/trustbundle/inject"
)

type entries = []judge.Entry

func TestWhichCAsAWorkloadTrusts(t *testing.T) {
	ca, other := bundleOf("Corp"), bundleOf("Other")
	inline := wiredPod(inject.Config{Bundle: ca, Inline: true, AllContainers: true}).installed(ca)
	stale := wiredPod(inject.Config{Bundle: other, Inline: true}).installed(other)
	nvcf := wiredPod(inject.Config{Bundle: ca})
	unpinned := wiredPod(inject.Config{FromSecret: inject.SecretKeyRef{Name: "tls"}, Unpinned: true})
	following := wiredPod(inject.Config{FromConfigMap: inject.ConfigMapKeyRef{Name: "corp", Key: wiring.DefaultFile}, Unpinned: true})
	withOtherPinFile := ownConfigMap(ca)
	withOtherPinFile.PinFile = other.Fingerprint().String()

	runStateCases(t, judge.Demand{CAs: ca}, []stateCase{
		{name: "inline CAs", pods: []testPod{inline, inline}, want: judge.Current},
		{name: "NVCF's wiring", pod: nvcf, others: entries{ownConfigMap(ca)}, want: judge.Current},
		{name: "wired by NVCF's agent", pod: nvcf.withoutRecord(), others: entries{ownConfigMap(ca)}, want: judge.Current},
		{name: "wired by admission", pod: inline, others: entries{plainPod().asTemplate()}, want: judge.Current},
		{name: "only a manifest", others: entries{nvcf.asTemplate(), ownConfigMap(ca)}, want: judge.Current},
		{name: "a receipt for an unpinned source", pod: unpinned.installed(ca), others: entries{unpinned.asTemplate()}, want: judge.Current},
		{name: "no receipt for an unpinned source", pod: unpinned, want: judge.Unknown},
		{name: "a manifest leaves a ConfigMap to others", others: entries{following.asTemplate(), ownConfigMap(ca)}, want: judge.Unknown},
		{
			name: "a Pod may have read an earlier ConfigMap", pod: following, others: entries{configMap("corp", ca)},
			want: judge.Unknown, wantReason: "nothing shows what it took",
		},

		{name: "half-way through a rollout", pods: []testPod{inline, stale}, want: judge.Stale, wantRestart: true},
		{name: "a stale template", pod: stale, others: entries{stale.asTemplate()}, want: judge.Stale},
		{name: "a stale template with no Pods", others: entries{stale.asTemplate()}, want: judge.Stale},
		{name: "a receipt for other CAs", pod: unpinned.installed(other), want: judge.Stale, wantRestart: true},
		{
			name: "a source that has moved on", pod: following.installed(ca), others: entries{configMap("corp", other)},
			want: judge.Stale, wantReason: "holds now", wantRestart: true,
		},
		{
			name: "an old Pod, with a template that matches the ConfigMap",
			pod:  wiredPod(inject.Config{Bundle: other}), others: entries{ownConfigMap(ca), nvcf.asTemplate()},
			want: judge.Stale, wantRestart: true,
		},

		{name: "a rewritten ConfigMap", pod: nvcf, others: entries{ownConfigMap(other)}, want: judge.Stranded, wantReason: "no longer matches the pin"},
		{name: "our ConfigMap is gone", pod: nvcf, others: entries{configMap("another", ca)}, want: judge.Stranded, wantReason: "is gone"},
		{name: "a manifest lacks its own ConfigMap", others: entries{nvcf.asTemplate(), configMap("another", ca)}, want: judge.Stranded},
		{name: "someone else's ConfigMap is gone", pod: following.installed(ca), others: entries{ownConfigMap(ca)}, want: judge.Stranded},
		{
			name: "a pin file that does not match", pod: wiredPod(inject.Config{Bundle: ca, Watch: true}), others: entries{withOtherPinFile},
			want: judge.Stranded, wantReason: "no longer matches the pin",
		},
		{
			name: "an installer that has failed comes first", pods: []testPod{inline.withStatus(wiring.Installer, ended(1, "error: mismatch")), stale},
			want: judge.Failing, wantReason: "exited with code 1: mismatch",
		},
	})
}

func TestWhatLiesAroundAPod(t *testing.T) {
	ca := bundleOf("Corp")
	admitted := wiredPod(inject.Config{Bundle: ca, Inline: true, AllContainers: true, Admission: true}).installed(ca)
	inline := wiredPod(inject.Config{Bundle: ca, Inline: true})
	plain, optedIn := plainPod(), labelled(wiring.Enabled)
	finished := wiredPod(inject.Config{Bundle: bundleOf("Other"), Inline: true}).template()
	finished.HasFinished = true
	evicted := admitted.withStatus(wiring.Installer, ended(137, "")).with(func(p *judge.Pod) { p.Status.Phase, p.Status.Reason = "Failed", "Evicted" })
	critical := plain.withSpec(func(spec *pod.Spec) { spec.PriorityClassName = "system-node-critical" })
	onWindows := plain.withSpec(func(spec *pod.Spec) { spec.OS.Name = "windows" })

	runStateCases(t, judge.Demand{CAs: ca}, []stateCase{
		{name: "no wiring", pod: plain, want: judge.Unwired},
		{name: "a template has not opted in", others: entries{plain.asTemplate()}, want: judge.Unwired},
		{name: "it is refused, and never opted in", others: entries{plain.asRefusedTemplate()}, want: judge.Unwired},
		{name: "older than the label", pod: plain, others: entries{optedIn}, want: judge.Unwired, wantRestart: true},
		{name: "older than its template's wiring", pod: plain, others: entries{inline.asTemplate()}, want: judge.Unwired, wantRestart: true},
		{name: "older than admission for all namespaces", pod: plain, others: entries{webhookForAll()}, want: judge.Unwired, wantRestart: true},

		{name: "every Pod is refused", others: entries{plain.asRefusedTemplate(), optedIn}, want: judge.Stranded, wantReason: "denied"},
		{name: "the next Pod is refused", pod: admitted, others: entries{plain.asRefusedTemplate()}, want: judge.Stranded, wantReason: "denied"},
		{name: "a wired template's Pods are refused", others: entries{inline.asRefusedTemplate()}, want: judge.Stranded, wantReason: "denied"},

		{name: "the namespace opts out", pod: plain, others: entries{labelled(wiring.Disabled)}, want: judge.Skipped},
		{name: "the Pod opts out", pod: plain.optingOut(), others: entries{optedIn}, want: judge.Skipped, wantReason: "opted out"},
		{name: "a wired Pod has opted out since", pod: admitted.optingOut(), want: judge.Current},
		{name: "a Windows Pod", pod: onWindows, others: entries{optedIn}, want: judge.Skipped, wantReason: "Windows"},
		{name: "a mirror Pod", pod: plain.annotated(wiring.MirrorAnnotation, "1"), want: judge.Skipped, wantReason: "mirror Pod"},
		{name: "a system-critical Pod", pod: critical, others: entries{webhookForAll()}, want: judge.Skipped, wantReason: "system-critical"},
		{name: "a workload that will make no more Pods", others: entries{finished.Entry()}, want: judge.Skipped, wantReason: "has finished"},
		{name: "a Pod that has finished", pod: inline.inPhase("Succeeded"), want: judge.Skipped},
		{name: "an evicted Pod", pods: []testPod{admitted, evicted}, want: judge.Current},

		{name: "a record of a later release", pod: plain.annotated(wiring.Annotation, `{"version": "v99"}`), want: judge.Unknown, wantReason: "newer version"},
		{
			name: "a Pod that was not read whole", pod: plain.with(func(p *judge.Pod) { p.Invalid = errors.New("a number") }),
			want: judge.Unknown, wantReason: "not a valid Pod",
		},
	})
}

// A namespace that is wrongly taken for skipped would open the gate.
func TestWhenAnUnwiredPodsNamespaceIsLeftAlone(t *testing.T) {
	plain, optedIn, ours := plainPod(), labelled(wiring.Enabled), profile(wiring.Enabled)
	skippingIt := webhook("a", selecting(ours, skipping(namespace)))

	runStateCases(t, judge.Demand{}, []stateCase{
		{name: "our webhook skips it", pod: plain, others: entries{optedIn, skippingIt}, want: judge.Skipped},
		{name: "our webhook skips it, and it has no label", pod: plain, others: entries{skippingIt}, want: judge.Skipped},
		{
			name: "our webhook skips another", pod: plain, others: entries{optedIn, webhook("a", selecting(ours, skipping("other")))},
			want: judge.Unwired, wantRestart: true,
		},
		{
			name: "one skips it, and one wires it", pod: plain, others: entries{optedIn, skippingIt, webhook("b", selecting(ours))},
			want: judge.Unwired, wantRestart: true,
		},
		{
			name: "someone else's webhook skips it", pod: plain, others: entries{optedIn, webhook("mesh", selecting(skipping(namespace)))},
			want: judge.Unwired, wantRestart: true,
		},
		{
			name: "a binding with no policy skips it", pod: plain, others: entries{optedIn, bindingFor(selecting(ours, skipping(namespace)))},
			want: judge.Unwired, wantRestart: true,
		},
	})
}

func TestAWorkloadThatReliesOnAdmission(t *testing.T) {
	ca := bundleOf("Corp")
	admitted := wiredPod(inject.Config{Bundle: ca, Inline: true, AllContainers: true, Admission: true}).installed(ca)
	optedIn, selectsOurs := labelled(wiring.Enabled), selecting(profile(wiring.Enabled))
	ours, binding := webhook("a", selectsOurs), bindingFor(selectsOurs)
	rulesOursOut := selecting(judge.Requirement{Key: wiring.Label, Operator: "NotIn", Values: []string{wiring.Enabled}})
	ofAnotherLabel := selecting(judge.Requirement{Key: "other", Operator: "In", Values: []string{wiring.Enabled}})
	tests := []struct {
		name         string
		others       entries
		isProven     bool // by a dry run
		want         judge.State
		wantWarnings int
	}{
		{name: "a webhook", others: entries{optedIn, ours}, want: judge.Current},
		{name: "a policy", others: entries{optedIn, policy(), binding}, want: judge.Current},
		{name: "both", others: entries{optedIn, policy(), binding, ours}, want: judge.Current, wantWarnings: 1},
		{name: "neither, but a dry run was wired", others: entries{optedIn}, isProven: true, want: judge.Current},
		{name: "a webhook for all namespaces", others: entries{labelled(""), webhookForAll()}, want: judge.Current},
		{name: "a template that has opted out", others: entries{optedIn, ours, plainPod().optingOut().asTemplate()}, want: judge.Current},
		{name: "a namespace that was not seen", want: judge.Current},

		{name: "neither", others: entries{optedIn}, want: judge.Stranded},
		{name: "a binding without its policy", others: entries{optedIn, binding}, want: judge.Stranded},
		{name: "another profile's webhook", others: entries{optedIn, webhook("a", selecting(profile("blue")))}, want: judge.Stranded},
		{
			name:   "a webhook that has come to skip the namespace",
			others: entries{optedIn, webhook("a", selecting(profile(wiring.Enabled), skipping(namespace)))}, want: judge.Stranded,
		},
		{name: "a webhook that rules the profile out", others: entries{optedIn, webhook("a", rulesOursOut)}, want: judge.Stranded},
		{name: "a webhook for another label", others: entries{optedIn, webhook("a", ofAnotherLabel)}, want: judge.Stranded},
		{name: "someone else's webhook for everything", others: entries{labelled(""), webhook("a", judge.Match{})}, want: judge.Stranded},
		{name: "a namespace that has opted out", others: entries{labelled(wiring.Disabled), ours}, want: judge.Stranded},
		{name: "a label that was taken off", others: entries{labelled(""), policy(), binding}, want: judge.Stranded},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			inventory := inventoryOf([]testPod{admitted}, test.others...)
			inventory.SawAll(judge.KindWebhooks, true)
			if test.isProven {
				runs := inventory.DryRunsOfNamespaces("", judge.NoNamespace)
				runs[0].Stored = judge.StoredPodOf(admitted.Pod.Pod)
				inventory.AddReplies(runs)
			}
			if row := inventory.Report(judge.Demand{CAs: ca})[0]; row.State != test.want {
				t.Errorf("it is %s (%s), want %s", row.State, row.Reason, test.want)
			}
			if warnings := inventory.Warnings(); len(warnings) != test.wantWarnings {
				t.Errorf("it warns %q", warnings)
			}
		})
	}
}

func TestAPodWithTwoPinsAndNoReceipt(t *testing.T) {
	first, second := bundleOf("First"), bundleOf("Second")
	p := wiredPod(inject.Config{
		FromSecret: inject.SecretKeyRef{Name: "tls"},
		Pins:       []trustbundle.BundleFingerprint{first.Fingerprint(), second.Fingerprint()},
	})
	runStateCases(t, judge.Demand{CAs: second}, []stateCase{{name: "either is wanted", pod: p, want: judge.Unknown}})
	runStateCases(t, judge.Demand{CAs: bundleOf("Third")}, []stateCase{{name: "neither is", pod: p, want: judge.Stale, wantRestart: true}})
	runStateCases(t, judge.Demand{}, []stateCase{{name: "nothing is wanted", pod: p, want: judge.Unknown}})
}

func TestAPodIsHeldToItsTemplateWhereNoCAsAreGiven(t *testing.T) {
	old, next := bundleOf("Old"), bundleOf("Next")
	runStateCases(t, judge.Demand{}, []stateCase{{
		name: "the template has other CAs",
		pod:  wiredPod(inject.Config{Bundle: old, Inline: true}).installed(old), others: entries{wiredPod(inject.Config{Bundle: next, Inline: true}).asTemplate()},
		want: judge.Stale, wantRestart: true,
	}})
}

func TestWhatADryRunMeansForAWorkload(t *testing.T) {
	const overQuota = "exceeded quota: q, requested: pods=1, used: pods=3, limited: pods="
	ca := bundleOf("Corp")
	admitted := wiredPod(inject.Config{Bundle: ca, Inline: true, Admission: true})
	withOtherCAs := wiredPod(inject.Config{Bundle: bundleOf("Other"), Inline: true, Admission: true})
	tests := []struct {
		name                    string
		next                    testPod
		refusal                 string
		want                    judge.State
		wantWired, wantAdmitted judge.Answer
	}{
		{name: "it is wired", next: admitted, want: judge.Current, wantWired: judge.Yes, wantAdmitted: judge.Yes},
		{name: "it gets other CAs", next: withOtherCAs, want: judge.Stale, wantWired: judge.Yes, wantAdmitted: judge.Yes},
		{name: "it is not wired", next: plainPod(), want: judge.Stranded, wantWired: judge.No, wantAdmitted: judge.Yes},
		{name: "it is refused", next: admitted, refusal: "by a LimitRange", want: judge.Stranded, wantWired: judge.Yes, wantAdmitted: judge.No},
		{name: "a quota is merely full", next: admitted, refusal: overQuota + "3", want: judge.Current, wantWired: judge.Yes, wantAdmitted: judge.Yes},
		{name: "a quota was lowered", next: admitted, refusal: overQuota + "2", want: judge.Stranded, wantWired: judge.Yes, wantAdmitted: judge.No},
		{
			name: "the next Pod needs more of a full quota", next: admitted,
			refusal: "exceeded quota: q, requested: limits.memory=128Mi, used: limits.memory=1Gi, limited: limits.memory=1Gi",
			want:    judge.Stranded, wantWired: judge.Yes, wantAdmitted: judge.No,
		},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			inventory := inventoryOf([]testPod{admitted.installed(ca)}, labelled(wiring.Enabled), plainPod().asTemplate())
			runs := inventory.DryRunsOfTemplates("")
			runs[0].Reply = judge.Reply{Stored: judge.StoredPodOf(test.next.Pod.Pod), Refusal: test.refusal}
			inventory.AddReplies(runs)

			if row := inventory.Report(judge.Demand{CAs: ca})[0]; row.State != test.want {
				t.Errorf("in the audit it is %s (%s)", row.State, row.Reason)
			}
			row := inventory.Preview(judge.Demand{CAs: ca})[0]
			if row.State != test.want || row.Wired != test.wantWired || row.Admitted != test.wantAdmitted {
				t.Errorf("the preview has %+v", row)
			}
		})
	}
}

func TestWhichRowAPodCountsIn(t *testing.T) {
	idOf := func(kind, name string) judge.ID { return judge.ID{Kind: kind, Namespace: namespace, Name: name} }
	plain := plainPod()
	tests := []struct {
		name   string
		pods   []testPod
		others entries
		want   []string
	}{
		{name: "a ReplicaSet's name suggests a Deployment", pods: []testPod{plain}, want: []string{"Deployment/web"}},
		{name: "a ReplicaSet's name suggests none", pods: []testPod{plain.ownedBy("ReplicaSet", "solo")}, want: []string{"ReplicaSet/solo"}},
		{name: "another kind has such a name", pods: []testPod{plain.ownedBy("Job", "web-1")}, want: []string{"Job/web-1"}},
		{
			name: "a ReplicaSet names its owner", pods: []testPod{plain},
			others: entries{judge.Revision{ID: idOf("ReplicaSet", "web-1"), Owner: idOf("Rollout", "canary")}}, want: []string{"Rollout/canary"},
		},
		{name: "a node owns a static Pod", pods: []testPod{plain.ownedBy("Node", "n")}, want: []string{"Pod/web-1-a"}},
		{
			name: "problems come first", pods: []testPod{plain.optingOut().ownedBy("Job", "a"), plain.ownedBy("Job", "b")},
			want: []string{"Job/b", "Job/a"},
		},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			var got []string
			for _, row := range inventoryOf(test.pods, test.others...).Report(judge.Demand{}) {
				got = append(got, row.Kind+"/"+row.Name)
			}
			if !slices.Equal(got, test.want) {
				t.Errorf("the rows are %q, want %q", got, test.want)
			}
		})
	}
}

func TestOneBadPodAmongManyDecidesTheState(t *testing.T) {
	ca, other := bundleOf("Corp"), bundleOf("Other")
	good := wiredPod(inject.Config{Bundle: ca, Inline: true, AllContainers: true}).installed(ca)
	bad := good.withWorker(func(c *pod.Container) { c.VolumeMounts = nil })
	stale := wiredPod(inject.Config{Bundle: other, Inline: true}).installed(other)
	row := inventoryOf([]testPod{good, bad, stale, good, good.inPhase("Succeeded")}).Report(judge.Demand{CAs: ca})[0]
	if row.State != judge.Partial || row.Pods != 4 || len(row.CAs) != 2 {
		t.Errorf("it is %s, with %d Pods and %d CAs", row.State, row.Pods, len(row.CAs))
	}
}

func TestWhichRestartIsOffered(t *testing.T) {
	stale := wiredPod(inject.Config{Bundle: bundleOf("Old"), Inline: true})
	tests := []struct{ name, kind, workload, want string }{
		{name: "a StatefulSet", kind: "StatefulSet", workload: "web", want: "kubectl rollout restart statefulset/web -n team"},
		{name: "a DaemonSet", kind: "DaemonSet", workload: "web", want: "kubectl rollout restart daemonset/web -n team"},
		{name: "a name that needs quotes", kind: "Deployment", workload: "x'; rm", want: `kubectl rollout restart 'deployment/x'\''; rm' -n team`},
		{name: "a Job, which kubectl cannot restart", kind: "Job", workload: "web"},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			row := inventoryOf([]testPod{stale.ownedBy(test.kind, test.workload)}).Report(judge.Demand{CAs: bundleOf("Corp")})[0]
			if row.Restart != test.want {
				t.Errorf("the command is %q, want %q", row.Restart, test.want)
			}
		})
	}
}

func TestOnlyTwoStatesOpenTheGate(t *testing.T) {
	for _, state := range judge.States() {
		if want := state != "current" && state != "skipped"; state.IsProblem() != want {
			t.Errorf("IsProblem of %s is %v", state, !want)
		}
	}
}
