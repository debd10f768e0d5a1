package inject

import (
	"errors"
	"slices"
	"strings"

	"github.com/trustbundle/installer/internal/store/clientenv"
	"github.com/trustbundle/installer/internal/wiring"
	"github.com/trustbundle/installer/internal/wiring/nvcf"
	"github.com/trustbundle/installer/internal/wiring/pod"
	"github.com/trustbundle/installer/internal/wiring/versions"
	"github.com/trustbundle/installer/trustbundle"
)

// settings returns a valid Config with its defaults in the form that Pods store.
func (c Config) settings() wiring.Settings {
	s := wiring.Settings{
		Source:           c.ownSource(),
		RunAsUser:        int64(c.RunAsUser),
		Image:            c.Image,
		ImagePullSecrets: c.ImagePullSecrets,
		Containers:       c.Containers,
		AllContainers:    c.AllContainers,
		Exclude:          c.Exclude,
		MountPath:        c.MountPath,
		Store:            c.Store,
		WithEnv:          c.WithEnv,
		WithoutEnv:       c.WithoutEnv,
		Watch:            c.Watch,
		SidecarCPU:       c.SidecarCPU,
		SidecarMemory:    c.SidecarMemory,
		ImageVolume:      c.ImageVolume,
		WithDirs:         c.WithDirs,
		WithoutDirs:      c.WithoutDirs,
		CopyResources:    c.CopyResources,
		ForClients:       c.ForClients,
		Slots:            c.Slots,
		Distrust:         c.Distrust,

		DistrustIdentities: c.DistrustIdentities,
	}
	// Under Watch the pin is in our ConfigMap, so that a new CA does not change the Pod.
	if c.Bundle.Len() > 0 && (c.Inline || !c.Watch) {
		s.Pins = []trustbundle.BundleFingerprint{c.Bundle.Fingerprint()}
	}
	for _, foreign := range c.foreignSources() {
		if c.hasSeveralSources() {
			s.Others, s.OtherPins = append(s.Others, foreign.Source), c.pins()
		} else {
			s.Source, s.Pins = foreign.Source, c.pins()
		}
	}
	if c.ConfigMapKey != wiring.DefaultFile && s.Source != (wiring.Source{}) {
		s.Source.File = c.ConfigMapKey
	}
	return s
}

// ConfigOf returns the settings that a Pod or Pod template was wired with, to be
// changed and passed to [New]. For one that is not wired, Mode is [ModeSystem].
//
// Where the CAs are in [Injector.ConfigMap] the Pod does not have them: Bundle is
// then empty, and Fingerprint is the pin if the Pod holds one. So it is too for
// an inline Pod whose CAs are damaged. Several sources that others keep are in the
// From fields that are lists.
//
// A Pod with a general wiring of release 2 or 3 gives the settings for the additive one.
// Image is then empty, since its installer cannot run the new steps.
func ConfigOf(podJSON []byte) (Config, error) {
	p, err := pod.Decode(podJSON)
	if err != nil || p.Spec == nil {
		return Config{}, notAPod(err)
	}
	found := versions.Find(p)
	if found.RecordErr != nil {
		return Config{}, found.RecordErr
	}
	if !found.Record.Exists() {
		return Config{Mode: ModeSystem}, nil
	}

	cfg, err := configWithSource(found.Record)
	if err != nil {
		return Config{}, err
	}
	if cfg.Inline {
		cfg.Bundle, _ = trustbundle.Parse([]byte(found.Record.InlineCAs)) // New CAs can still mend the Pod.
	}
	return cfg, nil
}

func configWithoutSource(r wiring.Record) Config {
	s := r.Settings
	c := Config{
		Admission:        r.Admission,
		Additive:         r.Version != nvcf.V1{},
		ConfigMapKey:     s.Source.File,
		RunAsUser:        UID(s.RunAsUser),
		Image:            s.Image,
		ImagePullSecrets: s.ImagePullSecrets,
		Containers:       s.Containers,
		AllContainers:    s.AllContainers,
		Exclude:          s.Exclude,
		MountPath:        s.MountPath,
		Store:            s.Store,
		WithEnv:          s.WithEnv,
		WithoutEnv:       s.WithoutEnv,
		Watch:            s.Watch,
		SidecarCPU:       s.SidecarCPU,
		SidecarMemory:    s.SidecarMemory,
		ImageVolume:      s.ImageVolume,
		WithDirs:         s.WithDirs,
		WithoutDirs:      s.WithoutDirs,
		CopyResources:    s.CopyResources,
		ForClients:       s.ForClients,
		Slots:            s.Slots,
		Distrust:         s.Distrust,

		DistrustIdentities: s.DistrustIdentities,
	}
	if s.MountPath == defaultMountPath || c.Additive && s.MountPath == ownMountPath {
		c.MountPath = ""
	}
	if r.IsRetired() {
		isJavas := func(name string) bool { return slices.Contains(clientenv.JavaVariables(), name) }
		c.Image, c.WithEnv = "", slices.DeleteFunc(c.WithEnv, isJavas) // Each JDK's own keystore gains the CAs.
	}
	return c
}

func configWithSource(r wiring.Record) (Config, error) {
	c := configWithoutSource(r)
	source, pins := r.Settings.Source, r.Settings.Pins
	switch {
	case source.Kind == wiring.OwnConfigMap:
		c.ConfigMapName = source.Name
	case source.Kind == wiring.Inline:
		c.Inline = true
	case source.Kind == wiring.Secret && r.Version == nvcf.V1{}:
		c.Secret = SecretKeyRef{Name: source.Name, Key: source.Key}
	case source.Kind == wiring.Secret:
		c.FromSecret = SecretKeyRef{Name: source.Name, Key: source.Key}
	case source.Kind == wiring.ConfigMap:
		c.FromConfigMap = ConfigMapKeyRef{Name: source.Name, Key: source.Key}
	case source.Kind == wiring.ClusterTrustBundle:
		c.FromClusterTrustBundle = source.Name
	case source == wiring.Source{} && len(r.Settings.Others) > 0:
	default:
		return Config{}, errUnknownSource
	}

	switch {
	case c.hasForeignSource():
		c.Pins, c.Unpinned = pins, len(pins) == 0
	case len(pins) > 0:
		c.Fingerprint = pins[0]
		c.ConfigMapName, c.HashConfigMapName = strings.CutSuffix(c.ConfigMapName, hashSuffix(pins[0]))
	}
	if len(r.Settings.Others) == 0 {
		return c, nil
	}
	return withOthers(c, r.Settings)
}

func withOthers(c Config, s wiring.Settings) (Config, error) {
	c.Pins, c.Unpinned, c.needsBundle = s.OtherPins, len(s.OtherPins) == 0, s.Source != wiring.Source{}
	for _, source := range s.Others {
		switch source.Kind {
		case wiring.Secret:
			c.FromSecrets = append(c.FromSecrets, SecretKeyRef{Name: source.Name, Key: source.Key})
		case wiring.ConfigMap:
			c.FromConfigMaps = append(c.FromConfigMaps, ConfigMapKeyRef{Name: source.Name, Key: source.Key})
		case wiring.ClusterTrustBundle:
			c.FromClusterTrustBundles = append(c.FromClusterTrustBundles, source.Name)
		default:
			return Config{}, errUnknownSource
		}
	}
	return c, nil
}

var errUnknownSource = errors.New("the Pod is marked as wired, but has no trust source that this release knows")
