package judge

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/trustbundle/installer/internal/files/subpath"
	"github.com/trustbundle/installer/internal/store/clientenv"
	"github.com/trustbundle/installer/internal/store/distro"
	"github.com/trustbundle/installer/internal/wiring"
	"github.com/trustbundle/installer/internal/wiring/nvcf"
	"github.com/trustbundle/installer/internal/wiring/pod"
)

// gapIn says what a wired Pod lacks of its wiring, or what keeps the common clients of a
// wired container from the CAs.
//
// Unlike [wiring.Found.PatchTo] it passes over what does no harm. It leaves the CAs, their pins
// and a retired wiring to the caller. finished names init containers that have done their
// work, and so need nothing any more.
func gapIn(f wiring.Found, chosen wiring.Settings, finished ...string) problem {
	if damage := damageIn(f, finished); damage != "" {
		return problem{damage, fixRewire}
	}
	for _, a := range f.Record.Additions {
		c, exists := f.Pod.Spec.Container(a.Container)
		if !exists || f.Record.IsRetired() || slices.Contains(finished, c.Name) {
			continue
		}
		var gap problem
		if f.Record.Version == (nvcf.V1{}) {
			gap = gapInOwnVariables(f, c)
		} else {
			gap = gapInOwnMounts(f, chosen, c)
		}
		if gap.exists() {
			return problem{fmt.Sprintf("container %q %s", c.Name, gap.reason), gap.fix}
		}
	}
	return problem{}
}

// damageIn says what a Pod lacks of its wiring, or is "".
func damageIn(f wiring.Found, finished []string) string {
	hasFinished := func(name string) bool { return slices.Contains(finished, name) }
	if !f.Record.Exists() {
		return gapWithoutRecord(f)
	}
	if f.Record.IsRetired() {
		return ""
	}
	want, err := rewired(f)
	if err != nil {
		return err.Error()
	}
	if unwired := without(f.Unwired(), hasFinished); len(unwired) > 0 {
		return fmt.Sprintf("container %q is neither wired nor excluded", unwired[0])
	}
	for _, name := range without(f.Record.Additions.Names(), hasFinished) {
		if _, exists := f.Pod.Spec.Container(name); exists && !want.Additions.Has(name) {
			return fmt.Sprintf("container %q has something of its own in the wiring's way", name)
		}
	}
	if len(want.Additions) == 0 {
		return "no container has the wiring's mounts"
	}
	for _, a := range want.Additions {
		c, exists := f.Pod.Spec.Container(a.Container)
		if gap := gapInContainer(f, c, a); exists && gap != "" && !hasFinished(c.Name) {
			return fmt.Sprintf("container %q %s", c.Name, gap)
		}
	}
	isSpent := func(name string) bool {
		return slices.ContainsFunc(finished, func(container string) bool { return wiring.StepName(container) == name })
	}
	for _, v := range want.Volumes {
		if existing, _ := f.Pod.Spec.Volume(v.Name); !isSpent(v.Name) && !wiring.SameJSON(withoutOptions(existing), withoutOptions(v)) {
			return fmt.Sprintf("volume %q is missing, or is not the wiring's", v.Name)
		}
	}
	for _, step := range want.Steps {
		step.Precedes = without(step.Precedes, hasFinished)
		if gap := gapInStep(f, step); gap != "" && !isSpent(step.Name) {
			return fmt.Sprintf("init container %q %s", step.Name, gap)
		}
	}
	return ""
}

// rewired returns what a Pod's own settings would give it now.
func rewired(f wiring.Found) (wiring.Wiring, error) {
	if hasLostItsMounts := f.Record.Version == (nvcf.V1{}) && f.Record.Settings.MountPath == ""; hasLostItsMounts {
		return wiring.Wiring{}, nil
	}
	return f.Rewired()
}

// without returns a copy of a list that lacks the items for which drop is true.
func without[T any](items []T, drop func(T) bool) []T {
	if !slices.ContainsFunc(items, drop) {
		return slices.Clip(items)
	}
	return slices.DeleteFunc(slices.Clone(items), drop)
}

// gapWithoutRecord is for a Pod that NVCF's agent has wired.
func gapWithoutRecord(f wiring.Found) string {
	if store, _ := f.Pod.Spec.Volume(wiring.MergedVolume); store.EmptyDir == nil {
		return fmt.Sprintf("volume %q is missing, or is not the wiring's", wiring.MergedVolume)
	}
	mountsStore := func(c pod.Container) bool { return c.Name != wiring.Installer && nvcf.StorePathIn(c) != "" }
	if !slices.ContainsFunc(f.Pod.Spec.AllContainers(), mountsStore) {
		return "no container has the wiring's mounts"
	}
	return ""
}

// withoutOptions leaves of a volume what decides its files.
func withoutOptions(v pod.Volume) pod.Volume {
	switch {
	case v.EmptyDir != nil:
		return pod.Volume{EmptyDir: &pod.EmptyDir{}}
	case v.Image != nil:
		return pod.Volume{Image: &pod.Image{}}
	}
	return v
}

func gapInContainer(f wiring.Found, c pod.Container, want wiring.Addition) string {
	has := f.Record.Additions.Of(c.Name)
	own := without(c.VolumeMounts, has.HasMount)
	for _, m := range want.Mounts {
		if !hasMount(c, m) {
			return "no longer has our mount at " + m.MountPath
		}
	}
	if slices.ContainsFunc(want.Mounts, func(ours pod.Mount) bool { return hidesAFileOf(own, ours) }) {
		return "has a mount of its own over our files"
	}
	for _, v := range slices.Concat(want.Env, has.Env) {
		if last, _ := wiring.LastVariable(c, v.Name); last.Value != v.Value {
			return "no longer has our " + v.Name
		}
	}
	return ""
}

// gapInOwnVariables is for NVCF's wiring.
func gapInOwnVariables(f wiring.Found, c pod.Container) problem {
	const fix = "take that variable out of its manifest, and wire it again"
	namesOurStore := func(name string) bool {
		v, _ := wiring.LastVariable(c, name)
		return subpath.IsWithin(v.Value, f.Record.Settings.MountPath)
	}
	switch {
	case !namesOurStore(clientenv.Stargate):
		return problem{"has a " + clientenv.Stargate + " of its own", fix}
	case f.Record.Settings.Store && !namesOurStore(clientenv.CertFile):
		return problem{"has an " + clientenv.CertFile + " of its own, so common clients do not see the CAs", fix}
	}
	return problem{}
}

// gapInOwnMounts is for the additive wiring. A step reports on the mounts that it was told of.
func gapInOwnMounts(f wiring.Found, chosen wiring.Settings, c pod.Container) problem {
	c.VolumeMounts = without(c.VolumeMounts, wiring.IsOurMount)
	if dir := chosen.MountOverSystemBundle(c); dir != "" {
		return problem{
			fmt.Sprintf("has a mount of its own at %q, over the system's bundle, so a client that ignores SSL_CERT_FILE may lack the CAs", dir),
			orAccept("drop that mount, and give its CAs as one more source", wiring.WithoutDirAnnotation, distro.UsualDir),
		}
	}
	step, _ := f.Pod.Spec.InitContainer(wiring.StepName(c.Name))
	for _, dir := range wiring.OwnPaths(c) {
		isKnownToStep := slices.Contains(step.Args, wiring.MountedFlag+dir) || slices.Contains(step.Args, wiring.MountedFileFlag+dir)
		if !isKnownToStep && mayHideStore(dir) {
			return problem{fmt.Sprintf("has a mount at %q that its step was not told of, and that may hide a store", dir), fixRewire}
		}
	}
	return problem{}
}

// mayHideStore reports whether a mount is over a distribution's store, or has a path like a runtime's.
func mayHideStore(dir string) bool {
	isHidden := func(store string) bool { return subpath.IsWithin(store, dir) }
	isInPath := func(name string) bool { return strings.Contains(dir+"/", name) }
	return slices.ContainsFunc(slices.Concat(distro.Bundles(), distro.Keystores()), isHidden) ||
		slices.ContainsFunc([]string{"/cacert", "/certifi/", "/lib/security/", "-packages/", "venv/"}, isInPath)
}

func hasMount(c pod.Container, m pod.Mount) bool {
	return slices.ContainsFunc(c.VolumeMounts, wiring.Addition{Mounts: []pod.Mount{m}}.HasMount)
}

func hidesAFileOf(own []pod.Mount, ours pod.Mount) bool {
	return slices.ContainsFunc(own, func(m pod.Mount) bool {
		return subpath.IsWithin(path.Join("/", m.MountPath), ours.MountPath)
	})
}

func gapInStep(f wiring.Found, want wiring.Step) string {
	existing, ok := f.Pod.Spec.InitContainer(want.Name)
	order := pod.Names(f.Pod.Spec.InitContainers)
	mustFollow := func(name string) bool { return slices.Contains(want.Precedes, name) }
	hasLostItsPins := len(wiring.PinsOf(want.Container)) > 0 && len(wiring.PinsOf(existing)) == 0
	switch {
	case !ok:
		return "is missing"
	case slices.ContainsFunc(order[:slices.Index(order, want.Name)], mustFollow):
		return "runs after a container that needs it"
	case !slices.Equal(essentialWords(existing), essentialWords(want.Container)), hasLostItsPins:
		return "has other arguments than the wiring gave it"
	case want.Follows && existing.Image != want.Image:
		return "has another image than the container that it is for"
	}
	isOurs := wiring.Addition{Mounts: want.VolumeMounts}.HasMount
	// The steps of release 4 are shown none of their containers' mounts. A receipt says what that has cost.
	for _, m := range without(want.VolumeMounts, wiring.IsShownMount) {
		if !hasMount(existing, m) || hidesAFileOf(without(existing.VolumeMounts, isOurs), m) {
			return "no longer has its mount at " + m.MountPath
		}
	}
	return ""
}

// essentialWords returns a step's command line without the pins, and without the flags that
// follow its container's own mounts and variables.
func essentialWords(step pod.Container) (words []string) {
	all := slices.Concat(step.Command, step.Args)
	for i, word := range all {
		isPin := word == wiring.PinFlag || i > 0 && all[i-1] == wiring.PinFlag
		flag, _, _ := strings.Cut(word, "=")
		if !isPin && !slices.Contains([]string{wiring.MountedFlag, wiring.MountedFileFlag, wiring.WithoutEnvFlag}, flag+"=") {
			words = append(words, word)
		}
	}
	slices.Sort(words)
	return words
}
