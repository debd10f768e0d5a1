package wiring

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/trustbundle/installer/internal/wiring/pod"
)

// An Action is what is to be done with a Pod.
type Action int

// The actions.
const (
	LeaveAlone Action = iota
	Wire
	TakeOut
)

// A Selection says what is to be done with a Pod, and with which of its containers.
type Selection struct {
	Action Action
	// Containers names those to wire, for [Wire].
	Containers []string
	// Why is the reason for [LeaveAlone].
	Why Skip
	Notes
}

func leaveAlone(reason SkipReason, message string, notes Notes) Selection {
	return Selection{Action: LeaveAlone, Why: Skip{Reason: reason, Message: message}, Notes: notes}
}

// Select chooses the containers to wire.
func (r Request) Select(f Found) Selection {
	meta := f.Pod.Meta()
	label := meta.Labels.Get(Label)
	switch {
	case r.TakeOut && f.isMarked():
		return Selection{Action: TakeOut}
	case r.TakeOut:
		return leaveAlone(SkipNotWired, "it has no wiring to take out", Notes{})
	case r.Version.HeedsPod() && label == Disabled:
		return leaveAlone(SkipOptedOut, "it has the label "+Label+"="+Disabled, Notes{})
	case r.Profile != "" && label != "" && label != r.Profile:
		return leaveAlone(SkipOtherProfile, "its label "+Label+" names another profile", Notes{})
	case r.Admission && meta.Annotations.Has(MirrorAnnotation):
		return leaveAlone(SkipMirror, "it only mirrors a Pod that a kubelet runs from a file", Notes{})
	case r.Admission && f.HasInstaller() && !f.Record.Admission:
		return leaveAlone(SkipWiredElsewhere, "it was wired before it was created", Notes{})
	}

	wired, notes := r.selectContainers(f)
	someAreExcluded := slices.ContainsFunc(notes.Skips, func(s Skip) bool { return s.Reason == SkipExcluded || s.Reason == SkipNoImage })
	switch {
	case len(wired) == 0 && someAreExcluded && f.isMarked():
		return Selection{Action: TakeOut, Notes: notes}
	case len(wired) == 0:
		return leaveAlone(SkipNoContainer, "it has no container to wire", notes)
	case f.Pod.Spec.IsWindows():
		notes.warn(WarnWindows, "a Windows Pod is left alone, since the installer runs only on Linux")
		return leaveAlone(SkipWindows, "it runs on Windows", notes)
	case r.Version.HeedsPod() && RunsUnderKata(f.Pod):
		notes.warn(WarnKata, "the Pod is left alone, since "+WhyNotUnderKata+"; "+FixUnderKata)
		return leaveAlone(SkipKata, WhyNotUnderKata, notes)
	}
	return Selection{Action: Wire, Containers: wired, Notes: notes}
}

func (r Request) selectContainers(f Found) (wired []string, notes Notes) {
	var excluded []string
	if r.Version.HeedsPod() {
		excluded = slices.Concat(r.Settings.Exclude, listIn(f.Pod, ExcludeAnnotation))
	}
	for _, c := range without(f.Pod.Spec.AllContainers(), f.Record.ownsStep) {
		switch {
		case !r.Settings.asksFor(c.Name):
			notes.skip(c.Name, SkipNotNamed, "it was not asked for")
		case slices.Contains(excluded, c.Name):
			notes.skip(c.Name, SkipExcluded, "it is excluded")
		case r.Version.HeedsPod() && !IsComplete(c):
			notes.skip(c.Name, SkipNoImage, "its image or its name is not set yet")
			if !r.Admission { // Admission is asked again once they are.
				notes.warn(WarnNoImage, fmt.Sprintf("container %q is not wired, since its image or its name is not set yet; "+
					"use the label %s, so that admission wires its Pods", c.Name, Label))
			}
		default:
			wired = append(wired, c.Name)
		}
	}
	return wired, notes
}

// Exemption says why admission leaves a Pod unwired whatever its settings are,
// or returns "" if it does not.
func Exemption(p *pod.Pod) string {
	excluded := listIn(p, ExcludeAnnotation)
	isIncluded := func(c pod.Container) bool { return !slices.Contains(excluded, c.Name) }
	switch {
	case p.Spec.IsWindows():
		return "it runs on Windows"
	case p.Meta().Annotations.Has(MirrorAnnotation):
		return "it is a mirror Pod"
	case len(p.Spec.Containers) > 0 && !slices.ContainsFunc(p.Spec.AllContainers(), isIncluded):
		return "all its containers are excluded"
	}
	return ""
}

// KataPattern matches the names that Kata's runtime classes are given.
const KataPattern = `(^|[^a-z])kata([^a-z]|containers|$)`

var kataName = regexp.MustCompile(KataPattern)

// RunsUnderKata reports whether a Pod's runtime class is named for Kata Containers.
func RunsUnderKata(p *pod.Pod) bool { return kataName.MatchString(p.Spec.RuntimeClassName) }

// Why such a Pod gets no additive wiring, and what works there.
const (
	WhyNotUnderKata = "it runs under Kata, which cannot mount a slot, so a wired container would not start"
	FixUnderKata    = "build the CAs into its image with --add-to, or make the installer its entrypoint"
)

// CriticalClasses returns the priority classes of the Pods that a cluster needs in order to
// start. Admission for all namespaces leaves those alone.
func CriticalClasses() []string { return []string{"system-cluster-critical", "system-node-critical"} }

// IsCritical reports whether a Pod has one of those classes.
func IsCritical(p *pod.Pod) bool {
	return p.Spec != nil && slices.Contains(CriticalClasses(), p.Spec.PriorityClassName)
}

// PlaceholderImages returns what stands for an image that something else will set, beside white space.
func PlaceholderImages() []string { return []string{"", "auto"} }

// IsComplete reports whether a container has the name and the image that its step needs.
func IsComplete(c pod.Container) bool {
	return c.Name != "" && !slices.Contains(PlaceholderImages(), strings.TrimSpace(c.Image))
}
