// Package record reads and writes the annotation that says how a Pod was wired
// and what was added to it, so that a later run changes that and nothing of the
// user's.
//
// Records are stored in users' manifests. A change of meaning needs a new
// version, and every old version must stay readable.
package record

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/trustbundle/installer/internal/hint"
	"github.com/trustbundle/installer/internal/pod"
)

// A Version is a version of the record.
type Version string

// The versions. V2 is the JSON of a [Record].
const (
	V1 Version = "v1"
	V2 Version = "v2"
)

// A Record is the wiring of one Pod. The zero Record is that of an unwired one.
type Record struct {
	Version Version `json:"version"`
	// Admission is whether the Pod was wired as it was created.
	Admission bool     `json:"admission,omitempty"`
	Settings  Settings `json:"settings"`

	// The rest is what was added. A container got all of Env and Mounts, but for
	// its exceptions. The admission policy writes the last two fields itself.
	Installers  []string          `json:"installers"`
	Volumes     []string          `json:"volumes"`
	Env         map[string]string `json:"env"`
	Mounts      []string          `json:"mounts"`
	PullSecrets []string          `json:"pullSecrets,omitempty"`
	Containers  []Served          `json:"containers"`
}

// Served is a container that has the wiring.
type Served struct {
	Name string `json:"name"`
	// Volume is the one that it mounts, if that is not [MergedVolume].
	Volume string `json:"volume,omitempty"`
	// Except lists the variables and mount paths that were not added to it.
	Except []string `json:"except,omitempty"`
}

// Read returns the record of a Pod. What version 1 leaves unsaid is taken from
// the Pod itself.
func Read(p *pod.Pod) (Record, error) {
	annotations := p.Meta().Annotations
	if !annotations.Has(Annotation) {
		return Record{}, nil
	}
	text := annotations.Get(Annotation)
	if r, ok := readV1(text, p); ok {
		return r, nil
	}
	var r Record
	if json.Unmarshal([]byte(text), &r) != nil || r.Version != V2 || !r.claimsOnlyOurNames() {
		err := fmt.Errorf("annotation %s is damaged, or of a newer version than %s", Annotation, V2)
		return Record{}, hint.With(err, "use a newer release, or start from the manifest as it was before injection")
	}
	return r, nil
}

// claimsOnlyOurNames keeps an edited record from having a user's things removed.
func (r Record) claimsOnlyOurNames() bool {
	foreign := func(name string) bool { return name != TrustVolume && !strings.HasPrefix(name, "nvcf-trust-") }
	return len(r.Installers) > 0 && !slices.ContainsFunc(slices.Concat(r.Installers, r.Volumes), foreign)
}

// String returns the annotation's value, which is "" for the zero Record.
func (r Record) String() string {
	switch r.Version {
	case V1:
		return r.v1()
	case V2:
		text, _ := json.Marshal(r) // these types always encode
		return string(text)
	}
	return ""
}

// Exists reports whether the Pod is wired.
func (r Record) Exists() bool { return r.Version != "" }

// Serves reports whether a container has the wiring.
func (r Record) Serves(name string) bool {
	_, ok := r.served(name)
	return ok
}

func (r Record) served(name string) (Served, bool) {
	i := slices.IndexFunc(r.Containers, func(s Served) bool { return s.Name == name })
	if i < 0 {
		return Served{}, false
	}
	return r.Containers[i], true
}

// OwnsContainer reports whether an init container is one of the installers.
func (r Record) OwnsContainer(c pod.Container) bool { return slices.Contains(r.Installers, c.Name) }

// OwnsVolume reports whether a volume was added.
func (r Record) OwnsVolume(v pod.Volume) bool { return slices.Contains(r.Volumes, v.Name) }

// OwnsPullSecret reports whether a pull secret was added.
func (r Record) OwnsPullSecret(s pod.Reference) bool { return slices.Contains(r.PullSecrets, s.Name) }

// OwnsMount reports whether a mount of c was added.
func (r Record) OwnsMount(c pod.Container, m pod.Mount) bool {
	s, ok := r.served(c.Name)
	if !ok || m.Name != cmp.Or(s.Volume, MergedVolume) || m.SubPath+m.SubPathExpr != "" {
		return false
	}
	if r.Version == V1 {
		return m.MountPath == v1MountPath(c)
	}
	return slices.Contains(r.Mounts, m.MountPath) && !slices.Contains(s.Except, m.MountPath)
}

// OwnsEnv reports whether a variable of c was added. That ends once the user has
// pointed it somewhere else.
func (r Record) OwnsEnv(c pod.Container, v pod.EnvVar) bool {
	s, ok := r.served(c.Name)
	if !ok || v.ValueFrom != nil || slices.Contains(s.Except, v.Name) {
		return false
	}
	if r.Version == V1 {
		return isV1Variable(c, v)
	}
	value, added := r.Env[v.Name]
	return added && v.Value == value
}
