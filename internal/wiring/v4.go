package wiring

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/trustbundle/installer/internal/wiring/pod"
)

// V4 is the additive wiring. Each wired container gets a step, which runs the installer
// in that container's own image. The step copies the image's trust stores into a volume
// and adds the CAs. The container mounts numbered slots of that volume, and links that
// the step has written lead each mount to the place of its store.
//
// Its record is the JSON of an [additiveRecord]. What is ours shows in the Pod itself: a
// step or a volume by its name, a mount by its volume, and a variable by its value.
type V4 struct{}

type additiveRecord struct {
	Version   string   `json:"version"`
	Admission bool     `json:"admission,omitempty"`
	Settings  Settings `json:"settings"`

	// The rest is what was added, and differs from Pod to Pod. The admission policy
	// writes it itself.
	PullSecrets      []string `json:"pullSecrets,omitempty"`
	DefaultContainer string   `json:"defaultContainer,omitempty"`
}

// String implements [Version].
func (V4) String() string { return "v4" }

// HeedsPod implements [Version].
func (V4) HeedsPod() bool { return true }

// Wire implements [Version].
func (v V4) Wire(t Target, notes *Notes) (Wiring, error) {
	chosen, err := t.withChoices(notes)
	if err != nil {
		return Wiring{}, err
	}
	// A later run takes whatever has such a name for ours.
	reserved := additiveNamesIn(t.Pod)
	if err := CheckNamesFree(t.Pod, append(reserved.Steps, Installer), reserved.Volumes); err != nil {
		return Wiring{}, err
	}
	wired, err := chosen.WithoutConflicts(chosen.additiveConflict, notes)
	if err != nil || len(wired) == 0 {
		return Wiring{}, err
	}
	if err := t.checkWorkerLoadsCAs(wired); err != nil {
		return Wiring{}, err
	}

	w := Wiring{PullSecrets: t.NewPullSecrets(), DefaultContainer: t.defaultContainer()}
	for _, c := range wired {
		w.Additions = append(w.Additions, chosen.additionFor(c, notes))
	}
	w.Steps, err = chosen.additiveSteps(wired, w.Additions, notes)
	if err != nil {
		return Wiring{}, err
	}
	w.Volumes = inOrderOf(t.found.Pod.Spec.Volumes, chosen.additiveVolumes(wired), pod.Volume.Key, t.Admission)
	w.Record = string(toJSON(additiveRecord{
		Version: v.String(), Admission: t.Admission, Settings: t.Settings,
		PullSecrets: w.pullSecretNames(), DefaultContainer: w.DefaultContainer,
	}))
	return w, checkAnnotationsFit(t.Pod, w)
}

// checkWorkerLoadsCAs refuses now what the step of NVCF's worker would refuse at its start.
// In admission that step is left to say so.
func (t Target) checkWorkerLoadsCAs(wired []pod.Container) error {
	if t.Admission || !slices.Contains(pod.Names(wired), Worker) {
		return nil
	}
	return t.CAs.CheckClients(ClientsThatMatter(t.Settings.ForClients, true)...)
}

// defaultContainer returns the one that kubectl picks in the unwired Pod, or "" if the Pod
// names one itself. With init containers and no such name, kubectl prints a note.
func (t Target) defaultContainer() string {
	annotations, containers := t.Pod.Meta().Annotations, pod.Names(t.Pod.Spec.Containers)
	named := annotations.Get(DefaultContainerAnnotation)
	isOurs := slices.Contains(t.found.Record.Annotations, DefaultContainerAnnotation)
	switch {
	case len(containers) == 0, annotations.Has(DefaultContainerAnnotation) && !isOurs:
		return ""
	case isOurs && slices.Contains(containers, named):
		return named // A proxy may have been put first since.
	}
	return containers[0]
}

// inOrderOf sorts the wanted items as the Pod has them, so that their order alone changes
// nothing. A manifest that gains an item gets the usual order, as if it were wired afresh.
func inOrderOf[T any](have, want []T, keyOf func(T) string, admission bool) []T {
	positions := make(map[string]int, len(have))
	for i, item := range have {
		positions[keyOf(item)] = i + 1
	}
	isNew := func(item T) bool { return positions[keyOf(item)] == 0 }
	if !admission && slices.ContainsFunc(want, isNew) {
		return want
	}
	positionOf := func(item T) int { return cmp.Or(positions[keyOf(item)], len(have)+1) }
	slices.SortStableFunc(want, func(a, b T) int { return positionOf(a) - positionOf(b) })
	return want
}

func (t Target) additiveVolumes(wired []pod.Container) (volumes []pod.Volume) {
	if t.Settings.hasSourceVolume() {
		volumes = append(volumes, t.Settings.SourceVolume())
	}
	if len(t.Settings.Others) > 0 {
		volumes = append(volumes, t.Settings.othersVolume())
	}
	volumes = append(volumes, t.programVolume())
	for _, c := range wired {
		volumes = append(volumes, InMemory(StepName(c.Name)))
	}
	return volumes
}

func (t Target) programVolume() pod.Volume {
	if !t.Settings.ImageVolume {
		return InMemory(ProgramVolume)
	}
	existing, _ := t.found.Pod.Spec.Volume(ProgramVolume)
	if existing.Image != nil && (existing.Image.Reference == t.Settings.Image || t.isAdmittedAgain()) {
		return existing
	}
	return pod.Volume{Name: ProgramVolume, Image: &pod.Image{Reference: t.Settings.Image}}
}

// isAdmittedAgain reports whether admission has given the Pod this very image. A registry
// mirror's webhook may have rewritten it since, and that must stay.
func (t Target) isAdmittedAgain() bool {
	old := t.found.Record
	return t.Admission && old.Admission && old.Version == V4{} && old.Settings.Image == t.Settings.Image
}

// MaxAnnotations is the API server's limit on the keys and values of a Pod's annotations.
const MaxAnnotations = 256 << 10

// AnnotationRoom is what is left of that for a record and for the Pod's own annotations.
const AnnotationRoom = MaxAnnotations - len(Annotation) - len(DefaultContainerAnnotation) - longestName

const longestName = 63

func checkAnnotationsFit(p *pod.Pod, w Wiring) error {
	size, annotations := len(w.Record), p.Meta().Annotations
	for key := range annotations {
		if key != Annotation && key != DefaultContainerAnnotation {
			size += len(key) + len(annotations.Get(key))
		}
	}
	if size <= AnnotationRoom {
		return nil
	}
	return &Conflict{
		Kind:   ConflictAnnotation,
		Reason: fmt.Sprintf("the Pod's annotations would have %d bytes, of at most %d", size, AnnotationRoom),
		Fix:    "shorten the other annotations",
	}
}

// Read implements [Version].
func (v V4) Read(text string, p *pod.Pod) (Record, bool) { return readAdditive(v, text, p, IsOurMount) }

func readAdditive(v Version, text string, p *pod.Pod, isOurs func(pod.Mount) bool) (Record, bool) {
	var stored additiveRecord
	if json.Unmarshal([]byte(text), &stored) != nil || stored.Version != v.String() {
		return Record{}, false
	}
	r := additiveNamesIn(p)
	r.Version, r.Admission, r.Settings, r.PullSecrets = v, stored.Admission, stored.Settings, stored.PullSecrets
	if name := stored.DefaultContainer; name != "" && name == p.Meta().Annotations.Get(DefaultContainerAnnotation) {
		r.Annotations = []string{DefaultContainerAnnotation}
	}
	for _, c := range p.Spec.AllContainers() {
		if isAdditiveStep(c) {
			r.InlineCAs = cmp.Or(r.InlineCAs, carriedCAs(c))
			continue
		}
		a := Addition{Container: c.Name, Env: only(c.Env, hasAdditiveValue), Mounts: only(c.VolumeMounts, isOurs)}
		if len(a.Env) > 0 || len(a.Mounts) > 0 {
			r.Additions = append(r.Additions, a)
		}
	}
	return r, true
}

// additiveNamesIn returns a record of just the steps and the volumes that have our names.
func additiveNamesIn(p *pod.Pod) Record {
	r := Record{Steps: pod.Names(only(p.Spec.AllContainers(), isAdditiveStep))}
	for _, v := range p.Spec.Volumes {
		if slices.Contains(SharedVolumes(), v.Name) || strings.HasPrefix(v.Name, StepPrefix) {
			r.Volumes = append(r.Volumes, v.Name)
		}
	}
	return r
}

// RecordPrefix returns the start of a wiring's record: the part that is the same in every Pod.
func (v V4) RecordPrefix(r Request) string {
	record := additiveRecord{Version: v.String(), Admission: r.Admission, Settings: r.Settings}
	return strings.TrimSuffix(string(toJSON(record)), "}")
}
