package manifest

import (
	"maps"
	"strings"

	"github.com/trustbundle/installer/internal/kube/yamldoc"
)

// A keyedObject is the keys of a ConfigMap or a Secret. Only certificates have
// their value.
type keyedObject map[string]string

// survey notes the manifest's ConfigMaps and Secrets.
func (r *run) survey() error {
	found := make([]map[objectID]keyedObject, len(r.learnt))
	err := r.eachPart(func(i int) error {
		part := r.output.Parts()[i]
		if !isKeyed(impliedKind(part.List())) && !part.Contains("ConfigMap") && !part.Contains("Secret") {
			return nil
		}
		d, err := part.Parse()
		if err != nil {
			return nil //nolint:nilerr // the next pass reports the first such error
		}
		found[i] = map[objectID]keyedObject{}
		for o := range Objects(d.Root, part.List()) {
			if isKeyed(o.Kind) {
				found[i][o.id()] = keysOf(o)
			}
		}
		return nil
	})
	r.sources = map[objectID]keyedObject{}
	for _, some := range found {
		maps.Copy(r.sources, some)
	}
	return err
}

func isKeyed(kind string) bool { return kind == "ConfigMap" || kind == "Secret" }

func keysOf(o Object) keyedObject {
	keys := keyedObject{}
	for _, field := range []string{"data", "stringData"} {
		for _, p := range yamldoc.Pairs(yamldoc.Get(o.Node, field)) {
			value := yamldoc.Text(p.Value)
			if o.Kind != "ConfigMap" || !strings.Contains(value, "BEGIN CERTIFICATE") {
				value = ""
			}
			keys[yamldoc.Text(p.Key)] = value
		}
	}
	return keys
}

// source returns a ConfigMap or Secret that an object in a namespace may mean.
func (r *run) source(id objectID) keyedObject {
	if keys, ok := r.sources[id]; ok {
		return keys
	}
	for other, keys := range r.sources {
		if other.kind == id.kind && other.name == id.name && (other.namespace == "" || id.namespace == "") {
			return keys
		}
	}
	return nil
}
