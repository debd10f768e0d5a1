package inject

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/trustbundle/installer/internal/kube/record"
	"github.com/trustbundle/installer/internal/pod"
)

// initResources copies those of served containers. That keeps the Pod's QoS
// class, meets the quotas that they meet, and does not add to the Pod's total.
func (pl *planner) initResources(served []pod.Container) pod.Resources {
	if pl.version == record.V1 {
		return served[0].Resources
	}
	largest := func(resource pod.Resource) pod.Amount {
		return slices.MaxFunc(served, func(a, b pod.Container) int {
			return cmp.Compare(a.Resources.Of(resource).Requested(), b.Resources.Of(resource).Requested())
		}).Resources.Of(resource)
	}
	return pod.NewResources(largest(pod.CPU), largest(pod.Memory))
}

// sidecarResources returns those for each of count sidecars. They add to the
// Pod's, so they are small. The memory is for two installers, since the check
// for readiness runs inside the same limit.
func (pl *planner) sidecarResources(count int) (pod.Resources, error) {
	spec := *pl.pod.Spec
	spec.InitContainers = slices.DeleteFunc(slices.Clone(spec.InitContainers), pl.existing.OwnsContainer)
	resources := pod.NewResources(fixed("100m"), fixed("64Mi"))
	if pl.version != record.V1 {
		resources = pl.resourcesInClass(&spec)
	}
	for _, resource := range []pod.Resource{pod.CPU, pod.Memory} {
		conflict := checkBudget(&spec, resource, resources.Of(resource), count)
		if conflict != nil && pl.admission {
			pl.warn(WarnConflict, conflict.Error()+"; the sidecar gets no resources of its own")
			return pod.Resources{}, nil
		}
		if conflict != nil {
			return pod.Resources{}, conflict
		}
	}
	return resources, nil
}

func fixed(quantity string) pod.Amount {
	return pod.Amount{Request: pod.Quote(quantity), Limit: pod.Quote(quantity)}
}

// resourcesInClass keeps the QoS class of a Pod. A tight CPU limit slows the
// start, so there is one only where the class or a quota may need it.
func (pl *planner) resourcesInClass(spec *pod.Spec) pod.Resources {
	var cpu, memory pod.Amount
	class := spec.QoS()
	switch {
	case class == pod.Guaranteed && spec.Resources == pod.Resources{}:
		cpu, memory = fixed("250m"), fixed("64Mi")
	case class != pod.BestEffort:
		cpu, memory = pod.Amount{Request: pod.Quote("10m")}, pod.Amount{Request: pod.Quote("32Mi"), Limit: pod.Quote("64Mi")}
		unlimited := func(c pod.Container) bool { return c.Resources.Limits.CPU == "" }
		if !slices.ContainsFunc(spec.AllContainers(), unlimited) && spec.Resources.Limits.CPU == "" {
			cpu.Limit = pod.Quote("500m")
		}
	}
	if chosen := pl.settings.SidecarCPU; chosen != "" {
		cpu = fixed(chosen)
	}
	if chosen := pl.settings.SidecarMemory; chosen != "" {
		memory = fixed(chosen)
	}
	resources := pod.NewResources(cpu, memory)
	if class == pod.BestEffort && resources != (pod.Resources{}) {
		pl.warn(WarnQoSChanged, "the sidecar's resources make this BestEffort Pod Burstable")
	}
	return resources
}

// checkBudget applies the API server's rules for a Pod with resources of its own.
func checkBudget(spec *pod.Spec, resource pod.Resource, sidecar pod.Amount, count int) *ConflictError {
	budget := spec.Resources.Of(resource)
	total := spec.Requested(resource) + int64(count)*sidecar.Requested()
	overRequest := budget != pod.Amount{} && total > budget.Requested()
	overLimit := budget.Limit != "" && sidecar.Limit.Milli() > budget.Limit.Milli()
	if !overRequest && !overLimit {
		return nil
	}
	return &ConflictError{
		Kind:   ConflictBudget,
		reason: fmt.Sprintf("the sidecar's %s (%s) would exceed the Pod-level budget in spec.resources (%s)", resource, sidecar.Request, cmp.Or(budget.Request, budget.Limit)),
		fix:    "raise the Pod's resources, or give the sidecar less",
	}
}
