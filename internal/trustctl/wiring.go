package trustctl

import (
	"time"

	"github.com/spf13/pflag"

	"github.com/trustbundle/installer/trustbundle"
	"github.com/trustbundle/installer/trustbundle/inject"
)

// wiringFlags are those that inject, webhook and policy share.
type wiringFlags struct {
	set *pflag.FlagSet
	cas []string
	cfg inject.Config // all but the CAs
}

// register adds the two flags that every user needs. A command's own come next in its
// help, and then those of [wiringFlags.registerSettings].
func (w *wiringFlags) register(f *pflag.FlagSet) {
	w.set = f
	f.StringArrayVar(&w.cas, "ca", nil, "trust the CAs in `FILE`; repeatable")
	imageSetting().register(f, &w.cfg)
}

func (w *wiringFlags) registerSettings() {
	for _, s := range sharedSettings() {
		s.register(w.set, &w.cfg)
	}
}

// over returns base with the flags that were given, and the others as they are.
func (w *wiringFlags) over(base inject.Config) inject.Config {
	c := w.cfg
	given := w.set.Changed
	if given("container") {
		base.AllContainers = false
	}
	if given("expected-fingerprint") || c.Unpinned {
		base.Pins, base.Unpinned = nil, false
	}
	if given("watch") && !c.Watch {
		base.SidecarCPU, base.SidecarMemory = "", ""
	}
	for _, s := range allSettings() {
		// An empty one of these does not outrank a values file.
		isBlankKey := (s.field == "MountPath" || s.field == "ConfigMapName") && s.in(&c).IsZero()
		if given(s.flag) && !isBlankKey {
			s.in(&base).Set(s.in(&c))
		}
	}
	return base
}

func (w *wiringFlags) hasForeignSource() bool {
	return w.cfg.FromConfigMap.Name+w.cfg.FromSecret.Name+w.cfg.FromClusterTrustBundle != ""
}

// pemWarnings returns those about CAs that came in a values file.
func pemWarnings(bundle trustbundle.Bundle) []trustbundle.Warning {
	warnings := bundle.Warnings(time.Now())
	for i := range warnings {
		warnings[i].Message = "trustBundlePem: " + warnings[i].Message
	}
	return warnings
}
