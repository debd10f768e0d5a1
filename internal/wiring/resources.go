package wiring

import (
	"cmp"
	"fmt"

	"github.com/trustbundle/installer/internal/wiring/pod"
)

// The most that a step asks for. A larger one would keep its Pod from being resized down.
// Under the static CPU policy a whole number of CPUs would be exclusive, which may fail the Pod.
const (
	StepCPU    = "900m"
	StepMemory = "64Mi"
)

// EnoughMemory is the least limit under which a step runs. The files that it writes count.
const EnoughMemory = "16Mi"

// What a sidecar asks for, and its limits. They add to the Pod's, so they are small. The
// memory is for two installers, since the hook runs inside the same limit.
const (
	SidecarCPURequest    = "10m"
	SidecarCPULimit      = "250m"
	SidecarMemoryRequest = "32Mi"
	SidecarMemoryLimit   = "64Mi"
)

// FixedAmount returns a request with a limit of the same size.
func FixedAmount(quantity string) pod.Amount {
	return pod.Amount{Request: pod.Quote(quantity), Limit: pod.Quote(quantity)}
}

// stepResources has a request or a limit wherever the container has one. That keeps the
// Pod's QoS class, and meets the quotas that the container meets.
func (t Target) stepResources(wired pod.Container) pod.Resources {
	// A LimitRange may have a minimum, which only the container's own amounts are sure to meet.
	copies := t.Settings.CopyResources || t.Pod.Meta().Annotations.Has(LimitRangeAnnotation)
	atMost := func(own pod.Amount, most string) pod.Amount {
		switch {
		case copies || own.Requested() <= pod.Quote(most).Milli():
			return own
		case own.Limit == "":
			return pod.Amount{Request: pod.Quote(most)}
		}
		return FixedAmount(most)
	}
	cpu, memory := atMost(wired.Resources.Of(pod.CPU), StepCPU), atMost(wired.Resources.Of(pod.Memory), StepMemory)

	// More than the container has could make a Pod with a budget of its own invalid.
	isTooSmall := memory.Limit.Milli() > 0 && memory.Limit.Milli() < pod.Quote(EnoughMemory).Milli()
	if isTooSmall && t.Pod.Spec.Resources.Of(pod.Memory) == (pod.Amount{}) {
		memory = FixedAmount(EnoughMemory)
	}
	return pod.NewResources(cpu, memory)
}

// sidecarResources are those of each of count sidecars. They have the shape of the
// container's, for the same reasons as a step's. In a Pod with a budget they share that.
func (t Target) sidecarResources(wired pod.Container, count int, notes *Notes) (pod.Resources, error) {
	hasBudget := t.Pod.Spec.Resources != pod.Resources{}
	if hasBudget && t.Admission {
		return pod.Resources{}, nil
	}
	shapedLike := func(own pod.Amount, chosen, request, limit string) pod.Amount {
		switch {
		case chosen != "":
			return FixedAmount(chosen)
		case hasBudget, own == pod.Amount{}:
			return pod.Amount{}
		case t.Settings.CopyResources:
			return own
		case own.Limit == "":
			return pod.Amount{Request: pod.Quote(request)}
		case own.Requested() == own.Limit.Milli():
			return FixedAmount(limit)
		}
		return pod.Amount{Request: pod.Quote(request), Limit: pod.Quote(limit)}
	}
	resources := pod.NewResources(
		shapedLike(wired.Resources.Of(pod.CPU), t.Settings.SidecarCPU, SidecarCPURequest, SidecarCPULimit),
		shapedLike(wired.Resources.Of(pod.Memory), t.Settings.SidecarMemory, SidecarMemoryRequest, SidecarMemoryLimit),
	)
	if t.Pod.Spec.QoS() == pod.BestEffort && resources != (pod.Resources{}) {
		notes.warn(WarnQoSChanged, "the sidecar's resources make this BestEffort Pod Burstable")
	}
	return resources, t.CheckBudget(resources, count)
}

// CheckBudget applies the API server's rules for a Pod with resources of its own, to count
// sidecars that each have some.
func (t Target) CheckBudget(each pod.Resources, count int) error {
	spec := t.Pod.Spec
	for _, resource := range []pod.Resource{pod.CPU, pod.Memory} {
		budget, sidecar := spec.Resources.Of(resource), each.Of(resource)
		total := spec.Requested(resource) + int64(count)*sidecar.Requested()
		overRequest := budget != pod.Amount{} && sidecar != pod.Amount{} && total > budget.Requested()
		overLimit := budget.Limit != "" && sidecar.Limit.Milli() > budget.Limit.Milli()
		if overRequest || overLimit {
			return &Conflict{
				Kind: ConflictBudget,
				Reason: fmt.Sprintf("the sidecar's %s (%s) would exceed the Pod-level budget in spec.resources (%s)",
					resource, sidecar.Request, cmp.Or(budget.Request, budget.Limit)),
				Fix: "raise the Pod's resources, or give the sidecar less",
			}
		}
	}
	return nil
}
