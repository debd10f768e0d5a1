package wiring

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/trustbundle/installer/internal/files/subpath"
	"github.com/trustbundle/installer/internal/store/clientenv"
	"github.com/trustbundle/installer/internal/store/distro"
	"github.com/trustbundle/installer/internal/store/truststore"
	"github.com/trustbundle/installer/internal/wiring/pod"
)

// V3 is the additive wiring. Each served container gets a step, which runs the
// installer in that container's own image. The step copies the image's trust
// directories into a volume and adds the CAs, and the container mounts the copies
// in their old places.
//
// Its record is the JSON of a [v3Record]. What is ours shows in the Pod itself: a
// step or a volume by its name, and a variable by its value.
type V3 struct{}

type v3Record struct {
	Version   string   `json:"version"`
	Admission bool     `json:"admission,omitempty"`
	Settings  Settings `json:"settings"`
	// PullSecrets are those that were added. The admission policy writes them itself.
	PullSecrets []string `json:"pullSecrets,omitempty"`
}

func (V3) String() string { return "v3" }
func (V3) heedsPod() bool { return true }

func (v V3) wire(t target, notes *Notes) (Wiring, error) {
	chosen, err := t.withChoices([]choice{
		{MountPathAnnotation, refuseMountPath},
		{WithoutEnvAnnotation, chooseWithoutEnv},
		{WithoutDirAnnotation, chooseWithoutDirs},
		{WithDirAnnotation, chooseWithDirs},
	}, notes)
	if err != nil {
		return Wiring{}, err
	}
	// A later run takes whatever has such a name for ours.
	reserved := v.namesIn(t.pod)
	if err := checkNamesFree(t.pod, append(reserved.Steps, Installer), reserved.Volumes); err != nil {
		return Wiring{}, err
	}
	served, err := chosen.withoutConflicts(chosen.additiveConflict, notes)
	if err != nil || len(served) == 0 {
		return Wiring{}, err
	}

	w := Wiring{StepsGoFirst: true, PullSecrets: t.newPullSecrets()}
	for _, c := range served {
		w.Served = append(w.Served, chosen.additionFor(c, notes))
	}
	w.Steps, err = chosen.additiveSteps(served, w.Served, notes)
	if err != nil {
		return Wiring{}, err
	}
	w.Volumes = inOrderOf(t.found.Pod.Spec.Volumes, chosen.additiveVolumes(served), t.Admission)
	record := v3Record{Version: v.String(), Admission: t.Admission, Settings: t.Settings, PullSecrets: w.pullSecretNames()}
	w.Record = string(toJSON(record))
	return w, checkAnnotationsFit(t.pod, w)
}

func (t target) additiveConflict(c pod.Container) *Conflict {
	if conflict := overlapConflict(c, truststore.OwnDir); conflict != nil {
		conflict.Kind, conflict.Fix = ConflictOwnDir, "move that mount, or exclude the container"
		return conflict
	}
	if len(c.Name) < longestWholeName {
		return nil
	}
	for _, other := range t.pod.Spec.AllContainers() {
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

// additionFor returns the mirrors and the variables of a container.
func (t target) additionFor(c pod.Container, notes *Notes) Addition {
	volume := StepName(c.Name)
	mounts := []pod.Mount{mirrorMount(volume, truststore.OwnDir, true)}
	mirrors := t.freePaths(c, clientenv.Mirrors(t.Settings.WithDirs, t.Settings.WithoutDirs), notes)
	for _, dir := range mirrors {
		mounts = append(mounts, mirrorMount(volume, dir, c.Context().ReadOnlyRootFilesystem))
	}

	ownEnv := without(c.Env, hasAdditiveValue)
	var env []pod.EnvVar
	for _, v := range clientenv.Variables().Choose(clientenv.Additive, t.Settings.WithEnv, t.Settings.WithoutEnv) {
		ours := pod.EnvVar{Name: v.Name, Value: v.OwnValue(truststore.OwnDir)}
		wouldOverride := func(own pod.EnvVar) bool {
			return own.Name == v.Name || own.Name == v.Outranks || v.OverridesJavaStore(own.Name, own.Value)
		}
		if !slices.ContainsFunc(ownEnv, wouldOverride) {
			env = append(env, ours)
		}
	}
	for _, own := range ownEnv {
		matters := namesOtherRoots(own) || clientenv.Variables().Has(own.Name) && own.Name != clientenv.JavaOptions
		if matters && !slices.Contains(t.Settings.WithoutEnv, own.Name) && !leadsToMirror(own, mirrors) {
			notes.warnVariableKept(c, own)
		}
	}
	env = withoutHidingOwnTrust(c, env, notes)

	existing, _ := t.found.Pod.Spec.Container(c.Name)
	return Addition{
		Container: c.Name,
		Env:       inOrderOf(existing.Env, env, t.Admission),
		Mounts:    inOrderOf(existing.VolumeMounts, mounts, t.Admission),
	}
}

func mirrorMount(volume, dir string, readOnly bool) pod.Mount {
	return pod.Mount{Name: volume, MountPath: dir, SubPath: strings.TrimPrefix(dir, "/"), ReadOnly: readOnly}
}

// leadsToMirror reports whether a container's own variable names a store that gains the CAs.
func leadsToMirror(v pod.EnvVar, mirrors []string) bool {
	known := clientenv.Variables().Define(v.Name)
	for _, place := range known.Places(v.Value) {
		isMirrored := slices.Contains(known.Target.SystemPlaces(), place) && slices.Contains(mirrors, distro.UsualDir)
		if isMirrored || subpath.IsWithin(place, truststore.OwnDir) {
			return true
		}
	}
	return false
}

// inOrderOf sorts the wanted items as the Pod has them, so that their order alone changes
// nothing. A manifest that gains an item gets the usual order, as if it were wired afresh.
func inOrderOf[T interface{ Key() string }](have, want []T, admission bool) []T {
	positions := make(map[string]int, len(have))
	for i, item := range have {
		positions[item.Key()] = i + 1
	}
	isNew := func(item T) bool { return positions[item.Key()] == 0 }
	if !admission && slices.ContainsFunc(want, isNew) {
		return want
	}
	positionOf := func(item T) int { return cmp.Or(positions[item.Key()], len(have)+1) }
	slices.SortStableFunc(want, func(a, b T) int { return positionOf(a) - positionOf(b) })
	return want
}

func (t target) additiveVolumes(served []pod.Container) (volumes []pod.Volume) {
	if t.Settings.Source.Kind != Inline {
		volumes = append(volumes, t.Settings.Source.volume())
	}
	volumes = append(volumes, t.programVolume())
	for _, c := range served {
		volumes = append(volumes, inMemory(StepName(c.Name)))
	}
	return volumes
}

func (t target) programVolume() pod.Volume {
	if !t.Settings.ImageVolume {
		return inMemory(ProgramVolume)
	}
	existing, _ := t.found.Pod.Spec.Volume(ProgramVolume)
	if existing.Image != nil && (existing.Image.Reference == t.Settings.Image || t.isAdmittedAgain()) {
		return existing
	}
	return pod.Volume{Name: ProgramVolume, Image: &pod.Image{Reference: t.Settings.Image}}
}

// isAdmittedAgain reports whether admission has given the Pod this very image. A registry
// mirror's webhook may have rewritten it since, and that must stay.
func (t target) isAdmittedAgain() bool {
	old := t.found.Record
	return t.Admission && old.Admission && old.Version == V3{} && old.Settings.Image == t.Settings.Image
}

func (v V3) read(text string, p *pod.Pod) (Record, bool) {
	var stored v3Record
	if json.Unmarshal([]byte(text), &stored) != nil || stored.Version != v.String() {
		return Record{}, false
	}
	r := v.namesIn(p)
	r.Version, r.Admission, r.Settings, r.PullSecrets = v, stored.Admission, stored.Settings, stored.PullSecrets
	for _, c := range p.Spec.AllContainers() {
		if isAdditiveStep(c) {
			r.InlineCAs = cmp.Or(r.InlineCAs, carriedCAs(c))
			continue
		}
		a := Addition{Container: c.Name, Env: only(c.Env, hasAdditiveValue), Mounts: only(c.VolumeMounts, isMirrorMount)}
		if len(a.Env) > 0 || len(a.Mounts) > 0 {
			r.Served = append(r.Served, a)
		}
	}
	return r, true
}

// namesIn returns a record of just the steps and the volumes that have this version's names.
func (V3) namesIn(p *pod.Pod) Record {
	r := Record{Steps: pod.Names(only(p.Spec.AllContainers(), isAdditiveStep))}
	for _, v := range p.Spec.Volumes {
		if v.Name == TrustVolume || v.Name == ProgramVolume || strings.HasPrefix(v.Name, StepPrefix) {
			r.Volumes = append(r.Volumes, v.Name)
		}
	}
	return r
}

func hasAdditiveValue(v pod.EnvVar) bool {
	return strings.HasSuffix(v.Value, v.Name) && v.Value == clientenv.Variables().Define(v.Name).OwnValue(truststore.OwnDir)
}

// isMirrorMount is also true of one that a webhook has copied from another container.
func isMirrorMount(m pod.Mount) bool {
	return strings.HasPrefix(m.Name, StepPrefix) && m.MountPath == "/"+m.SubPath
}

// RecordPrefix returns the start of a wiring's record: the part that is the same in every Pod.
func (v V3) RecordPrefix(r Request) string {
	record := v3Record{Version: v.String(), Admission: r.Admission, Settings: r.Settings}
	return strings.TrimSuffix(string(toJSON(record)), "}")
}
