package inject

// A Pod's installer may have been edited since it was added: by the API server's
// defaults, and by admission plugins, which check afterwards that their edits are
// still there. This file tells those edits from the ones that must be undone.

import (
	"cmp"
	"path"
	"slices"

	"github.com/trustbundle/installer/internal/pod"
)

// withHarmlessEdits returns want with the edits of existing that may stay.
func (pl *planner) withHarmlessEdits(want, existing pod.Container) pod.Container {
	policy := existing.ImagePullPolicy
	if policy == pod.Always || want.ImagePullPolicy == "" && policy == pod.DefaultPullPolicy(want.Image) {
		want.ImagePullPolicy = policy
	}
	want.Env = existing.Env // the installer reads no variable
	if slices.Equal(want.VolumeMounts, slices.DeleteFunc(slices.Clone(existing.VolumeMounts), pl.isToken)) {
		want.VolumeMounts = existing.VolumeMounts
	} else {
		tokens := slices.DeleteFunc(slices.Clone(existing.VolumeMounts), func(m pod.Mount) bool { return !pl.isToken(m) })
		want.VolumeMounts = slices.Concat(want.VolumeMounts, tokens)
	}
	if pl.pod.Meta().UID != "" || keepsResources(want.Resources, existing.Resources) {
		want.Resources = existing.Resources // once a Pod is stored, its containers are sized one by one
	}
	if s := existing.SecurityContext; s != nil && (pl.admission || pl.pod.Meta().UID != "") {
		context := *want.SecurityContext
		if context.RunAsUser == nil && s.RunAsUser != nil && *s.RunAsUser != 0 {
			context.RunAsUser = s.RunAsUser // OpenShift's choice
		}
		want.SecurityContext = &context
	}
	return want
}

// isToken reports whether a mount is that of a service account's token.
func (pl *planner) isToken(m pod.Mount) bool {
	v, defined := pl.pod.Spec.Volume(m.Name)
	return isWithin(path.Clean(m.MountPath), "/var/run/secrets") && (!defined || v.Projected != nil || v.Secret != nil)
}

// keepsResources reports whether existing has only filled in what want leaves open.
func keepsResources(want, existing pod.Resources) bool {
	keeps := func(wanted, got pod.Scalar) bool { return wanted == "" || wanted.Milli() == got.Milli() && got != "" }
	for _, resource := range []pod.Resource{pod.CPU, pod.Memory} {
		w, e := want.Of(resource), existing.Of(resource)
		if !keeps(w.Request, cmp.Or(e.Request, e.Limit)) || !keeps(w.Limit, e.Limit) {
			return false
		}
	}
	return true
}

// hasGained reports whether an installer has powers or files that want lacks,
// and that no other settings would have given it.
func (pl *planner) hasGained(existing, want pod.Container) bool {
	foreign := func(m pod.Mount) bool { return !slices.Contains(pl.existing.Volumes, m.Name) && !pl.isToken(m) }
	if existing.SecurityContext == nil || len(existing.VolumeDevices) > 0 || slices.ContainsFunc(existing.VolumeMounts, foreign) {
		return true
	}
	context := *existing.SecurityContext
	if context.RunAsUser == nil || *context.RunAsUser != 0 {
		context.RunAsUser = want.SecurityContext.RunAsUser
	}
	return !sameJSON(&context, want.SecurityContext)
}
