package trustctl

import (
	"errors"
	"strconv"
	"strings"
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

func (w *wiringFlags) register(f *pflag.FlagSet) {
	w.set = f
	c := &w.cfg
	f.BoolVar(&c.Additive, "additive", false,
		"add the CAs to each container's own stores (recommended); implies --all-clients")
	f.StringArrayVar(&w.cas, "ca", nil, "trust the CAs in `FILE`; repeatable")
	f.BoolVar(&c.Inline, "inline", false, "put those CAs into the Pod, and not into a ConfigMap")
	f.Var(keyRefFlag{&c.FromConfigMap.Name, &c.FromConfigMap.Key}, "from-configmap",
		"trust what the ConfigMap `NAME[:KEY]` holds (default key ca.crt)")
	f.Var(keyRefFlag{&c.FromSecret.Name, &c.FromSecret.Key}, "from-secret",
		"trust what the Secret `NAME[:KEY]` holds (default key ca.crt)")
	f.StringVar(&c.FromClusterTrustBundle, "from-cluster-trust-bundle", "",
		"trust what the ClusterTrustBundle `NAME` holds")
	f.Var((*pinsFlag)(&c.Pins), "expected-fingerprint", "require that source to have the fingerprint `PIN`; repeatable")
	f.BoolVar(&c.Unpinned, "unpinned", false, "trust that source whatever it holds")
	f.StringVar(&c.Image, "image", "", "run the installer from `IMAGE`")
	f.StringArrayVar(&c.ImagePullSecrets, "image-pull-secret", nil, "add the pull secret `NAME` to the Pod; repeatable")
	f.BoolVar(&c.AllContainers, "all-containers", false,
		"serve every container and init container; implies --all-clients")
	f.StringArrayVar(&c.Exclude, "exclude", nil, "do not serve the container `NAME`; repeatable")
	f.StringArrayVar(&c.Containers, "container", nil, "serve the container `NAME`; repeatable")
	f.BoolVar(&c.AllClients, "all-clients", false,
		"--store, with every safe variable and the paths of other distributions")
	f.BoolVar(&c.Store, "store", false, "install a whole trust store, and set the common clients' variables")
	f.StringArrayVar(&c.WithEnv, "with-env", nil, "point the variable `NAME` at the bundle too; repeatable")
	f.StringArrayVar(&c.WithoutEnv, "without-env", nil, "leave the variable `NAME` alone; repeatable")
	f.StringVar(&c.MountPath, "mount-path", "",
		"mount the bundle at `DIR` (default /etc/ssl/certs; with --all-clients, /etc/trustbundle)")
	f.BoolVar(&c.KeepImageRoots, "keep-image-roots", false, "merge with the roots of each container's own image")
	f.Var((*uidFlag)(&c.RunAsUser), "run-as-user",
		"run the installer as `UID`, or \"none\" for OpenShift (default the Pod's, else 65532)")
	f.BoolVar(&c.Watch, "watch", false, "run the installer as a sidecar that follows its source")
	f.StringVar(&c.SidecarCPU, "sidecar-cpu", "", "give the sidecar the CPU `QUANTITY`")
	f.StringVar(&c.SidecarMemory, "sidecar-memory", "", "give the sidecar the memory `QUANTITY`")
	f.BoolVar(&c.ImageVolume, "image-volume", false,
		"with --additive, mount the installer's image as a volume, which saves a step")
	f.StringArrayVar(&c.WithDirs, "with-dir", nil,
		"with --additive, mirror `DIR` too, such as a JDK's lib/security; repeatable")
	f.StringArrayVar(&c.WithoutDirs, "without-dir", nil, "with --additive, do not mirror `DIR`; repeatable")
	f.BoolVar(&c.CopyResources, "copy-resources", false,
		"with --additive, give each step its container's CPU and memory, for a LimitRange's minimum")
}

// over returns base with the flags that were given, and the others as they are.
func (w *wiringFlags) over(base inject.Config) inject.Config {
	c := w.cfg
	given := w.set.Changed
	if c.AllContainers {
		base.Containers = nil
	}
	if given("container") {
		base.AllContainers = false
	}
	if given("expected-fingerprint") || c.Unpinned {
		base.Pins, base.Unpinned = c.Pins, c.Unpinned
	}
	if c.Inline && !given("configmap-hash") {
		base.HashConfigMapName = false
	}
	if given("watch") && !c.Watch {
		base.SidecarCPU, base.SidecarMemory = "", ""
	}
	if c.Additive && given("update") {
		base.KeepImageRoots, base.MountPath = false, ""
	}
	if given("additive") && !c.Additive {
		base.ImageVolume, base.CopyResources, base.WithDirs, base.WithoutDirs = false, false, nil, nil
	}
	take(given("additive"), &base.Additive, c.Additive)
	take(given("image-volume"), &base.ImageVolume, c.ImageVolume)
	take(given("with-dir"), &base.WithDirs, c.WithDirs)
	take(given("without-dir"), &base.WithoutDirs, c.WithoutDirs)
	take(given("copy-resources"), &base.CopyResources, c.CopyResources)
	take(given("inline"), &base.Inline, c.Inline)
	take(given("from-configmap"), &base.FromConfigMap, c.FromConfigMap)
	take(given("from-secret"), &base.FromSecret, c.FromSecret)
	take(given("from-cluster-trust-bundle"), &base.FromClusterTrustBundle, c.FromClusterTrustBundle)
	take(given("configmap-hash"), &base.HashConfigMapName, c.HashConfigMapName)
	take(given("image"), &base.Image, c.Image)
	take(given("image-pull-secret"), &base.ImagePullSecrets, c.ImagePullSecrets)
	take(given("all-containers"), &base.AllContainers, c.AllContainers)
	take(given("exclude"), &base.Exclude, c.Exclude)
	take(given("container"), &base.Containers, c.Containers)
	take(given("all-clients"), &base.AllClients, c.AllClients)
	take(given("store"), &base.Store, c.Store)
	take(given("with-env"), &base.WithEnv, c.WithEnv)
	take(given("without-env"), &base.WithoutEnv, c.WithoutEnv)
	take(given("mount-path") && c.MountPath != "", &base.MountPath, c.MountPath)
	take(given("keep-image-roots"), &base.KeepImageRoots, c.KeepImageRoots)
	take(given("run-as-user"), &base.RunAsUser, c.RunAsUser)
	take(given("watch"), &base.Watch, c.Watch)
	take(given("sidecar-cpu"), &base.SidecarCPU, c.SidecarCPU)
	take(given("sidecar-memory"), &base.SidecarMemory, c.SidecarMemory)
	return base
}

func take[T any](given bool, field *T, value T) {
	if given {
		*field = value
	}
}

func (w *wiringFlags) hasForeignSource() bool {
	return w.cfg.FromConfigMap.Name+w.cfg.FromSecret.Name+w.cfg.FromClusterTrustBundle != ""
}

// notesOn returns advice on a wiring. It is no warning, so it fails no --strict.
func notesOn(cfg inject.Config) []string {
	if cfg.AllContainers && !cfg.Additive && !cfg.Watch && cfg.Mode != inject.ModeSystem {
		return []string{"this wiring hides each image's own trust stores, which breaks some images; --additive keeps them"}
	}
	return nil
}

// pemWarnings returns those about CAs that came in a values file.
func pemWarnings(bundle trustbundle.Bundle) []trustbundle.Warning {
	warnings := bundle.Warnings(time.Now())
	for i := range warnings {
		warnings[i].Message = "trustBundlePem: " + warnings[i].Message
	}
	return warnings
}

type uidFlag inject.UID

func (u *uidFlag) Set(s string) error {
	if s == "none" {
		*u = uidFlag(inject.NoUID)
		return nil
	}
	n, err := strconv.ParseInt(s, 10, 32)
	if err != nil || n <= 0 {
		return errors.New(`want a UID other than root's, or "none"`)
	}
	*u = uidFlag(n)
	return nil
}

func (u *uidFlag) String() string { return "" }
func (u *uidFlag) Type() string   { return "uid" }

type keyRefFlag struct{ name, key *string }

func (r keyRefFlag) Set(s string) error {
	if *r.name != "" {
		return errors.New("there can be only one trust source")
	}
	name, key, hasKey := strings.Cut(s, ":")
	if name == "" || hasKey && key == "" {
		return errors.New("want NAME or NAME:KEY")
	}
	*r.name, *r.key = name, key
	return nil
}

func (r keyRefFlag) String() string { return "" }
func (r keyRefFlag) Type() string   { return "reference" }

type pinsFlag []trustbundle.BundleFingerprint

func (p *pinsFlag) Set(s string) error {
	pin, err := trustbundle.ParseBundleFingerprint(s)
	*p = append(*p, pin)
	return err
}

func (p *pinsFlag) String() string { return "" }
func (p *pinsFlag) Type() string   { return "pin" }
