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

	source []byte // what it was decoded from
}

// Decode reads a Pod or a Pod template from JSON. After a value of the wrong type
// it returns the rest of the Pod along with the error.
func Decode(podJSON []byte) (*Pod, error) {
	p := &Pod{source: podJSON}
	err := json.Unmarshal(podJSON, p)
	return p, err
}

// MetadataHasOneField reports whether a Pod from [Decode] has just one field in its
// metadata, counting those that [Metadata] lacks.
func (p *Pod) MetadataHasOneField() bool {
	var whole struct {
		Metadata map[string]json.RawMessage `json:"metadata"`
	}
	return json.Unmarshal(p.source, &whole) == nil && len(whole.Metadata) == 1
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
	InitContainers    []Container `json:"initContainers"`
	Containers        []Container `json:"containers"`
	Volumes           []Volume    `json:"volumes"`
	ImagePullSecrets  []Reference `json:"imagePullSecrets"`
	RestartPolicy     string      `json:"restartPolicy"`
	PriorityClassName string      `json:"priorityClassName"`
	RuntimeClassName  string      `json:"runtimeClassName"`
	Resources         Resources   `json:"resources"`
	SecurityContext   struct {
		RunAsUser *int64 `json:"runAsUser"`
	} `json:"securityContext"`
	placement
}

// AllContainers returns the init containers and then the others.
func (s *Spec) AllContainers() []Container { return slices.Concat(s.InitContainers, s.Containers) }

// InitContainer returns the init container with a name.
func (s *Spec) InitContainer(name string) (Container, bool) { return named(s.InitContainers, name) }

// Container returns the container of either kind with a name.
func (s *Spec) Container(name string) (Container, bool) {
	if c, ok := named(s.InitContainers, name); ok {
		return c, true
	}
	return named(s.Containers, name)
}

func named(containers []Container, name string) (Container, bool) {
	for i := range containers {
		if containers[i].Name == name {
			return containers[i], true
		}
	}
	return Container{}, false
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
