package manifest

import (
	"bytes"
	"fmt"
	"slices"
	"strings"

	"github.com/trustbundle/installer/internal/kube/yamldoc"
	"github.com/trustbundle/installer/internal/wiring"
)

// A survey is all that the plan needs to know of a manifest.
type survey struct {
	// objects are in the manifest's order.
	objects []*facts
	// sources are its ConfigMaps and Secrets. Of two with one ID, the later counts.
	sources map[objectID]*facts
	// namesakes lists those sources by their ID without its namespace, in order.
	namesakes map[objectID][]*facts
	// isFromHelm is whether Helm has rendered it.
	isFromHelm bool
}

// facts are what is kept of one object.
type facts struct {
	id objectID
	// part is the index of the part that it is in.
	part int
	// place starts each message about it.
	place string

	// keys are those of a ConfigMap or a Secret. Only certificates have their value.
	keys map[string]string
	// isMarked is whether it has our annotation.
	isMarked bool

	templates []template
	// strays are the containers that are in none of its templates.
	strays []stray
	// configMaps names those that it uses in any other way than as our trust source.
	configMaps []string
	// timing says why it would run without a ConfigMap of the manifest, or is "".
	timing    string
	isKnative bool
}

// A template is what is kept of a Pod or a Pod template.
type template struct {
	json  []byte
	steps []string // from the object to it
	path  PodPath

	isMarked   bool
	containers []string
	// trustConfigMap names the ConfigMap in its volume of CAs, and trustKeys the
	// keys that it takes from that.
	trustConfigMap string
	trustKeys      []string
}

type stray struct {
	name     string
	hasImage bool
}

func takeSurvey(parts []yamldoc.Part, podPaths []PodPath) (survey, error) {
	byPart := make([][]*facts, len(parts))
	err := inParallel(len(parts), func(i int) error {
		d, err := parts[i].Parse()
		if err != nil {
			return err
		}
		for o := range Objects(d.Root, parts[i].List()) {
			f := factsOf(o, podPaths)
			f.part = i
			f.place = fmt.Sprintf("%s:%d: %s %q", parts[i].Name(), d.LineOf(o.Node), o.Kind, o.Name())
			byPart[i] = append(byPart[i], f)
		}
		return nil
	})
	if err != nil {
		return survey{}, err
	}

	s := survey{objects: slices.Concat(byPart...), sources: map[objectID]*facts{}, namesakes: map[objectID][]*facts{}}
	for _, f := range s.objects {
		if f.keys != nil {
			s.sources[f.id] = f
			s.namesakes[f.id.anywhere()] = append(s.namesakes[f.id.anywhere()], f)
		}
	}
	s.isFromHelm = slices.ContainsFunc(parts, func(p yamldoc.Part) bool {
		return p.Contains("# Source: ") || p.Contains("postrenderer.helm.sh/")
	})
	return s, nil
}

// keysOf returns the keys of the ConfigMap or Secret that a reference may mean.
// Where one of the two names no namespace, that is the first of the right name.
func (s survey) keysOf(id objectID) map[string]string {
	if exact := s.sources[id]; exact != nil {
		return exact.keys
	}
	for _, other := range s.namesakes[id.anywhere()] {
		if other.id.namespace == "" || id.namespace == "" {
			return other.keys
		}
	}
	return nil
}

func factsOf(o Object, podPaths []PodPath) *facts {
	f := &facts{id: o.id(), isMarked: isMarked(o.Node)}
	if o.Kind == kindConfigMap || o.Kind == kindSecret {
		f.keys = keysIn(o)
	}
	if o.Kind == kindConfigMap {
		return f
	}

	rest := yamldoc.Set(o.Node, []string{"status"}, nil)
	var trustVolumes []node
	for _, t := range o.Templates(podPaths...) {
		f.templates = append(f.templates, templateOf(t))
		trustVolumes = append(trustVolumes, trustVolume(t.Node))
		rest = yamldoc.Set(rest, t.steps, yamldoc.Mapping())
	}
	f.strays = straysIn(rest)
	f.configMaps = configMapsIn(o.Node, trustVolumes)
	f.timing = timingOf(o)
	f.isKnative = strings.HasPrefix(yamldoc.Text(yamldoc.Get(o.Node, "apiVersion")), "serving.knative.dev/")
	return f
}

func (f *facts) hasContainer(name string) bool {
	inTemplate := slices.ContainsFunc(f.templates, func(t template) bool { return slices.Contains(t.containers, name) })
	return inTemplate || slices.ContainsFunc(f.strays, func(s stray) bool { return s.name == name })
}

func isMarked(n node) bool {
	return yamldoc.Get(n, "metadata", "annotations", wiring.Annotation) != nil
}

func keysIn(o Object) map[string]string {
	keys := map[string]string{}
	for _, field := range []string{"data", "stringData"} {
		for _, p := range yamldoc.Pairs(yamldoc.Get(o.Node, field)) {
			value := yamldoc.Text(p.Value)
			if o.Kind != kindConfigMap || !strings.Contains(value, "BEGIN CERTIFICATE") {
				value = ""
			}
			keys[yamldoc.Text(p.Key)] = value
		}
	}
	return keys
}

func templateOf(found Template) template {
	configMap := yamldoc.Get(trustVolume(found.Node), "configMap")
	t := template{
		json:           bytes.Clone(yamldoc.JSON(found.Node)), // The copy has no spare room.
		steps:          found.steps,
		path:           found.path,
		isMarked:       isMarked(found.Node),
		trustConfigMap: nameIn(configMap),
	}
	for _, c := range containersOf(found.Node) {
		t.containers = append(t.containers, nameIn(c))
	}
	for _, item := range yamldoc.Items(yamldoc.Get(configMap, "items")) {
		t.trustKeys = append(t.trustKeys, yamldoc.Text(yamldoc.Get(item, "key")))
	}
	return t
}

func trustVolume(pod node) node {
	for _, volume := range yamldoc.Items(yamldoc.Get(pod, "spec", "volumes")) {
		if nameIn(volume) == wiring.TrustVolume {
			return volume
		}
	}
	return nil
}

// straysIn looks in what is left of an object without its Pod templates.
func straysIn(rest node) (strays []stray) {
	walk(rest, func(key string, value node) {
		var containers []node
		switch key {
		case "containers", "initContainers", "steps", "sidecars": // The last two are Tekton's.
			containers = yamldoc.Items(value)
		case "container", "script": // These are Argo Workflows'.
			containers = []node{value}
		}
		for _, c := range containers {
			strays = append(strays, stray{name: nameIn(c), hasImage: yamldoc.Get(c, "image") != nil})
		}
	})
	return strays
}

func configMapsIn(object node, trustVolumes []node) (names []string) {
	walk(object, func(key string, value node) {
		if key != "configMap" && key != "configMapRef" && key != "configMapKeyRef" {
			return
		}
		isTrustSource := slices.ContainsFunc(trustVolumes, func(volume node) bool { return yamldoc.Get(volume, key) == value })
		if !isTrustSource {
			names = append(names, nameIn(value))
		}
	})
	return names
}

func timingOf(o Object) string {
	helm, argo := o.annotation("helm.sh/hook"), o.annotation("argocd.argoproj.io/hook")
	isEarlyForHelm := slices.ContainsFunc([]string{"pre-install", "pre-upgrade", "pre-rollback"}, func(hook string) bool {
		return strings.Contains(helm, hook)
	})
	isInEarlyWave := strings.HasPrefix(strings.TrimSpace(o.annotation("argocd.argoproj.io/sync-wave")), "-")
	switch {
	case isEarlyForHelm || strings.Contains(argo, "PreSync"):
		return "this hook runs before its ConfigMap exists or is updated"
	case strings.Contains(helm, "post-delete") || strings.Contains(argo, "PostDelete"):
		return "this hook runs after its ConfigMap is deleted"
	case isInEarlyWave:
		return "its sync wave comes before its ConfigMap exists or is updated"
	}
	return ""
}
