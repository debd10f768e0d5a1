// Package inject wires the trust bundle installer into a Pod: the volumes, the
// init containers, the mounts, the variables and the pin. It holds the rules once,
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
// In a webhook, set [Config.Admission] and answer with the patch and the warnings
// of [Injector.Plan]. Either way the Pod's namespace needs [Injector.ConfigMap],
// unless the CAs are [Config.Inline] or someone else keeps them.
//
// # Changing or removing the wiring
//
// Run it again. What was added is recorded in one annotation, so a run with new
// settings replaces exactly that, a run with the same ones changes nothing, and
// [ModeSystem] takes it out. An error changes nothing. [ConfigOf] returns the
// settings that a Pod was wired with.
//
// # Reading NVCF's settings
//
// Decode a transportTLS block into a [TransportTLS], and call its Config method.
//
// # Handling failures
//
// The package does no I/O, so no error goes away on a retry with the same Pod
// and settings. [ErrNoImage] is the one that a controller is likely to meet, and
// should treat as terminal. A [*SettingError] names the setting at fault, and a
// [*ConflictError] what in the Pod is in the way.
//
// A program written against this package keeps working in every later release,
// and every later release reads the annotation that this one writes.
package inject

import "github.com/trustbundle/installer/internal/wiring"

// Annotation is the key that marks a Pod as wired, and a ConfigMap as made by
// this package.
const Annotation = "trustbundle.github.io/wiring"

// An Injector wires Pods for one [Config]. It is safe for concurrent use.
type Injector struct {
	request wiring.Request
	// immutable is whether its ConfigMap is.
	immutable bool
}

// New checks the configuration, as [Config.Validate] does, and returns its
// Injector. A Secret needs a fingerprint here, since the Secret is never read.
func New(cfg Config) (*Injector, error) {
	if err := cfg.Validate(); err != nil {
		return nil, err
	}
	if cfg.Mode == ModeSystem {
		return &Injector{request: wiring.Request{TakeOut: true}}, nil
	}
	cfg = cfg.withDefaults()
	if cfg.Secret.Name != "" && len(cfg.pins()) == 0 && !cfg.Unpinned {
		return nil, settingError(keyFingerprint, "must be given with secretKeyRef",
			`set it to what "trustctl fingerprint" prints for that key of the Secret`)
	}
	request := wiring.Request{
		Version: cfg.version(), Settings: cfg.settings(), CAs: cfg.Bundle, Admission: cfg.Admission, Profile: cfg.Profile,
	}
	return &Injector{request: request, immutable: cfg.HashConfigMapName}, nil
}

// Request returns the settings as this module's own front ends take them. Its type is internal,
// so other programs have no use for it.
func (in *Injector) Request() wiring.Request { return in.request }

// Patch returns the patch of [Injector.Plan]. It is empty if the Pod is already
// right, or is skipped.
func (in *Injector) Patch(podJSON []byte) (Patch, error) {
	plan, err := in.Plan(podJSON)
	return plan.Patch, err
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
	plan, _ := in.Plan(podJSON) // Patch reports what is wrong with it.
	return len(plan.Served) > 0
}
