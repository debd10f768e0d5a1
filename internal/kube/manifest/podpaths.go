package manifest

import (
	"errors"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/trustbundle/installer/internal/kube/yamldoc"
)

// A PodPath says where objects of a kind keep Pod templates. Path has keys with
// dots between them; "[]" after a key stands for each item of a list, and "*" for
// each key of a mapping.
type PodPath struct{ Kind, Path string }

var podPathSyntax = regexp.MustCompile(`^(\w+)=\.?((?:[^.\[\]]+(?:\[\])*\.)*[^.\[\]]+(?:\[\])*)$`)

// ParsePodPath reads KIND=PATH.
func ParsePodPath(text string) (PodPath, error) {
	parts := podPathSyntax.FindStringSubmatch(text)
	if parts == nil {
		return PodPath{}, errors.New("want a kind and the path to a Pod template, such as Workflow=spec.steps[].template")
	}
	return PodPath{parts[1], parts[2]}, nil
}

func (p PodPath) String() string { return p.Kind + "=" + p.Path }

func knownPaths(kind string) []string {
	ray := func(cluster string) []string {
		return []string{cluster + ".headGroupSpec.template", cluster + ".workerGroupSpecs[].template"}
	}
	const replicatedJobs = "spec.replicatedJobs[].template.spec.template"
	switch kind {
	case "Pod":
		return []string{""}
	case "PodTemplate":
		return []string{"template"}
	case "CronJob":
		return []string{"spec.jobTemplate.spec.template"}
	case "LeaderWorkerSet":
		return []string{"spec.leaderWorkerTemplate.leaderTemplate", "spec.leaderWorkerTemplate.workerTemplate"}
	case "RayCluster":
		return ray("spec")
	case "RayJob":
		return append(ray("spec.rayClusterSpec"), "spec.submitterPodTemplate")
	case "RayCronJob":
		return append(ray("spec.jobTemplate.rayClusterSpec"), "spec.jobTemplate.submitterPodTemplate")
	case "RayService":
		return ray("spec.rayClusterConfig")
	case "JobSet":
		return []string{replicatedJobs}
	case "TrainingRuntime", "ClusterTrainingRuntime":
		return []string{"spec.template." + replicatedJobs}
	case "PyTorchJob", "TFJob", "MPIJob", "PaddleJob", "MXJob", "JAXJob":
		return []string{"spec." + strings.ToLower(strings.TrimSuffix(kind, "Job")) + "ReplicaSpecs.*.template"}
	case "XGBoostJob":
		return []string{"spec.xgbReplicaSpecs.*.template"}
	}
	return []string{"spec.template"}
}

// A Template is a Pod or a Pod template in an object.
type Template struct {
	Node  yamldoc.Node
	steps []string // from the object to it
	path  PodPath
}

// Templates returns those in the places that are known for the object's kind,
// and in more.
func (o Object) Templates(more ...PodPath) (found []Template) {
	paths := slices.DeleteFunc(slices.Clone(more), func(p PodPath) bool { return p.Kind != o.Kind })
	for _, path := range knownPaths(o.Kind) {
		paths = append(paths, PodPath{o.Kind, path})
	}
	for _, p := range paths {
		pattern := strings.FieldsFunc(strings.ReplaceAll(p.Path, "[]", ".[]"), func(r rune) bool { return r == '.' })
		match(o.Node, pattern, nil, func(n node, steps []string) {
			isNew := !slices.ContainsFunc(found, func(t Template) bool { return slices.Equal(t.steps, steps) })
			if isNew && yamldoc.IsSequence(yamldoc.Get(n, "spec", "containers")) {
				found = append(found, Template{n, slices.Clone(steps), p})
			}
		})
	}
	return found
}

func match(n node, pattern, steps []string, found func(node, []string)) {
	switch {
	case n == nil:
	case len(pattern) == 0:
		found(n, steps)
	case pattern[0] == "[]":
		for i, item := range yamldoc.Items(n) {
			match(item, pattern[1:], append(steps, strconv.Itoa(i)), found)
		}
	case pattern[0] == "*":
		for _, p := range yamldoc.Pairs(n) {
			match(p.Value, pattern[1:], append(steps, yamldoc.Text(p.Key)), found)
		}
	default:
		match(yamldoc.Get(n, pattern[0]), pattern[1:], append(steps, pattern[0]), found)
	}
}

// containersOf returns a Pod's init containers and then its others.
func containersOf(pod node) []node {
	return slices.Concat(
		yamldoc.Items(yamldoc.Get(pod, "spec", "initContainers")),
		yamldoc.Items(yamldoc.Get(pod, "spec", "containers")),
	)
}

func nameIn(n node) string { return yamldoc.Text(yamldoc.Get(n, "name")) }
