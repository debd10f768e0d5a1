package manifest

import (
	"fmt"

	"github.com/trustbundle/installer/internal/wiring"
)

// needs returns the ConfigMap of ours that a Pod mounts afterwards, if it is wired.
func (c podChange) needs(namespace string) (objectID, bool) {
	if c.setup == nil || c.setup.ownConfigMap == "" {
		return objectID{}, false
	}
	return configMapID(namespace, c.setup.ownConfigMap), true
}

// trustConfigMapsAfter names the ConfigMaps that a Pod takes its CAs from afterwards.
func (c podChange) trustConfigMapsAfter() (names []string) {
	switch {
	case c.isSkipped:
		return []string{c.trustConfigMap}
	case c.setup == nil:
		return nil
	}
	for _, source := range c.setup.injector.Request().Settings.Sources() {
		if source.Kind == wiring.OwnConfigMap || source.Kind == wiring.ConfigMap {
			names = append(names, source.Name)
		}
	}
	return names
}

// planConfigMaps adds to the changes the ConfigMaps that the manifest is to gain,
// to have rewritten or to lose. The first Pod to need one decides its content.
func (s survey) planConfigMaps(changes []change) error {
	needed := map[objectID]*setup{}
	for i, c := range changes {
		for _, pod := range c.pods {
			id, ok := pod.needs(c.id.namespace)
			if !ok || needed[id] != nil {
				continue
			}
			needed[id] = pod.setup
			if s.sources[id] == nil {
				changes[i].addBefore = append(changes[i].addBefore, pod.setup)
			}
		}
	}

	uses := usesIn(changes)
	for i := range changes {
		c := &changes[i]
		c.rewriteFor = needed[c.id]
		c.isRemoved = c.rewriteFor == nil && c.isMarked && uses.hasEnded(c.id)
		for j := range c.pods {
			pod := &c.pods[j]
			rewritten := needed[configMapID(c.id.namespace, pod.trustConfigMap)]
			if !pod.isSkipped || rewritten == nil {
				continue
			}
			if err := pod.repin(rewritten); err != nil {
				return fmt.Errorf("%s: %w", c.place, err)
			}
		}
	}
	return nil
}

// configMapUses say which ConfigMaps the objects of a manifest use.
type configMapUses struct {
	// before has those that held a Pod's CAs, and after all that are used in any way.
	before, after map[objectID]bool
	// afterAnywhere has the latter without their namespaces.
	afterAnywhere map[objectID]bool
}

func usesIn(changes []change) configMapUses {
	uses := configMapUses{before: map[objectID]bool{}, after: map[objectID]bool{}, afterAnywhere: map[objectID]bool{}}
	for _, c := range changes {
		useAfter := func(name string) {
			id := configMapID(c.id.namespace, name)
			uses.after[id] = true
			uses.afterAnywhere[id.anywhere()] = true
		}
		for _, name := range c.configMaps {
			useAfter(name)
		}
		for _, pod := range c.pods {
			uses.before[configMapID(c.id.namespace, pod.trustConfigMap)] = true
			for _, name := range pod.trustConfigMapsAfter() {
				useAfter(name)
			}
		}
	}
	return uses
}

// hasEnded reports whether the wiring has stopped using a ConfigMap, and nothing
// else may use it. An object that names no namespace may be in any.
func (u configMapUses) hasEnded(id objectID) bool {
	if id.namespace == "" {
		return u.before[id] && !u.afterAnywhere[id]
	}
	return u.before[id] && !u.after[id] && !u.after[id.anywhere()]
}
