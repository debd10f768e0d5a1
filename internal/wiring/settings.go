package wiring

import (
	"slices"
	"strings"

	"github.com/trustbundle/installer/internal/wiring/pod"
	"github.com/trustbundle/installer/trustbundle"
)

// Settings are what was asked for, before a Pod's own choices. Records hold their
// JSON, so a field never changes its meaning. Each but the sources and their pins
// has the name of its field in inject.Config.
type Settings struct {
	// Source is the only one, or ours among several. It is zero if others keep all of several.
	Source Source `json:"source,omitzero"`
	// Pins are those in the installer's arguments. A sidecar that follows our own
	// ConfigMap finds its pin there, and has none.
	Pins []trustbundle.BundleFingerprint `json:"pins,omitempty"`
	// Others are those of several sources that someone else keeps. OtherPins are for all of those together.
	Others    []Source                        `json:"others,omitempty"`
	OtherPins []trustbundle.BundleFingerprint `json:"otherPins,omitempty"`

	Image            string   `json:"image,omitempty"`
	ImagePullSecrets []string `json:"imagePullSecrets,omitempty"`
	RunAsUser        int64    `json:"runAsUser,omitempty"`

	Containers    []string `json:"containers,omitempty"`
	AllContainers bool     `json:"allContainers,omitempty"`
	Exclude       []string `json:"exclude,omitempty"`

	MountPath  string   `json:"mountPath,omitempty"`
	Store      bool     `json:"store,omitempty"`
	WithEnv    []string `json:"withEnv,omitempty"`
	WithoutEnv []string `json:"withoutEnv,omitempty"`

	Watch         bool   `json:"watch,omitempty"`
	SidecarCPU    string `json:"sidecarCPU,omitempty"`
	SidecarMemory string `json:"sidecarMemory,omitempty"`

	ImageVolume   bool     `json:"imageVolume,omitempty"`
	WithDirs      []string `json:"withDirs,omitempty"`
	WithoutDirs   []string `json:"withoutDirs,omitempty"`
	CopyResources bool     `json:"copyResources,omitempty"`

	ForClients []trustbundle.Client      `json:"forClients,omitempty"`
	Slots      int                       `json:"slots,omitempty"`
	Distrust   []trustbundle.Fingerprint `json:"distrust,omitempty"`

	DistrustIdentities []trustbundle.Identity `json:"distrustIdentities,omitempty"`
}

// asksFor reports whether the settings ask for a container, exclusions aside.
func (s Settings) asksFor(name string) bool {
	return s.AllContainers || slices.Contains(s.Containers, name)
}

// listIn returns the items of an annotation that has commas between them.
func listIn(p *pod.Pod, annotation string) (items []string) {
	for item := range strings.SplitSeq(p.Meta().Annotations.Get(annotation), ",") {
		item = strings.TrimSpace(item)
		if item != "" {
			items = append(items, item)
		}
	}
	return items
}

// ClientsThatMatter returns those that a Pod's installer will require to load each CA.
func ClientsThatMatter(named []trustbundle.Client, wiresWorker bool) []trustbundle.Client {
	switch {
	case len(named) > 0:
		return named
	case wiresWorker:
		return []trustbundle.Client{trustbundle.ClientGnuTLS, trustbundle.ClientRustls}
	}
	return []trustbundle.Client{trustbundle.ClientGnuTLS}
}
