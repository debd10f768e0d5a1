package wiring

import (
	"slices"

	"github.com/trustbundle/installer/internal/wiring/pod"
)

// A Version is one kind of wiring, with its form of the record.
type Version interface {
	// String returns the name that records give it.
	String() string

	// HeedsPod reports whether a Pod's label and annotations count.
	HeedsPod() bool
	// Wire returns what the target should have.
	Wire(t Target, notes *Notes) (Wiring, error)
	// Read returns the record of a Pod, if its text is a sound one of this version.
	Read(text string, p *pod.Pod) (Record, bool)
}

// AdditiveVersions returns the versions that this package has, the oldest first.
func AdditiveVersions() []Version { return []Version{v2{}, v3{}, V4{}} }

// A Target is a Pod to wire.
type Target struct {
	Request
	// Pod has nothing of ours.
	Pod *pod.Pod
	// Asked are those of its containers that are to be wired.
	Asked []pod.Container
	// found is the Pod as it came in.
	found Found
}

// WithoutConflicts returns the containers that can be wired. One that cannot is
// an error or, in admission, is left out.
func (t Target) WithoutConflicts(conflictIn func(pod.Container) *Conflict, notes *Notes) (wired []pod.Container, err error) {
	for _, c := range t.Asked {
		conflict := conflictIn(c)
		switch {
		case conflict == nil:
			wired = append(wired, c)
		case t.Admission:
			notes.skip(c.Name, SkipConflict, conflict.Reason)
			notes.warn(WarnConflict, conflict.Error()+"; it is not wired")
		default:
			return nil, conflict
		}
	}
	return wired, nil
}

// NewPullSecrets returns those of the settings that the Pod lacks.
func (t Target) NewPullSecrets() (secrets []pod.Reference) {
	for _, name := range t.Settings.ImagePullSecrets {
		secret := pod.Reference{Name: name}
		if !slices.Contains(t.Pod.Spec.ImagePullSecrets, secret) {
			secrets = append(secrets, secret)
		}
	}
	return secrets
}
