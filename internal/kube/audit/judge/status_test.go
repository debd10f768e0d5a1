package judge_test

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"github.com/trustbundle/installer/internal/kube/audit/judge"
	"github.com/trustbundle/installer/internal/message/receipt"
	"github.com/trustbundle/installer/internal/wiring"
	"github.com/trustbundle/installer/internal/wiring/pod"
	"github.com/trustbundle/installer/trustbundle"
	"github.com/trustbundle/installer/trustbundle/inject"
)

func TestWhatTheKubeletSaysOfAnInstaller(t *testing.T) {
	ca := bundleOf("Corp")
	pending := wiredPod(inject.Config{Bundle: ca}).inPhase("Pending")
	once := func(status judge.ContainerStatus) testPod { return pending.withStatus(wiring.Installer, status) }
	sidecar := func(status judge.ContainerStatus) testPod {
		return wiredPod(inject.Config{Bundle: ca, Watch: true}).inPhase("Pending").withStatus(wiring.Installer, status)
	}
	lost := ended(137, "")
	lost.State.Terminated.Reason = "ContainerStatusUnknown"
	afterUsersFailure := once(ended(0, "")).withStatus("migrate", afterACrash(judge.ContainerStatus{})).
		withSpec(func(spec *pod.Spec) {
			spec.InitContainers = append(spec.InitContainers, pod.Container{Name: "migrate"})
		})
	preempted := once(ended(137, "")).inPhase("Failed").with(func(p *judge.Pod) { p.IsDisrupted = true })
	source := entries{ownConfigMap(ca)}

	runStateCases(t, judge.Demand{CAs: ca}, []stateCase{
		{name: "it waits its turn", pod: once(waiting("PodInitializing")), want: judge.Starting},
		{name: "it runs", pod: once(running(true)), want: judge.Starting},
		{name: "the kubelet has lost sight of it", pod: once(lost), want: judge.Starting},
		{name: "it has succeeded, and the Pod has yet to start", pod: once(ended(0, "")), want: judge.Current},
		{name: "an init container of the user's has failed", pod: afterUsersFailure, want: judge.Current},

		{name: "it cannot start", pod: once(waiting("ImagePullBackOff")), want: judge.Failing, wantReason: "cannot start: ImagePullBackOff"},
		{name: "it runs again after a crash", pod: once(afterACrash(running(true))), want: judge.Failing, wantReason: "code 1: bad"},
		{name: "its error is in JSON", pod: once(ended(1, `{"error": "bad", "hint": "mend"}`)), want: judge.Failing, wantReason: "code 1: bad"},
		{name: "a report follows its error", pod: once(ended(1, `{"error": "bad"}`+"\n{}")), want: judge.Failing, wantReason: "code 1: bad"},
		{name: "its failure has ended the Pod", pod: once(ended(1, "error: bad")).inPhase("Failed"), want: judge.Failing, wantReason: "code 1: bad"},

		{name: "the workload has failed", pod: once(ended(0, "")).inPhase("Failed"), want: judge.Skipped, wantReason: "finished"},
		{name: "a sidecar was stopped as the Pod failed", pod: sidecar(ended(143, "")).inPhase("Failed"), want: judge.Skipped},
		{name: "the Pod was preempted", pod: preempted, want: judge.Skipped, wantReason: "finished"},

		{name: "a sidecar has not passed its probe", pod: sidecar(running(false)), others: source, want: judge.Starting},
		{name: "a sidecar has passed its probe", pod: sidecar(running(true)), others: source, want: judge.Current},
		{
			name: "a sidecar has recovered from a crash", pod: sidecar(afterACrash(running(false))).inPhase("Running"), others: source,
			want: judge.Current, wantReason: "its sidecar's report was not seen",
		},
		{
			name: "a sidecar keeps crashing", pod: sidecar(afterACrash(waiting("CrashLoopBackOff"))).inPhase("Running"), others: source,
			want: judge.Failing, wantReason: "code 1: bad",
		},
	})
}

func TestWhatAStepsReceiptShows(t *testing.T) {
	ca := bundleOf("Corp")
	p := wiredPod(inject.Config{Bundle: ca, Inline: true, WithoutEnv: []string{"PIP_CERT"}})
	whole := string(receiptFor(ca).Line())
	runningImage := func(id string) testPod {
		ofStep := ended(0, whole)
		ofStep.ImageID = "sha256:1"
		return p.installed(ca).withStatus(workersStep, ofStep).with(func(p *judge.Pod) {
			p.Status.Containers = []judge.ContainerStatus{{Name: wiring.Worker, ImageID: id}}
		})
	}
	disagreeing := p.installed(ca).withStatus(wiring.Installer, ended(0, string(receiptFor(bundleOf("Other")).Line())))

	runStateCases(t, judge.Demand{CAs: ca}, []stateCase{
		{name: "all was reached", pod: p.installed(ca), want: judge.Current},
		{name: "every store in use was reached", pod: p.installed(ca, withVerdict(receipt.InUse)), want: judge.Current},
		{name: "a store in use was not", pod: p.installed(ca, withVerdict(receipt.Partial)), want: judge.Partial, wantReason: "was not reached"},
		{name: "no step has run", pod: p.inPhase("Pending"), want: judge.Starting},
		{name: "only the copier has run", pod: p.inPhase("Pending").withStatus(wiring.Installer, ended(0, "")), want: judge.Starting},
		{name: "there is no receipt", pod: p, want: judge.Unknown, wantReason: "no receipt"},
		{name: "the receipt was cut off", pod: p.reporting(whole[:len(whole)-5]), want: judge.Unknown, wantReason: "cut off"},
		{name: "two steps disagree", pod: disagreeing, want: judge.Partial, wantReason: "different CAs"},
		{name: "the container runs its step's image", pod: runningImage("sha256:1"), want: judge.Current},
		{name: "the tag has moved since the step ran", pod: runningImage("sha256:2"), want: judge.Partial, wantReason: "another image"},

		{name: "a variable names other roots", pod: p.installed(ca, keptFromCAs("AWS_CA_BUNDLE")), want: judge.Partial, wantReason: "AWS_CA_BUNDLE"},
		{name: "it does so on purpose", pod: p.installed(ca, keptFromCAs("PIP_CERT")), want: judge.Current},
		{name: "a variable names another directory", pod: p.installed(ca, keptFromCAs("SSL_CERT_DIR")), want: judge.Current},
	})
}

func missingAStore(r *receipt.Receipt) {
	r.Verdict, r.Stores = receipt.InUse, []trustbundle.Store{{Kind: "java", Path: "/jdk/cacerts", Reason: "locked"}}
}

func TestWhenEveryStoreIsDemanded(t *testing.T) {
	ca := bundleOf("Corp")
	p := wiredPod(inject.Config{Bundle: ca, Inline: true})
	runStateCases(t, judge.Demand{EveryStore: true}, []stateCase{
		{name: "all were reached", pod: p.installed(ca), want: judge.Current},
		{name: "one that is not in use was not", pod: p.installed(ca, missingAStore), want: judge.Partial},
	})
}

func TestWhenACertificateIsToBeDistrusted(t *testing.T) {
	ca, retired := bundleOf("Corp"), trustbundle.Fingerprint{1}
	twoContainers := plainPod().withSpec(func(spec *pod.Spec) {
		spec.Containers = append(spec.Containers, pod.Container{Name: "second", Image: "s:1"})
	})
	distrusting := func(sums ...trustbundle.Fingerprint) testPod {
		return twoContainers.wired(inject.Config{Bundle: ca, Inline: true, AllContainers: true, Distrust: sums})
	}
	// The step of an init container that has finished is held to nothing but this.
	withFinishedStep := func(args func([]string) []string) testPod {
		p := plainPod().withSpec(func(spec *pod.Spec) {
			spec.InitContainers = []pod.Container{{Name: "first", Image: "f:1"}, {Name: "second", Image: "s:1"}}
		})
		p = p.wired(inject.Config{Bundle: ca, Inline: true, AllContainers: true, Distrust: []trustbundle.Fingerprint{retired}}).installed(ca)
		return p.withStatus("second", ended(0, "")).withContainer(wiring.StepName("second"), func(c *pod.Container) { c.Args = args(c.Args) })
	}
	withoutDistrust := func(args []string) []string {
		return slices.DeleteFunc(args, func(arg string) bool { return strings.HasPrefix(arg, wiring.DistrustFlag) })
	}

	runStateCases(t, judge.Demand{CAs: ca, Distrust: []trustbundle.Identity{{Fingerprint: retired}}}, []stateCase{
		{name: "it was taken out", pod: distrusting(retired).installed(ca), want: judge.Current},
		{name: "every step has taken it out", pod: withFinishedStep(slices.Clone), want: judge.Current},
		{name: "a step after the first has not", pod: withFinishedStep(withoutDistrust), want: judge.Stale, wantRestart: true},
		{name: "nothing was taken out", pod: distrusting().installed(ca), want: judge.Stale, wantRestart: true},
		{name: "another was taken out", pod: distrusting(trustbundle.Fingerprint{2}).installed(ca), want: judge.Stale, wantRestart: true},
		{name: "a store has kept it", pod: distrusting(retired).installed(ca, withVerdict(receipt.Partial)), want: judge.Partial},
		{name: "NVCF's wiring takes nothing out", pod: wiredPod(inject.Config{Bundle: ca}), want: judge.Stale, wantRestart: true},
	})
}

func TestAnInitContainerThatHasFinishedHoldsNothingUp(t *testing.T) {
	ca := bundleOf("Corp")
	withLate := func(restartPolicy string) testPod {
		return wiredPod(inject.Config{Bundle: ca, Inline: true, AllContainers: true}).installed(ca).withSpec(func(spec *pod.Spec) {
			spec.InitContainers = slices.Insert(spec.InitContainers, 0, pod.Container{Name: "late", Image: "late:1", RestartPolicy: restartPolicy})
		})
	}
	runStateCases(t, judge.Demand{CAs: ca}, []stateCase{
		{name: "it runs unwired", pod: withLate("").withStatus("late", running(true)), want: judge.Partial, wantReason: `"late"`},
		{name: "it has finished", pod: withLate("").withStatus("late", ended(0, "")), want: judge.Current},
		{name: "it is a sidecar, and will run again", pod: withLate(pod.Always).withStatus("late", ended(0, "")), want: judge.Partial, wantReason: `"late"`},
	})
}

func TestARowShowsWhatTheReceiptsSay(t *testing.T) {
	ca := bundleOf("Corp")
	p := wiredPod(inject.Config{Bundle: ca, Inline: true})
	pods := []testPod{
		wiredPod(inject.Config{Bundle: ca}),
		p.installed(ca, missingAStore, func(r *receipt.Receipt) { r.MoreStores = 2 }),
		p.installed(ca, func(r *receipt.Receipt) { r.Version = "3.2" }),
	}

	row := inventoryOf(pods).Report(judge.Demand{CAs: ca})[0]
	wantUnreached := []string{
		"llm-worker: /jdk/cacerts (java): locked",
		"llm-worker: 2 more, which the log of nvcf-trust-for-llm-worker lists",
	}
	if !slices.Equal(row.Unreached, wantUnreached) {
		t.Errorf("unreached: %q", row.Unreached)
	}
	if want := []string{"3.1", "3.2", "unknown"}; !slices.Equal(row.InstallerVersions, want) {
		t.Errorf("versions: %q", row.InstallerVersions)
	}
	if want := []trustbundle.BundleFingerprint{ca.Fingerprint()}; !slices.Equal(row.Pins, want) {
		t.Errorf("pins: %s", row.Pins)
	}
}

func TestAPodInWhichNoInstallerHasRunNamesNoVersion(t *testing.T) {
	ca := bundleOf("Corp")
	pods := []testPod{plainPod(), wiredPod(inject.Config{Bundle: ca, Inline: true}).inPhase("Pending")}
	if row := inventoryOf(pods).Report(judge.Demand{CAs: ca})[0]; len(row.InstallerVersions) > 0 {
		t.Errorf("versions: %q", row.InstallerVersions)
	}
}

func TestAnImageThatAnotherPodCannotPull(t *testing.T) {
	ca := bundleOf("Corp")
	p := wiredPod(inject.Config{Bundle: ca, Inline: true})
	tests := []struct {
		name, container string
		want            judge.State
	}{
		{name: "the installer's", container: wiring.Installer, want: judge.Stranded},
		{name: "its own", container: workersStep, want: judge.Current},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			other := p.withStatus(test.container, waiting("ImagePullBackOff")).ownedBy("Job", "other")
			rows := inventoryOf([]testPod{p.installed(ca), other}).Report(judge.Demand{CAs: ca})
			if rows[0].State != judge.Failing || rows[1].State != test.want {
				t.Errorf("the rows are %+v, want the second %s", rows, test.want)
			}
		})
	}
}

func TestASidecarsLastWordCounts(t *testing.T) {
	ca := bundleOf("Corp")
	reportOf := func(cas trustbundle.Bundle) string {
		return string(must(json.Marshal(trustbundle.Report{TrustFingerprint: cas.Fingerprint()}))) + "\n"
	}
	report, refusal := reportOf(ca), `{"error":"bad"}`+"\n"
	tests := []struct {
		name, log string
		want      judge.State
	}{
		{name: "a report among lines in words", log: "installed 3\n" + report + "error: something\n", want: judge.Current},
		{name: "a refusal", log: report + refusal, want: judge.Failing},
		{name: "a recovery", log: report + refusal + report, want: judge.Current},
		{name: "a report of other CAs", log: report + reportOf(bundleOf("Other")), want: judge.Stale},
		{name: "no report", log: "", want: judge.Unknown},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			inventory := judge.NewInventoryOfCluster()
			inventory.Add(wiredPod(inject.Config{Bundle: ca, Watch: true}).withStatus(wiring.Installer, running(true)).Entry())
			logs := inventory.SidecarLogs()
			logs[0].Read(test.log)
			inventory.AddSidecarLogs(logs)
			if row := inventory.Report(judge.Demand{CAs: ca})[0]; row.State != test.want {
				t.Errorf("it is %s (%s), want %s", row.State, row.Reason, test.want)
			}
		})
	}
}
