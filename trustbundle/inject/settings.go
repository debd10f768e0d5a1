package inject

import (
	"encoding/json"
	"errors"
	"strings"

	"github.com/trustbundle/installer/internal/kube/record"
	"github.com/trustbundle/installer/internal/pod"
	"github.com/trustbundle/installer/trustbundle"
)

// settings returns a Config that has its defaults in the form that Pods store.
func (c Config) settings(src source) record.Settings {
	s := record.Settings{
		Source: src.describe(), Pins: c.pins(),
		Image: c.Image, ImagePullSecrets: c.ImagePullSecrets, RunAsUser: int64(c.RunAsUser),
		Containers: c.Containers, AllContainers: c.AllContainers, Exclude: c.Exclude,
		MountPath: c.MountPath, Store: c.Store, AllClients: c.AllClients,
		WithEnv: c.WithEnv, WithoutEnv: c.WithoutEnv, KeepImageRoots: c.KeepImageRoots,
		Watch: c.Watch, SidecarCPU: c.SidecarCPU, SidecarMemory: c.SidecarMemory,
	}
	if c.ConfigMapKey != defaultConfigMapKey {
		s.Source.File = c.ConfigMapKey
	}
	switch {
	case c.Bundle.Len() == 0:
	case c.Watch:
		s.Pins = nil // so that a new CA does not change the Pod
	default:
		s.Pins = []trustbundle.BundleFingerprint{c.Bundle.Fingerprint()}
	}
	return s
}

// ConfigOf returns the settings that a Pod or Pod template was wired with, to be
// changed and passed to [New]. For one that is not wired, Mode is [ModeSystem].
//
// Where the CAs are in [Injector.ConfigMap] the Pod does not have them: Bundle is
// then empty, and Fingerprint is the pin if the Pod holds one. So it is too for
// an inline Pod whose CAs are damaged.
func ConfigOf(podJSON []byte) (Config, error) {
	var p pod.Pod
	if err := json.Unmarshal(podJSON, &p); err != nil || p.Spec == nil {
		return Config{}, notAPod(err)
	}
	r, err := record.Read(&p)
	if err != nil {
		return Config{}, err
	}
	if !r.Exists() {
		return Config{Mode: ModeSystem}, nil
	}
	s := r.Settings
	cfg := Config{
		ConfigMapKey: s.Source.File, Admission: r.Admission,
		Image: s.Image, ImagePullSecrets: s.ImagePullSecrets, RunAsUser: UID(s.RunAsUser),
		Containers: s.Containers, AllContainers: s.AllContainers, Exclude: s.Exclude,
		Store: s.Store, AllClients: s.AllClients, WithEnv: s.WithEnv, WithoutEnv: s.WithoutEnv,
		KeepImageRoots: s.KeepImageRoots, Watch: s.Watch, SidecarCPU: s.SidecarCPU, SidecarMemory: s.SidecarMemory,
	}
	if s.MountPath != usualMountPath(s.AllClients) {
		cfg.MountPath = s.MountPath
	}
	if err := cfg.restoreSource(r, &p); err != nil {
		return Config{}, err
	}
	if r.Version == record.V2 && cfg.newerField() == "" && cfg.Fingerprint != (trustbundle.BundleFingerprint{}) {
		cfg.Pins, cfg.Fingerprint = s.Pins, trustbundle.BundleFingerprint{} // the one newer setting that leaves no trace
	}
	return cfg, nil
}

func (c *Config) restoreSource(r record.Record, p *pod.Pod) error {
	src, pins := r.Settings.Source, r.Settings.Pins
	switch {
	case src.Kind == record.OwnConfigMap:
		c.ConfigMapName = src.Name
	case src.Kind == record.Inline:
		c.Inline = true
		c.Bundle, _ = trustbundle.Parse([]byte(p.Meta().Annotations.Get(record.CAAnnotation))) // new CAs can still mend it
	case src.Kind == record.Secret && r.Version == record.V1:
		c.Secret = SecretKeyRef{src.Name, src.Key}
	case src.Kind == record.Secret:
		c.FromSecret = SecretKeyRef{src.Name, src.Key}
	case src.Kind == record.ConfigMap:
		c.FromConfigMap = ConfigMapKeyRef{src.Name, src.Key}
	case src.Kind == record.ClusterTrustBundle:
		c.FromClusterTrustBundle = src.Name
	default:
		return errors.New("the Pod is marked as wired, but has no trust source that this release knows")
	}
	switch {
	case c.FromSecret.Name+c.FromConfigMap.Name+c.FromClusterTrustBundle != "":
		c.Pins, c.Unpinned = pins, len(pins) == 0
	case len(pins) > 0:
		c.Fingerprint = pins[0]
		c.ConfigMapName, c.HashConfigMapName = strings.CutSuffix(c.ConfigMapName, hashSuffix(pins[0]))
	}
	return nil
}
