package manifest

import (
	"bytes"
	"fmt"
	"slices"
	"strings"

	"github.com/trustbundle/installer/internal/wiring"
	"github.com/trustbundle/installer/internal/wiring/pod"
	"github.com/trustbundle/installer/internal/wiring/versions"
	"github.com/trustbundle/installer/trustbundle"
	"github.com/trustbundle/installer/trustbundle/inject"
)

// The codes of the warnings that take a whole manifest to see.
const (
	WarnNothingMatched     trustbundle.WarningCode = "nothing-matched"
	WarnOutOfReach         trustbundle.WarningCode = "out-of-reach"
	WarnEarlyHook          trustbundle.WarningCode = "early-hook"
	WarnVariableOverridden trustbundle.WarningCode = "variable-overridden"
	WarnKnative            trustbundle.WarningCode = "knative"
	WarnStranded           trustbundle.WarningCode = "stranded"
)

// strayWarnings returns one for each container that was asked for, and is in no Pod template.
func (p *planner) strayWarnings(f *facts) (warnings []trustbundle.Warning) {
	if p.Update != nil || p.Config.Mode == inject.ModeSystem || f.id.kind == "CustomResourceDefinition" {
		return nil
	}
	for _, c := range f.strays {
		if asksFor(p.Config, c) {
			message := fmt.Sprintf("container %q is not wired, since it is in no Pod template that is known for this kind", c.name)
			warnings = append(warnings, trustbundle.Warning{Code: WarnOutOfReach, Message: message})
		}
	}
	return warnings
}

func asksFor(cfg inject.Config, c stray) bool {
	switch {
	case slices.Contains(cfg.Exclude, c.name):
		return false
	case cfg.AllContainers:
		return c.hasImage
	case len(cfg.Containers) == 0:
		return c.name == wiring.Worker
	}
	return slices.Contains(cfg.Containers, c.name)
}

// warnOfSurroundings is for a wired Pod whose wiring is sound in itself.
func (p *planner) warnOfSurroundings(f *facts, c *podChange) {
	if f.timing != "" && c.setup.ownConfigMap != "" {
		c.warn(WarnEarlyHook, f.timing)
	}
	if f.isKnative {
		c.warn(WarnKnative, "Knative refuses the wiring unless its feature flags "+
			"kubernetes.podspec-init-containers and kubernetes.podspec-volumes-emptydir are enabled")
	}
	if len(p.survey.sources) > 0 && bytes.Contains(c.json, []byte(`"envFrom"`)) {
		p.warnOfOverriddenVariables(f.id.namespace, c)
	}
}

// warnOfOverriddenVariables can see only into the ConfigMaps and Secrets of the manifest.
func (p *planner) warnOfOverriddenVariables(namespace string, c *podChange) {
	wiredJSON, _ := c.setup.injector.Apply(c.json) // It has been planned.
	wired, err := pod.Decode(wiredJSON)
	if err != nil {
		return
	}
	record := versions.Find(wired).Record
	if record.Version == (wiring.V4{}) {
		return // Its steps see those variables, and keep what they name.
	}
	additions := record.Additions
	for _, container := range wired.Spec.AllContainers() {
		for _, from := range container.EnvFrom {
			id := sourceID(namespace, from)
			overridden := overriddenVariables(container, additions.Of(container.Name), from.Prefix, p.survey.keysOf(id))
			if len(overridden) > 0 {
				c.warn(WarnVariableOverridden, fmt.Sprintf("container %q: ours override %s, which it gets through envFrom from %s %q",
					container.Name, strings.Join(overridden, " and "), id.kind, id.name))
			}
		}
	}
}

func sourceID(namespace string, from pod.EnvSource) objectID {
	if from.Secret.Name != "" {
		return objectID{kind: kindSecret, namespace: namespace, name: from.Secret.Name}
	}
	return configMapID(namespace, from.ConfigMap.Name)
}

// overriddenVariables names those of ours that are also among some keys, after a prefix.
func overriddenVariables(c pod.Container, ours wiring.Addition, prefix string, keys map[string]string) (names []string) {
	for _, variable := range c.Env {
		key, hasPrefix := strings.CutPrefix(variable.Name, prefix)
		_, isImported := keys[key]
		if hasPrefix && isImported && ours.HasEnv(variable) {
			names = append(names, variable.Name)
		}
	}
	return names
}
