package inject

import (
	"cmp"
	"reflect"
	"slices"

	"github.com/trustbundle/installer/internal/store/distro"
	"github.com/trustbundle/installer/internal/store/truststore"
	"github.com/trustbundle/installer/internal/wiring"
	"github.com/trustbundle/installer/trustbundle"
)

// Config says what to trust and how to wire it in. It needs one trust source,
// unless Mode is [ModeSystem]. Every other field may be zero.
//
// The fields up to QUICInsecure give the wiring that NVCF's agent gives, which
// every release's installer can run. The fields up to Profile need an Image of
// release 2 or later, and the rest one of release 3 or later.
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

	// Containers are the names of those to serve. The default is llm-worker.
	Containers []string
	// MountPath is where they see the bundle. The default is /etc/ssl/certs.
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
	// clients where the container does not set them itself.
	Store bool
	// Watch makes the installer a native sidecar that follows the ConfigMap, so
	// that a new CA does not change the Pod.
	Watch bool

	// ForClients are the clients that must be able to load each CA, here and in the Pod.
	// With none, those are GnuTLS, and rustls in NVCF's wiring and for llm-worker.
	// Naming any needs an installer of release 4 or later.
	ForClients []trustbundle.Client

	// QUICInsecure is NVCF's stargateQUICInsecure. It switches verification off,
	// so it is refused along with a trust source.
	QUICInsecure bool

	// Inline puts Bundle into the Pod, so that there is no ConfigMap. Its PEM may
	// have 128 KiB.
	Inline bool
	// These are trust sources that someone else keeps. They need Pins, or Unpinned.
	FromConfigMap          ConfigMapKeyRef
	FromSecret             SecretKeyRef
	FromClusterTrustBundle string
	// Pins are the fingerprints of which the trust source must have one.
	Pins []trustbundle.BundleFingerprint
	// Unpinned trusts whatever the source holds.
	Unpinned bool

	// AllContainers serves every container and init container, and implies AllClients.
	AllContainers bool
	// Exclude names containers that are not served.
	Exclude []string
	// AllClients is Store with every variable and mount that is safe. MountPath
	// then defaults to /etc/trustbundle, and the paths of distributions are further
	// mounts, each left out with a warning where it is taken.
	AllClients bool
	// WithEnv names more variables to point at the bundle, and WithoutEnv names
	// some to leave out.
	WithEnv, WithoutEnv []string
	// KeepImageRoots takes the system's roots from each served container's image,
	// and not from the installer's.
	KeepImageRoots bool
	// SidecarCPU and SidecarMemory are quantities for the installer under Watch.
	// By default it gets little, in a way that keeps the Pod's QoS class.
	SidecarCPU, SidecarMemory string

	// Admission is for a webhook. A Pod that was wired in another way is skipped,
	// and what is in the wiring's way gives a warning in place of an error.
	Admission bool
	// Profile is for Admission. A Pod is skipped if its label
	// trustbundle.github.io/inject has another value.
	Profile string

	// Additive adds the CAs to each served container's own stores, in place of
	// mounting a store of ours over them. It is the wiring to choose for images that
	// nobody has inspected. It implies AllClients, and cannot be used with Watch,
	// KeepImageRoots or MountPath. The fields below need it.
	Additive bool
	// ImageVolume mounts Image as a volume, which saves an init container.
	ImageVolume bool
	// WithDirs are more directories of the image to add to, such as a JDK's
	// lib/security. WithoutDirs are usual ones to leave alone.
	WithDirs, WithoutDirs []string
	// CopyResources gives each step all the CPU and memory of its container. It is
	// for a LimitRange whose minimum is over 250m or 64Mi.
	CopyResources bool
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

// version returns the oldest version of the wiring that has all that c asks for.
func (c Config) version() wiring.Version {
	switch {
	case c.Additive:
		return wiring.V3{}
	case c.newerField() != "":
		return wiring.V2{}
	}
	return wiring.V1{}
}

// newerField returns the name of a field that is set and that NVCF's wiring lacks, or "".
// Those are the fields after QUICInsecure.
func (c Config) newerField() string {
	if c.Additive {
		return "Additive" // It implies others, which the caller has not set.
	}
	value := reflect.ValueOf(c)
	last, _ := value.Type().FieldByName("QUICInsecure")
	for i := last.Index[0] + 1; i < value.NumField(); i++ {
		if isSet(value.Field(i)) {
			return value.Type().Field(i).Name
		}
	}
	return ""
}

func isSet(field reflect.Value) bool {
	switch field.Kind() {
	case reflect.Slice:
		return field.Len() > 0
	case reflect.Struct:
		return !field.FieldByName("Name").IsZero() // A key alone names no source.
	}
	return !field.IsZero()
}

// withDefaults also leaves c sharing no slice with its caller.
func (c Config) withDefaults() Config {
	c.AllClients = c.AllClients || c.AllContainers || c.Additive
	c.Store = c.Store || c.AllClients
	c.ConfigMapName = cmp.Or(c.ConfigMapName, defaultConfigMapName)
	c.ConfigMapKey = cmp.Or(c.ConfigMapKey, wiring.DefaultFile)
	c.MountPath = cmp.Or(c.MountPath, usualMountPath(c.AllClients))
	if c.Additive && c.MountPath == defaultMountPath {
		c.MountPath = ownMountPath // NVCF's default asks for the bundle there, and the mirror has it.
	}
	fields := reflect.ValueOf(&c).Elem()
	for i := range fields.NumField() {
		if list, isList := fields.Field(i).Addr().Interface().(*[]string); isList {
			*list = asSet(*list)
		}
	}
	c.ForClients = asSet(c.ForClients)
	if len(c.Containers) == 0 && !c.AllContainers {
		c.Containers = []string{wiring.DefaultContainer}
	}
	return c
}

func usualMountPath(allClients bool) string {
	if allClients {
		return ownMountPath
	}
	return defaultMountPath
}

func asSet[T cmp.Ordered](names []T) []T { return slices.Compact(slices.Sorted(slices.Values(names))) }
