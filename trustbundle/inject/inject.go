// Package inject wires the trust bundle installer into a Pod: the volumes, the
// init container, the mounts, the variable and the pin. It holds the rules once,
// for operators, admission webhooks and trustctl, and imports no Kubernetes
// module: Pods go in and out as JSON.
//
// # Wiring a Pod
//
// Make an [Injector] from a [Config] once. Then, in an operator, use
// [Injector.Apply]:
//
//	raw, err := json.Marshal(pod) // a corev1.Pod or corev1.PodTemplateSpec
//	raw, err = injector.Apply(raw)
//	var wired corev1.Pod
//	err = json.Unmarshal(raw, &wired)
//
// and in a webhook, answer with the JSON of [Injector.Patch]. Either way, the
// Pod's namespace needs [Injector.ConfigMap].
//
// # Changing or removing the wiring
//
// Run it again. What was added is recorded in one annotation, so a run with new
// settings replaces exactly that, a run with the same ones changes nothing, and
// [ModeSystem] takes it out. An error changes nothing.
//
// # Reading NVCF's settings
//
// Decode a transportTLS block into a [TransportTLS], and call its Config method.
//
// # Handling failures
//
// The package does no I/O, so no error goes away on a retry with the same Pod
// and settings. [ErrNoImage] is the one that a controller is likely to meet, and
// should treat as terminal. A [*SettingError] names the setting at fault.
//
// A program written against this package keeps working in every later release,
// and every later release reads the annotation that this one writes.
package inject

import (
	"encoding/json"
	"fmt"
	"slices"

	"github.com/trustbundle/installer/trustbundle"
)

// An Injector wires Pods for one [Config]. It is safe for concurrent use.
type Injector struct {
	cfg Config // with its defaults, pin and final ConfigMap name filled in
}

// New checks the configuration, as [Config.Validate] does, and returns its
// Injector. A Secret needs a fingerprint here, since the Secret is never read.
func New(cfg Config) (*Injector, error) {
	if err := cfg.Validate(); err != nil {
		return nil, err
	}
	cfg = cfg.withDefaults()
	switch {
	case cfg.Mode == ModeSystem:
	case cfg.Secret.Name == "":
		cfg.Fingerprint = cfg.Bundle.Fingerprint()
		if cfg.HashConfigMapName {
			cfg.ConfigMapName += fmt.Sprintf("-%x", cfg.Fingerprint[:hashSuffixBytes])
		}
	case cfg.Fingerprint == trustbundle.BundleFingerprint{}:
		return nil, settingError(keyFingerprint, "must be given with secretKeyRef", `set it to what "trustctl fingerprint" prints for that key of the Secret`)
	}
	return &Injector{cfg}, nil
}

// Patch returns the changes that wire a Pod or a Pod template, given as JSON.
// It is empty if the Pod is already right, or has none of the containers to
// serve.
func (in *Injector) Patch(podJSON []byte) (Patch, error) {
	// After a value of the wrong type, Unmarshal still fills in the rest. Such
	// a flaw matters only in a Pod that is to be changed.
	var p pod
	flaw := json.Unmarshal(podJSON, &p)
	if p.Spec != nil && !in.concerns(&p) {
		return Patch{}, nil
	}
	if flaw != nil || p.Spec == nil {
		return nil, notAPod(flaw)
	}
	had, err := readRecord(&p)
	if err != nil {
		return nil, err
	}
	var want wiring
	if in.cfg.Mode != ModeSystem {
		if want, err = in.wire(&p, had); err != nil {
			return nil, err
		}
	} else if err := checkRemovable(&p, had); err != nil {
		return nil, err
	}
	return diff(&p, had, want), nil
}

// Apply returns the Pod or Pod template with [Injector.Patch] applied.
func (in *Injector) Apply(podJSON []byte) ([]byte, error) {
	patch, err := in.Patch(podJSON)
	if err != nil {
		return nil, err
	}
	return patch.apply(podJSON)
}

// Serves reports whether the Pod or Pod template has a container that this
// Injector wires, and so whether its namespace needs the ConfigMap.
func (in *Injector) Serves(podJSON []byte) bool {
	var p pod
	_ = json.Unmarshal(podJSON, &p) // Patch reports what is wrong with it
	return p.Spec != nil && in.cfg.Mode != ModeSystem && in.concerns(&p)
}

func (in *Injector) concerns(p *pod) bool {
	if in.cfg.Mode == ModeSystem {
		_, wired := p.annotations()[Annotation]
		return wired
	}
	return slices.ContainsFunc(p.allContainers(), in.serves)
}

func (in *Injector) serves(c container) bool { return slices.Contains(in.cfg.Containers, c.Name) }
