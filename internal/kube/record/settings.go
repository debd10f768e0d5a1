package record

import (
	"slices"
	"strings"

	"github.com/trustbundle/installer/internal/pod"
	"github.com/trustbundle/installer/trustbundle"
)

// Settings are what was asked for, before a Pod's own choices.
type Settings struct {
	Source Source `json:"source"`
	// Pins are those in the installer's arguments. A sidecar that follows our own
	// ConfigMap finds its pin there, and has none.
	Pins []trustbundle.BundleFingerprint `json:"pins,omitempty"`

	Image            string   `json:"image,omitempty"`
	ImagePullSecrets []string `json:"imagePullSecrets,omitempty"`
	RunAsUser        int64    `json:"runAsUser,omitempty"`

	Containers    []string `json:"containers,omitempty"`
	AllContainers bool     `json:"allContainers,omitempty"`
	Exclude       []string `json:"exclude,omitempty"`

	MountPath      string   `json:"mountPath"`
	Store          bool     `json:"store,omitempty"`
	AllClients     bool     `json:"allClients,omitempty"`
	WithEnv        []string `json:"withEnv,omitempty"`
	WithoutEnv     []string `json:"withoutEnv,omitempty"`
	KeepImageRoots bool     `json:"keepImageRoots,omitempty"`

	Watch         bool   `json:"watch,omitempty"`
	SidecarCPU    string `json:"sidecarCPU,omitempty"`
	SidecarMemory string `json:"sidecarMemory,omitempty"`
}

// A Source is where a Pod's private CAs come from.
type Source struct {
	Kind SourceKind `json:"kind"`
	Name string     `json:"name,omitempty"`
	Key  string     `json:"key,omitempty"`
	// File is the name that the installer reads them under, if that is not the usual one.
	File string `json:"file,omitempty"`
}

// A SourceKind is a kind of [Source].
type SourceKind string

// The kinds of source. The last three are kept by someone else.
const (
	OwnConfigMap       SourceKind = "ownConfigMap"
	Inline             SourceKind = "inline"
	ConfigMap          SourceKind = "configMap"
	Secret             SourceKind = "secret"
	ClusterTrustBundle SourceKind = "clusterTrustBundle"
)

// AsksFor reports whether the settings ask for a container, exclusions aside.
func (s Settings) AsksFor(name string) bool {
	return s.AllContainers || slices.Contains(s.Containers, name)
}

// Excludes reports whether the settings or the Pod's annotation exclude a container.
func (s Settings) Excludes(p *pod.Pod, name string) bool {
	return slices.Contains(s.Exclude, name) || slices.Contains(Names(p, ExcludeAnnotation), name)
}

// Names returns the list in one of a Pod's annotations.
func Names(p *pod.Pod, annotation string) (names []string) {
	for name := range strings.SplitSeq(p.Meta().Annotations.Get(annotation), ",") {
		name = strings.TrimSpace(name)
		if name != "" {
			names = append(names, name)
		}
	}
	return names
}
