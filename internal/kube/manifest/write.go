package manifest

import (
	"bytes"
	"slices"
	"strings"
	"unique"

	"github.com/trustbundle/installer/internal/kube/yamldoc"
	"github.com/trustbundle/installer/internal/wiring"
	"github.com/trustbundle/installer/trustbundle/inject"
)

// An edit is an operation of a patch. Most Pods of a manifest get the same ones,
// so they share the text.
type edit struct {
	isInsertion bool
	path, value unique.Handle[string]
}

func editsOf(patch inject.Patch) []edit {
	edits := make([]edit, len(patch))
	for i, op := range patch {
		edits[i] = edit{isInsertion: op.Op == wiring.OpAdd, path: unique.Make(op.Path), value: unique.Make(string(op.Value))}
	}
	return edits
}

// applyTo edits the Pod that some steps lead to.
func (e edit) applyTo(object node, toPod []string) node {
	steps := slices.Clone(toPod)
	for _, step := range strings.Split(e.path.Value(), "/")[1:] {
		steps = append(steps, strings.ReplaceAll(step, "~1", "/"))
	}
	value := yamldoc.FromJSON([]byte(e.value.Value()))
	if e.isInsertion {
		return yamldoc.Insert(object, steps, value)
	}
	return yamldoc.Set(object, steps, value)
}

// write carries out the changes, which are in the order of their objects.
func write(output *yamldoc.Output, changes []change) error {
	parts := output.Parts()
	byPart := make([][]change, len(parts))
	for _, c := range changes {
		byPart[c.part] = append(byPart[c.part], c)
	}
	return inParallel(len(parts), func(i int) error {
		pending := byPart[i]
		if !slices.ContainsFunc(pending, change.altersText) {
			return output.Keep(i)
		}
		return output.Edit(i, func(root node) []node {
			return replaceObjects(root, impliedKind(parts[i].List()), func(o Object) []node {
				c := pending[0]
				pending = pending[1:]
				return c.applyTo(o.Node)
			})
		})
	})
}

func (c change) altersText() bool {
	editsPod := slices.ContainsFunc(c.pods, func(pod podChange) bool { return len(pod.edits) > 0 })
	return editsPod || len(c.addBefore) > 0 || c.rewriteFor != nil || c.isRemoved
}

// applyTo returns what is to stand in the place of the object.
func (c change) applyTo(object node) (nodes []node) {
	if c.isRemoved {
		return nil
	}
	if c.rewriteFor != nil {
		return []node{rewrite(object, c.rewriteFor.configMapIn(c.id.namespace))}
	}
	for _, s := range c.addBefore {
		nodes = append(nodes, s.configMapIn(c.id.namespace))
	}
	for _, pod := range c.pods {
		for _, e := range pod.edits {
			object = e.applyTo(object, pod.steps)
		}
	}
	return append(nodes, object)
}

func (s *setup) configMapIn(namespace string) node {
	return yamldoc.FromJSON(s.injector.ConfigMap(namespace))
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
