package wiring

import (
	"slices"

	"github.com/trustbundle/installer/internal/wiring/pod"
)

// This file says what a Pod that is wired already should have, by its own record.

// Rewired returns what the Pod's own settings would give it now.
func (f Found) Rewired() (Wiring, error) {
	request := f.Record.Request()
	request.Admission = true // What is in the way then leaves a container out.
	asked, _ := request.selectContainers(f)
	return request.wire(f, &Selection{Action: Wire, Containers: asked})
}

// Unwired names the containers that are asked for, and that were never given anything.
func (f Found) Unwired() []string {
	asked, notes := f.Record.Request().selectContainers(f)
	for _, skip := range notes.Skips {
		if skip.Reason == SkipNoImage {
			asked = append(asked, skip.Container)
		}
	}
	return without(asked, f.Record.Additions.Has)
}

// ChosenSettings returns those of the record, after the Pod's own choices.
func (f Found) ChosenSettings() Settings {
	t := Target{Request: f.Record.Request(), Pod: f.Pod}
	t.Admission = true // A wrong choice is then passed over.
	t, _ = t.withChoices(new(Notes))
	return t.Settings
}

// Excluded names the containers that the settings or the Pod leave out on purpose.
func (f Found) Excluded() (names []string) {
	request := f.Record.Request()
	if !f.Record.Exists() {
		request = Request{Version: V4{}, Settings: Settings{AllContainers: true}}
	}
	_, notes := request.selectContainers(f)
	for _, skip := range notes.Skips {
		if skip.Reason == SkipExcluded || skip.Reason == SkipNotNamed {
			names = append(names, skip.Container)
		}
	}
	return names
}

// Declined returns the variables that the settings or the Pod leave out on purpose.
func (f Found) Declined() []string {
	return slices.Concat(f.Record.Settings.WithoutEnv, listIn(f.Pod, WithoutEnvAnnotation))
}

// LastVariable returns the one that counts, of those with a name.
func LastVariable(c pod.Container, name string) (pod.EnvVar, bool) {
	for _, v := range slices.Backward(c.Env) {
		if v.Name == name {
			return v, true
		}
	}
	return pod.EnvVar{}, false
}
