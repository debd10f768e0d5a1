package inject

import (
	"errors"
	"reflect"
	"slices"
	"strings"

	"github.com/trustbundle/installer/internal/store/clientenv"
	"github.com/trustbundle/installer/internal/wiring"
	"github.com/trustbundle/installer/internal/wiring/pod"
	"github.com/trustbundle/installer/trustbundle"
)

// copySettings copies each field that the two types have under one name. So a setting
// reaches the record, and comes back from it, by being declared in both.
func copySettings[To, From Config | wiring.Settings](to *To, from *From) {
	target, source := reflect.ValueOf(to).Elem(), reflect.ValueOf(from).Elem()
	for _, field := range reflect.VisibleFields(source.Type()) {
		if twin := target.FieldByName(field.Name); twin.IsValid() {
			twin.Set(source.FieldByIndex(field.Index).Convert(twin.Type()))
		}
	}
}

// settings returns a valid Config with its defaults in the form that Pods store.
func (c Config) settings() wiring.Settings {
	var s wiring.Settings
	copySettings(&s, &c)
	s.Source, s.Pins = c.sources()[0], c.pins()
	if c.ConfigMapKey != wiring.DefaultFile {
		s.Source.File = c.ConfigMapKey
	}
	switch {
	case c.Bundle.Len() == 0:
	case c.Watch:
		s.Pins = nil // The pin is in the ConfigMap, so that a new CA does not change the Pod.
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
//
// A Pod with a general wiring of release 2 or 3 gives the settings for the additive one.
// Image is then empty, since its installer cannot run the new steps.
func ConfigOf(podJSON []byte) (Config, error) {
	p, err := pod.Decode(podJSON)
	if err != nil || p.Spec == nil {
		return Config{}, notAPod(err)
	}
	found := wiring.Find(p)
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
	c := Config{Admission: r.Admission, ConfigMapKey: s.Source.File, Additive: r.Version != wiring.V1{}}
	copySettings(&c, &s)
	c.Pins = nil // The source decides which field has them.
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
	case source.Kind == wiring.Secret && r.Version == wiring.V1{}:
		c.Secret = SecretKeyRef{Name: source.Name, Key: source.Key}
	case source.Kind == wiring.Secret:
		c.FromSecret = SecretKeyRef{Name: source.Name, Key: source.Key}
	case source.Kind == wiring.ConfigMap:
		c.FromConfigMap = ConfigMapKeyRef{Name: source.Name, Key: source.Key}
	case source.Kind == wiring.ClusterTrustBundle:
		c.FromClusterTrustBundle = source.Name
	default:
		return Config{}, errors.New("the Pod is marked as wired, but has no trust source that this release knows")
	}

	switch {
	case c.hasForeignSource():
		c.Pins, c.Unpinned = pins, len(pins) == 0
	case len(pins) > 0:
		c.Fingerprint = pins[0]
		c.ConfigMapName, c.HashConfigMapName = strings.CutSuffix(c.ConfigMapName, hashSuffix(pins[0]))
	}
	return c, nil
}
