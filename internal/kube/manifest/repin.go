package manifest

import (
	"encoding/json"
	"fmt"
	"slices"

	"github.com/trustbundle/installer/internal/pod"
	"github.com/trustbundle/installer/internal/wiring"
	"github.com/trustbundle/installer/trustbundle"
	"github.com/trustbundle/installer/trustbundle/inject"
)

// visitIdlePod is for a Pod that the settings do not match. If its ConfigMap is
// rewritten for another Pod it still needs the new pin, or could never start again.
func (v *visitor) visitIdlePod(pod node, podJSON []byte) (node, error) {
	if isMarked(pod) {
		v.leftWired++
	}
	id := configMapID(v.object.Namespace(), trustConfigMap(pod))
	if id.name == "" {
		return pod, nil
	}
	v.usedIdly = append(v.usedIdly, id)
	if v.configMaps == nil || v.configMaps.needed[id].injector == nil {
		return pod, nil
	}
	key, bundle, err := contentOf(v.configMaps.needed[id])
	if err != nil {
		return nil, err
	}
	plan, err := repin(podJSON, key, bundle)
	switch {
	case err != nil:
		return nil, err
	case plan.State == inject.StateOutdated:
		v.note(fmt.Sprintf("it was not named, but gets the new pin, since its ConfigMap %q is rewritten", id.name))
	case plan.State == inject.StateSkipped && hasOtherPin(podJSON, bundle.Fingerprint()):
		v.warn(WarnStranded, fmt.Sprintf("its ConfigMap %q is rewritten, but its pin cannot be changed here; set it to %s, or its next Pod will not start", id.name, bundle.Fingerprint()))
	}
	return v.patcher.apply(pod, plan.Patch), nil
}

// contentOf returns the CAs in a ConfigMap that is needed, and their key.
func contentOf(n need) (key string, bundle trustbundle.Bundle, err error) {
	var configMap struct{ Data map[string]string }
	if err := json.Unmarshal(n.injector.ConfigMap(""), &configMap); err != nil {
		return "", bundle, err
	}
	delete(configMap.Data, "fingerprint")
	for key = range configMap.Data {
		bundle, err = trustbundle.Parse([]byte(configMap.Data[key]))
	}
	return key, bundle, err
}

func repin(podJSON []byte, key string, bundle trustbundle.Bundle) (inject.Plan, error) {
	cfg, err := inject.ConfigOf(podJSON)
	switch {
	case err != nil:
		return inject.Plan{}, err
	case cfg.FromConfigMap.Name == "":
		cfg.Bundle, cfg.ConfigMapKey, cfg.Fingerprint = bundle, key, trustbundle.BundleFingerprint{}
	default:
		cfg.FromConfigMap.Key = key
	}
	if len(cfg.Pins) > 0 && !slices.Contains(cfg.Pins, bundle.Fingerprint()) {
		cfg.Pins = []trustbundle.BundleFingerprint{bundle.Fingerprint()}
	}
	injector, err := inject.New(cfg)
	if err != nil {
		return inject.Plan{}, err
	}
	return injector.Plan(podJSON)
}

func hasOtherPin(podJSON []byte, pin trustbundle.BundleFingerprint) bool {
	var p pod.Pod
	_ = json.Unmarshal(podJSON, &p) // it has been planned, so it has a spec
	return slices.ContainsFunc(p.Spec.AllContainers(), func(c pod.Container) bool {
		pins := wiring.PinsOf(c)
		return len(pins) > 0 && !slices.Contains(pins, pin)
	})
}
