package wiring

import (
	"bytes"
	"encoding/json"
	"slices"
	"strconv"
	"strings"

	"github.com/trustbundle/installer/internal/wiring/pod"
)

// An Operation is one step of a JSON Patch.
type Operation struct {
	Op    string          `json:"op"`
	Path  string          `json:"path"`
	Value json.RawMessage `json:"value,omitempty"`
}

// The values of [Operation.Op].
const (
	OpAdd     = "add"
	OpRemove  = "remove"
	OpReplace = "replace"
)

type patch []Operation

func (p *patch) add(path string, value json.RawMessage) {
	*p = append(*p, Operation{Op: OpAdd, Path: path, Value: value})
}

func (p *patch) replace(path string, value json.RawMessage) {
	*p = append(*p, Operation{Op: OpReplace, Path: path, Value: value})
}

func (p *patch) remove(path string) {
	*p = append(*p, Operation{Op: OpRemove, Path: path})
}

// The places in a Pod, as JSON Pointers.
const (
	containersPath     = "/spec/containers"
	initContainersPath = "/spec/initContainers"
	annotationsPath    = "/metadata/annotations"
)

func itemPath(list string, i int) string { return list + "/" + strconv.Itoa(i) }

// PatchTo compares the Pod with a wiring. It returns the operations that give the
// Pod that wiring and change nothing of the user's, or none if the Pod has it.
//
// In admission, a step that is written again keeps the edits of other plugins.
func (f Found) PatchTo(want Wiring, admission bool) []Operation {
	var p patch
	spec := f.Pod.Spec
	// The steps are moved after the containers are edited, so that the indexes hold.
	f.compareContainers(&p, containersPath, spec.Containers, want)
	f.compareContainers(&p, initContainersPath, spec.InitContainers, want)
	if f.stepsCanStay(want) {
		f.updateSteps(&p, want, admission)
	} else {
		f.placeSteps(&p, want, admission)
	}
	compareList(&p, "/spec/volumes", spec.Volumes, want.Volumes, f.Record.ownsVolume)
	compareList(&p, "/spec/imagePullSecrets", spec.ImagePullSecrets, want.PullSecrets, f.Record.ownsPullSecret)
	f.compareAnnotations(&p, want)
	return p
}

func (f Found) compareContainers(p *patch, list string, containers []pod.Container, want Wiring) {
	for i, c := range containers {
		has, wants := f.Record.Additions.Of(c.Name), want.Additions.Of(c.Name)
		isOurs := func(v pod.EnvVar) bool { return has.HasEnv(v) || wants.HasEnv(v) }
		compareList(p, itemPath(list, i)+"/env", c.Env, wants.Env, isOurs)
		compareList(p, itemPath(list, i)+"/volumeMounts", c.VolumeMounts, wants.Mounts, has.HasMount)
	}
}

// compareList makes those items of have that are ours into want, and leaves the
// rest where they are.
func compareList[T interface{ Key() string }](p *patch, list string, have, want []T, isOurs func(T) bool) {
	if len(have) == 0 {
		if len(want) > 0 {
			p.add(list, toJSON(want))
		}
		return
	}
	if len(want) == 0 && len(without(have, isOurs)) == 0 {
		p.remove(list)
		return
	}

	// Ours stay in place for as long as they come in the order wanted.
	var stale []int
	for i, item := range have {
		if !isOurs(item) {
			continue
		}
		if len(want) == 0 || want[0].Key() != item.Key() {
			stale = append(stale, i)
			continue
		}
		if !SameJSON(item, want[0]) {
			p.replace(itemPath(list, i), toJSON(want[0]))
		}
		want = want[1:]
	}
	for _, i := range slices.Backward(stale) {
		p.remove(itemPath(list, i))
	}
	for _, item := range want {
		p.add(list+"/-", toJSON(item))
	}
}

// stepsCanStay reports whether the Pod has the steps that it needs, for the same
// containers, and each where it belongs.
func (f Found) stepsCanStay(want Wiring) bool {
	if !sameSet(f.Record.Additions.Names(), want.Additions.Names()) || !sameSet(f.Record.Steps, want.stepNames()) {
		return false
	}
	have := f.Pod.Spec.InitContainers
	order := pod.Names(have)
	wantedIndexes := want.stepIndexes(without(have, f.Record.ownsStep))
	for i, step := range want.Steps {
		at := slices.Index(order, step.Name)
		mustFollow := func(name string) bool { return slices.Contains(step.Precedes, name) }
		// One that has its container's envFrom must also follow whatever may make those sources.
		if at < 0 || slices.ContainsFunc(order[:at], mustFollow) || step.Follows && at != wantedIndexes[i] {
			return false
		}
	}
	return true
}

// stepIndexes returns where each step goes among a Pod's own init containers: just before
// the first that it precedes, or else at the end.
func (w Wiring) stepIndexes(others []pod.Container) (indexes []int) {
	for i, step := range w.Steps {
		next := slices.IndexFunc(others, func(c pod.Container) bool { return slices.Contains(step.Precedes, c.Name) })
		if next < 0 {
			next = len(others)
		}
		indexes = append(indexes, next+i)
	}
	return indexes
}

func sameSet(a, b []string) bool {
	return slices.Equal(slices.Sorted(slices.Values(a)), slices.Sorted(slices.Values(b)))
}

// updateSteps replaces each step that differs, where it stands.
func (f Found) updateSteps(p *patch, want Wiring, admission bool) {
	names := want.stepNames()
	for i, existing := range f.Pod.Spec.InitContainers {
		j := slices.Index(names, existing.Name)
		if j < 0 {
			continue
		}
		step := want.Steps[j]
		if !SameJSON(f.withHarmlessEdits(step), existing) {
			p.replace(itemPath(initContainersPath, i), toJSON(f.toWrite(step, admission)))
		}
	}
}

// placeSteps takes out the steps that the Pod has, and puts in those that it needs.
func (f Found) placeSteps(p *patch, want Wiring, admission bool) {
	var steps []pod.Container
	for _, step := range want.Steps {
		steps = append(steps, f.toWrite(step, admission))
	}
	have := f.Pod.Spec.InitContainers
	others := without(have, f.Record.ownsStep)
	switch {
	case len(others) == 0 && len(steps) > 0:
		p.add(initContainersPath, toJSON(steps))
		return
	case len(others) == 0 && len(have) > 0:
		p.remove(initContainersPath)
		return
	}

	for i, c := range slices.Backward(have) {
		if f.Record.ownsStep(c) {
			p.remove(itemPath(initContainersPath, i))
		}
	}
	for i, index := range want.stepIndexes(others) {
		if isLast := index == len(others)+i; isLast {
			p.add(initContainersPath+"/-", toJSON(steps[i]))
		} else {
			p.add(itemPath(initContainersPath, index), toJSON(steps[i]))
		}
	}
}

func (f Found) toWrite(step Step, admission bool) pod.Container {
	if admission {
		return f.withHarmlessEdits(step)
	}
	return step.Container
}

func (f Found) compareAnnotations(p *patch, want Wiring) {
	have := f.Pod.Meta().Annotations
	ourKeys := append([]string{Annotation}, f.Record.Annotations...)
	wanted := map[string]string{}
	if want.Record != "" {
		wanted[Annotation] = want.Record
	}
	if want.DefaultContainer != "" {
		wanted[DefaultContainerAnnotation] = want.DefaultContainer
		ourKeys = slices.Compact(append(ourKeys, DefaultContainerAnnotation))
	}

	noneIsLeft := len(wanted) == 0 && len(have) == len(ourKeys)
	switch {
	case f.Pod.Metadata == nil:
		p.add("/metadata", toJSON(map[string]map[string]string{"annotations": wanted}))
	case len(have) == 0:
		p.add(annotationsPath, toJSON(wanted))
	case noneIsLeft && f.Pod.MetadataHasOneField():
		p.remove("/metadata")
	case noneIsLeft:
		p.remove(annotationsPath)
	default:
		for _, key := range ourKeys {
			at := annotationsPath + "/" + strings.ReplaceAll(key, "/", "~1")
			if wanted[key] == "" {
				p.remove(at)
			} else if wanted[key] != have.Get(key) {
				p.add(at, toJSON(wanted[key]))
			}
		}
	}
}

// toJSON is for records and the parts of a Pod, which always encode.
func toJSON[T any](v T) json.RawMessage {
	data, _ := json.Marshal(v)
	return data
}

// SameJSON reports whether the API server would store two values alike.
func SameJSON[T any](a, b T) bool { return bytes.Equal(toJSON(a), toJSON(b)) }
