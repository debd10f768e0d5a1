package inject

import (
	"slices"
	"strconv"
	"strings"
)

// diff returns the patch from the wiring that a Pod had to the one it should
// have. The init containers are moved last, so that earlier indexes hold.
func diff(p *pod, had record, want wiring) Patch {
	patch := Patch{}
	containers := func(list string, all []container) {
		for i, c := range all {
			at := list + "/" + strconv.Itoa(i)
			diffList(&patch, at+"/env", c.Env, want.env[c.Name], func(v envVar) bool { return had.ownsEnv(c, v) })
			diffList(&patch, at+"/volumeMounts", c.VolumeMounts, want.mounts[c.Name], func(m mount) bool { return had.ownsMount(c, m) })
		}
	}
	containers("/spec/containers", p.Spec.Containers)
	containers("/spec/initContainers", p.Spec.InitContainers)
	diffInstaller(&patch, p.Spec.InitContainers, had, want)
	diffList(&patch, "/spec/volumes", p.Spec.Volumes, want.volumes, had.ownsVolume)
	diffList(&patch, "/spec/imagePullSecrets", p.Spec.ImagePullSecrets, want.pullSecrets, had.ownsPullSecret)
	diffRecord(&patch, p, had, want.record)
	return patch
}

// diffList makes the items of have that are ours into want, and leaves the rest
// where they are.
func diffList[T interface{ key() string }](patch *Patch, list string, have, want []T, ours func(T) bool) {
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
		switch at := list + "/" + strconv.Itoa(i); {
		case !ours(item):
		case len(want) == 0 || want[0].key() != item.key():
			stale = append(stale, at)
		default:
			if !sameJSON(item, want[0]) {
				patch.push(opReplace, at, toJSON(want[0]))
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

// diffInstaller puts the installer after the other init containers, but before
// the first one that it serves.
func diffInstaller(patch *Patch, have []container, had record, want wiring) {
	const list = "/spec/initContainers"
	at := func(i int) string { return list + "/" + strconv.Itoa(i) }
	isServed := func(c container) bool { return want.mounts[c.Name] != nil }

	if i := slices.IndexFunc(have, func(c container) bool { return c.Name == installerName }); i >= 0 {
		sameServed := slices.Equal(had.served(), want.record.served())
		switch {
		case want.record.exists() && sameServed && !slices.ContainsFunc(have[:i], isServed):
			if !want.installer.matches(have[i]) {
				patch.push(opReplace, at(i), toJSON(want.installer))
			}
			return
		case len(have) == 1:
			patch.push(opRemove, list, nil)
		default:
			patch.push(opRemove, at(i), nil)
		}
		have = slices.Delete(slices.Clone(have), i, i+1)
	}
	switch first := slices.IndexFunc(have, isServed); {
	case !want.record.exists():
	case len(have) == 0:
		patch.push(opAdd, list, toJSON([]container{want.installer}))
	case first >= 0:
		patch.push(opAdd, at(first), toJSON(want.installer))
	default:
		patch.push(opAdd, list+"/-", toJSON(want.installer))
	}
}

func diffRecord(patch *Patch, p *pod, had, want record) {
	const annotations = "/metadata/annotations"
	at := annotations + "/" + strings.ReplaceAll(Annotation, "/", "~1")
	text := want.String()
	only := map[string]string{Annotation: text}
	switch count := len(p.annotations()); {
	case had.String() == text:
	case !want.exists() && count > 1:
		patch.push(opRemove, at, nil)
	case !want.exists() && len(p.Metadata) > 1:
		patch.push(opRemove, annotations, nil)
	case !want.exists():
		patch.push(opRemove, "/metadata", nil)
	case p.Metadata == nil:
		patch.push(opAdd, "/metadata", toJSON(map[string]map[string]string{"annotations": only}))
	case count == 0:
		patch.push(opAdd, annotations, toJSON(only))
	default:
		patch.push(opAdd, at, toJSON(text))
	}
}
