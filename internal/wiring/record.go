package wiring

import (
	"fmt"
	"slices"

	"github.com/trustbundle/installer/internal/message/hint"
	"github.com/trustbundle/installer/internal/wiring/pod"
)

// A Record says how a Pod was wired and what it has of ours, so that a later run
// changes that and nothing of the user's. The zero Record is that of an unwired Pod.
type Record struct {
	Version Version
	// Admission is whether the Pod was wired as it was created.
	Admission bool
	Settings  Settings

	// These name what was added to the Pod as a whole.
	Steps, Volumes, PullSecrets []string
	// Annotations are the keys of ours, beside that of the record.
	Annotations []string
	Additions   Additions
	// InlineCAs is the text of an [Inline] source, which may have been damaged since.
	InlineCAs string
}

// Request returns the one that the Pod was wired by, but for its CAs.
func (r Record) Request() Request {
	return Request{Version: r.Version, Settings: r.Settings, Admission: r.Admission}
}

// Exists reports whether the Pod is wired.
func (r Record) Exists() bool { return r.Version != nil }

func (r Record) ownsStep(c pod.Container) bool       { return slices.Contains(r.Steps, c.Name) }
func (r Record) ownsVolume(v pod.Volume) bool        { return slices.Contains(r.Volumes, v.Name) }
func (r Record) ownsPullSecret(s pod.Reference) bool { return slices.Contains(r.PullSecrets, s.Name) }

// Found is a Pod as it came in.
type Found struct {
	Pod    *pod.Pod
	Record Record
	// RecordErr says why the Pod's record cannot be read. Record is then zero.
	RecordErr error
}

// Find reads what a Pod has of some versions of the wiring, of which the newest comes last.
func Find(p *pod.Pod, known []Version) Found {
	found := Found{Pod: p}
	if !found.isMarked() {
		return found
	}
	text := p.Meta().Annotations.Get(Annotation)
	for _, version := range known {
		if record, ok := version.Read(text, p); ok {
			found.Record = record
			return found
		}
	}
	err := fmt.Errorf("annotation %s is damaged, or of a newer version than %s", Annotation, known[len(known)-1])
	found.RecordErr = hint.With(err, "use a newer release, or start from the manifest as it was before injection")
	return found
}

func (f Found) isMarked() bool { return f.Pod.Meta().Annotations.Has(Annotation) }

// HasInstaller reports whether the Pod runs the installer, with a record or without.
func (f Found) HasInstaller() bool {
	return slices.ContainsFunc(f.Pod.Spec.InitContainers, isAdditiveStep)
}

// bare returns the Pod without the containers, volumes, mounts and variables that
// are ours. It shares the rest with f.
func (f Found) bare() *pod.Pod {
	if !f.Record.Exists() {
		return f.Pod
	}
	spec := *f.Pod.Spec
	spec.InitContainers = f.bareContainers(without(spec.InitContainers, f.Record.ownsStep))
	spec.Containers = f.bareContainers(spec.Containers)
	spec.Volumes = without(spec.Volumes, f.Record.ownsVolume)
	spec.ImagePullSecrets = without(spec.ImagePullSecrets, f.Record.ownsPullSecret)
	return &pod.Pod{Metadata: f.Pod.Metadata, Spec: &spec}
}

func (f Found) bareContainers(containers []pod.Container) []pod.Container {
	bare := make([]pod.Container, len(containers))
	for i, c := range containers {
		ours := f.Record.Additions.Of(c.Name)
		c.Env = without(c.Env, ours.HasEnv)
		c.VolumeMounts = without(c.VolumeMounts, ours.HasMount)
		bare[i] = c
	}
	return bare
}
