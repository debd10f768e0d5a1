// Package pod is the part of Kubernetes' core/v1 that the wiring reads or
// writes. A Pod is changed only by a patch, so its other fields are never lost.
package pod

import (
	"encoding/json"
	"slices"
)

// A Pod is a Pod or a Pod template.
type Pod struct {
	Metadata *Metadata `json:"metadata"`
	Spec     *Spec     `json:"spec"`
}

// Metadata is an object's metadata.
type Metadata struct {
	UID         string  `json:"uid"`
	Labels      Strings `json:"labels"`
	Annotations Strings `json:"annotations"`
}

// Strings is a map of strings that tolerates other values, as a manifest may
// have under keys that are not ours.
type Strings map[string]json.RawMessage

// Get returns the string under key, or "".
func (s Strings) Get(key string) (value string) {
	if s.Has(key) {
		_ = json.Unmarshal(s[key], &value)
	}
	return value
}

// Has reports whether key is there.
func (s Strings) Has(key string) bool { return s[key] != nil }

// Meta returns the metadata, which is empty if there is none.
func (p *Pod) Meta() Metadata {
	if p.Metadata == nil {
		return Metadata{}
	}
	return *p.Metadata
}

// Spec is a PodSpec.
type Spec struct {
	InitContainers   []Container `json:"initContainers"`
	Containers       []Container `json:"containers"`
	Volumes          []Volume    `json:"volumes"`
	ImagePullSecrets []Reference `json:"imagePullSecrets"`
	RestartPolicy    string      `json:"restartPolicy"`
	Resources        Resources   `json:"resources"`
	SecurityContext  struct {
		RunAsUser *int64 `json:"runAsUser"`
	} `json:"securityContext"`
	placement
}

// AllContainers returns the init containers and then the others.
func (s *Spec) AllContainers() []Container { return slices.Concat(s.InitContainers, s.Containers) }

// InitContainer returns the init container with a name.
func (s *Spec) InitContainer(name string) (Container, bool) {
	i := slices.IndexFunc(s.InitContainers, func(c Container) bool { return c.Name == name })
	if i < 0 {
		return Container{}, false
	}
	return s.InitContainers[i], true
}

// Volume returns the volume with a name.
func (s *Spec) Volume(name string) (Volume, bool) {
	i := slices.IndexFunc(s.Volumes, func(v Volume) bool { return v.Name == name })
	if i < 0 {
		return Volume{}, false
	}
	return s.Volumes[i], true
}

// A Reference names an object in the Pod's namespace.
type Reference struct {
	Name string `json:"name"`
}

// Key identifies it in its list.
func (r Reference) Key() string { return r.Name }
