// Package nvcfvalues reads NVCF's trust settings from values files, and writes
// the values of the NVCA operator's chart.
package nvcfvalues

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/trustbundle/installer/internal/kube/yamldoc"
	"github.com/trustbundle/installer/internal/message/hint"
)

type node = yamldoc.Node

const (
	keyTransportTLS  = "transportTLS"
	keyWorkload      = "workload"
	keyInsecure      = "stargateQUICInsecure"
	keyPEM           = "trustBundlePem"
	keyConfigMapName = "trustBundleConfigMapName"
	keyMountPath     = "installedBundleMountPath"
)

func mergeConfigPath() []string { return []string{"agentConfig", "mergeConfig"} }
func operatorPath() []string    { return []string{"operatorConfig", keyWorkload} }

// A Layer is one document of settings: Helm values, an agent's configuration or
// a cluster profile.
type Layer struct {
	name   string
	doc    *yamldoc.Document
	offset int // lines above doc, when that is a string inside another
	root   node
}

// NewBlockLayer returns a layer whose transportTLS block has the given entries of doc.
func NewBlockLayer(name string, doc *yamldoc.Document, entries ...yamldoc.Pair) Layer {
	return NewLayer(name, doc, yamldoc.Set(nil, []string{keyTransportTLS}, yamldoc.Mapping(entries...)))
}

// NewLayer returns the layer at root, a mapping in doc. Errors start with name.
func NewLayer(name string, doc *yamldoc.Document, root yamldoc.Node) Layer {
	return Layer{name: name, doc: doc, root: root}
}

var helmHeader = regexp.MustCompile(`^\x{feff}?(USER-SUPPLIED|COMPUTED) VALUES:[ \t]*(\r?\n|$)`)

// Parse reads a values file, with or without the header that
// "helm get values" prints.
func Parse(name string, data []byte) ([]Layer, error) {
	docs, err := yamldoc.Parse(name, helmHeader.ReplaceAll(yamldoc.ToUTF8(data), []byte("$2")))
	if err != nil {
		return nil, err
	}
	var layers []Layer
	for _, d := range docs {
		switch root := d.Root; {
		case root == nil:
		case !yamldoc.IsMapping(root):
			err := fmt.Errorf("%s:%d: values must be a mapping of keys to values", name, d.LineOf(root))
			return nil, hint.With(err, "check that this is the values file")
		default:
			layers = append(layers, Layer{name: name, doc: d, root: root})
		}
	}
	return layers, nil
}

func (l Layer) place(n node) string { return fmt.Sprintf("%s:%d", l.name, l.offset+l.doc.LineOf(n)) }

// agent returns the agent's configuration that Helm values hold as a string.
// Its root is nil if the layer does not mention one.
func (l Layer) agent() (Layer, error) {
	value := l.lookup(mergeConfigPath()...)
	agent := Layer{name: l.name, doc: l.doc, offset: l.offset, root: value}
	if !yamldoc.IsString(value) {
		if value != nil && !yamldoc.IsNull(value) && !yamldoc.IsMapping(value) {
			return Layer{}, hint.With(
				fmt.Errorf("%s: agentConfig.mergeConfig must be a string of YAML", l.place(value)),
				"write it as mergeConfig: |",
			)
		}
		return agent, nil
	}
	inner, err := Parse(l.place(value)+": agentConfig.mergeConfig", []byte(yamldoc.Text(value)))
	switch {
	case err != nil:
		return Layer{}, err
	case len(inner) > 1:
		return Layer{}, hint.With(fmt.Errorf("%s: agentConfig.mergeConfig holds more than one document", l.place(value)), "join them")
	case len(inner) == 0:
		agent.root = yamldoc.FromJSON([]byte("null"))
	default:
		agent.doc, agent.root, agent.offset = inner[0].doc, inner[0].root, l.offset+l.doc.LineOf(value)
	}
	return agent, nil
}

// lookup follows a path, and stops at a null, which blanks all that is under it.
func (l Layer) lookup(path ...string) node {
	n := l.root
	for _, key := range path {
		if yamldoc.IsNull(n) {
			break
		}
		n = yamldoc.Get(n, key)
	}
	return n
}

// entriesNamed returns the entries of parent under a key in any letter case, as
// NVCF's decoder finds them.
func entriesNamed(parent node, key string) []yamldoc.Pair {
	return slices.DeleteFunc(
		yamldoc.Pairs(parent),
		func(p yamldoc.Pair) bool { return !strings.EqualFold(yamldoc.Text(p.Key), key) },
	)
}

// A shape is one of the two forms in which NVCF takes trust settings.
type shape int

const (
	agentShape    shape = iota // with a PEM bundle
	operatorShape              // with a Secret
)

// A section is a place in a layer that may hold a transportTLS block. One that is
// null blanks the settings of its shape.
type section struct {
	layer Layer
	node  node
	shape shape
}

// sections returns them with the one that wins last.
func (l Layer) sections() ([]section, error) {
	agent, err := l.agent()
	if err != nil {
		return nil, err
	}
	all := []section{{l, l.lookup(operatorPath()...), operatorShape}}
	for _, holder := range []Layer{agent, l} {
		for _, workload := range entriesNamed(holder.root, keyWorkload) {
			all = append(all, section{holder, workload.Value, agentShape})
		}
		all = append(all, section{holder, holder.root, agentShape})
	}
	return all, nil
}
