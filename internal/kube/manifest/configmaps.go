package manifest

import (
	"bytes"

	"github.com/trustbundle/installer/internal/kube/yamldoc"
	"github.com/trustbundle/installer/trustbundle/inject"
)

// configMaps works out, over two passes, which ConfigMaps a manifest should
// gain, have updated, or lose.
type configMaps struct {
	injector *inject.Injector
	name     string // of the one that is needed, or ""

	firstUser map[string]node // by namespace: the first workload that needs it
	present   map[string]bool // by namespace: the manifest has it already
	// The ConfigMaps that Pods mounted before injection, and mount after it.
	usedBefore, usedAfter map[objectName]bool
}

type objectName struct{ namespace, name string }

func newConfigMaps(injector *inject.Injector) *configMaps {
	return &configMaps{
		injector: injector, name: nameOf(yamldoc.FromJSON(injector.ConfigMap(""))),
		firstUser: map[string]node{}, present: map[string]bool{},
		usedBefore: map[objectName]bool{}, usedAfter: map[objectName]bool{},
	}
}

func (c *configMaps) notePod(namespace string, before, after node) {
	note := func(pod node, used map[objectName]bool) {
		for _, volume := range yamldoc.Items(yamldoc.Get(pod, "spec", "volumes")) {
			used[objectName{namespace, yamldoc.Text(yamldoc.Get(volume, "configMap", "name"))}] = true
		}
	}
	note(before, c.usedBefore)
	note(after, c.usedAfter)
}

func (c *configMaps) noteObject(object node, kind string, served bool) {
	switch namespace := namespaceOf(object); {
	case c.name == "":
	case kind == "ConfigMap" && nameOf(object) == c.name:
		c.present[namespace] = true
	case served && c.firstUser[namespace] == nil:
		c.firstUser[namespace] = object
	}
}

// place is the second pass. A new ConfigMap goes before its first user, which
// is the order to apply them in.
func (c *configMaps) place(object node, kind string) []node {
	id := objectName{namespaceOf(object), nameOf(object)}
	user := c.firstUser[id.namespace]
	switch {
	case user != nil && user == object && !c.present[id.namespace]:
		c.present[id.namespace] = true
		return []node{yamldoc.FromJSON(c.injector.ConfigMap(id.namespace)), object}
	case kind != "ConfigMap":
	case user != nil && id.name == c.name:
		return []node{update(object, yamldoc.FromJSON(c.injector.ConfigMap(id.namespace)))}
	case isOurs(object) && c.usedBefore[id] && !c.usedAfter[id]:
		return nil
	}
	return []node{object}
}

func isOurs(configMap node) bool {
	return yamldoc.Get(configMap, "metadata", "annotations", inject.Annotation) != nil
}

// update gives a ConfigMap the data that it should have. One that the user
// wrote keeps its other keys.
func update(have, want node) node {
	for _, p := range yamldoc.Pairs(yamldoc.Get(have, "data")) {
		if key := yamldoc.Text(p.Key); isOurs(have) && yamldoc.Get(want, "data", key) == nil {
			have = yamldoc.Set(have, []string{"data", key}, nil)
		}
	}
	for _, p := range yamldoc.Pairs(yamldoc.Get(want, "data")) {
		if path := []string{"data", yamldoc.Text(p.Key)}; !bytes.Equal(yamldoc.JSON(yamldoc.Get(have, path...)), yamldoc.JSON(p.Value)) {
			have = yamldoc.Set(have, path, p.Value)
		}
	}
	return have
}
