package audit

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/trustbundle/installer/trustbundle"
	"github.com/trustbundle/installer/trustbundle/inject"
)

// A podCase is one Pod with one CA, and its state.
type podCase struct {
	name, pod  string
	wantState  State
	wantReason string
}

func runPodCases(t *testing.T, wanted trustbundle.Bundle, tests []podCase) {
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			row := inventoryOf(test.pod).Report(Demand{CAs: wanted})[0]
			if row.State != test.wantState || !strings.Contains(row.Reason, test.wantReason) {
				t.Errorf("it is %s (%s), want %s (%s)", row.State, row.Reason, test.wantState, test.wantReason)
			}
		})
	}
}

func inPhase(phase, pod string) string { return merge(pod, `{"status": {"phase": "`+phase+`"}}`) }

func TestWhatTheKubeletSaysOfAnInstaller(t *testing.T) {
	ca := bundleOf("Corp")
	pending := inPhase("Pending", wiredPod(inject.Config{Bundle: ca}))
	sidecar := inPhase("Pending", wiredPod(inject.Config{Bundle: ca, Watch: true}))
	const running, crashed = `"state": {"running": {}}`, `"lastState": {"terminated": {"exitCode": 1, "message": "error: bad"}}`
	configMap := "\n" + configMapWith(ca)
	afterUsersFailure := edit(ended(pending, 0, ""), "add", "/spec/initContainers/-", `{"name": "migrate"}`)
	afterUsersFailure = edit(afterUsersFailure, "add", "/status/initContainerStatuses/-", `{"name": "migrate", `+crashed+`}`)

	runPodCases(t, ca, []podCase{
		{"it waits its turn", withStatus(pending, `"state": {"waiting": {"reason": "PodInitializing"}}`), Starting, ""},
		{"it runs", withStatus(pending, `"started": true, `+running), Starting, ""},
		{"it has succeeded, and the Pod has yet to start", withReceipt(pending, ca), Current, ""},
		{"it runs again after a crash", withStatus(pending, `"started": true, `+running+", "+crashed), Failing, "code 1: bad"},
		{"its error is in JSON", ended(pending, 1, `{"error": "bad", "hint": "mend"}`), Failing, "code 1: bad"},
		{"a report follows its error", ended(pending, 1, `{"error": "bad"}`+"\n"+`{"version": "3"}`), Failing, "code 1: bad"},
		{
			"the kubelet has lost sight of it",
			withStatus(pending, `"state": {"terminated": {"exitCode": 137, "reason": "ContainerStatusUnknown"}}`),
			Starting, "",
		},

		{"an init container of the user's has failed", afterUsersFailure, Current, ""},

		{"its failure has ended the Pod", inPhase("Failed", ended(pending, 1, "error: bad")), Failing, "code 1: bad"},
		{"the workload has failed", inPhase("Failed", withReceipt(pending, ca)), Skipped, "finished"},
		{"a sidecar was stopped as the Pod failed", inPhase("Failed", ended(sidecar, 143, "")), Skipped, "finished"},
		{
			"the Pod was preempted",
			merge(ended(pending, 137, ""), `{"status": {"phase": "Failed", "conditions": [{"type": "DisruptionTarget", "status": "True"}]}}`),
			Skipped, "finished",
		},

		{"a sidecar has not passed its probe", withStatus(sidecar, running) + configMap, Starting, ""},
		{"a sidecar has passed its probe", withStatus(sidecar, `"started": true, `+running) + configMap, Current, ""},
		{
			"a sidecar has recovered from a crash",
			inPhase("Running", withStatus(sidecar, running+", "+crashed)) + configMap,
			Current, "its sidecar's report was not seen",
		},
		{
			"a sidecar keeps crashing",
			inPhase("Running", withStatus(sidecar, `"state": {"waiting": {"reason": "CrashLoopBackOff"}}, `+crashed)) + configMap,
			Failing, "code 1: bad",
		},
	})
}

// withStepsReceipt gives the step of an additive Pod a receipt with more fields. These need not be whole.
func withStepsReceipt(pod string, cas trustbundle.Bundle, rest string) string {
	message := `{"trustFingerprint":"` + cas.Fingerprint().String() + `","version":"3.1",` + rest
	status := `{"name": "nvcf-trust-for-llm-worker", "state": {"terminated": {"exitCode": 0, "message": %q}}}`
	return edit(ended(pod, 0, ""), "add", "/status/initContainerStatuses/-", fmt.Sprintf(status, message))
}

func TestWhatAStepsReceiptShows(t *testing.T) {
	ca := bundleOf("Corp")
	pod := wiredPod(inject.Config{Bundle: ca, Inline: true, WithoutEnv: []string{"PIP_CERT"}})
	reporting := func(rest string) string { return withStepsReceipt(pod, ca, rest) }
	copiersReceipt := `"{\"trustFingerprint\": \"` + bundleOf("Other").Fingerprint().String() + `\"}"`
	runningImage := func(id string) string {
		ofStep := edit(withReceipt(pod, ca), "add", "/status/initContainerStatuses/1/imageID", `"sha256:1"`)
		return edit(ofStep, "add", "/status/containerStatuses", `[{"name": "llm-worker", "imageID": "`+id+`"}]`)
	}

	runPodCases(t, ca, []podCase{
		{"all was reached", reporting(`"verdict":"complete"}`), Current, ""},
		{"every store in use was reached", reporting(`"verdict":"in-use"}`), Current, ""},
		{"a store in use was not reached", reporting(`"verdict":"partial"}`), Partial, "was not reached"},
		{"no step has run", inPhase("Pending", pod), Starting, ""},
		{"only the copier has run", inPhase("Pending", ended(pod, 0, "")), Starting, ""},
		{"there is no receipt", pod, Unknown, "no receipt"},
		{"the receipt was cut off", reporting(`"verdict":"complete","gaveW`), Unknown, "cut off"},
		{
			"two steps disagree",
			edit(withReceipt(pod, ca), "replace", "/status/initContainerStatuses/0/state/terminated/message", copiersReceipt),
			Partial, "different CAs",
		},
		{"the container runs its step's image", runningImage("sha256:1"), Current, ""},
		{"the tag has moved since the step ran", runningImage("sha256:2"), Partial, "another image"},

		{"a variable names other roots", reporting(`"gaveWay":["REQUESTS_CA_BUNDLE"]}`), Partial, "REQUESTS_CA_BUNDLE leads"},
		{"it does so on purpose", reporting(`"gaveWay":["PIP_CERT"]}`), Current, ""},
		{"a variable names another directory", reporting(`"gaveWay":["SSL_CERT_DIR"]}`), Current, ""},
	})
}

func TestWhatMoreCanBeDemanded(t *testing.T) {
	ca, retired := bundleOf("Corp"), []trustbundle.Fingerprint{{1}}
	const missesUnusedStore = `"verdict":"in-use","stores":[{"kind":"java","path":"/jdk/cacerts","reached":false}]}`
	plain, distrusting := wiredPod(inject.Config{Bundle: ca, Inline: true}), wiredPod(inject.Config{Bundle: ca, Inline: true, Distrust: retired})
	tests := []struct {
		name, pod string
		demand    Demand
		want      State
	}{
		{"every store, and all were reached", withReceipt(plain, ca), Demand{EveryStore: true}, Current},
		{"every store, and one was not", withStepsReceipt(plain, ca, missesUnusedStore), Demand{EveryStore: true}, Partial},
		{"a certificate that was taken out", withReceipt(distrusting, ca), Demand{Distrust: retired}, Current},
		{"a certificate that was not", withReceipt(plain, ca), Demand{Distrust: retired}, Stale},
		{"another certificate", withReceipt(distrusting, ca), Demand{Distrust: []trustbundle.Fingerprint{{1}, {2}}}, Stale},
		{"a certificate that a store has kept", withStepsReceipt(distrusting, ca, `"verdict":"partial"}`), Demand{Distrust: retired}, Partial},
		{"a certificate, in NVCF's wiring", wiredPod(inject.Config{Bundle: ca}), Demand{CAs: ca, Distrust: retired}, Stale},
	}
	for _, test := range tests {
		if row := inventoryOf(test.pod).Report(test.demand)[0]; row.State != test.want {
			t.Errorf("%s: it is %s (%s), want %s", test.name, row.State, row.Reason, test.want)
		}
	}
}

func TestAnInitContainerThatHasFinishedHoldsNothingUp(t *testing.T) {
	ca := bundleOf("Corp")
	wired := withReceipt(wiredPod(inject.Config{Bundle: ca, Inline: true, AllContainers: true}), ca)
	late := edit(wired, "add", "/spec/initContainers/0", `{"name": "late", "image": "l:1"}`)
	inState := func(pod, state string) string {
		return edit(pod, "add", "/status/initContainerStatuses/-", `{"name": "late", "state": `+state+`}`)
	}
	const succeeded = `{"terminated": {"exitCode": 0}}`
	runPodCases(t, ca, []podCase{
		{"it runs unwired", inState(late, `{"running": {}}`), Partial, `"late"`},
		{"it has finished", inState(late, succeeded), Current, ""},
		{"it is a sidecar, and will run again", inState(edit(late, "add", "/spec/initContainers/0/restartPolicy", `"Always"`), succeeded), Partial, `"late"`},
	})
}

func TestARowShowsWhatTheReceiptsSay(t *testing.T) {
	ca := bundleOf("Corp")
	pod := wiredPod(inject.Config{Bundle: ca, Inline: true})
	missing := withStepsReceipt(pod, ca, `"stores":[{"kind":"java","path":"/jdk/cacerts","reached":false,"reason":"locked"}],"moreStores":2}`)
	newer := strings.Replace(missing, "3.1", "3.2", 1)

	row := inventoryOf(wiredPod(inject.Config{Bundle: ca}), missing, newer).Report(Demand{CAs: ca})[0]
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
	row := inventoryOf(plainPod, inPhase("Pending", wiredPod(inject.Config{Bundle: ca, Inline: true}))).Report(Demand{CAs: ca})[0]
	if len(row.InstallerVersions) > 0 {
		t.Errorf("versions: %q", row.InstallerVersions)
	}
}
