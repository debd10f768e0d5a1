package manifest

import (
	"bytes"
	"cmp"
	"slices"
	"strings"

	"github.com/trustbundle/installer/internal/kube/yamldoc"
	"github.com/trustbundle/installer/internal/wiring"
	"github.com/trustbundle/installer/trustbundle/inject"
)

// A need is a ConfigMap of our own that a served Pod mounts.
type need struct {
	id       objectID
	injector *inject.Injector
	part     int
}

func (n need) configMap() node { return yamldoc.FromJSON(n.injector.ConfigMap(n.id.namespace)) }

func (v *visitor) noteNeed(injector *inject.Injector, wired node) {
	name := trustConfigMap(wired)
	if name == "" || injector.ConfigMap("") == nil {
		return
	}
	v.needs = append(v.needs, need{configMapID(v.object.Namespace(), name), injector, v.index})
	v.checkHook()
}

func (v *visitor) noteConfigMapsUsed(object node) {
	walk(object, func(key string, value node) {
		if key == "configMap" || key == "configMapRef" || key == "configMapKeyRef" {
			v.usedAfter = append(v.usedAfter, configMapID(v.object.Namespace(), nameIn(value)))
		}
	})
}

// A configMapPlan says which ConfigMaps the manifest is to gain, have rewritten,
// or lose. The nil plan leaves all as they are.
type configMapPlan struct {
	needed  map[objectID]need // by the first Pod to need each
	missing map[objectID]bool
	unused  map[objectID]bool // the wiring has stopped using it, and nothing else does
}

func (r *run) planConfigMaps() *configMapPlan {
	plan := &configMapPlan{needed: map[objectID]need{}, missing: map[objectID]bool{}, unused: map[objectID]bool{}}
	for _, f := range slices.Backward(r.learnt) {
		for _, n := range slices.Backward(f.needs) {
			plan.needed[n.id], plan.missing[n.id] = n, r.sources[n.id] == nil
		}
		for _, id := range f.usedBefore {
			plan.unused[id] = true
		}
	}
	usedAnywhere := map[string]bool{} // by an object that does not name its namespace
	for _, f := range r.learnt {
		for _, id := range f.usedAfter {
			delete(plan.unused, id)
			delete(plan.unused, configMapID("", id.name))
			usedAnywhere[id.name] = usedAnywhere[id.name] || id.namespace == ""
		}
	}
	for id := range plan.unused {
		plan.unused[id] = !usedAnywhere[id.name]
	}
	return plan
}

// concerns reports whether the plan changes a part.
func (p *configMapPlan) concerns(part int, f findings) bool {
	isNeeded := func(id objectID) bool { return p.needed[id].injector != nil }
	return slices.ContainsFunc(f.needs, func(n need) bool { return p.addsIn(part, n.id) }) ||
		slices.ContainsFunc(f.has, func(id objectID) bool { return isNeeded(id) || p.unused[id] }) ||
		slices.ContainsFunc(f.usedIdly, isNeeded)
}

func (p *configMapPlan) addsIn(part int, id objectID) bool {
	return p != nil && p.missing[id] && p.needed[id].part == part
}

// missingConfigMaps returns those to put before an object, which is the order to
// apply them in.
func (v *visitor) missingConfigMaps(needs []need) (add []node) {
	for _, n := range needs {
		if v.configMaps.addsIn(v.index, n.id) && !slices.Contains(v.placed, n.id) {
			add, v.placed = append(add, n.configMap()), append(v.placed, n.id)
		}
	}
	return add
}

// revise returns what is to stand in the place of a ConfigMap.
func (p *configMapPlan) revise(o Object) []node {
	if p == nil {
		return []node{o.Node}
	}
	if n, isNeeded := p.needed[o.id()]; isNeeded {
		return []node{rewrite(o.Node, n.configMap())}
	}
	if isMarked(o.Node) && p.unused[o.id()] {
		return nil
	}
	return []node{o.Node}
}

func isMarked(n node) bool {
	return yamldoc.Get(n, "metadata", "annotations", inject.Annotation) != nil
}

// rewrite gives a ConfigMap the data that it should have. One that the user
// wrote keeps its other keys.
func rewrite(have, want node) node {
	for _, p := range yamldoc.Pairs(yamldoc.Get(have, "data")) {
		key := yamldoc.Text(p.Key)
		if isMarked(have) && yamldoc.Get(want, "data", key) == nil {
			have = yamldoc.Set(have, []string{"data", key}, nil)
		}
	}
	for _, p := range yamldoc.Pairs(yamldoc.Get(want, "data")) {
		path := []string{"data", yamldoc.Text(p.Key)}
		if !bytes.Equal(yamldoc.JSON(yamldoc.Get(have, path...)), yamldoc.JSON(p.Value)) {
			have = yamldoc.Set(have, path, p.Value)
		}
	}
	return have
}

const helmSuffix = "-2"

func withHelmSuffix(name string) string {
	return strings.TrimSuffix(cmp.Or(name, wiring.TrustVolume), helmSuffix) + helmSuffix
}

// separateNamespaces reports whether some Pods must get a ConfigMap of another
// name, and sets rename. Helm 3 refuses one object both with and without the
// release's namespace, and does not tell a post-renderer which that is. Two names
// are right whichever it is.
func (r *run) separateNamespaces() bool {
	fromHelm := func(p yamldoc.Part) bool { return p.Contains("# Source: ") || p.Contains("postrenderer.helm.sh/") }
	if !slices.ContainsFunc(r.output.Parts(), fromHelm) {
		return false
	}
	all := map[objectID]bool{} // whether each is needed
	for id := range r.sources {
		all[id] = false
	}
	for _, f := range r.learnt {
		for _, n := range f.needs {
			all[n.id] = true
		}
	}
	for id, needed := range all {
		bare := configMapID("", id.name)
		bareNeeded, hasBare := all[bare]
		switch {
		case id.kind != "ConfigMap" || id.namespace == "" || !hasBare:
		case bareNeeded && r.sources[bare] == nil:
			r.rename = func(namespace string) bool { return namespace == "" }
		case needed && r.sources[id] == nil && r.rename == nil:
			r.rename = func(namespace string) bool { return namespace != "" }
		}
	}
	return r.rename != nil
}
