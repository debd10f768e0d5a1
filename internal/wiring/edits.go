package wiring

// A step may have been edited since it was added: by the API server's defaults, and
// by admission plugins, which check afterwards that their edits are still there.
// This file tells those edits from the ones that must be undone.

import (
	"cmp"
	"path"
	"slices"

	"github.com/trustbundle/installer/internal/files/subpath"
	"github.com/trustbundle/installer/internal/wiring/pod"
)

// withHarmlessEdits returns a step with those edits that may stay, if the Pod has it already.
func (f Found) withHarmlessEdits(step Step) pod.Container {
	want := step.Container
	existing, ok := f.Pod.Spec.InitContainer(want.Name)
	if !ok {
		return want
	}
	isStored := f.Pod.Meta().UID != ""

	policy := existing.ImagePullPolicy
	isDefaulted := want.ImagePullPolicy == "" && policy == pod.DefaultPullPolicy(want.Image)
	isForced := policy == pod.Always && !step.Follows // A step's container is forced too.
	if isForced || isDefaulted {
		want.ImagePullPolicy = policy
	}
	if !step.readsEnv() || sameVariables(want.Env, without(existing.Env, isUnreadByStep)) {
		want.Env = existing.Env
	}
	if !step.Follows {
		want.EnvFrom = existing.EnvFrom
	}
	want.VolumeMounts = f.withTokens(want.VolumeMounts, existing.VolumeMounts)
	// Once a Pod is stored, its containers are sized one by one.
	if isStored || onlyFillsIn(want.Resources, existing.Resources) {
		want.Resources = existing.Resources
	}
	if (isStored || f.Record.Admission) && !step.Follows {
		want.SecurityContext = withPlatformsUID(*want.SecurityContext, existing.SecurityContext)
	}
	return want
}

// readsEnv reports whether a step's variables decide what it installs.
func (s Step) readsEnv() bool {
	return s.Follows || slices.Contains(s.Args, trustEnvFlag)
}

func sameVariables(a, b []pod.EnvVar) bool { return sameItems(a, b, SameJSON) }

func sameMounts(a, b []pod.Mount) bool {
	return sameItems(a, b, func(x, y pod.Mount) bool { return x == y })
}

// sameItems compares two lists in any order.
func sameItems[T any](a, b []T, equal func(T, T) bool) bool {
	isMissing := func(item T) bool {
		return !slices.ContainsFunc(b, func(other T) bool { return equal(item, other) })
	}
	return len(a) == len(b) && !slices.ContainsFunc(a, isMissing)
}

// withTokens returns the mounts that are wanted, and the existing ones of a service account.
func (f Found) withTokens(want, existing []pod.Mount) []pod.Mount {
	if sameMounts(want, without(existing, f.isToken)) {
		return existing
	}
	return slices.Concat(want, only(existing, f.isToken))
}

// TokenDir is where service accounts' tokens are mounted.
const TokenDir = "/var/run/secrets"

func (f Found) isToken(m pod.Mount) bool {
	v, isDefined := f.Pod.Spec.Volume(m.Name)
	mayHoldToken := !isDefined || v.Projected != nil || v.Secret != nil
	return mayHoldToken && subpath.IsWithin(path.Clean(m.MountPath), TokenDir)
}

// withPlatformsUID keeps the UID that OpenShift has chosen where we left that open.
func withPlatformsUID(want pod.SecurityContext, existing *pod.SecurityContext) *pod.SecurityContext {
	wasGivenUID := existing != nil && existing.RunAsUser != nil && *existing.RunAsUser != rootUID
	if want.RunAsUser == nil && wasGivenUID {
		want.RunAsUser = existing.RunAsUser
	}
	return &want
}

// onlyFillsIn reports whether existing differs only in what want leaves open.
func onlyFillsIn(want, existing pod.Resources) bool {
	keeps := func(wanted, got pod.Scalar) bool { return wanted == "" || got != "" && wanted.Milli() == got.Milli() }
	for _, resource := range []pod.Resource{pod.CPU, pod.Memory} {
		wanted, got := want.Of(resource), existing.Of(resource)
		if !keeps(wanted.Request, cmp.Or(got.Request, got.Limit)) || !keeps(wanted.Limit, got.Limit) {
			return false
		}
	}
	return true
}

// hasGained reports whether a step has powers or files that want lacks, and that
// no other settings would have given it.
func (f Found) hasGained(existing pod.Container, want Step) bool {
	isForeign := func(m pod.Mount) bool {
		return !slices.Contains(f.Record.Volumes, m.Name) && !f.isToken(m) && !IsShownMount(m)
	}
	reachesOtherFiles := len(existing.VolumeDevices) > 0 || slices.ContainsFunc(existing.VolumeMounts, isForeign)
	if existing.SecurityContext == nil || reachesOtherFiles {
		return true
	}
	context := *existing.SecurityContext
	if want.Follows {
		return context.Privileged // The rest changes along with its container's.
	}
	runsAsRoot := context.RunAsUser != nil && *context.RunAsUser == rootUID
	if !runsAsRoot {
		context.RunAsUser = want.SecurityContext.RunAsUser
	}
	return !SameJSON(&context, want.SecurityContext)
}
