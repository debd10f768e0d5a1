package judge

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/trustbundle/installer/internal/message/receipt"
	"github.com/trustbundle/installer/internal/wiring"
	"github.com/trustbundle/installer/internal/wiring/pod"
)

// A PodStatus is what the kubelet says of a Pod.
type PodStatus struct {
	Phase string `json:"phase"`
	// Reason is set if the cluster has ended the Pod.
	Reason         string            `json:"reason"`
	InitContainers []ContainerStatus `json:"initContainerStatuses"`
	Containers     []ContainerStatus `json:"containerStatuses"`
}

// A ContainerStatus is what the kubelet says of a container.
type ContainerStatus struct {
	Name    string `json:"name"`
	ImageID string `json:"imageID"`
	// ContainerID starts with the name of the node's runtime.
	ContainerID  string         `json:"containerID"`
	RestartCount int            `json:"restartCount"`
	Started      bool           `json:"started"`
	State        ContainerState `json:"state"`
	LastState    ContainerState `json:"lastState"`
}

// A ContainerState has one of its fields.
type ContainerState struct {
	Running    *struct{} `json:"running"`
	Waiting    *Ending   `json:"waiting"`
	Terminated *Ending   `json:"terminated"`
}

// An Ending says why a container waits, or how it has ended.
type Ending struct {
	ExitCode int    `json:"exitCode"`
	Reason   string `json:"reason"`
	Message  string `json:"message"`
}

// unknownVersion stands for an installer that does not say which it is.
const unknownVersion = "unknown"

// of returns what the kubelet says of a container of either kind, which may be nothing.
func (s *PodStatus) of(name string) ContainerStatus {
	for _, statuses := range [][]ContainerStatus{s.InitContainers, s.Containers} {
		if i := slices.IndexFunc(statuses, func(c ContainerStatus) bool { return c.Name == name }); i >= 0 {
			return statuses[i]
		}
	}
	return ContainerStatus{}
}

func (s ContainerStatus) hasSucceeded() bool {
	return s.State.Terminated != nil && s.State.Terminated.ExitCode == 0
}

// finished names those of the Pod's own init containers that have done their work.
func (s *PodStatus) finished(spec *pod.Spec) (names []string) {
	for _, c := range spec.InitContainers {
		if !wiring.IsStep(c.Name) && !c.IsSidecar() && s.of(c.Name).hasSucceeded() {
			names = append(names, c.Name)
		}
	}
	return names
}

// addStatus notes what the kubelet says of each of a live Pod's steps.
func (f *facts) addStatus(found wiring.Found, podStatus *PodStatus, finished []string) {
	f.doubt = problem{} // The receipts decide.
	f.declined = found.Declined()
	containerOf := map[string]string{}
	for _, name := range found.Record.Additions.Names() {
		containerOf[wiring.StepName(name)] = name
	}
	for _, step := range found.Pod.Spec.InitContainers {
		container, followsContainer := containerOf[step.Name]
		if !wiring.IsStep(step.Name) || slices.Contains(finished, container) {
			continue
		}
		s := podStatus.of(step.Name)
		isUp := step.IsSidecar() && s.State.Running != nil && (s.Started || f.started)
		if !isUp {
			f.failure = cmp.Or(f.failure, s.failure())
		}
		f.isWaiting = f.isWaiting || !f.started && !s.hasSucceeded() && !isUp
		f.notePullFailure(step, s)
		if step.IsSidecar() {
			f.sidecars = append(f.sidecars, step.Name)
		}

		if c, _ := found.Pod.Spec.Container(container); followsContainer {
			f.addContainerStatus(c, podStatus.of(container), s)
		}
		var message string
		if s.hasSucceeded() {
			message = s.State.Terminated.Message
		}
		if r, hasReceipt := receipt.Parse(message); hasReceipt {
			f.addReceipt(step.Name, r)
		} else if f.needsReceipts && followsContainer {
			f.doubt = problem{"a step has left no receipt, so nothing shows which stores it reached", fixRecreate}
			if step.IsSidecar() {
				f.doubt.fix = fixSidecarLog
			}
		}
	}
	if f.wired && f.started && len(f.versions) == 0 {
		f.versions = []string{unknownVersion}
	}
}

// addContainerStatus notes what the kubelet says of a wired container, beside what it says of its step.
func (f *facts) addContainerStatus(c pod.Container, own, step ContainerStatus) {
	if own.keepsCrashing() {
		f.notes = withItems(f.notes, fmt.Sprintf("container %q keeps crashing. If its entrypoint imports a CA, or clears a virtual environment, "+
			`a slot may be the cause: see "What still differs" in the manual`, c.Name))
	}
	// CRI-O names an image by any one of its digests.
	underCRIO := strings.HasPrefix(cmp.Or(own.ContainerID, step.ContainerID), "cri-o:")
	mayHavePulledAgain := own.RestartCount > 0 && c.ImagePullPolicy == pod.Always
	switch isNamedByDigest := strings.Contains(c.Image, "@"); {
	case own.ImageID == "" || step.ImageID == "" || own.ImageID == step.ImageID || isNamedByDigest:
	case !underCRIO:
		f.gap = cmp.Or(f.gap, problem{fmt.Sprintf("container %q runs another image than its step did, and so has the stores of that one", c.Name), fixRecreate})
	case mayHavePulledAgain:
		f.doubt = problem{fmt.Sprintf("container %q has restarted, and may have pulled another image than its step did", c.Name), fixRecreate}
	}
}

func (s ContainerStatus) keepsCrashing() bool {
	isHeldBack := s.State.Waiting != nil && s.State.Waiting.Reason == "CrashLoopBackOff"
	hasFailedAgain := s.RestartCount > 0 && s.State.Terminated != nil && s.State.Terminated.ExitCode != 0
	return isHeldBack || hasFailedAgain
}

func (f *facts) notePullFailure(step pod.Container, s ContainerStatus) {
	waiting := s.State.Waiting
	if waiting == nil || !slices.Contains([]string{"ErrImagePull", "ImagePullBackOff", "ErrImageNeverPull", "InvalidImageName"}, waiting.Reason) {
		return
	}
	// Only the message tells an image volume from the step's own image.
	if step.Image == f.installerImage || f.installerImage != "" && strings.Contains(waiting.Message, f.installerImage) {
		f.pullFailure = waiting.Reason
	}
}

// withItems returns a sorted set with some more.
func withItems(set []string, more ...string) []string {
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(set, more))))
}

func (s ContainerStatus) failure() string {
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
