package inject

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/trustbundle/installer/internal/kube/record"
	"github.com/trustbundle/installer/internal/pod"
	"github.com/trustbundle/installer/internal/printable"
	"github.com/trustbundle/installer/trustbundle"
)

// Plan says what a Pod or a Pod template, given as JSON, needs. Along with an
// error, Served still names the containers that were asked for.
func (in *Injector) Plan(podJSON []byte) (Plan, error) {
	// After a value of the wrong type, Unmarshal still fills in the rest. Such a
	// value matters only in a Pod that is to be changed.
	var p pod.Pod
	typeErr := json.Unmarshal(podJSON, &p)
	if p.Spec == nil {
		return Plan{}, notAPod(typeErr)
	}
	existing, recordErr := record.Read(&p)
	pl := &planner{Injector: in, settings: in.settings, pod: &p, podJSON: podJSON, existing: existing}
	served, skip := pl.choose()
	switch {
	case skip != nil && (typeErr == nil || !in.admission):
		return pl.skipped(*skip), nil
	case typeErr != nil:
		return Plan{Served: namesOf(served)}, notAPod(typeErr)
	case recordErr != nil && in.admission:
		return pl.skippedFor(recordErr), nil
	case recordErr != nil:
		return Plan{Served: namesOf(served)}, recordErr
	}

	want, err := pl.wire(served)
	switch {
	case in.admission && errors.As(err, new(*ConflictError)):
		return pl.skippedFor(err), nil
	case err != nil:
		return Plan{Served: namesOf(served)}, err
	case !want.record.Exists() && !existing.Exists():
		return pl.skipped(Skip{Reason: SkipConflict, Message: "no container can be served"}), nil
	}
	return pl.conclude(want), nil
}

// A planner works out the plan for one Pod.
type planner struct {
	*Injector
	settings record.Settings // the Injector's, and then the Pod's own choices
	pod      *pod.Pod
	podJSON  []byte
	existing record.Record

	skips    []Skip
	warnings []trustbundle.Warning
}

func (pl *planner) warn(code trustbundle.WarningCode, message string) {
	pl.warnings = append(pl.warnings, trustbundle.Warning{Code: code, Message: printable.String(message)})
}

func (pl *planner) skipped(why Skip) Plan {
	return Plan{State: StateSkipped, Patch: Patch{}, Skipped: append([]Skip{why}, pl.skips...), Warnings: pl.warnings}
}

func (pl *planner) skippedFor(cause error) Plan {
	pl.warn(WarnConflict, "the Pod is not wired: "+cause.Error())
	return pl.skipped(Skip{Reason: SkipConflict, Message: cause.Error()})
}

// choose returns the containers to serve, or why the Pod is left alone. With
// neither, its wiring is to be taken out.
func (pl *planner) choose() ([]pod.Container, *Skip) {
	marked := pl.pod.Meta().Annotations.Has(Annotation)
	switch {
	case pl.source == nil && marked:
		return nil, nil
	case pl.source == nil:
		return nil, &Skip{Reason: SkipNotWired, Message: "it has no wiring to take out"}
	}
	if skip := pl.reasonToLeaveAlone(); skip != nil {
		return nil, skip
	}

	var served []pod.Container
	asked := false
	for _, c := range pl.pod.Spec.AllContainers() {
		switch {
		case pl.existing.OwnsContainer(c):
		case !pl.settings.AsksFor(c.Name):
			pl.skips = append(pl.skips, Skip{c.Name, SkipNotNamed, "it was not asked for"})
		case pl.version != record.V1 && pl.settings.Excludes(pl.pod, c.Name):
			pl.skips, asked = append(pl.skips, Skip{c.Name, SkipExcluded, "it is excluded"}), true
		default:
			served, asked = append(served, c), true
		}
	}
	switch {
	case len(served) == 0 && (!asked || !marked):
		return nil, &Skip{Reason: SkipNoContainer, Message: "it has no container to serve"}
	case len(served) > 0 && pl.pod.Spec.IsWindows():
		pl.warn(WarnWindows, "a Windows Pod is left alone, since the installer runs only on Linux")
		return nil, &Skip{Reason: SkipWindows, Message: "it runs on Windows"}
	}
	return served, nil
}

func (pl *planner) reasonToLeaveAlone() *Skip {
	meta := pl.pod.Meta()
	_, hasInstaller := pl.pod.Spec.InitContainer(record.Installer)
	switch {
	case pl.version != record.V1 && meta.Labels.Get(record.Label) == record.Disabled:
		return &Skip{Reason: SkipOptedOut, Message: "it has the label " + record.Label + "=" + record.Disabled}
	case pl.admission && meta.Annotations.Has(record.MirrorAnnotation):
		return &Skip{Reason: SkipMirror, Message: "it only mirrors a Pod that a kubelet runs from a file"}
	case pl.admission && hasInstaller && !pl.existing.Admission:
		return &Skip{Reason: SkipWiredElsewhere, Message: "it was wired before it was created"}
	}
	return nil
}

func (pl *planner) conclude(want wiring) Plan {
	plan := Plan{Patch: pl.diff(want), Skipped: pl.skips}
	for _, s := range want.record.Containers {
		plan.Served = append(plan.Served, s.Name)
	}
	for _, c := range pl.pod.Spec.AllContainers() {
		if pl.source != nil && pl.existing.Serves(c.Name) && !slices.Contains(plan.Served, c.Name) {
			pl.warn(WarnWiringLost, fmt.Sprintf("container %q loses its wiring, since it is no longer asked for", c.Name))
		}
	}
	plan.Warnings = pl.warnings
	switch {
	case !pl.existing.Exists():
		plan.State = StateUnwired
	case len(plan.Patch) > 0:
		plan.State = StateOutdated
	default:
		plan.State = StateCurrent
	}
	return plan
}

func namesOf(containers []pod.Container) (names []string) {
	for _, c := range containers {
		names = append(names, c.Name)
	}
	return names
}
