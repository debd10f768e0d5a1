package manifest

import (
	"strings"

	"github.com/trustbundle/installer/internal/kube/yamldoc"
	"github.com/trustbundle/installer/trustbundle/inject"
)

// podPaths returns where an object of a kind keeps its Pods or Pod templates.
func podPaths(kind string) [][]string {
	switch kind {
	case "Pod":
		return [][]string{{}}
	case "PodTemplate":
		return [][]string{{"template"}}
	case "CronJob":
		return [][]string{{"spec", "jobTemplate", "spec", "template"}}
	case "LeaderWorkerSet":
		return [][]string{{"spec", "leaderWorkerTemplate", "leaderTemplate"}, {"spec", "leaderWorkerTemplate", "workerTemplate"}}
	}
	return [][]string{{"spec", "template"}}
}

// A wirer makes the first pass over a manifest's objects.
type wirer struct {
	injector   *inject.Injector
	configMaps *configMaps
	matched    int
}

func (w *wirer) object(object node, kind string) (node, error) {
	namespace, served := namespaceOf(object), false
	for _, path := range podPaths(kind) {
		pod := yamldoc.Get(object, path...)
		if !yamldoc.IsSequence(yamldoc.Get(pod, "spec", "containers")) {
			continue
		}
		podJSON := yamldoc.JSON(pod)
		patch, err := w.injector.Patch(podJSON)
		if err != nil {
			return object, err
		}
		if serves := w.injector.Serves(podJSON); serves || len(patch) > 0 {
			served = served || serves
			w.matched++
		}
		wired := apply(pod, patch)
		w.configMaps.notePod(namespace, pod, wired)
		object = yamldoc.Set(object, path, wired)
	}
	w.configMaps.noteObject(object, kind, served)
	return object, nil
}

func apply(pod node, patch inject.Patch) node {
	for _, op := range patch {
		path := strings.Split(op.Path, "/")[1:]
		for i, step := range path {
			path[i] = strings.ReplaceAll(step, "~1", "/")
		}
		edit := yamldoc.Set
		if op.Op == "add" {
			edit = yamldoc.Insert
		}
		pod = edit(pod, path, yamldoc.FromJSON(op.Value))
	}
	return pod
}
