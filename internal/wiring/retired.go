package wiring

// Earlier releases made two more versions. They are only read, so that a stored manifest
// can move forward or be given back as it was.

import (
	"cmp"
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/trustbundle/installer/internal/wiring/pod"
)

// retired is what those versions have in common.
type retired struct{}

func (retired) HeedsPod() bool { return true }

func (retired) Wire(Target, *Notes) (Wiring, error) {
	return Wiring{}, errors.New("this version of the wiring is no longer made")
}

// IsRetired reports whether the Pod has a wiring that is no longer made.
func (r Record) IsRetired() bool { return r.Version == v2{} || r.Version == v3{} }

// v2 mounted a store of ours in the place of the image's. Its record lists all that it added.
type v2 struct{ retired }

// caAnnotation holds the CAs of its [Inline] source.
const caAnnotation = "trustbundle.github.io/ca"

type v2Record struct {
	additiveRecord
	Installers []string `json:"installers"`
	Volumes    []string `json:"volumes"`
	// A container got all of Env and Mounts, but for its exceptions.
	Env        map[string]string `json:"env"`
	Mounts     []string          `json:"mounts"`
	Containers []v2Container     `json:"containers"`
}

type v2Container struct {
	Name string `json:"name"`
	// Volume is the one that it mounts, if that is not [MergedVolume].
	Volume string `json:"volume"`
	// Except lists the variables and mount paths that were not added to it.
	Except []string `json:"except"`
}

func (v2) String() string { return "v2" }

func (v v2) Read(text string, p *pod.Pod) (Record, bool) {
	var stored v2Record
	if json.Unmarshal([]byte(text), &stored) != nil || stored.Version != v.String() || !stored.claimsOnlyOurNames() {
		return Record{}, false
	}
	r := Record{
		Version:     v,
		Admission:   stored.Admission,
		Settings:    stored.Settings,
		Steps:       stored.Installers,
		Volumes:     stored.Volumes,
		PullSecrets: stored.PullSecrets,
	}
	if r.Settings.Source.Kind == Inline && p.Meta().Annotations.Has(caAnnotation) {
		r.InlineCAs, r.Annotations = p.Meta().Annotations.Get(caAnnotation), []string{caAnnotation}
	}
	for _, c := range stored.Containers {
		r.Additions = append(r.Additions, stored.additionTo(c))
	}
	return r, true
}

// claimsOnlyOurNames keeps an edited record from having a user's things removed.
func (r v2Record) claimsOnlyOurNames() bool {
	isForeign := func(name string) bool { return name != TrustVolume && !strings.HasPrefix(name, "nvcf-trust-") }
	return len(r.Installers) > 0 && !slices.ContainsFunc(slices.Concat(r.Installers, r.Volumes), isForeign)
}

func (r v2Record) additionTo(c v2Container) Addition {
	a := Addition{Container: c.Name}
	for _, name := range slices.Sorted(maps.Keys(r.Env)) {
		if !slices.Contains(c.Except, name) {
			a.Env = append(a.Env, pod.EnvVar{Name: name, Value: r.Env[name]})
		}
	}
	for _, dir := range r.Mounts {
		if !slices.Contains(c.Except, dir) {
			a.Mounts = append(a.Mounts, pod.Mount{Name: cmp.Or(c.Volume, MergedVolume), MountPath: dir})
		}
	}
	return a
}

// v3 had the steps of [V4], but mounted copies of a fixed list of directories.
type v3 struct{ retired }

func (v3) String() string { return "v3" }

func (v v3) Read(text string, p *pod.Pod) (Record, bool) {
	isCopy := func(m pod.Mount) bool { return strings.HasPrefix(m.Name, StepPrefix) && m.MountPath == "/"+m.SubPath }
	return readAdditive(v, text, p, isCopy)
}
