package trustctl

import (
	"errors"
	"fmt"
	"regexp"

	"github.com/spf13/pflag"

	"github.com/trustbundle/installer/internal/wiring"
	"github.com/trustbundle/installer/trustbundle/inject"
)

// admissionFlags are those that webhook and policy share.
type admissionFlags struct {
	wiringFlags
	skipNamespaces []string
	allNamespaces  bool
}

func (f *admissionFlags) register(flags *pflag.FlagSet) {
	f.wiringFlags.register(flags)
	flags.BoolVar(&f.allNamespaces, "all-namespaces", false,
		"wire every namespace that has not opted out, but no Pod of a system-critical priority class")
	flags.StringArrayVar(&f.skipNamespaces, "skip-namespace", nil, "leave the namespace `NAME` alone, as kube-system always is; repeatable")
	f.cfg.Profile = wiring.Enabled
	profileSetting().register(flags, &f.cfg)
	f.registerSettings()
}

var objectName = regexp.MustCompile(`^[a-z0-9]([-.a-z0-9]{0,200}[a-z0-9])?$`)

// admissionConfig returns the wiring, but for the CAs of --ca.
func (a *app) admissionConfig(f *admissionFlags) (inject.Config, error) {
	if err := checkStdin(f.cas, f.distrust.files); err != nil {
		return inject.Config{}, err
	}
	if err := a.readDistrust(&f.wiringFlags); err != nil {
		return inject.Config{}, err
	}
	cfg := f.over(inject.Config{AllContainers: true, Inline: len(f.cas) > 0, Admission: true, Profile: f.cfg.Profile})
	switch {
	case f.cfg.Profile == "":
		return cfg, usageError("--profile is empty: give a name, or leave the flag out")
	case len(f.cas) == 0 && !f.hasForeignSource():
		return cfg, usageError("nothing to trust: give --ca, --from-configmap, --from-secret or --from-cluster-trust-bundle")
	case cfg.Image == "":
		return cfg, usageError("--image is needed: the image of the installer")
	case !f.hasForeignSource() && cfg.Watch:
		err := errors.New("admission cannot make a ConfigMap, so the CAs of --ca travel in the Pod and cannot be watched")
		return cfg, withFix(
			err,
			"keep the CAs in each namespace or in a ClusterTrustBundle, and use --from-configmap or --from-cluster-trust-bundle",
		)
	}
	for _, name := range f.skipNamespaces {
		if !objectName.MatchString(name) {
			return cfg, usageError(fmt.Sprintf("--skip-namespace: %q is not the name of a namespace", name))
		}
	}
	return cfg, nil
}
