package judge_test

// These tests have the ways in which a team once passed the audit by accident.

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

func withFile(path, namedBy string, fault receipt.Fault) func(*receipt.Receipt) {
	return func(r *receipt.Receipt) {
		r.Files = append(r.Files, receipt.File{Path: path, NamedBy: namedBy, Fault: fault})
	}
}

func identityOf(cas trustbundle.Bundle) trustbundle.Identity {
	return slices.Collect(cas.All())[0].Identity()
}

func TestWhatAClientHasChosenMustHaveTheCAs(t *testing.T) {
	const property = "-Djavax.net.ssl.trustStore="
	ca := bundleOf("Corp")
	cfg := inject.Config{Bundle: ca, Inline: true}
	wired := wiredPod(cfg)
	fromConfigMap := map[string]json.RawMessage{"configMapKeyRef": []byte(`{"name": "c", "key": "k"}`)}
	withOptions := plainPod().setting(pod.EnvVar{Name: "JAVA_OPTS", Value: property + "/own.jks"})
	inCommand := func(c *pod.Container) { c.Args = []string{"java " + property + "/own.jks -jar app.jar"} }
	lacking := withFile("/own.jks", "$JAVA_OPTS", receipt.LacksCAs)

	runStateCases(t, judge.Demand{CAs: ca}, []stateCase{
		{
			name: "git's configuration", pod: wired.installed(ca, withFile("/own.pem", "/etc/gitconfig", receipt.LacksCAs)),
			want: judge.Partial, wantReason: "/etc/gitconfig", wantFix: `without-dir: "/own.pem"`,
		},
		{name: "a variable whose store lacks the CAs", pod: withOptions.wired(cfg).installed(ca, lacking), want: judge.Partial, wantReason: "$JAVA_OPTS"},
		{name: "a variable whose store has them", pod: withOptions.wired(cfg).installed(ca), want: judge.Current},
		{name: "such a variable in a manifest", others: entries{withOptions.wired(cfg).asTemplate()}, want: judge.Unknown},
		{
			name: "a variable that is declined", want: judge.Current,
			pod: withOptions.annotated(wiring.WithoutEnvAnnotation, "JAVA_OPTS").wired(cfg).installed(ca, lacking),
		},
		{name: "a variable that the step was not shown", pod: wired.setting(pod.EnvVar{Name: "OWN", Value: property + "/own.jks"}).installed(ca), want: judge.Partial},
		{name: "the JDK's own store", pod: wired.setting(pod.EnvVar{Name: "OWN", Value: property + "/jdk/lib/security/cacerts"}).installed(ca), want: judge.Current},
		{name: "a command that the step was shown", pod: plainPod().withWorker(inCommand).wired(cfg).installed(ca), want: judge.Current},
		{name: "a command that it was not", pod: wired.withWorker(inCommand).installed(ca), want: judge.Partial, wantReason: "the command", wantFix: "/own.jks"},
		{
			name: "Java's options from valueFrom", want: judge.Partial, wantFix: `without-env: "JAVA_TOOL_OPTIONS"`,
			pod: plainPod().setting(pod.EnvVar{Name: "JAVA_TOOL_OPTIONS", ValueFrom: fromConfigMap}).wired(cfg).installed(ca),
		},
		{name: "a script's options from valueFrom", pod: wired.setting(pod.EnvVar{Name: "CATALINA_OPTS", ValueFrom: fromConfigMap}).installed(ca), want: judge.Partial},
		{name: "another variable from valueFrom", pod: wired.setting(pod.EnvVar{Name: "PASSWORD", ValueFrom: fromConfigMap}).installed(ca), want: judge.Current},
	})
}

func TestTheLastRunOfAJobCounts(t *testing.T) {
	ca := bundleOf("Corp")
	wired := wiredPod(inject.Config{Bundle: ca, Inline: true})
	run := func(job, created string, changes ...func(*receipt.Receipt)) testPod {
		p := wired.installed(ca, changes...).ownedBy("Job", job).inPhase("Succeeded")
		p.Created = created
		return p
	}
	ofCronJob := func(job string) judge.Entry {
		return judge.Revision{ID: judge.ID{Kind: "Job", Namespace: namespace, Name: job}, Owner: judge.ID{Kind: "CronJob", Namespace: namespace, Name: "c"}}
	}
	partial, both := withVerdict(receipt.Partial), entries{ofCronJob("a"), ofCronJob("b")}
	runStateCases(t, judge.Demand{CAs: ca}, []stateCase{
		{name: "a good run", pod: run("a", "1"), want: judge.Skipped},
		{name: "a partial run", pod: run("a", "1", partial), want: judge.Partial, wantReason: "in its last run"},
		{name: "a good run after a partial one", pods: []testPod{run("a", "2"), run("b", "1", partial)}, others: both, want: judge.Skipped},
		{name: "a partial run after a good one", pods: []testPod{run("a", "2", partial), run("b", "1")}, others: both, want: judge.Partial},
		{name: "a good run goes on now", pods: []testPod{run("a", "1", partial), run("b", "2").inPhase("Running")}, others: both, want: judge.Current},
	})
}

func TestASecretNeedsAWitness(t *testing.T) {
	ca, other := bundleOf("Corp"), bundleOf("Other")
	from := func(secret string, pinned trustbundle.Bundle) testPod {
		return wiredPod(inject.Config{FromSecret: inject.SecretKeyRef{Name: secret}, Pins: []trustbundle.BundleFingerprint{pinned.Fingerprint()}})
	}
	next := from("tls", ca).asTemplate()
	runStateCases(t, judge.Demand{CAs: ca}, []stateCase{
		{name: "no Pod", others: entries{next}, want: judge.Unknown, wantReason: `Secret "tls" was not seen`},
		{name: "a Pod with that Secret", pod: from("tls", ca).installed(ca), others: entries{next}, want: judge.Current},
		{name: "a Pod with another Secret", pod: from("old", ca).installed(ca), others: entries{next}, want: judge.Unknown},
		{name: "a Pod with another pin", pod: from("tls", other).installed(other), others: entries{next}, want: judge.Stale, wantRestart: true},
	})
	runStateCases(t, judge.Demand{CAs: ca, AllowsUnseen: true}, []stateCase{{name: "less than proof is asked", others: entries{next}, want: judge.Current}})
	for _, demand := range []judge.Demand{{}, {CAs: ca}} {
		if row := inventoryOf(nil, next).Preview(demand)[0]; row.State != judge.Unknown {
			t.Errorf("in the preview it is %s", row.State)
		}
	}
}

func TestSeveralSources(t *testing.T) {
	own, first, second := bundleOf("Own"), bundleOf("First"), bundleOf("Second")
	all := trustbundle.Merge(own, first, second)
	cfg := inject.Config{
		Bundle: own, Inline: true, Pins: []trustbundle.BundleFingerprint{trustbundle.Merge(first, second).Fingerprint()},
		FromConfigMaps: []inject.ConfigMapKeyRef{{Name: "a", Key: wiring.DefaultFile}, {Name: "b", Key: wiring.DefaultFile}},
	}
	wired := wiredPod(cfg)
	cfg.FromConfigMaps, cfg.FromSecret.Name = cfg.FromConfigMaps[:1], "tls"
	withSecret, a, b := wiredPod(cfg), configMap("a", first), configMap("b", second)

	runStateCases(t, judge.Demand{CAs: all}, []stateCase{
		{name: "all are there", pod: wired.installed(all), others: entries{a, b}, want: judge.Current},
		{name: "a manifest", others: entries{wired.asTemplate(), a, b}, want: judge.Current},
		{name: "one is gone", pod: wired.installed(all), others: entries{a}, want: judge.Stranded, wantReason: `ConfigMap "b" is gone`},
		{name: "one has changed", pod: wired.installed(all), others: entries{a, configMap("b", own)}, want: judge.Stranded, wantReason: "no longer matches"},
		{name: "one is a Secret", pod: withSecret.installed(all), others: entries{withSecret.asTemplate(), a}, want: judge.Current},
		{name: "a Secret with no witness", others: entries{withSecret.asTemplate(), a}, want: judge.Unknown, wantReason: `Secret "tls" was not seen`},
	})
	runStateCases(t, judge.Demand{CAs: all, AllowsUnseen: true}, []stateCase{{name: "the pins tell", others: entries{withSecret.asTemplate(), a}, want: judge.Current}})
	runStateCases(t, judge.Demand{CAs: own}, []stateCase{{name: "more than is wanted", others: entries{wired.asTemplate(), a, b}, want: judge.Stale}})
	if row := inventoryOf([]testPod{wired.installed(all)}, a, b).Report(judge.Demand{})[0]; row.State != judge.Current || len(row.CAs) != 3 {
		t.Errorf("with no CAs to compare with, the row is %+v", row)
	}
}

func TestAnOptOutShowsAndFailsAStrictAudit(t *testing.T) {
	ca, old := bundleOf("Corp"), identityOf(bundleOf("Old"))
	cfg := inject.Config{Bundle: ca, Inline: true, AllContainers: true, Admission: true, DistrustIdentities: []trustbundle.Identity{old}}
	withProxy := plainPod().withSpec(func(spec *pod.Spec) {
		spec.Containers = append(spec.Containers, pod.Container{Name: "proxy", Image: "proxy:1"})
	})
	choosing := func(annotation, value string) testPod {
		return withProxy.annotated(annotation, value).wired(cfg).installed(ca)
	}
	onlyWorker := cfg
	onlyWorker.AllContainers = false
	tests := []struct {
		name   string
		pod    testPod
		others entries
		want   string
	}{
		{name: "the Pod's label", pod: plainPod().optingOut(), want: "disabled"},
		{name: "the namespace's label", pod: plainPod(), others: entries{labelled(wiring.Disabled)}, want: "disabled"},
		{name: "a container", pod: choosing(wiring.ExcludeAnnotation, "proxy,absent"), want: "exclude proxy"},
		{name: "a container that was not named", pod: withProxy.wired(onlyWorker).installed(ca), want: "exclude proxy"},
		{name: "every container", pod: plainPod().annotated(wiring.ExcludeAnnotation, wiring.Worker), want: "exclude llm-worker"},
		{name: "a directory", pod: choosing(wiring.WithoutDirAnnotation, "/opt"), want: "without-dir /opt"},
		{name: "a variable", pod: choosing(wiring.WithoutEnvAnnotation, "DENO_CERT"), want: "without-env DENO_CERT"},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			inventory := inventoryOf([]testPod{test.pod}, test.others...)
			if row := inventory.Report(judge.Demand{CAs: ca})[0]; row.State.IsProblem() || len(row.OptOuts) != 1 || row.OptOuts[0].String() != test.want {
				t.Errorf("the row is %+v", row)
			}
			for _, demand := range []judge.Demand{{CAs: ca, NoOptOuts: true}, {CAs: ca, Distrust: []trustbundle.Identity{old}}} {
				if row := inventory.Report(demand)[0]; !row.State.IsProblem() || !strings.Contains(row.Reason, "opt-out") {
					t.Errorf("for %+v the row is %+v", demand, row)
				}
			}
		})
	}
	runStateCases(t, judge.Demand{CAs: bundleOf("Next")}, []stateCase{
		{name: "a label does not hide what runs", pod: withProxy.wired(cfg).installed(ca).optingOut(), want: judge.Stale, wantRestart: true},
	})
}

func TestARetirementNeedsEvidence(t *testing.T) {
	ca, old := bundleOf("Corp"), identityOf(bundleOf("Old"))
	cfg := inject.Config{Bundle: ca, Inline: true, DistrustIdentities: []trustbundle.Identity{old}}
	wired := wiredPod(cfg)
	bySum := wiredPod(inject.Config{Bundle: ca, Inline: true, Distrust: []trustbundle.Fingerprint{old.Fingerprint}})
	ofRelease4 := func(r *receipt.Receipt) { r.TakenOut = nil }
	withAnchor := plainPod().mounting(wiring.Worker, "/usr/local/share/ca-certificates/own.crt").wired(cfg)

	runStateCases(t, judge.Demand{CAs: ca, Distrust: []trustbundle.Identity{old}}, []stateCase{
		{name: "nothing has it", pod: wired.installed(ca), want: judge.Current},
		{name: "a mount has it", pod: wired.installed(ca, withFile("/own.crt", "a mount", receipt.Distrusted)), want: judge.Partial, wantReason: "/own.crt"},
		{name: "a mount may have it", pod: wired.installed(ca, withFile("/own.crt", "a mount", receipt.Unseen)), want: judge.Unknown},
		{name: "a directory that the step cannot follow", pod: wired.setting(pod.EnvVar{Name: "SSL_CERT_DIR", Value: "$(DIR)"}).installed(ca), want: judge.Unknown},
		{name: "nothing names the file", pod: wired.installed(ca, withFile("/own.crt", "", receipt.Unnamed)), want: judge.Current},
		{name: "a receipt of release 4", pod: bySum.installed(ca, ofRelease4), want: judge.Unknown, wantReason: "release 4", wantRestart: true},
		{name: "only one certificate of that CA", pod: bySum.installed(ca), want: judge.Stale, wantReason: "subject and key", wantRestart: true},
		{name: "no Pod has read its mounts", others: entries{withAnchor.asTemplate()}, want: judge.Unknown, wantReason: "mounts CAs"},
		{name: "a Pod has read its mounts", pod: withAnchor.installed(ca), others: entries{withAnchor.asTemplate()}, want: judge.Current},
	})
	runStateCases(t, judge.Demand{CAs: ca}, []stateCase{
		{name: "a plain audit of release 4", pod: bySum.installed(ca, ofRelease4), want: judge.Current},
		{name: "a plain audit of a mount", pod: wired.installed(ca, withFile("/own.crt", "a mount", receipt.Distrusted)), want: judge.Current},
	})

	taken := wired.installed(ca, func(r *receipt.Receipt) { r.TakenOut[receipt.Key(old.Fingerprint)] = 3 })
	unseen, bare := trustbundle.Identity{Fingerprint: trustbundle.Fingerprint{1}}, trustbundle.Identity{Fingerprint: old.Fingerprint}
	got := inventoryOf([]testPod{taken, taken, wired.installed(ca)}).Retirements(judge.Demand{Distrust: []trustbundle.Identity{bare, unseen, identityOf(ca)}})
	want := []judge.Retirement{
		{Fingerprint: old.Fingerprint, Containers: 2}, {Fingerprint: unseen.Fingerprint, ProvesNothing: true}, {Fingerprint: identityOf(ca).Fingerprint},
	}
	if !slices.Equal(got, want) {
		t.Errorf("the retirements are %+v", got)
	}
}

func TestPodsOfOtherClusters(t *testing.T) {
	ca := bundleOf("Corp")
	wired := wiredPod(inject.Config{Bundle: ca, Inline: true, Admission: true}).installed(ca)
	withTwoDigests := func(runtime string, restarts int) testPod {
		return wired.withWorker(func(c *pod.Container) { c.ImagePullPolicy = pod.Always }).with(func(p *judge.Pod) {
			p.Status.InitContainers[1].ImageID = "worker@sha256:a"
			p.Status.Containers = []judge.ContainerStatus{{Name: wiring.Worker, ImageID: "worker@sha256:b", ContainerID: runtime + "://1", RestartCount: restarts}}
		})
	}
	underKata := plainPod().withSpec(func(spec *pod.Spec) { spec.RuntimeClassName = "kata-qemu" })
	copied := wired.withoutRecord().with(func(p *judge.Pod) { p.Owner = judge.ID{} })
	runStateCases(t, judge.Demand{CAs: ca}, []stateCase{
		{name: "two digests under CRI-O", pod: withTwoDigests("cri-o", 0), want: judge.Current},
		{name: "the same after another pull", pod: withTwoDigests("cri-o", 1), want: judge.Unknown},
		{name: "two digests under containerd", pod: withTwoDigests("containerd", 0), want: judge.Partial},
		{name: "Kata", pod: underKata, others: entries{labelled(wiring.Enabled)}, want: judge.Unwired, wantReason: "Kata", wantFix: "--add-to"},
		{name: "a copy by kubectl debug", pod: copied, want: judge.Skipped},
		{name: "a copy without init containers", pod: copied.withSpec(func(spec *pod.Spec) { spec.InitContainers = nil }), want: judge.Skipped},
		{name: "a controller's Pod with no record", pod: wired.withoutRecord(), want: judge.Unknown},
	})

	for subject, want := range map[string]judge.State{"user": judge.Unknown, "serviceaccount": judge.Current} {
		inventory := inventoryOf(nil, labelled(wiring.Enabled), plainPod().asTemplate())
		runs := inventory.DryRunsOfTemplates("")
		runs[0].Stored = judge.StoredPodOf(wired.annotated("security.openshift.io/validated-scc-subject-type", subject).Pod.Pod)
		inventory.AddReplies(runs)
		if row := inventory.Preview(judge.Demand{})[0]; row.State != want || inventory.Report(judge.Demand{CAs: ca})[0].State != want {
			t.Errorf("admitted for the %s, it is %s", subject, row.State)
		}
	}
}

func TestTheAuditPointsToWhatStillDiffers(t *testing.T) {
	ca := bundleOf("Corp")
	crashing := wiredPod(inject.Config{Bundle: ca, Inline: true}).installed(ca).with(func(p *judge.Pod) {
		p.Status.Containers = []judge.ContainerStatus{{Name: wiring.Worker, State: waiting("CrashLoopBackOff").State}}
	})
	inventory := inventoryOf([]testPod{crashing})
	if row := inventory.Report(judge.Demand{CAs: ca})[0]; row.State != judge.Current || len(row.Notes) != 1 || len(inventory.PreviewWarnings()) > 0 {
		t.Errorf("the row is %+v", row)
	}
	if warnings := inventoryOf([]testPod{plainPod().ownedBy("TaskRun", "build").inPhase("Succeeded")}).PreviewWarnings(); len(warnings) != 1 {
		t.Errorf("the preview warns %q", warnings)
	}
}
