package wiring

import (
	"cmp"
	"fmt"

	"github.com/trustbundle/installer/internal/wiring/pod"
)

// fixed returns a request with a limit of the same size.
func fixed(quantity string) pod.Amount {
	return pod.Amount{Request: pod.Quote(quantity), Limit: pod.Quote(quantity)}
}

// EnoughMemory is what the installer gets in the place of too small a limit.
const EnoughMemory = "32Mi"

// withEnoughMemory replaces an amount whose limit is less than a quantity.
func withEnoughMemory(memory pod.Amount, least string) pod.Amount {
	if limit := memory.Limit.Milli(); limit > 0 && limit < pod.Quote(least).Milli() {
		return fixed(EnoughMemory)
	}
	return memory
}

// withinBudget returns the resources for each of count sidecars, if the Pod has
// room for them. Otherwise it fails or, in admission, returns none.
func (t target) withinBudget(each pod.Resources, count int, notes *Notes) (pod.Resources, error) {
	for _, resource := range []pod.Resource{pod.CPU, pod.Memory} {
		conflict := budgetConflict(t.pod.Spec, resource, each.Of(resource), count)
		if conflict == nil {
			continue
		}
		if !t.Admission {
			return pod.Resources{}, conflict
		}
		notes.warn(WarnConflict, conflict.Error()+"; the sidecar gets no resources of its own")
		return pod.Resources{}, nil
	}
	return each, nil
}

// budgetConflict applies the API server's rules for a Pod with resources of its own.
func budgetConflict(spec *pod.Spec, resource pod.Resource, sidecar pod.Amount, count int) *Conflict {
	budget := spec.Resources.Of(resource)
	total := spec.Requested(resource) + int64(count)*sidecar.Requested()
	overRequest := budget != pod.Amount{} && total > budget.Requested()
	overLimit := budget.Limit != "" && sidecar.Limit.Milli() > budget.Limit.Milli()
	if !overRequest && !overLimit {
		return nil
	}
	return &Conflict{
		Kind: ConflictBudget,
		Reason: fmt.Sprintf("the sidecar's %s (%s) would exceed the Pod-level budget in spec.resources (%s)",
			resource, sidecar.Request, cmp.Or(budget.Request, budget.Limit)),
		Fix: "raise the Pod's resources, or give the sidecar less",
	}
}
