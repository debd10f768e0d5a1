package trustctl

// This file turns the flags and the values files of inject into its settings.

import (
	"cmp"
	"slices"

	"github.com/trustbundle/installer/internal/kube/manifest"
	"github.com/trustbundle/installer/internal/kube/nvcfvalues"
	"github.com/trustbundle/installer/internal/wiring"
	"github.com/trustbundle/installer/trustbundle"
	"github.com/trustbundle/installer/trustbundle/inject"
)

// injectOptions lays the values files and then the flags over base.
func (a *app) injectOptions(
	f *injectFlags, settings *nvcfvalues.Settings, base []nvcfvalues.Layer,
) (manifest.Options, []trustbundle.Warning, error) {
	opts := manifest.Options{PodPaths: f.podPaths, JSON: a.json}
	if f.remove {
		opts.Config.Mode = inject.ModeSystem
		return opts, nil, nil
	}
	if err := a.readDistrust(&f.wiringFlags); err != nil {
		return opts, nil, err
	}
	layers, err := a.readValues(f.values...)
	if err != nil {
		return opts, nil, err
	}
	if err := settings.Apply(slices.Concat(base, layers)...); err != nil {
		return opts, nil, err
	}
	ca, warnings, err := a.loadCA(f.cas)
	if err != nil {
		return opts, nil, err
	}
	settings.Override(nvcfvalues.Flags{CA: ca, MountPath: f.cfg.MountPath, ConfigMapName: f.cfg.ConfigMapName})
	warnings = append(warnings, settings.Warnings()...)
	given, err := settings.Config()
	if err != nil {
		return opts, warnings, err
	}
	if len(f.cas) == 0 {
		warnings = append(warnings, pemWarnings(given.Bundle)...)
	}
	if f.hasForeignSource() {
		given.Mode = inject.ModeBundle
	}
	opts.Config = f.over(given)
	if f.update && given.Mode != inject.ModeSystem {
		opts.Update = func(wired inject.Config) inject.Config { return f.over(f.updated(wired, given)) }
		return opts, warnings, nil
	}
	opts.Config, err = f.chooseWiring(opts.Config, f.hasValues(settings))
	return opts, warnings, err
}

func (f *injectFlags) hasValues(settings *nvcfvalues.Settings) bool {
	return len(f.values) > 0 || !settings.IsEmpty()
}

// chooseWiring gives NVCF's where the command can mean nothing else, and otherwise the
// additive one, with its defaults for a command line.
func (f *injectFlags) chooseWiring(cfg inject.Config, hasValues bool) (inject.Config, error) {
	if f.nvcf && cfg.IsAdditive() {
		return cfg, usageError("--nvcf cannot be used with " + f.additiveFlag() + ", which NVCF's Pod has no place for")
	}
	if cfg.Image == "" || !cfg.IsAdditive() && (f.nvcf || hasValues) {
		return cfg, nil // An additive setting with no image gets an error of its own.
	}
	cfg.Additive = true
	cfg.AllContainers = len(cfg.Containers) == 0
	wantsConfigMap := cfg.Watch || cfg.ConfigMapName != "" || cfg.ConfigMapKey != "" || cfg.HashConfigMapName
	cfg.Inline = cfg.Bundle.Len() > 0 && !wantsConfigMap && len(cfg.Bundle.PEM()) <= wiring.MaxInline
	return cfg, nil
}

// additiveFlag returns a flag that was given and that only the additive wiring has.
func (f *injectFlags) additiveFlag() string {
	for _, s := range allSettings() {
		var alone inject.Config
		s.in(&alone).Set(s.in(&f.cfg))
		if alone.IsAdditive() {
			return "--" + s.flag
		}
	}
	return "--distrust"
}

// updated lays what came from values files and --ca over a Pod's own settings.
func (f *injectFlags) updated(wired, given inject.Config) inject.Config {
	hasBundle := given.Bundle.Len() > 0
	// A Pod that has both our CAs and those of others keeps the kind that is not given.
	hasBothKinds := (wired.Inline || wired.ConfigMapName != "") && listsForeignSources(wired) && given.Secret.Name == ""
	isMoved := !hasBothKinds && (hasBundle || given.Secret.Name != "" || f.hasForeignSource())
	if isMoved || hasBundle {
		wired.Bundle, wired.Secret, wired.Fingerprint = given.Bundle, given.Secret, given.Fingerprint
		wired.Inline, wired.HashConfigMapName = wired.Inline && hasBundle, wired.HashConfigMapName && hasBundle
	}
	if isMoved || f.hasForeignSource() {
		wired.FromConfigMap, wired.FromSecret, wired.FromClusterTrustBundle = inject.ConfigMapKeyRef{}, inject.SecretKeyRef{}, ""
		wired.FromConfigMaps, wired.FromSecrets, wired.FromClusterTrustBundles = nil, nil, nil
		wired.Pins, wired.Unpinned = nil, false
	}
	if wired.Secret.Name != "" && given.Secret.Name == "" && len(f.cfg.Pins) > 0 {
		wired.Fingerprint = trustbundle.BundleFingerprint{}
	}
	wired.MountPath = cmp.Or(given.MountPath, wired.MountPath)
	wired.ConfigMapName = cmp.Or(given.ConfigMapName, wired.ConfigMapName)
	wired.ConfigMapKey = cmp.Or(given.ConfigMapKey, wired.ConfigMapKey)
	wired.QUICInsecure = given.QUICInsecure
	return wired
}
