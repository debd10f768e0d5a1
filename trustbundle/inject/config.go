package inject

import (
	"cmp"
	"slices"

	"github.com/trustbundle/installer/trustbundle"
)

// Config says what to trust and how to wire it in. It needs one trust source,
// Bundle or Secret, unless Mode is [ModeSystem]. Every other field may be zero.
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

	// QUICInsecure is NVCF's stargateQUICInsecure. It switches verification off,
	// so it is refused along with a trust source.
	QUICInsecure bool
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

// A UID is a Unix user ID.
type UID int64

// NoUID leaves the choice of a UID to the platform, as OpenShift wants.
const NoUID UID = -1

// Names that other systems depend on.
const (
	defaultContainer     = "llm-worker"
	defaultConfigMapName = "nvcf-transport-trust-bundle"
	defaultConfigMapKey  = "nvcf-ca-bundle.pem"
	defaultSecretKey     = "ca.crt"
	defaultMountPath     = "/etc/ssl/certs"
	defaultUID           = 65532
	pinKey               = "fingerprint"

	installerName    = "nvcf-trust-bundle-install"
	installerCommand = "/usr/bin/" + installerName
	imageSource      = "init"
	systemBundle     = "/etc/ssl/certs/ca-certificates.crt"

	trustVolume  = "nvcf-transport-trust-bundle"
	trustDir     = "/nvcf/trust"
	mergedVolume = "nvcf-trust-merged-certs"
	mergedDir    = "/merged-certs"
)

func (c Config) withDefaults() Config {
	c.ConfigMapName = cmp.Or(c.ConfigMapName, defaultConfigMapName)
	c.ConfigMapKey = cmp.Or(c.ConfigMapKey, defaultConfigMapKey)
	c.Secret.Key = cmp.Or(c.Secret.Key, defaultSecretKey)
	c.MountPath = cmp.Or(c.MountPath, defaultMountPath)
	c.ImagePullSecrets = slices.Compact(slices.Sorted(slices.Values(c.ImagePullSecrets)))
	if c.Containers = slices.Clone(c.Containers); len(c.Containers) == 0 {
		c.Containers = []string{defaultContainer}
	}
	return c
}
