package nvcfvalues

// The chart takes the agent's configuration as one string, agentConfig.mergeConfig.
// Helm cannot merge into a string, so to write that key at all, even as "", is to
// drop the chart's default for it.

import (
	"slices"
	"strconv"

	"github.com/trustbundle/installer/internal/kube/yamldoc"
	"github.com/trustbundle/installer/trustbundle/inject"
)

// agentSettings returns what belongs under "workload" in mergeConfig, or nil.
func (s *Settings) agentSettings(v *Values, cfg inject.Config) (workload node) {
	if s.placeOf(keyInsecure) != "" {
		workload = yamldoc.Set(workload, []string{keyInsecure}, yamldoc.FromJSON([]byte(strconv.FormatBool(s.insecure))))
	}
	set := func(key, value string) {
		workload = yamldoc.Set(workload, []string{keyTransportTLS, key}, yamldoc.String(value))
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
	for _, setting := range []struct{ key, value string }{{keyConfigMapName, cfg.ConfigMapName}, {"trustBundleKey", cfg.ConfigMapKey}} {
		switch {
		case setting.value == "":
		case s.hasSecret() && cfg.Mode != inject.ModeSystem:
			v.Warnings = append(v.Warnings, s.ignored(setting.key, "is left out, since the operator refuses it beside a Secret"))
		default:
			set(setting.key, setting.value)
		}
	}
	return workload
}

func hasMergeConfig(l Layer) bool { return l.lookup(mergeConfigPath()...) != nil }

// writeMergeConfig merges those of the layers and puts the trust settings in,
// unless no layer has the key and there is nothing to put.
func (u Upgrade) writeMergeConfig(v *Values, workload node) error {
	layers := slices.Concat(u.Current, u.Overrides)
	switch {
	case slices.ContainsFunc(layers, hasMergeConfig):
	case workload == nil:
		return nil
	case u.ChartDefaults == nil:
		v.warn(
			WarnDefaultDropped,
			"agentConfig.mergeConfig has to be written, which drops the chart's default for it, such as its validation policy",
		)
	}
	if !slices.ContainsFunc(u.Current, hasMergeConfig) {
		layers = slices.Concat(u.ChartDefaults, layers)
	}
	agent := yamldoc.Mapping()
	for _, l := range layers {
		inner, err := l.agent()
		if err != nil {
			return err
		}
		agent = yamldoc.Overlay(agent, inner.root)
	}

	agent, key := withoutTrustSettings(agent), keyWorkload
	for _, existing := range entriesNamed(agent, keyWorkload) {
		key = yamldoc.Text(existing.Key)
	}
	agent = yamldoc.Set(agent, []string{key}, yamldoc.Overlay(yamldoc.Get(agent, key), workload))
	var text []byte
	if len(yamldoc.Pairs(agent)) > 0 {
		var err error
		text, err = yamldoc.Encode(agent)
		if err != nil {
			return err
		}
	}
	v.root = yamldoc.Set(v.root, mergeConfigPath(), yamldoc.String(string(text)))
	return nil
}
