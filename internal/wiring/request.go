package wiring

import (
	"errors"
	"fmt"
	"slices"

	"github.com/trustbundle/installer/internal/wiring/pod"
	"github.com/trustbundle/installer/trustbundle"
)

// A Request is what Pods are to have.
type Request struct {
	// TakeOut asks for no wiring. The other fields then mean nothing.
	TakeOut bool

	Version  Version
	Settings Settings
	// CAs are those of an [Inline] or an [OwnConfigMap] source.
	CAs trustbundle.Bundle
	// Admission is whether Pods are wired as they are created. What is in the
	// wiring's way then gives a warning in place of an error.
	Admission bool
	// Profile is the value of [Label] whose Pods are wired, or "" for any.
	Profile string
}

// An Outcome is what a [Request] means for one Pod.
type Outcome struct {
	Selection
	// Wiring is what the Pod should have, and Patch gives it that. Both are zero
	// for [LeaveAlone].
	Wiring Wiring
	Patch  []Operation
}

// Decide works out the wiring for the containers that [Request.Select] has chosen.
func (r Request) Decide(f Found, s Selection) (Outcome, error) {
	if s.Action == LeaveAlone {
		return Outcome{Selection: s}, nil
	}
	want, err := r.wire(f, &s)
	isInTheWay := f.RecordErr != nil || errors.As(err, new(*Conflict))
	switch {
	case r.Admission && isInTheWay:
		s.warn(WarnConflict, "the Pod is not wired: "+err.Error())
		return Outcome{Selection: leaveAlone(SkipConflict, err.Error(), s.Notes)}, nil
	case err != nil:
		return Outcome{}, err
	case len(want.Additions) == 0 && !f.Record.Exists():
		return Outcome{Selection: leaveAlone(SkipConflict, "no container can be wired", s.Notes)}, nil
	}

	patch := f.PatchTo(want, r.Admission)
	if !r.TakeOut {
		f.noteChanges(want, &s.Notes)
		r.noteOtherSettings(f.Record, &s.Notes)
	}
	return Outcome{Selection: s, Wiring: want, Patch: patch}, nil
}

func (r Request) wire(f Found, s *Selection) (Wiring, error) {
	if f.RecordErr != nil {
		return Wiring{}, f.RecordErr
	}
	bare := f.bare()
	var want Wiring
	if s.Action == Wire {
		isNotChosen := func(c pod.Container) bool { return !slices.Contains(s.Containers, c.Name) }
		asked := without(bare.Spec.AllContainers(), isNotChosen)
		var err error
		want, err = r.Version.Wire(Target{Request: r, Pod: bare, Asked: asked, found: f}, &s.Notes)
		if err != nil {
			return Wiring{}, err
		}
	}
	if err := CheckNamesFree(bare, want.stepNames(), want.volumeNames()); err != nil {
		return Wiring{}, err
	}
	goneVolumes := without(f.Record.Volumes, func(name string) bool { return slices.Contains(want.volumeNames(), name) })
	return want, checkUnused(bare, goneVolumes)
}

// CheckNamesFree keeps the wiring from taking over what someone else wrote.
func CheckNamesFree(bare *pod.Pod, containers, volumes []string) error {
	taken := func(what, name string) error {
		return &Conflict{
			Kind:   ConflictName,
			Reason: fmt.Sprintf("the Pod already has a %s %q, and no annotation says that it was injected", what, name),
			Fix:    "if the Pod was wired by hand, take that wiring out first; otherwise rename the " + what,
		}
	}
	for _, c := range bare.Spec.AllContainers() {
		if slices.Contains(containers, c.Name) {
			return taken("container", c.Name)
		}
	}
	for _, v := range bare.Spec.Volumes {
		if slices.Contains(volumes, v.Name) {
			return taken("volume", v.Name)
		}
	}
	return nil
}

// checkUnused refuses to take away a volume that the user has come to mount.
func checkUnused(bare *pod.Pod, volumes []string) error {
	for _, c := range bare.Spec.AllContainers() {
		for _, m := range c.VolumeMounts {
			if slices.Contains(volumes, m.Name) {
				return &Conflict{
					Kind:      ConflictVolumeInUse,
					Container: c.Name,
					Reason:    fmt.Sprintf("has its own mount of the volume %q, which would be removed", m.Name),
					Fix:       "take that mount out first",
				}
			}
		}
	}
	return nil
}

// noteChanges warns of what the Pod has now and will lose.
func (f Found) noteChanges(want Wiring, notes *Notes) {
	for _, step := range want.Steps {
		existing, ok := f.Pod.Spec.InitContainer(step.Name)
		if ok && f.hasGained(existing, step) {
			notes.warn(WarnInstallerAltered,
				fmt.Sprintf("container %q was given privileges or a mount that the installer must not have, and is replaced", step.Name))
		}
	}
	for _, c := range f.Pod.Spec.AllContainers() {
		if f.Record.Additions.Has(c.Name) && !want.Additions.Has(c.Name) {
			notes.warn(WarnWiringLost, fmt.Sprintf("container %q loses its wiring, since it is no longer asked for", c.Name))
		}
	}
}

// noteOtherSettings warns where a Pod loses something that other settings gave it.
func (r Request) noteOtherSettings(old Record, notes *Notes) {
	hasOtherCAs := !slices.Equal(old.Settings.Sources(), r.Settings.Sources()) ||
		!slices.Equal(old.Settings.Pins, r.Settings.Pins) || !slices.Equal(old.Settings.OtherPins, r.Settings.OtherPins)
	if r.Admission && old.Admission && hasOtherCAs {
		notes.warn(WarnProfileShared, "admission has already given this Pod other CAs, which are replaced; "+
			"unless it is a copy of an older Pod, two policies or webhooks serve one profile")
	}
}
