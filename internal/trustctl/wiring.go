package trustctl

import (
	"time"

	"github.com/spf13/pflag"

	"github.com/trustbundle/installer/trustbundle"
	"github.com/trustbundle/installer/trustbundle/inject"
)

// wiringFlags are those that inject, webhook and policy share.
type wiringFlags struct {
	set      *pflag.FlagSet
	cas      []string
	distrust distrustFlag
	cfg      inject.Config // all but the CAs
}

// register adds the two flags that every user needs. A command's own come next in its
// help, and then those of [wiringFlags.registerSettings].
func (w *wiringFlags) register(f *pflag.FlagSet) {
	w.set = f
	f.StringArrayVar(&w.cas, "ca", nil, "trust the CAs in `FILE`; repeatable")
	imageSetting().register(f, &w.cfg)
}

func (w *wiringFlags) registerSettings() {
	w.set.Var(&w.distrust, "distrust", "take the CAs in `FILE`, or the one with this SHA-256, out of each container's stores; repeatable")
	for _, s := range sharedSettings() {
		s.register(w.set, &w.cfg)
	}
}

// readDistrust puts what --distrust names into the flags' settings.
func (a *app) readDistrust(w *wiringFlags) (err error) {
	if len(w.distrust.sums) > 0 && a.watched {
		a.remark(`note: a SHA-256 in --distrust stands for one certificate, and "trustctl fingerprint" prints no such value; the CA's file is safer`)
	}
	w.cfg.Distrust = w.distrust.sums
	w.cfg.DistrustIdentities, err = a.loadDistrusted(w.distrust)
	return err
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
	if given("distrust") {
		base.Distrust, base.DistrustIdentities = c.Distrust, c.DistrustIdentities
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

func (w *wiringFlags) hasForeignSource() bool { return listsForeignSources(w.cfg) }

func listsForeignSources(cfg inject.Config) bool {
	return len(cfg.FromConfigMaps)+len(cfg.FromSecrets)+len(cfg.FromClusterTrustBundles) > 0
}

// pemWarnings returns those about CAs that came in a values file.
func pemWarnings(bundle trustbundle.Bundle) []trustbundle.Warning {
	warnings := bundle.Warnings(time.Now())
	for i := range warnings {
		warnings[i].Message = "trustBundlePem: " + warnings[i].Message
	}
	return warnings
}
