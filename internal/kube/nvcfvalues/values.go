package nvcfvalues

import (
	"cmp"
	"slices"

	"github.com/trustbundle/installer/internal/kube/yamldoc"
	"github.com/trustbundle/installer/trustbundle"
	"github.com/trustbundle/installer/trustbundle/inject"
)

// An Upgrade is what the Helm values of the NVCA operator's chart are made from.
type Upgrade struct {
	Current, Overrides []Layer
	// ChartDefaults are the chart's own values, or nil if they are not known. Only
	// their agentConfig.mergeConfig is used.
	ChartDefaults []Layer
	Flags         // a CA there becomes the one trust source
	// ForClients are the clients that must be able to load each CA, if not the usual ones.
	ForClients []trustbundle.Client
}

// Values are Helm values, with what the user should know about them.
type Values struct {
	Warnings []trustbundle.Warning
	// Bundle is the private CAs, if the values hold them as PEM.
	Bundle trustbundle.Bundle
	root   node
}

func (v *Values) warn(code trustbundle.WarningCode, message string) {
	v.Warnings = append(v.Warnings, trustbundle.Warning{Code: code, Message: message})
}

// YAML returns the values as YAML.
func (v *Values) YAML() ([]byte, error) { return yamldoc.Encode(v.root) }

// JSON returns the values as one line of JSON.
func (v *Values) JSON() []byte { return append(yamldoc.JSON(v.root), '\n') }

// Render merges the layers, checks the trust settings, and writes those anew.
func (u Upgrade) Render() (*Values, error) {
	v := new(Values)
	s, hadSource, err := u.settings(v)
	if err != nil {
		return nil, err
	}
	cfg, err := s.Config()
	cfg.ForClients = u.ForClients
	hasPin := s.tls.Fingerprint != "" || s.tls.TrustBundleFingerprint != ""
	speaksOfTrust := hadSource || s.hasSource() || cfg.Mode != "" || hasPin
	// A release that never had a trust source may go on without one.
	if err == nil && speaksOfTrust {
		err = s.Locate(cfg.Validate())
	}
	if err != nil {
		return nil, err
	}

	v.Bundle, v.root = cfg.Bundle, yamldoc.Mapping()
	for _, l := range slices.Concat(u.Current, u.Overrides) {
		v.root = yamldoc.Overlay(v.root, l.root)
	}
	// The chart reads the agent's settings only from mergeConfig.
	v.root = withoutTrustSettings(v.root)
	operator := without(yamldoc.Get(v.root, operatorPath()...), keyTransportTLS)
	v.root = yamldoc.Set(v.root, operatorPath(), yamldoc.Set(operator, []string{keyTransportTLS}, operatorBlock(cfg)))
	if err := u.writeMergeConfig(v, s.agentSettings(v, cfg)); err != nil {
		return nil, err
	}
	v.Warnings = append(v.Warnings, s.Warnings()...)
	return v, nil
}

// settings applies the layers. A trust source in the overrides retires the
// release's own, with its pin and its mode.
func (u Upgrade) settings(v *Values) (s *Settings, hadSource bool, err error) {
	s = new(Settings)
	if err := s.Apply(u.Current...); err != nil {
		return nil, false, err
	}
	var overrides Settings
	if err := overrides.Apply(u.Overrides...); err != nil {
		return nil, false, err
	}
	hadSource = s.hasSource()
	was, now := s.tls.TrustBundle.SecretKeyRef, overrides.tls.TrustBundle.SecretKeyRef
	sameSecret := now.Name == was.Name && now.Name != "" && (now.Key == "" || now.Key == was.Key)
	if overrides.hasSource() && !sameSecret {
		if now.Name != "" && s.tls.Fingerprint != "" && overrides.tls.Fingerprint == "" && u.CA.Len() == 0 {
			v.warn(WarnPinBlanked, "the release's fingerprint was for another Secret and is blanked; the operator will compute one")
		}
		s.dropSources()
	}
	if err := s.Apply(u.Overrides...); err != nil {
		return nil, false, err
	}
	if u.CA.Len() > 0 {
		s.dropSources()
	}
	s.Override(u.Flags)
	if s.hasBundle() && s.tls.TrustMode == "" && !overrides.hasSource() {
		v.warn(WarnTrustSwitchedOn, s.placeOf(keyPEM)+": the release has this PEM but no trustMode, so it was not in use; "+
			"these values switch it on, unless you set trustMode: system")
	}
	return s, hadSource, nil
}

func (s *Settings) dropSources() {
	t := &s.tls
	t.TrustMode, t.TrustBundlePEM, t.TrustBundleFingerprint = "", "", ""
	t.TrustBundle.SecretKeyRef.Name, t.Fingerprint = "", ""
}

// without removes keys from a mapping, in any letter case.
func without(mapping node, keys ...string) node {
	for _, key := range keys {
		for _, entry := range entriesNamed(mapping, key) {
			mapping = yamldoc.Set(mapping, []string{yamldoc.Text(entry.Key)}, nil)
		}
	}
	return mapping
}

// withoutTrustSettings removes those of the agent's shape, and what they leave empty.
func withoutTrustSettings(root node) node {
	for _, workload := range entriesNamed(root, keyWorkload) {
		rest := without(workload.Value, keyTransportTLS, keyInsecure)
		if yamldoc.IsMapping(rest) && len(yamldoc.Pairs(rest)) == 0 {
			rest = nil
		}
		root = yamldoc.Set(root, []string{yamldoc.Text(workload.Key)}, rest)
	}
	return without(root, keyTransportTLS)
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
