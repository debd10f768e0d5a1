package wiring

import (
	"slices"

	"github.com/trustbundle/installer/internal/wiring/pod"
)

// A Version is one kind of wiring, with its form of the record.
type Version interface {
	// String returns the name that records give it.
	String() string

	// heedsPod reports whether a Pod's label and annotations count.
	heedsPod() bool
	// wire returns what the target should have.
	wire(t target, notes *Notes) (Wiring, error)
	// read returns the record of a Pod, if its text is a sound one of this version.
	read(text string, p *pod.Pod) (Record, bool)
}

// versions returns them all, the oldest first.
func versions() []Version { return []Version{V1{}, v2{}, v3{}, V4{}} }

// A target is a Pod to wire.
type target struct {
	Request
	// pod has nothing of ours.
	pod *pod.Pod
	// asked are those of its containers that are to be wired.
	asked []pod.Container
	// found is the Pod as it came in.
	found Found
}

// withoutConflicts returns the containers that can be wired. One that cannot is
// an error or, in admission, is left out.
func (t target) withoutConflicts(conflictIn func(pod.Container) *Conflict, notes *Notes) (wired []pod.Container, err error) {
	for _, c := range t.asked {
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

// newPullSecrets returns those of the settings that the Pod lacks.
func (t target) newPullSecrets() (secrets []pod.Reference) {
	for _, name := range t.Settings.ImagePullSecrets {
		secret := pod.Reference{Name: name}
		if !slices.Contains(t.pod.Spec.ImagePullSecrets, secret) {
			secrets = append(secrets, secret)
		}
	}
	return secrets
}
