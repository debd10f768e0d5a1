package manifest

import (
	"cmp"
	"iter"
	"strings"

	"github.com/trustbundle/installer/internal/kube/yamldoc"
)

// An Object is a Kubernetes object in a document.
type Object struct {
	Node yamldoc.Node
	// Kind is known also for an item of a typed list, such as PodList, which need
	// not say it.
	Kind string
}

// Name returns its name.
func (o Object) Name() string { return yamldoc.Text(yamldoc.Get(o.Node, "metadata", "name")) }

// Namespace returns its namespace, or "".
func (o Object) Namespace() string { return yamldoc.Text(yamldoc.Get(o.Node, "metadata", "namespace")) }

func (o Object) annotation(key string) string {
	return yamldoc.Text(yamldoc.Get(o.Node, "metadata", "annotations", key))
}

// An objectID tells one object of a manifest from another.
type objectID struct{ kind, namespace, name string }

func (o Object) id() objectID { return objectID{o.Kind, o.Namespace(), o.Name()} }

// anywhere returns the ID without its namespace.
func (id objectID) anywhere() objectID { return objectID{kind: id.kind, name: id.name} }

const (
	kindConfigMap = "ConfigMap"
	kindSecret    = "Secret"
)

func configMapID(namespace, name string) objectID { return objectID{kindConfigMap, namespace, name} }

// Objects yields root, or its items if it is a list. If root is itself an item,
// list is that list.
func Objects(root, list yamldoc.Node) iter.Seq[Object] {
	return func(yield func(Object) bool) {
		more := true
		replaceObjects(root, impliedKind(list), func(o Object) []node {
			more = more && yield(o)
			return []node{o.Node}
		})
	}
}

// replaceObjects replaces n, or each item if it is a list, with what f returns.
func replaceObjects(n node, implied string, f func(Object) []node) []node {
	if n == nil {
		return []node{nil} // An empty document stays.
	}
	kind := cmp.Or(kindOf(n), implied)
	list := yamldoc.Get(n, "items")
	implied, isList := strings.CutSuffix(kind, "List")
	if !isList || !yamldoc.IsSequence(list) {
		return f(Object{n, kind})
	}
	var items []node
	for _, item := range yamldoc.Items(list) {
		items = append(items, replaceObjects(item, implied, f)...)
	}
	return []node{yamldoc.Set(n, []string{"items"}, yamldoc.WithItems(list, items))}
}

func kindOf(object node) string    { return yamldoc.Text(yamldoc.Get(object, "kind")) }
func impliedKind(list node) string { return strings.TrimSuffix(kindOf(list), "List") }

// FunctionConfig returns the object that kustomize passed along with the others,
// and its document. Both are nil unless the stream is kustomize's ResourceList.
func FunctionConfig(stream *yamldoc.Stream) (*yamldoc.Document, yamldoc.Node, error) {
	const key = "functionConfig"
	for _, part := range stream.Parts() {
		d := &yamldoc.Document{Root: part.List(), Line: 1}
		if d.Root == nil && part.Contains(key) {
			var err error
			d, err = part.Parse()
			if err != nil {
				return nil, nil, err
			}
		}
		if config := yamldoc.Get(d.Root, key); config != nil && kindOf(d.Root) == "ResourceList" {
			return d, config, nil
		}
	}
	return nil, nil, nil
}

// walk calls f for each entry of each mapping in n.
func walk(n node, f func(key string, value node)) {
	for _, p := range yamldoc.Pairs(n) {
		f(yamldoc.Text(p.Key), p.Value)
		walk(p.Value, f)
	}
	for _, item := range yamldoc.Items(n) {
		walk(item, f)
	}
}
