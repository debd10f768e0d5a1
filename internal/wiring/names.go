package wiring

// The annotations that the wiring writes.
const (
	// Annotation holds the record in a Pod, and marks a ConfigMap as ours.
	Annotation = "trustbundle.github.io/wiring"
	// DefaultContainerAnnotation names the container that kubectl picks.
	DefaultContainerAnnotation = "kubectl.kubernetes.io/default-container"
)

// The label by which a namespace or a Pod opts in or out. Any value but Disabled
// names a profile, and Enabled is the default one.
const (
	Label    = "trustbundle.github.io/inject"
	Enabled  = "enabled"
	Disabled = "disabled"
)

// The annotations in which a Pod makes its own choices.
const (
	ExcludeAnnotation    = "trustbundle.github.io/exclude"
	MountPathAnnotation  = "trustbundle.github.io/mount-path"
	WithoutEnvAnnotation = "trustbundle.github.io/without-env"
	WithEnvAnnotation    = "trustbundle.github.io/with-env"
	SlotsAnnotation      = "trustbundle.github.io/slots"
	WithDirAnnotation    = "trustbundle.github.io/with-dir"
	WithoutDirAnnotation = "trustbundle.github.io/without-dir"
)

// MirrorAnnotation marks a Pod that only shows one which a kubelet runs from a file.
const MirrorAnnotation = "kubernetes.io/config.mirror"

// LimitRangeAnnotation marks a Pod that got some resources from a LimitRange.
const LimitRangeAnnotation = "kubernetes.io/limit-ranger"

// Names in a Pod that NVCF's agent uses too.
const (
	Installer    = "nvcf-trust-bundle-install"
	TrustVolume  = "nvcf-transport-trust-bundle"
	MergedVolume = "nvcf-trust-merged-certs"
	// ImageLender is the init container whose image is used where none is given.
	ImageLender = "init"
)

// DefaultUID is the installer's, unless the Pod has one that is not root's.
const DefaultUID = 65532

// NoUID stands in [Settings] for an installer with no UID of its own.
const NoUID = -1

// PinKey is the key of our own ConfigMap that holds the pin of its CAs.
const PinKey = "fingerprint"

// DefaultFile is the name under which the installer reads its CAs, and the usual
// key of our own ConfigMap.
const DefaultFile = "nvcf-ca-bundle.pem"

// Worker is the container that NVCF's agent wires.
const Worker = "llm-worker"

// What the installer's containers see.
const (
	installerCommand = "/usr/bin/" + Installer
	// TrustDir has the source of the CAs, and MergedDir the output in NVCF's wiring.
	TrustDir       = "/nvcf/trust"
	MergedDir      = "/merged-certs"
	terminationLog = "/dev/termination-log"
	programDir     = "/nvcf/installer"
	overlayDir     = "/nvcf/overlay"
	othersDir      = "/nvcf/others"
)

// ProgramVolume carries the installer into other images.
const ProgramVolume = "nvcf-trust-installer"

// OthersVolume has [Settings.Others].
const OthersVolume = "nvcf-trust-others"

// SharedVolumes returns the names of those volumes of the additive wiring that are not one container's.
func SharedVolumes() []string { return []string{TrustVolume, OthersVolume, ProgramVolume} }
