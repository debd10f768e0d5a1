package audit

import (
	"cmp"
	"encoding/json"
	"fmt"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/trustbundle/installer/internal/kube/record"
	"github.com/trustbundle/installer/internal/pod"
	"github.com/trustbundle/installer/internal/receipt"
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
	source                       record.Source
	inline                       content
	unserved                     string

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

func (inv *Inventory) factsOf(p *pod.Pod) facts {
	f := facts{traits: traits{label: p.Meta().Labels.Get(record.Label)}}
	r, err := record.Read(p)
	if err != nil {
		f.unreadable = err.Error()
		return f
	}
	installer, wired := p.Spec.InitContainer(record.Installer)
	if !wired {
		f.leftAlone = whyLeftAlone(p)
		return f
	}
	if !r.Exists() {
		r.Settings = record.Observe(p) // NVCF's agent keeps no record
	}
	if len(r.Installers) > 1 {
		installer, _ = p.Spec.InitContainer(r.Installers[len(r.Installers)-1])
	}

	f.wired, f.source, f.watches = true, r.Settings.Source, installer.IsSidecar()
	f.readsPinFile = len(installer.FlagValues("--expected-fingerprint-file")) > 0
	f.pins, f.sidecar.container = record.PinsOf(installer), installer.Name
	if files := installer.FlagValues("--trust-bundle"); len(files) > 0 && f.source.Kind == record.OwnConfigMap {
		f.source.Key = cmp.Or(f.source.Key, path.Base(files[0]))
	}
	if f.source.Kind == record.Inline {
		f.inline = inv.contentIn(p.Meta().Annotations.Get(record.CAAnnotation))
	}
	for _, c := range p.Spec.AllContainers() {
		isServed := slices.ContainsFunc(c.VolumeMounts, func(m pod.Mount) bool { return r.OwnsMount(c, m) })
		if r.Settings.AllContainers && !isServed && !r.OwnsContainer(c) && !r.Settings.Excludes(p, c.Name) {
			f.unserved = cmp.Or(f.unserved, c.Name)
		}
	}
	return f
}

func whyLeftAlone(p *pod.Pod) string {
	isIncluded := func(c pod.Container) bool { return !record.Settings{}.Excludes(p, c.Name) }
	switch {
	case p.Spec.IsWindows():
		return "it runs on Windows"
	case p.Meta().Annotations.Has(record.MirrorAnnotation):
		return "it is a mirror Pod"
	case len(p.Spec.Containers) > 0 && !slices.ContainsFunc(p.Spec.AllContainers(), isIncluded):
		return "all its containers are excluded"
	}
	return ""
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
		if !strings.HasPrefix(s.Name, record.Installer) {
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
