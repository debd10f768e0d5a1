package inject

import (
	"bytes"
	"cmp"
	"slices"

	"github.com/trustbundle/installer/internal/store/distro"
	"github.com/trustbundle/installer/internal/store/truststore"
	"github.com/trustbundle/installer/internal/wiring"
	"github.com/trustbundle/installer/internal/wiring/nvcf"
	"github.com/trustbundle/installer/trustbundle"
)

// Config says what to trust and how to wire it in. It needs a trust source,
// unless Mode is [ModeSystem]. Every other field may be zero. NVCF's wiring takes one
// source. The additive one takes a Bundle along with any number of the From fields.
//
// The fields up to QUICInsecure give the wiring that NVCF's agent gives, which
// every release's installer can run. Any later field chooses the additive wiring,
// which needs an Image of release 4 or later.
type Config struct {
	Mode Mode

	// Bundle is the private CAs, delivered in [Injector.ConfigMap].
	Bundle trustbundle.Bundle
	// Secret is the private CAs in a Secret in the Pod's own namespace.
	Secret SecretKeyRef
	// Fingerprint is the pin. For a Bundle it is computed, and checked if given.
	Fingerprint trustbundle.BundleFingerprint

	// ConfigMapName defaults to nvcf-transport-trust-bundle, and ConfigMapKey to
	// nvcf-ca-bundle.pem.
	ConfigMapName, ConfigMapKey string
	// HashConfigMapName makes the ConfigMap immutable and adds the start of the
	// pin to its name, so that each revision of a workload keeps its own CAs.
	HashConfigMapName bool

	// Containers are the names of those to wire. The default is llm-worker.
	Containers []string
	// MountPath is where they see the bundle. The default is /etc/ssl/certs. The
	// additive wiring has a store at /etc/trustbundle, and mounts it here as well.
	MountPath string

	// Image holds the installer. The default is the image and pull policy of the
	// init container named "init". That may hold NVCF's own installer, so it gets
	// only what that one understands: Store, Watch and a CA that Go cannot parse
	// need an Image.
	Image string
	// ImagePullSecrets are added to the Pod's.
	ImagePullSecrets []string
	// RunAsUser is the installer's UID. The default is the Pod's own if that is
	// not root, and else 65532.
	RunAsUser UID

	// Store installs a whole trust store, and sets the variables of common
	// clients where the container does not set them itself. The additive wiring
	// always reaches those clients.
	Store bool
	// Watch makes the installer, or each step, a native sidecar that follows the
	// trust source, so that a new CA does not change the Pod.
	Watch bool

	// ForClients are the clients that must be able to load each CA, here and in the Pod.
	// With none, those are GnuTLS, and rustls in NVCF's wiring and for llm-worker.
	// Naming any needs an installer of release 4 or later.
	ForClients []trustbundle.Client

	// QUICInsecure is NVCF's stargateQUICInsecure. It switches verification off,
	// so it is refused along with a trust source.
	QUICInsecure bool

	// Additive adds the CAs to each wired container's own stores, in their own
	// places. It is the wiring for images that nobody has inspected.
	Additive bool

	// Inline puts Bundle into the Pod, so that there is no ConfigMap. Its PEM may
	// have 128 KiB.
	Inline bool
	// These are trust sources that someone else keeps. They need Pins, or Unpinned.
	FromConfigMap          ConfigMapKeyRef
	FromSecret             SecretKeyRef
	FromClusterTrustBundle string
	// These add to the three above.
	FromConfigMaps          []ConfigMapKeyRef
	FromSecrets             []SecretKeyRef
	FromClusterTrustBundles []string
	// Pins are the fingerprints of which the trust source must have one. With several, they
	// are for all that others keep, together. A Bundle is then pinned by itself.
	Pins []trustbundle.BundleFingerprint
	// Unpinned trusts whatever the source holds.
	Unpinned bool

	// AllContainers wires every container and init container.
	AllContainers bool
	// Exclude names containers that are not wired.
	Exclude []string
	// WithEnv names more variables to point at the bundle, and WithoutEnv names
	// some to leave out.
	WithEnv, WithoutEnv []string
	// SidecarCPU and SidecarMemory are quantities for each step under Watch.
	// By default it gets little, in a way that keeps the Pod's QoS class.
	SidecarCPU, SidecarMemory string

	// Admission is for a webhook. A Pod that was wired in another way is skipped,
	// and what is in the wiring's way gives a warning in place of an error.
	Admission bool
	// Profile is for Admission. A Pod is skipped if its label
	// trustbundle.github.io/inject has another value.
	Profile string

	// ImageVolume mounts Image as a volume, which saves an init container.
	ImageVolume bool
	// WithDirs are directories to search for stores that the step's walk passes
	// over. The stores in WithoutDirs are left alone.
	WithDirs, WithoutDirs []string
	// CopyResources gives each step all the CPU and memory of its container. It is
	// for a LimitRange whose minimum is over one CPU or 64Mi.
	CopyResources bool
	// Slots is how many directories or files of each container can gain the CAs.
	// The default is 12.
	Slots int
	// Distrust has certificates to take out of each container's stores.
	Distrust []trustbundle.Fingerprint
	// DistrustIdentities does the same for every certificate with such a subject and key.
	// Like several sources, it needs an Image of release 5 or later.
	DistrustIdentities []trustbundle.Identity

	// needsBundle keeps what [ConfigOf] returns from losing the Pod's own CAs among its other sources.
	needsBundle bool
}

// Mode is NVCF's trustMode.
type Mode string

// The modes. The zero Mode is ModeBundle.
const (
	ModeBundle Mode = "bundle" // wire the trust source in
	ModeSystem Mode = "system" // take any wiring out, whatever else is set
)

// A SecretKeyRef names one key of a Secret. The default key is ca.crt.
type SecretKeyRef struct {
	Name string `json:"name"`
	Key  string `json:"key"`
}

// A ConfigMapKeyRef names one key of a ConfigMap. The default key is ca.crt.
type ConfigMapKeyRef struct{ Name, Key string }

// A UID is a Unix user ID.
type UID int64

// NoUID leaves the choice of a UID to the platform, as OpenShift wants.
const NoUID UID = wiring.NoUID

// Names that other systems depend on.
const (
	defaultConfigMapName = "nvcf-transport-trust-bundle"
	defaultSourceKey     = "ca.crt"
	defaultMountPath     = distro.UsualDir
	ownMountPath         = truststore.OwnDir
)

// IsAdditive reports whether c asks for the additive wiring, and not for NVCF's.
func (c Config) IsAdditive() bool { return c.additiveField() != "" }

func (c Config) version() wiring.Version {
	if c.IsAdditive() {
		return wiring.V4{}
	}
	return nvcf.V1{}
}

// additiveField returns the name of a field that is set and that NVCF's wiring lacks, or "".
func (c Config) additiveField() string {
	for _, field := range []struct {
		name  string
		isSet bool
	}{
		{"Additive", c.Additive},
		{"Inline", c.Inline},
		{"FromConfigMap", c.FromConfigMap.Name != ""},
		{"FromSecret", c.FromSecret.Name != ""},
		{"FromClusterTrustBundle", c.FromClusterTrustBundle != ""},
		{"FromConfigMaps", len(c.FromConfigMaps) > 0},
		{"FromSecrets", len(c.FromSecrets) > 0},
		{"FromClusterTrustBundles", len(c.FromClusterTrustBundles) > 0},
		{"Pins", len(c.Pins) > 0},
		{"Unpinned", c.Unpinned},
		{"AllContainers", c.AllContainers},
		{"Exclude", len(c.Exclude) > 0},
		{"WithEnv", len(c.WithEnv) > 0},
		{"WithoutEnv", len(c.WithoutEnv) > 0},
		{"SidecarCPU", c.SidecarCPU != ""},
		{"SidecarMemory", c.SidecarMemory != ""},
		{"Admission", c.Admission},
		{"Profile", c.Profile != ""},
		{"ImageVolume", c.ImageVolume},
		{"WithDirs", len(c.WithDirs) > 0},
		{"WithoutDirs", len(c.WithoutDirs) > 0},
		{"CopyResources", c.CopyResources},
		{"Slots", c.Slots != 0},
		{"Distrust", len(c.Distrust) > 0},
		{"DistrustIdentities", len(c.DistrustIdentities) > 0},
	} {
		if field.isSet {
			return field.name
		}
	}
	return ""
}

// withDefaults also leaves c sharing no slice with its caller.
func (c Config) withDefaults() Config {
	c.ConfigMapName = cmp.Or(c.ConfigMapName, defaultConfigMapName)
	c.ConfigMapKey = cmp.Or(c.ConfigMapKey, wiring.DefaultFile)
	switch {
	case !c.IsAdditive():
		c.MountPath = cmp.Or(c.MountPath, defaultMountPath)
	case c.MountPath == defaultMountPath, c.MountPath == ownMountPath:
		c.MountPath = "" // Both have the CAs anyway.
	}
	c.Store = c.Store && !c.IsAdditive()
	for _, list := range []*[]string{&c.Containers, &c.ImagePullSecrets, &c.Exclude, &c.WithEnv, &c.WithoutEnv, &c.WithDirs, &c.WithoutDirs} {
		*list = asSet(*list)
	}
	c.ForClients = asSet(c.ForClients)
	byBytes := func(a, b trustbundle.Fingerprint) int { return bytes.Compare(a[:], b[:]) }
	c.Distrust = slices.Compact(slices.SortedFunc(slices.Values(c.Distrust), byBytes))
	byFingerprint := func(a, b trustbundle.Identity) int { return byBytes(a.Fingerprint, b.Fingerprint) }
	c.DistrustIdentities = slices.Compact(slices.SortedFunc(slices.Values(c.DistrustIdentities), byFingerprint))
	if len(c.Containers) == 0 && !c.AllContainers {
		c.Containers = []string{wiring.Worker}
	}
	return c
}

func asSet[T cmp.Ordered](names []T) []T { return slices.Compact(slices.Sorted(slices.Values(names))) }
