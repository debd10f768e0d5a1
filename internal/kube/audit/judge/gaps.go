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
	"github.com/trustbundle/installer/trustbundle"
)

// gapIn says what a wired Pod lacks of its wiring, or what keeps the common clients of a
// wired container from the CAs. It returns "" if there is nothing of the kind.
//
// Unlike [wiring.Found.PatchTo] it passes over what does no harm. It leaves the CAs, their pins
// and a retired wiring to the caller. finished names init containers that have done their
// work, and so need nothing any more.
func gapIn(f wiring.Found, finished ...string) string {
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

	if f.Record.Version == (nvcf.V1{}) {
		return gapInOwnVariables(f, c, want.Mounts[0].MountPath)
	}
	return gapInOwnMounts(f, c)
}

// gapInOwnVariables is for NVCF's wiring, whose store is at dir.
func gapInOwnVariables(f wiring.Found, c pod.Container, dir string) string {
	namesOurStore := func(name string) bool {
		v, _ := wiring.LastVariable(c, name)
		return subpath.IsWithin(v.Value, dir)
	}
	switch {
	case !namesOurStore(clientenv.Stargate):
		return "has a " + clientenv.Stargate + " of its own"
	case f.Record.Settings.Store && !namesOurStore(clientenv.CertFile):
		return "has an " + clientenv.CertFile + " of its own, so common clients do not see the CAs"
	}
	return ""
}

// gapInOwnMounts is for the additive wiring. A step reports on the mounts that it was told of.
func gapInOwnMounts(f wiring.Found, c pod.Container) string {
	c.VolumeMounts = without(c.VolumeMounts, wiring.IsOurMount)
	if dir := f.ChosenSettings().MountOverSystemBundle(c); dir != "" {
		return fmt.Sprintf("has a mount of its own at %q, over the system's bundle", dir)
	}
	step, _ := f.Pod.Spec.InitContainer(wiring.StepName(c.Name))
	for _, dir := range wiring.OwnPaths(c) {
		isKnownToStep := slices.Contains(step.Args, wiring.MountedFlag+dir) || slices.Contains(step.Args, wiring.MountedFileFlag+dir)
		if !isKnownToStep && mayHideStore(dir) {
			return fmt.Sprintf("has a mount at %q that its step was not told of, and that may hide a store", dir)
		}
	}
	return ""
}

// mayHideStore reports whether a mount is over a distribution's store, or has a path like a runtime's.
func mayHideStore(dir string) bool {
	isHidden := func(store string) bool { return subpath.IsWithin(store, dir) }
	isInPath := func(name string) bool { return strings.Contains(dir+"/", name) }
	return slices.ContainsFunc(slices.Concat(distro.Bundles(), distro.Keystores()), isHidden) ||
		slices.ContainsFunc([]string{"/cacert", "/certifi/", "/lib/security/", "-packages/", "venv/"}, isInPath)
}

// An ownVariable is one that a container sets itself, and that may name roots which lack the CAs.
type ownVariable struct {
	Container, Variable string
	// IsSeenByStep is whether the step has the same value, so that its receipt tells.
	IsSeenByStep bool
}

// ownVariablesIn returns those of a Pod with the additive wiring.
func ownVariablesIn(f wiring.Found) (variables []ownVariable) {
	if f.Record.Version != (wiring.V4{}) {
		return nil
	}
	settings := f.ChosenSettings()
	for _, name := range f.Record.Additions.Names() {
		c, _ := f.Pod.Spec.Container(name)
		step, _ := f.Pod.Spec.InitContainer(wiring.StepName(name))
		for _, own := range settings.VariablesNamingOtherRoots(c) {
			inStep, _ := wiring.LastVariable(step, own.Name)
			variables = append(variables, ownVariable{Container: name, Variable: own.Name, IsSeenByStep: wiring.IsSeenByStep(own) && inStep.Value == own.Value})
		}
	}
	return variables
}

// distrustedBy returns the certificates that a step takes out of its container's stores.
func distrustedBy(step pod.Container) (sums []trustbundle.Fingerprint) {
	for _, text := range step.FlagValues(wiring.DistrustFlag) {
		if sum, err := trustbundle.ParseFingerprint(text); err == nil {
			sums = append(sums, sum)
		}
	}
	return sums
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
	for _, m := range want.VolumeMounts {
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
