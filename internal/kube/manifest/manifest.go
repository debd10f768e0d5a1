// Package manifest applies package inject to streams of Kubernetes objects.
package manifest

import (
	"fmt"
	"slices"
	"strings"

	"github.com/trustbundle/installer/internal/kube/yamldoc"
	"github.com/trustbundle/installer/trustbundle/inject"
)

type node = yamldoc.Node

// A Manifest is a stream of Kubernetes objects.
type Manifest struct {
	name   string
	stream *yamldoc.Stream
}

// Parse reads a manifest in YAML or JSON. Errors start with name.
func Parse(name string, data []byte) (*Manifest, error) {
	stream, err := yamldoc.Parse(name, data)
	return &Manifest{name, stream}, err
}

// FunctionConfig returns the object that kustomize passed along with the others,
// and its document. Both are nil unless the manifest is kustomize's ResourceList.
func (m *Manifest) FunctionConfig() (*yamldoc.Document, yamldoc.Node) {
	for _, d := range m.stream.Docs {
		if config := yamldoc.Get(d.Root, "functionConfig"); config != nil && kindOf(d.Root) == "ResourceList" {
			return d, config
		}
	}
	return nil, nil
}

// A Result is a manifest after injection.
type Result struct {
	// Matched counts the Pods and templates that are served, or were unwired.
	Matched int

	stream *yamldoc.Stream
	edits  []yamldoc.Edit
}

// Inject wires every workload, and sees to the ConfigMaps that they need.
func (m *Manifest) Inject(injector *inject.Injector) (*Result, error) {
	w := wirer{injector: injector, configMaps: newConfigMaps(injector)}
	edits := make([]yamldoc.Edit, len(m.stream.Docs))
	for i, d := range m.stream.Docs {
		var firstErr error
		edits[i].Root = eachObject(d.Root, "", func(object node, kind string) []node {
			wired, err := w.object(object, kind)
			if err != nil && firstErr == nil {
				firstErr = fmt.Errorf("%s:%d: %s %q: %w", m.name, d.LineOf(object), kind, nameOf(object), err)
			}
			return []node{wired}
		})[0]
		if firstErr != nil {
			return nil, firstErr
		}
	}
	for i := range edits {
		objects := eachObject(edits[i].Root, "", w.configMaps.place)
		if edits[i] = (yamldoc.Edit{}); len(objects) > 0 {
			edits[i] = yamldoc.Edit{Before: objects[:len(objects)-1], Root: objects[len(objects)-1]}
		}
	}
	return &Result{Matched: w.matched, stream: m.stream, edits: edits}, nil
}

// Text returns the manifest in the form that it came in.
func (r *Result) Text() ([]byte, error) { return r.stream.Write(r.edits) }

// JSON returns the manifest as one line of JSON for each document.
func (r *Result) JSON() (out []byte) {
	for _, e := range r.edits {
		for _, n := range append(slices.Clone(e.Before), e.Root) {
			if n != nil {
				out = append(append(out, yamldoc.JSON(n)...), '\n')
			}
		}
	}
	return out
}

// eachObject replaces n, or each item if it is a list, with what f returns. The
// items of a typed list, such as PodList, need not say their kind.
func eachObject(n node, implied string, f func(object node, kind string) []node) []node {
	kind := kindOf(n)
	if kind == "" {
		kind = implied
	}
	list := yamldoc.Get(n, "items")
	implied, isList := strings.CutSuffix(kind, "List")
	if !isList || !yamldoc.IsSequence(list) {
		return f(n, kind)
	}
	var items []node
	for _, item := range yamldoc.Items(list) {
		items = append(items, eachObject(item, implied, f)...)
	}
	return []node{yamldoc.Set(n, []string{"items"}, yamldoc.WithItems(list, items))}
}

func kindOf(object node) string { return yamldoc.Text(yamldoc.Get(object, "kind")) }
func nameOf(object node) string { return yamldoc.Text(yamldoc.Get(object, "metadata", "name")) }
func namespaceOf(object node) string {
	return yamldoc.Text(yamldoc.Get(object, "metadata", "namespace"))
}
