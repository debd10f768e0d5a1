package wiring

// This file has what the additive wiring gives a container that it is for.

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/trustbundle/installer/internal/files/subpath"
	"github.com/trustbundle/installer/internal/store/clientenv"
	"github.com/trustbundle/installer/internal/store/distro"
	"github.com/trustbundle/installer/internal/store/truststore"
	"github.com/trustbundle/installer/internal/wiring/pod"
)

// DefaultSlots is how many slots a container gets. That many add nothing to a Pod's start
// that can be measured.
const DefaultSlots = 12

// OwnSubPath is where a container's volume has our own store.
const OwnSubPath = "etc/trustbundle"

func (s Settings) slots() int { return cmp.Or(s.Slots, DefaultSlots) }

// extraStorePath returns where the containers also mount our own store, or "". A slot
// already has the CAs in the system's directory.
func (s Settings) extraStorePath() string {
	if s.MountPath == truststore.OwnDir || s.MountPath == distro.UsualDir {
		return ""
	}
	return s.MountPath
}

func (t Target) additiveConflict(c pod.Container) *Conflict {
	if conflict := OverlapConflict(c, truststore.OwnDir); conflict != nil {
		conflict.Kind, conflict.Fix = ConflictOwnDir, "move that mount, or exclude the container"
		return conflict
	}
	if dir := t.Settings.extraStorePath(); dir != "" && !t.Admission {
		if conflict := OverlapConflict(c, dir); conflict != nil {
			return conflict
		}
	}
	if len(c.Name) < longestWholeName {
		return nil
	}
	for _, other := range t.Pod.Spec.AllContainers() {
		if other.Name != c.Name && StepName(other.Name) == StepName(c.Name) {
			return &Conflict{
				Kind:      ConflictName,
				Container: c.Name,
				Reason:    fmt.Sprintf("its name starts and ends like that of %q, so their steps would have one name", other.Name),
				Fix:       "shorten one of the two names",
			}
		}
	}
	return nil
}

func (t Target) additionFor(c pod.Container, notes *Notes) Addition {
	for _, own := range t.Settings.VariablesNamingOtherRoots(c) {
		notes.WarnVariableKept(c, own)
	}
	if dir := t.Settings.MountOverSystemBundle(c); dir != "" {
		notes.warn(WarnOwnTrustKept, fmt.Sprintf("container %q: its own mount at %q hides the system's bundle, "+
			"so a client that ignores SSL_CERT_FILE lacks the private CAs; add them to what it mounts, or mount that elsewhere", c.Name, dir))
	}
	existing, _ := t.found.Pod.Spec.Container(c.Name)
	pathOf := func(m pod.Mount) string { return m.MountPath }
	return Addition{
		Container: c.Name,
		Env:       inOrderOf(existing.Env, t.additiveVariables(c), pod.EnvVar.Key, t.Admission),
		Mounts:    inOrderOf(existing.VolumeMounts, t.additiveMounts(c, notes), pathOf, t.Admission),
	}
}

func (t Target) additiveMounts(c pod.Container, notes *Notes) []pod.Mount {
	volume := StepName(c.Name)
	mounts := []pod.Mount{{Name: volume, MountPath: truststore.OwnDir, SubPath: OwnSubPath, ReadOnly: true}}
	if dir := t.Settings.extraStorePath(); dir != "" {
		if conflict := OverlapConflict(c, dir); conflict != nil {
			notes.warn(WarnMountLeftOut, fmt.Sprintf("%v; it has the store only at %s", conflict, truststore.OwnDir))
		} else {
			mounts = append(mounts, pod.Mount{Name: volume, MountPath: dir, SubPath: OwnSubPath, ReadOnly: true})
		}
	}
	for slot := range t.Settings.slots() {
		mounts = append(mounts, pod.Mount{
			Name:      volume,
			MountPath: truststore.SlotPath(slot),
			SubPath:   truststore.SlotName(slot),
			ReadOnly:  c.Context().ReadOnlyRootFilesystem,
		})
	}
	return mounts
}

// IsOurMount is also true of one that a webhook has copied from another container.
func IsOurMount(m pod.Mount) bool {
	isSlot := m.MountPath == truststore.OwnDir+"/."+m.SubPath
	return strings.HasPrefix(m.Name, StepPrefix) && (isSlot || m.SubPath == OwnSubPath)
}

// additiveVariables leaves out each variable that the container sets itself.
func (t Target) additiveVariables(c pod.Container) (env []pod.EnvVar) {
	with := t.Settings.WithEnv
	if c.Name == Worker {
		with = append(slices.Clip(with), clientenv.Stargate)
	}
	ownEnv := without(c.Env, hasAdditiveValue)
	for _, v := range clientenv.Variables().InOverlay(with, t.Settings.WithoutEnv) {
		if !slices.ContainsFunc(ownEnv, func(own pod.EnvVar) bool { return own.Name == v.Name }) {
			env = append(env, pod.EnvVar{Name: v.Name, Value: v.OwnValue(truststore.OwnDir)})
		}
	}
	return env
}

func hasAdditiveValue(v pod.EnvVar) bool {
	return strings.HasSuffix(v.Value, v.Name) && v.Value == clientenv.Variables().Define(v.Name).OwnValue(truststore.OwnDir)
}

// VariablesNamingOtherRoots returns those of a container's own that name roots which are neither
// the system's nor ours. It passes over those that the settings leave out on purpose.
func (s Settings) VariablesNamingOtherRoots(c pod.Container) []pod.EnvVar {
	return only(c.Env, func(own pod.EnvVar) bool {
		v, isKnown := clientenv.Variables().Lookup(own.Name)
		if !isKnown || v.Target == clientenv.TheDirectory || slices.Contains(s.WithoutEnv, own.Name) {
			return false // Whoever reads a directory of roots also reads the bundle.
		}
		if own.ValueFrom != nil {
			return v.Target != clientenv.TheJavaStore
		}
		isElsewhere := func(place string) bool {
			isOurs := subpath.IsWithin(place, truststore.OwnDir) || s.extraStorePath() != "" && subpath.IsWithin(place, s.MountPath)
			return !isOurs && !slices.Contains(v.Target.SystemPlaces(), place)
		}
		return slices.ContainsFunc(v.Places(own.Value), isElsewhere)
	})
}

// MountOverSystemBundle returns the path of a container's own mount that hides the bundle
// which most clients read, or "". It passes over what the settings leave alone on purpose.
func (s Settings) MountOverSystemBundle(c pod.Container) string {
	holdsBundle := func(dir string) bool { return subpath.IsWithin(distro.UsualBundle, dir) }
	paths := OwnPaths(c)
	if i := slices.IndexFunc(paths, holdsBundle); i >= 0 && !slices.ContainsFunc(s.WithoutDirs, holdsBundle) {
		return paths[i]
	}
	return ""
}
