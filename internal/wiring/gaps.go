package wiring

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/trustbundle/installer/internal/files/subpath"
	"github.com/trustbundle/installer/internal/store/clientenv"
	"github.com/trustbundle/installer/internal/store/distro"
	"github.com/trustbundle/installer/internal/wiring/pod"
	"github.com/trustbundle/installer/trustbundle"
)

// Gap says what a wired Pod lacks of its wiring, or what keeps the common clients of a
// wired container from the CAs. It returns "" if there is nothing of the kind.
//
// Unlike [Found.PatchTo] it passes over what does no harm. It leaves the CAs, their pins
// and a retired wiring to the caller. finished names init containers that have done their
// work, and so need nothing any more.
func (f Found) Gap(finished ...string) string {
	hasFinished := func(name string) bool { return slices.Contains(finished, name) }
	if !f.Record.Exists() {
		return f.gapWithoutRecord()
	}
	if f.Record.IsRetired() {
		return ""
	}
	want, err := f.rewired()
	if err != nil {
		return err.Error()
	}
	if unwired := without(f.unwired(), hasFinished); len(unwired) > 0 {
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
		if gap := f.gapInContainer(c, a); exists && gap != "" && !hasFinished(c.Name) {
			return fmt.Sprintf("container %q %s", c.Name, gap)
		}
	}
	isSpent := func(name string) bool {
		return slices.ContainsFunc(finished, func(container string) bool { return StepName(container) == name })
	}
	for _, v := range want.Volumes {
		if existing, _ := f.Pod.Spec.Volume(v.Name); !isSpent(v.Name) && !sameJSON(withoutOptions(existing), withoutOptions(v)) {
			return fmt.Sprintf("volume %q is missing, or is not the wiring's", v.Name)
		}
	}
	for _, step := range want.Steps {
		step.Precedes = without(step.Precedes, hasFinished)
		if gap := f.gapInStep(step); gap != "" && !isSpent(step.Name) {
			return fmt.Sprintf("init container %q %s", step.Name, gap)
		}
	}
	return ""
}

// rewired returns what the Pod's own settings would give it now.
func (f Found) rewired() (Wiring, error) {
	request := f.Record.Request()
	request.Admission = true // What is in the way then leaves a container out.
	if hasLostItsMounts := request.Version == (V1{}) && request.Settings.MountPath == ""; hasLostItsMounts {
		return Wiring{}, nil
	}
	asked, _ := request.selectContainers(f)
	return request.wire(f, &Selection{Action: Wire, Containers: asked})
}

// gapWithoutRecord is for a Pod that NVCF's agent has wired.
func (f Found) gapWithoutRecord() string {
	if store, _ := f.Pod.Spec.Volume(MergedVolume); store.EmptyDir == nil {
		return fmt.Sprintf("volume %q is missing, or is not the wiring's", MergedVolume)
	}
	mountsStore := func(c pod.Container) bool { return c.Name != Installer && storePathIn(c) != "" }
	if !slices.ContainsFunc(f.Pod.Spec.AllContainers(), mountsStore) {
		return "no container has the wiring's mounts"
	}
	return ""
}

// unwired names the containers that are asked for, and that were never given anything.
func (f Found) unwired() []string {
	asked, notes := f.Record.Request().selectContainers(f)
	for _, skip := range notes.Skips {
		if skip.Reason == SkipNoImage {
			asked = append(asked, skip.Container)
		}
	}
	return without(asked, f.Record.Additions.Has)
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

func (f Found) gapInContainer(c pod.Container, want Addition) string {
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
		if last, _ := lastVariable(c, v.Name); last.Value != v.Value {
			return "no longer has our " + v.Name
		}
	}

	if f.Record.Version == (V1{}) {
		return f.gapInOwnVariables(c, want.Mounts[0].MountPath)
	}
	return f.gapInOwnMounts(c)
}

// gapInOwnVariables is for NVCF's wiring, whose store is at dir.
func (f Found) gapInOwnVariables(c pod.Container, dir string) string {
	leadsToUs := func(name string) bool {
		v, _ := lastVariable(c, name)
		return subpath.IsWithin(v.Value, dir)
	}
	switch {
	case !leadsToUs(clientenv.Stargate):
		return "has a " + clientenv.Stargate + " of its own"
	case f.Record.Settings.Store && !leadsToUs(clientenv.CertFile):
		return "has an " + clientenv.CertFile + " of its own, so common clients do not see the CAs"
	}
	return ""
}

// gapInOwnMounts is for the additive wiring. A step reports on the mounts that it was told of.
func (f Found) gapInOwnMounts(c pod.Container) string {
	c.VolumeMounts = without(c.VolumeMounts, isOurMount)
	if dir := f.chosenSettings().mountOverSystemBundle(c); dir != "" {
		return fmt.Sprintf("has a mount of its own at %q, over the system's bundle", dir)
	}
	step, _ := f.Pod.Spec.InitContainer(StepName(c.Name))
	for _, dir := range ownPaths(c) {
		isKnownToStep := slices.Contains(step.Args, MountedFlag+dir) || slices.Contains(step.Args, MountedFileFlag+dir)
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

// chosenSettings returns those of the record, after the Pod's own choices.
func (f Found) chosenSettings() Settings {
	t := target{Request: f.Record.Request(), pod: f.Pod}
	t.Admission = true // A wrong choice is then passed over.
	t, _ = t.withChoices(new(Notes))
	return t.Settings
}

// A Detour is a container's own variable that may lead its clients away from the CAs.
type Detour struct {
	Container, Variable string
	// IsSeenByStep is whether the step has the same value, so that its receipt tells.
	IsSeenByStep bool
}

// Detours returns those of a Pod with the additive wiring.
func (f Found) Detours() (detours []Detour) {
	if f.Record.Version != (V4{}) {
		return nil
	}
	settings := f.chosenSettings()
	for _, name := range f.Record.Additions.Names() {
		c, _ := f.Pod.Spec.Container(name)
		step, _ := f.Pod.Spec.InitContainer(StepName(name))
		for _, own := range settings.variablesNamingOtherRoots(c) {
			inStep, _ := lastVariable(step, own.Name)
			detours = append(detours, Detour{Container: name, Variable: own.Name, IsSeenByStep: isSeenByStep(own) && inStep.Value == own.Value})
		}
	}
	return detours
}

// DistrustedBy returns the certificates that a step takes out of its container's stores.
func DistrustedBy(step pod.Container) (sums []trustbundle.Fingerprint) {
	for _, text := range step.FlagValues(distrustFlag) {
		if sum, err := trustbundle.ParseFingerprint(text); err == nil {
			sums = append(sums, sum)
		}
	}
	return sums
}

// Declined returns the variables that the settings or the Pod leave out on purpose.
func (f Found) Declined() []string {
	return slices.Concat(f.Record.Settings.WithoutEnv, listIn(f.Pod, WithoutEnvAnnotation))
}

func hasMount(c pod.Container, m pod.Mount) bool {
	return slices.ContainsFunc(c.VolumeMounts, Addition{Mounts: []pod.Mount{m}}.HasMount)
}

func hidesAFileOf(own []pod.Mount, ours pod.Mount) bool {
	return slices.ContainsFunc(own, func(m pod.Mount) bool {
		return subpath.IsWithin(path.Join("/", m.MountPath), ours.MountPath)
	})
}

// lastVariable returns the one that counts, of those with a name.
func lastVariable(c pod.Container, name string) (pod.EnvVar, bool) {
	for _, v := range slices.Backward(c.Env) {
		if v.Name == name {
			return v, true
		}
	}
	return pod.EnvVar{}, false
}

func (f Found) gapInStep(want Step) string {
	existing, ok := f.Pod.Spec.InitContainer(want.Name)
	order := pod.Names(f.Pod.Spec.InitContainers)
	mustFollow := func(name string) bool { return slices.Contains(want.Precedes, name) }
	hasLostItsPins := len(PinsOf(want.Container)) > 0 && len(PinsOf(existing)) == 0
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
	isOurs := Addition{Mounts: want.VolumeMounts}.HasMount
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
		isPin := word == pinFlag || i > 0 && all[i-1] == pinFlag
		flag, _, _ := strings.Cut(word, "=")
		if !isPin && !slices.Contains([]string{MountedFlag, MountedFileFlag, WithoutEnvFlag}, flag+"=") {
			words = append(words, word)
		}
	}
	slices.Sort(words)
	return words
}
