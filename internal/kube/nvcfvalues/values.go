package nvcfvalues

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"

	"github.com/trustbundle/installer/internal/kube/yamldoc"
	"github.com/trustbundle/installer/trustbundle"
	"github.com/trustbundle/installer/trustbundle/inject"
)

// An Upgrade is what the Helm values of the NVCA operator's chart are made from.
type Upgrade struct {
	Current, Overrides []Layer
	Flags              // a CA there becomes the one trust source
}

// Values are Helm values, with what the user should know about them.
type Values struct {
	Warnings []string
	root     node
}

// YAML returns the values as YAML.
func (v Values) YAML() ([]byte, error) { return yamldoc.Encode(v.root) }

// JSON returns the values as one line of JSON.
func (v Values) JSON() []byte { return append(yamldoc.JSON(v.root), '\n') }

// Render merges the layers, checks the trust settings, and writes those anew.
func (u Upgrade) Render() (Values, error) {
	s, hadSource, warnings, err := u.settings()
	if err != nil {
		return Values{}, err
	}
	cfg, err := s.Config()
	// A release that never had a trust source may go on without one.
	if err == nil && (hadSource || s.hasSource() || cfg.Mode != "" || s.tls.Fingerprint+s.tls.TrustBundleFingerprint != "") {
		err = s.Locate(cfg.Validate())
	}
	if err != nil {
		return Values{}, err
	}

	root, agent := yamldoc.Mapping(), yamldoc.Mapping()
	for _, l := range slices.Concat(u.Current, u.Overrides) {
		inner, _ := l.agent() // it was read for the settings
		root, agent = yamldoc.Overlay(root, l.root), yamldoc.Overlay(agent, inner.root)
	}
	// The chart reads the agent's settings only from mergeConfig.
	root = withoutBlocks(withoutBlocks(yamldoc.Set(root, []string{keyWorkload, keyInsecure}, nil), keyWorkload))
	if workload := yamldoc.Get(root, keyWorkload); yamldoc.IsMapping(workload) && len(yamldoc.Pairs(workload)) == 0 {
		root = yamldoc.Set(root, []string{keyWorkload}, nil)
	}
	mergeConfig, err := s.mergeConfig(agent, cfg)
	root = yamldoc.Set(withoutBlocks(root, operatorPath()...), append(operatorPath(), keyTransportTLS), operatorBlock(cfg))
	root = yamldoc.Set(root, mergeConfigPath(), yamldoc.String(mergeConfig))
	return Values{Warnings: append(warnings, s.Warnings()...), root: root}, err
}

// settings applies the layers. A trust source in the overrides retires the
// release's own, with its pin and its mode.
func (u Upgrade) settings() (s *Settings, hadSource bool, warnings []string, err error) {
	s = new(Settings)
	var overrides Settings
	if err := cmp.Or(s.Apply(u.Current...), overrides.Apply(u.Overrides...)); err != nil {
		return nil, false, nil, err
	}
	hadSource = s.hasSource()
	was, now := s.tls.TrustBundle.SecretKeyRef, overrides.tls.TrustBundle.SecretKeyRef
	if sameSecret := now.Name == was.Name && now.Name != "" && (now.Key == "" || now.Key == was.Key); overrides.hasSource() && !sameSecret {
		if now.Name != "" && s.tls.Fingerprint != "" && overrides.tls.Fingerprint == "" && u.CA.Len() == 0 {
			warnings = append(warnings, "the release's fingerprint was for another Secret and is blanked; the operator will compute one")
		}
		s.dropSources()
	}
	if err := s.Apply(u.Overrides...); err != nil {
		return nil, false, nil, err
	}
	if u.CA.Len() > 0 {
		s.dropSources()
	}
	s.Override(u.Flags)
	return s, hadSource, warnings, nil
}

func (s *Settings) hasSource() bool {
	return strings.TrimSpace(s.tls.TrustBundlePEM) != "" || s.tls.TrustBundle.SecretKeyRef.Name != ""
}

func (s *Settings) dropSources() {
	t := &s.tls
	t.TrustMode, t.TrustBundlePEM, t.TrustBundleFingerprint = "", "", ""
	t.TrustBundle.SecretKeyRef.Name, t.Fingerprint = "", ""
}

func withoutBlocks(root node, parent ...string) node {
	for _, block := range blocks(yamldoc.Get(root, parent...)) {
		root = yamldoc.Set(root, append(slices.Clone(parent), yamldoc.Text(block.Key)), nil)
	}
	return root
}

// mergeConfig returns the agent's configuration with its trust settings rewritten.
func (s *Settings) mergeConfig(agent node, cfg inject.Config) (string, error) {
	agent = withoutBlocks(withoutBlocks(agent), keyWorkload)
	if _, given := s.places[keyInsecure]; given {
		value, _ := json.Marshal(s.insecure)
		agent = yamldoc.Set(agent, []string{keyWorkload, keyInsecure}, yamldoc.FromJSON(value))
	}
	set := func(key, value string) {
		agent = yamldoc.Set(agent, []string{keyWorkload, keyTransportTLS, key}, yamldoc.String(value))
	}
	switch {
	case cfg.Mode == inject.ModeSystem:
		set("trustMode", string(inject.ModeSystem))
	case cfg.Bundle.Len() > 0:
		set("trustMode", string(inject.ModeBundle))
		set(keyPEM, string(cfg.Bundle.PEM()))
		set("trustBundleFingerprint", cfg.Bundle.Fingerprint().String())
		set(keyMountPath, cfg.MountPath)
	}
	if cfg.ConfigMapName != "" {
		set(keyConfigMapName, cfg.ConfigMapName)
	}
	if cfg.ConfigMapKey != "" {
		set("trustBundleKey", cfg.ConfigMapKey)
	}
	if len(yamldoc.Pairs(yamldoc.Get(agent, keyWorkload))) == 0 {
		agent = yamldoc.Set(agent, []string{keyWorkload}, nil)
	}
	if len(yamldoc.Pairs(agent)) == 0 {
		return "", nil
	}
	text, err := yamldoc.Encode(agent)
	return string(text), err
}

// operatorBlock writes empty values too, so that "helm upgrade --reuse-values"
// cannot bring old ones back.
func operatorBlock(cfg inject.Config) (block node) {
	name, pin := cfg.Secret.Name, ""
	if cfg.Mode == inject.ModeSystem {
		name = ""
	}
	if name != "" && cfg.Fingerprint != (trustbundle.BundleFingerprint{}) {
		pin = cfg.Fingerprint.String()
	}
	block = yamldoc.Set(block, []string{"trustBundle", "secretKeyRef", "name"}, yamldoc.String(name))
	block = yamldoc.Set(block, []string{"trustBundle", "secretKeyRef", "key"}, yamldoc.String(cmp.Or(cfg.Secret.Key, "ca.crt")))
	block = yamldoc.Set(block, []string{"fingerprint"}, yamldoc.String(pin))
	return yamldoc.Set(block, []string{keyMountPath}, yamldoc.String(cfg.MountPath))
}
