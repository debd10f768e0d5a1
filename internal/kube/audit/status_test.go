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
			row := inventoryOf(test.pod).Report(wanted)[0]
			if row.State != test.wantState || !strings.Contains(row.Reason, test.wantReason) {
				t.Errorf("it is %s (%s), want %s (%s)", row.State, row.Reason, test.wantState, test.wantReason)
			}
		})
	}
}

func inPhase(phase, pod string) string { return merge(pod, `{"status": {"phase": "`+phase+`"}}`) }

func TestWhatTheKubeletSaysOfAnInstaller(t *testing.T) {
	ca := bundleOf("Corp")
	pending := inPhase("Pending", wiredPod(inject.Config{Bundle: ca, Inline: true}))
	sidecar := inPhase("Pending", wiredPod(inject.Config{Bundle: ca, Watch: true}))
	const running, crashed = `"state": {"running": {}}`, `"lastState": {"terminated": {"exitCode": 1, "message": "error: bad"}}`
	configMap := "\n" + configMapWith(ca)
	afterUsersFailure := edit(withReceipt(pending, ca), "add", "/spec/initContainers/-", `{"name": "migrate"}`)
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
	pod := wiredPod(inject.Config{Bundle: ca, Inline: true, AllContainers: true, Additive: true})
	reporting := func(rest string) string { return withStepsReceipt(pod, ca, rest) }
	const systemDir = `{"kind":"hash-directory","path":"/etc/ssl/certs","reached":false}`
	const javaStore = `{"kind":"java","path":"/jdk/cacerts","reached":false}`
	copiersReceipt := `"{\"trustFingerprint\": \"` + bundleOf("Other").Fingerprint().String() + `\"}"`

	runPodCases(t, ca, []podCase{
		{"all was reached", reporting(`"stores":[]}`), Current, ""},
		{"no step has run", inPhase("Pending", pod), Starting, ""},
		{"only the copier has run", inPhase("Pending", ended(pod, 0, "")), Starting, ""},
		{"there is no receipt", pod, Unknown, "no receipt"},
		{"the receipt was cut", reporting(`"stores":[{"kind":"java","pa`), Current, ""},
		{
			"two steps disagree",
			edit(reporting(`"stores":[]}`), "replace", "/status/initContainerStatuses/0/state/terminated/message",
				copiersReceipt),
			Partial, "different CAs",
		},

		{
			"the image names both of OpenSSL's places",
			reporting(`"gaveWay":["SSL_CERT_FILE","SSL_CERT_DIR"]}`),
			Partial,
			"leads common clients away",
		},
		{"the image names only the file", reporting(`"gaveWay":["SSL_CERT_FILE"]}`), Current, ""},
		{"the image names only the directory", reporting(`"gaveWay":["SSL_CERT_DIR"]}`), Current, ""},
		{
			"the image names the file, and the directory was not reached",
			reporting(`"gaveWay":["SSL_CERT_FILE"],"stores":[` + systemDir + "," + javaStore + `]}`),
			Partial, "leads common clients away",
		},
		{
			"the image names the file, and Java was not reached",
			reporting(`"gaveWay":["SSL_CERT_FILE"],"stores":[` + javaStore + `]}`),
			Current,
			"",
		},
	})
}

func TestARowShowsWhatTheReceiptsSay(t *testing.T) {
	ca := bundleOf("Corp")
	cfg := inject.Config{Bundle: ca, Inline: true, AllContainers: true}
	old := withReceipt(wiredPod(cfg), ca)
	cfg.Additive, cfg.WithoutEnv = true, []string{"DENO_CERT"}
	whole := withStepsReceipt(wiredPod(cfg), ca, `"gaveWay":["DENO_CERT","GIT_SSL_CAINFO"]}`)
	cut := withStepsReceipt(wiredPod(cfg), ca,
		`"stores":[{"kind":"java","path":"/jdk/cacerts","reached":false,"reason":"locked"},{"kind":"bun`)
	newer := strings.Replace(cut, "3.1", "3.2", 1)

	row := inventoryOf(old, whole, cut, newer).Report(ca)[0]
	wantUnreached := []string{
		"llm-worker: /jdk/cacerts (java): locked",
		"llm-worker: GIT_SSL_CAINFO names something of the image's own",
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
	row := inventoryOf(plainPod, inPhase("Pending", wiredPod(inject.Config{Bundle: ca, Inline: true}))).Report(ca)[0]
	if len(row.InstallerVersions) > 0 {
		t.Errorf("versions: %q", row.InstallerVersions)
	}
}
