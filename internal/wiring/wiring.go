// Package wiring is the one model of what a Pod gets so that it trusts private
// CAs. The front ends all ask it: package inject, the policy's generator and the
// audit.
//
// Data goes one way. [Find] reads what a Pod has. [Request.Select] chooses the
// containers to wire. The request's [Version] makes a [Wiring] for them, as if
// the Pod had nothing of ours. [Found.PatchTo] compares the Pod with that.
//
// NVCF's wiring is in package nvcf, and package versions knows every version.
//
// Records are stored in users' manifests. A change of meaning needs a new
// version, and every old version must stay readable.
package wiring

import (
	"slices"

	"github.com/trustbundle/installer/internal/wiring/pod"
)

// A Wiring is all that one Pod should have of ours. The zero Wiring is nothing.
type Wiring struct {
	// Steps are the init containers to add, in order. Each goes as late as it can.
	Steps       []Step
	Volumes     []pod.Volume
	PullSecrets []pod.Reference
	// Additions has one for each container that trusts the CAs, in the Pod's order.
	Additions Additions
	// Record is the value of [Annotation].
	Record string
	// DefaultContainer is that of [DefaultContainerAnnotation], or "" if the Pod does not get that.
	DefaultContainer string
}

// A Step is an init container that runs the installer.
type Step struct {
	pod.Container
	// Precedes names the containers that must start after it.
	Precedes []string
	// Follows is whether it has the image and the user of the container that it is for.
	Follows bool
}

// An Addition is what one wired container has of ours.
type Addition struct {
	Container string
	Env       []pod.EnvVar
	Mounts    []pod.Mount
}

// Additions are those of one Pod.
type Additions []Addition

// Of returns what a container has, which is nothing if it is not wired.
func (all Additions) Of(container string) Addition {
	for _, a := range all {
		if a.Container == container {
			return a
		}
	}
	return Addition{}
}

// Has reports whether a container is among them.
func (all Additions) Has(container string) bool {
	return slices.ContainsFunc(all, func(a Addition) bool { return a.Container == container })
}

// Names returns the names of the containers.
func (all Additions) Names() (names []string) {
	for _, a := range all {
		names = append(names, a.Container)
	}
	return names
}

// HasEnv reports whether a variable is one of those added. That ends once the
// user has pointed it somewhere else.
func (a Addition) HasEnv(v pod.EnvVar) bool {
	return v.ValueFrom == nil && slices.ContainsFunc(a.Env, func(ours pod.EnvVar) bool {
		return ours.Name == v.Name && ours.Value == v.Value
	})
}

// HasMount reports whether a mount is one of those added.
func (a Addition) HasMount(m pod.Mount) bool {
	return slices.ContainsFunc(a.Mounts, func(ours pod.Mount) bool {
		ours.ReadOnly = m.ReadOnly // It is still ours if only that was changed.
		return ours == m
	})
}

func (w Wiring) stepNames() (names []string) {
	for _, step := range w.Steps {
		names = append(names, step.Name)
	}
	return names
}

func (w Wiring) volumeNames() (names []string) {
	for _, v := range w.Volumes {
		names = append(names, v.Name)
	}
	return names
}

func (w Wiring) pullSecretNames() (names []string) {
	for _, secret := range w.PullSecrets {
		names = append(names, secret.Name)
	}
	return names
}

// without returns a copy of a list that lacks the items for which drop is true.
func without[T any](items []T, drop func(T) bool) []T {
	if !slices.ContainsFunc(items, drop) {
		return slices.Clip(items)
	}
	return slices.DeleteFunc(slices.Clone(items), drop)
}

// only returns those items of a list for which keep is true, or nil.
func only[T any](items []T, keep func(T) bool) (kept []T) {
	for _, item := range items {
		if keep(item) {
			kept = append(kept, item)
		}
	}
	return kept
}
