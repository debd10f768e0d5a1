package audit

import (
	"cmp"
	"encoding/json"
	"fmt"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/trustbundle/installer/internal/pod"
	"github.com/trustbundle/installer/internal/receipt"
	"github.com/trustbundle/installer/internal/wiring"
	"github.com/trustbundle/installer/trustbundle"
)

// facts are all that is kept of a Pod or a template. The Pods of one workload
// mostly have the same.
type facts struct {
	traits
	pins []trustbundle.BundleFingerprint // in the installer's arguments
}

type traits struct {
	isTemplate, isLive bool
	label              string
	leftAlone          string // why admission would
	unreadable         string

	wired, watches, readsPinFile bool
	source                       wiring.Source
	// An inline source is text at first, and its content once it is in an inventory.
	inlineText string
	inline     content
	unserved   string

	started   bool
	installed installation
	failure   string
	sidecar   sidecar // whose log can say more
}

// An installation is what an installer has reported.
type installation struct {
	pin    trustbundle.BundleFingerprint
	expiry time.Time
}

type sidecar struct{ pod, container string }

func (f facts) equal(other facts) bool {
	return f.traits == other.traits && slices.Equal(f.pins, other.pins)
}

func factsOf(p *pod.Pod) facts {
	f := facts{traits: traits{label: p.Meta().Labels.Get(wiring.Label)}}
	found := wiring.Find(p)
	r := found.Record
	if found.RecordErr != nil {
		f.unreadable = found.RecordErr.Error()
		return f
	}
	installer, wired := p.Spec.InitContainer(wiring.Installer)
	if !wired {
		f.leftAlone = wiring.Exemption(p)
		return f
	}
	if !r.Exists() {
		r.Settings = wiring.Observe(p) // NVCF's agent keeps no record
	}
	if len(r.Steps) > 1 {
		installer, _ = p.Spec.InitContainer(r.Steps[len(r.Steps)-1])
	}

	f.wired, f.source, f.watches = true, r.Settings.Source, installer.IsSidecar()
	f.readsPinFile = len(installer.FlagValues("--expected-fingerprint-file")) > 0
	f.pins, f.sidecar.container = wiring.PinsOf(installer), installer.Name
	if files := installer.FlagValues("--trust-bundle"); len(files) > 0 && f.source.Kind == wiring.OwnConfigMap {
		f.source.Key = cmp.Or(f.source.Key, path.Base(files[0]))
	}
	f.inlineText = r.InlineCAs
	if unserved := found.Unserved(); len(unserved) > 0 {
		f.unserved = unserved[0]
	}
	return f
}

type containerStatus struct {
	Name      string         `json:"name"`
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

// addStatus notes what the kubelet says of the installers.
func (f *facts) addStatus(statuses []containerStatus) {
	for _, s := range statuses {
		if !strings.HasPrefix(s.Name, wiring.Installer) {
			continue
		}
		f.failure = cmp.Or(f.failure, s.failure())
		var r receipt.Receipt
		if end := s.State.Terminated; end != nil && end.ExitCode == 0 && json.Unmarshal([]byte(end.Message), &r) == nil {
			f.installed = installation{r.TrustFingerprint, r.EarliestExpiry.UTC()}
		}
	}
}

func (s containerStatus) failure() string {
	end, waiting := s.State.Terminated, s.State.Waiting
	if waiting != nil {
		end = s.LastState.Terminated
	}
	switch {
	case end != nil && end.ExitCode != 0:
		lines := strings.Split(strings.TrimSpace(end.Message), "\n")
		cause := cmp.Or(strings.TrimPrefix(lines[len(lines)-1], "error: "), end.Reason)
		return fmt.Sprintf("the installer exited with code %d: %s", end.ExitCode, cause)
	case waiting != nil && !slices.Contains([]string{"", "PodInitializing", "ContainerCreating"}, waiting.Reason):
		return "the installer cannot start: " + waiting.Reason
	}
	return ""
}
