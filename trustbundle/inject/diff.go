package inject

import (
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/trustbundle/installer/internal/kube/record"
	"github.com/trustbundle/installer/internal/pod"
)

const initContainers = "/spec/initContainers"

func itemPath(list string, i int) string { return list + "/" + strconv.Itoa(i) }

// diff returns the patch from the wiring that the Pod has to the one it should
// have. The init containers are moved last, so that earlier indexes hold.
func (pl *planner) diff(want wiring) Patch {
	patch, spec := Patch{}, pl.pod.Spec
	containers := func(list string, all []pod.Container) {
		for i, c := range all {
			at := itemPath(list, i)
			diffList(&patch, at+"/env", c.Env, want.env[c.Name], func(v pod.EnvVar) bool { return pl.existing.OwnsEnv(c, v) })
			diffList(&patch, at+"/volumeMounts", c.VolumeMounts, want.mounts[c.Name], func(m pod.Mount) bool { return pl.existing.OwnsMount(c, m) })
		}
	}
	containers("/spec/containers", spec.Containers)
	containers(initContainers, spec.InitContainers)
	pl.diffInstallers(&patch, want)
	diffList(&patch, "/spec/volumes", spec.Volumes, want.volumes, pl.existing.OwnsVolume)
	diffList(&patch, "/spec/imagePullSecrets", spec.ImagePullSecrets, want.pullSecrets, pl.existing.OwnsPullSecret)
	pl.diffAnnotations(&patch, want)
	return patch
}

// diffList makes the items of have that are ours into want, and leaves the rest
// where they are.
func diffList[T interface{ Key() string }](patch *Patch, list string, have, want []T, ours func(T) bool) {
	if !slices.ContainsFunc(have, func(item T) bool { return !ours(item) }) {
		switch {
		case len(have) == 0 && len(want) > 0:
			patch.push(opAdd, list, toJSON(want))
			return
		case len(have) > 0 && len(want) == 0:
			patch.push(opRemove, list, nil)
			return
		}
	}
	// Ours stay in place for as long as they come in the order wanted.
	var stale []string
	for i, item := range have {
		switch {
		case !ours(item):
		case len(want) == 0 || want[0].Key() != item.Key():
			stale = append(stale, itemPath(list, i))
		default:
			if !sameJSON(item, want[0]) {
				patch.push(opReplace, itemPath(list, i), toJSON(want[0]))
			}
			want = want[1:]
		}
	}
	for _, at := range slices.Backward(stale) {
		patch.push(opRemove, at, nil)
	}
	for _, item := range want {
		patch.push(opAdd, list+"/-", toJSON(item))
	}
}

// diffInstallers puts the installers after the other init containers, but before
// the first one that is served. With all containers served, they go first.
func (pl *planner) diffInstallers(patch *Patch, want wiring) {
	have := pl.pod.Spec.InitContainers
	installers, upToDate := pl.compareInstallers(want.installers)
	if pl.installersCanStay(want) {
		for i, c := range have {
			j := slices.Index(want.record.Installers, c.Name)
			if j >= 0 && !upToDate[j] {
				patch.push(opReplace, itemPath(initContainers, i), toJSON(installers[j]))
			}
		}
		return
	}

	others := slices.DeleteFunc(slices.Clone(have), pl.existing.OwnsContainer)
	switch {
	case len(others) == 0 && len(installers) > 0:
		patch.push(opAdd, initContainers, toJSON(installers))
		return
	case len(others) == 0 && len(have) > 0:
		patch.push(opRemove, initContainers, nil)
		return
	}
	for i, c := range slices.Backward(have) {
		if pl.existing.OwnsContainer(c) {
			patch.push(opRemove, itemPath(initContainers, i), nil)
		}
	}
	first := slices.IndexFunc(others, func(c pod.Container) bool { return pl.settings.AllContainers || want.record.Serves(c.Name) })
	for i, c := range installers {
		if first < 0 {
			patch.push(opAdd, initContainers+"/-", toJSON(c))
		} else {
			patch.push(opAdd, itemPath(initContainers, first+i), toJSON(c))
		}
	}
}

// compareInstallers returns the installers to write, and which the Pod has already.
func (pl *planner) compareInstallers(want []pod.Container) (installers []pod.Container, upToDate []bool) {
	installers, upToDate = slices.Clone(want), make([]bool, len(want))
	for i, c := range want {
		existing, ok := pl.pod.Spec.InitContainer(c.Name)
		if !ok {
			continue
		}
		edited := pl.withHarmlessEdits(c, existing)
		upToDate[i] = sameJSON(edited, existing)
		if pl.admission {
			installers[i] = edited
		}
		if pl.hasGained(existing, c) {
			pl.warn(WarnInstallerAltered, fmt.Sprintf("container %q was given privileges or a mount that the installer must not have, and is replaced", c.Name))
		}
	}
	return installers, upToDate
}

// installersCanStay reports whether the Pod has the installers that it needs, for
// the same containers and ahead of them.
func (pl *planner) installersCanStay(want wiring) bool {
	var ahead []string
	for _, c := range pl.pod.Spec.InitContainers {
		if want.record.Serves(c.Name) {
			break
		}
		if pl.existing.OwnsContainer(c) {
			ahead = append(ahead, c.Name)
		}
	}
	isNew := func(s record.Served) bool { return !pl.existing.Serves(s.Name) }
	sameServed := len(want.record.Containers) == len(pl.existing.Containers) && !slices.ContainsFunc(want.record.Containers, isNew)
	sameScope := pl.existing.Settings.AllContainers == pl.settings.AllContainers
	return sameServed && sameScope && slices.Equal(ahead, want.record.Installers) && slices.Equal(ahead, pl.existing.Installers)
}

func (pl *planner) diffAnnotations(patch *Patch, want wiring) {
	const annotations = "/metadata/annotations"
	have := pl.pod.Meta().Annotations
	wanted := map[string]string{}
	if want.record.Exists() {
		wanted[Annotation] = want.record.String()
	}
	keys := []string{Annotation}
	if want.inlineCAs != "" {
		wanted[record.CAAnnotation] = want.inlineCAs
	}
	if want.inlineCAs != "" || pl.existing.Settings.Source.Kind == record.Inline && have.Has(record.CAAnnotation) {
		keys = append(keys, record.CAAnnotation)
	}

	switch {
	case pl.pod.Metadata == nil:
		patch.push(opAdd, "/metadata", toJSON(map[string]map[string]string{"annotations": wanted}))
	case len(have) == 0:
		patch.push(opAdd, annotations, toJSON(wanted))
	case len(wanted) == 0 && len(have) == len(keys) && pl.hasOnlyAnnotations():
		patch.push(opRemove, "/metadata", nil)
	case len(wanted) == 0 && len(have) == len(keys):
		patch.push(opRemove, annotations, nil)
	default:
		for _, key := range keys {
			at := annotations + "/" + strings.ReplaceAll(key, "/", "~1")
			switch value := wanted[key]; {
			case value == "":
				patch.push(opRemove, at, nil)
			case value != have.Get(key):
				patch.push(opAdd, at, toJSON(value))
			}
		}
	}
}

func (pl *planner) hasOnlyAnnotations() bool {
	var p struct {
		Metadata map[string]json.RawMessage `json:"metadata"`
	}
	return json.Unmarshal(pl.podJSON, &p) == nil && len(p.Metadata) == 1
}
