package audit

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/trustbundle/installer/internal/message/receipt"
	"github.com/trustbundle/installer/internal/store/distro"
	"github.com/trustbundle/installer/internal/wiring"
)

type containerStatus struct {
	Name      string         `json:"name"`
	Started   bool           `json:"started"`
	State     containerState `json:"state"`
	LastState containerState `json:"lastState"`
}

type containerState struct {
	Running    *struct{} `json:"running"`
	Waiting    *ending   `json:"waiting"`
	Terminated *ending   `json:"terminated"`
}

type ending struct {
	ExitCode int    `json:"exitCode"`
	Reason   string `json:"reason"`
	Message  string `json:"message"`
}

// unknownVersion stands for an installer that does not say which it is.
const unknownVersion = "unknown"

// addStatus notes what the kubelet says of each of a live Pod's steps.
func (f *facts) addStatus(found wiring.Found, statuses []containerStatus) {
	for _, step := range found.Pod.Spec.InitContainers {
		if !wiring.IsStep(step.Name) {
			continue
		}
		var s containerStatus
		if i := slices.IndexFunc(statuses, func(s containerStatus) bool { return s.Name == step.Name }); i >= 0 {
			s = statuses[i]
		}
		end := s.State.Terminated
		hasSucceeded := end != nil && end.ExitCode == 0
		isUp := step.IsSidecar() && s.State.Running != nil && (s.Started || f.started)
		if !isUp {
			f.failure = cmp.Or(f.failure, s.failure())
		}
		f.isWaiting = f.isWaiting || !f.started && !hasSucceeded && !isUp

		var message string
		if hasSucceeded {
			message = end.Message
		}
		r, hasReceipt := receipt.Parse(message)
		if hasReceipt {
			f.addReceipt(step.Name, r, found.Declined())
		}
		isCopier := step.Name == wiring.Installer
		if f.needsReceipts && !isCopier && !hasReceipt {
			f.lacksReceipt = true
		}
	}
	if f.wired && f.started && len(f.versions) == 0 {
		f.versions = []string{unknownVersion}
	}
}

// addReceipt passes over the variables that were declined on purpose.
func (f *facts) addReceipt(step string, r receipt.Receipt, declined []string) {
	if f.installed.pin != noPin && f.installed.pin != r.TrustFingerprint {
		f.gap = cmp.Or(f.gap, "its steps have installed different CAs")
	}
	f.installed = installation{r.TrustFingerprint, r.EarliestExpiry.UTC()}
	f.versions = withItems(f.versions, cmp.Or(r.Version, unknownVersion))

	container := strings.TrimPrefix(step, wiring.StepPrefix)
	missesSystemDir := slices.Contains(r.GaveWay, "SSL_CERT_DIR")
	for _, store := range r.Stores {
		if !store.Reached {
			f.unreached = append(f.unreached, fmt.Sprintf("%s: %s (%s): %s", container, store.Path, store.Kind, store.Reason))
			missesSystemDir = missesSystemDir || store.Path == distro.UsualDir
		}
	}
	for _, name := range r.GaveWay {
		if !slices.Contains(declined, name) {
			f.unreached = append(f.unreached, fmt.Sprintf("%s: %s names something of the image's own", container, name))
		}
	}
	if missesSystemDir && slices.Contains(r.GaveWay, "SSL_CERT_FILE") {
		f.gap = cmp.Or(f.gap, fmt.Sprintf("the image of container %q leads common clients away from the CAs", container))
	}
}

// withItems returns a sorted set with some more.
func withItems(set []string, more ...string) []string {
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(set, more))))
}

func (s containerStatus) failure() string {
	end, waiting := cmp.Or(s.State.Terminated, s.LastState.Terminated), s.State.Waiting
	// The kubelet makes up this ending for a container that it has lost sight of.
	const lost = "ContainerStatusUnknown"
	switch {
	case end != nil && end.ExitCode != 0 && end.Reason != lost:
		return fmt.Sprintf("the installer exited with code %d: %s", end.ExitCode, cmp.Or(lastError(end.Message), end.Reason))
	case waiting != nil && !slices.Contains([]string{"", "PodInitializing", "ContainerCreating"}, waiting.Reason):
		return "the installer cannot start: " + waiting.Reason
	}
	return ""
}

// lastError returns the one at the end of an installer's log, which may be in JSON.
func lastError(log string) string {
	lines := strings.Split(strings.TrimSpace(log), "\n")
	for _, line := range slices.Backward(lines) {
		var report struct{ Error string }
		if json.Unmarshal([]byte(line), &report) == nil && report.Error != "" {
			return report.Error
		}
	}
	return strings.TrimPrefix(lines[len(lines)-1], "error: ")
}
