package inject

import (
	"errors"

	"github.com/trustbundle/installer/internal/wiring"
	"github.com/trustbundle/installer/internal/wiring/pod"
	"github.com/trustbundle/installer/internal/wiring/versions"
)

// Plan says what a Pod or a Pod template, given as JSON, needs. Along with an
// error, Served still names the containers that were asked for.
func (in *Injector) Plan(podJSON []byte) (Plan, error) {
	p, typeErr := pod.Decode(podJSON)
	if p.Spec == nil {
		return Plan{}, notAPod(typeErr)
	}
	found := in.request.Adopting(versions.Find(p))
	selection := in.request.Select(found)
	failed := Plan{Served: selection.Containers}

	// A manifest may have a value of the wrong type in a Pod that is none of our business.
	isBystander := selection.Action == wiring.LeaveAlone && !in.request.Admission
	if typeErr != nil && !isBystander {
		return failed, notAPod(typeErr)
	}
	outcome, err := in.request.Decide(found, selection)
	if conflict := new(wiring.Conflict); errors.As(err, &conflict) {
		return failed, conflictError(conflict)
	}
	if err != nil {
		return failed, err
	}
	return planOf(outcome, found.Record.Exists()), nil
}

func planOf(outcome wiring.Outcome, wasWired bool) Plan {
	plan := Plan{Patch: Patch{}, Served: outcome.Wiring.Additions.Names(), Warnings: outcome.Warnings}
	for _, op := range outcome.Patch {
		plan.Patch = append(plan.Patch, Operation(op))
	}

	skips := outcome.Skips
	switch {
	case outcome.Action == wiring.LeaveAlone:
		plan.State = StateSkipped
		skips = append([]wiring.Skip{outcome.Why}, skips...)
	case !wasWired:
		plan.State = StateUnwired
	case len(plan.Patch) > 0:
		plan.State = StateOutdated
	default:
		plan.State = StateCurrent
	}
	for _, s := range skips {
		plan.Skipped = append(plan.Skipped, Skip{Container: s.Container, Reason: SkipReason(s.Reason), Message: s.Message})
	}
	return plan
}
