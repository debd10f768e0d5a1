package manifest

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/trustbundle/installer/internal/wiring"
	"github.com/trustbundle/installer/internal/wiring/pod"
	"github.com/trustbundle/installer/trustbundle"
	"github.com/trustbundle/installer/trustbundle/inject"
)

// repin is for a Pod that the settings do not match, and whose ConfigMap is
// rewritten for another Pod. It needs the new pin, or could never start again.
func (c *podChange) repin(rewritten *setup) error {
	cfg, err := inject.ConfigOf(c.json)
	if err != nil {
		return err
	}
	pin := rewritten.Bundle.Fingerprint()
	switch {
	case isRetired(cfg) && hasOtherPin(c.json, pin):
		return fmt.Errorf("its ConfigMap %q is rewritten, so it needs the new pin, but %w", c.trustConfigMap, ErrRetired)
	case isRetired(cfg):
		return nil
	}
	injector, err := inject.New(withContentOf(rewritten, cfg))
	if err != nil {
		return err
	}
	plan, err := injector.Plan(c.json)
	if err != nil {
		return err
	}

	c.edits = editsOf(plan.Patch)
	switch {
	case plan.State == inject.StateOutdated:
		note := fmt.Sprintf("it was not named, but gets the new pin, since its ConfigMap %q is rewritten", c.trustConfigMap)
		c.notes = append(c.notes, note)
	case plan.State == inject.StateSkipped && hasOtherPin(c.json, pin):
		c.warn(WarnStranded, fmt.Sprintf(
			"its ConfigMap %q is rewritten, but its pin cannot be changed here; set it to %s, or its next Pod will not start",
			c.trustConfigMap, pin))
	}
	return nil
}

// withContentOf returns a Pod's settings with the CAs and the key of a rewritten ConfigMap.
func withContentOf(rewritten *setup, cfg inject.Config) inject.Config {
	key := cmp.Or(rewritten.ConfigMapKey, wiring.DefaultFile)
	if cfg.FromConfigMap.Name == "" {
		cfg.Bundle, cfg.ConfigMapKey, cfg.Fingerprint = rewritten.Bundle, key, trustbundle.BundleFingerprint{}
		return cfg
	}
	cfg.FromConfigMap.Key = key
	pin := rewritten.Bundle.Fingerprint()
	if len(cfg.Pins) > 0 && !slices.Contains(cfg.Pins, pin) {
		cfg.Pins = []trustbundle.BundleFingerprint{pin}
	}
	return cfg
}

func hasOtherPin(podJSON []byte, pin trustbundle.BundleFingerprint) bool {
	p, _ := pod.Decode(podJSON) // It has been planned, so it has a spec.
	return slices.ContainsFunc(p.Spec.AllContainers(), func(c pod.Container) bool {
		pins := wiring.PinsOf(c)
		return len(pins) > 0 && !slices.Contains(pins, pin)
	})
}
