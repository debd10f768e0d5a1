package wiring

import (
	"cmp"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/trustbundle/installer/internal/message/hint"
	"github.com/trustbundle/installer/internal/wiring/pod"
	"github.com/trustbundle/installer/trustbundle"
)

// ErrNoImage reports that the settings have no image, and the Pod none to borrow.
var ErrNoImage = errors.New(`no image for the installer: none was given, and the Pod has no init container "init" with an image`)

// WarnOfWatchingJob notes a sidecar in a Pod that is meant to run to its end.
func (t Target) WarnOfWatchingJob(notes *Notes) {
	restart := t.Pod.Spec.RestartPolicy
	if runsToCompletion := restart != "" && restart != pod.Always; t.Settings.Watch && runsToCompletion {
		notes.warn(WarnJobNeverFails,
			"a sidecar that fails is restarted for ever, so this Job would stay running and never fail; do not watch the CAs in a Job")
	}
}

// InstallerBase returns a container of the installer's own image, with no arguments yet.
func (t Target) InstallerBase(wired []pod.Container, notes *Notes) (pod.Container, error) {
	c := pod.Container{
		Name:                     Installer,
		Image:                    t.Settings.Image,
		Command:                  []string{installerCommand},
		TerminationMessagePolicy: pod.FallbackToLogs,
	}
	if c.Image == "" {
		lender, _ := t.Pod.Spec.InitContainer(ImageLender)
		if strings.TrimSpace(lender.Image) == "" {
			return pod.Container{}, hint.With(ErrNoImage, "give an image that holds the installer")
		}
		c.Image, c.ImagePullPolicy = lender.Image, lender.ImagePullPolicy
		if !slices.Contains(pod.Names(wired), Worker) {
			notes.warn(
				WarnBorrowedImage,
				fmt.Sprintf(`the installer will run from %s, the image of "init", which may not hold it`, c.Image),
			)
		}
	}
	uid, err := t.installerUID()
	c.SecurityContext = restricted(uid)
	return c, err
}

// The installer's flags by which it checks the CAs.
const (
	PinFlag    = "--expected-fingerprint"
	ClientFlag = "--for-client"
)

// CheckFlags returns those by which the installer checks the CAs.
func (s Settings) CheckFlags() (flags []string) {
	for _, client := range s.ForClients {
		flags = append(flags, ClientFlag+"="+string(client))
	}
	for _, pin := range s.Pins {
		flags = append(flags, PinFlag, pin.String())
	}
	return flags
}

// PinFileFlags returns those by which the installer finds the pin in our own ConfigMap.
func (s Settings) PinFileFlags() []string {
	if !s.readsPinFile() {
		return nil
	}
	return []string{"--expected-fingerprint-file", path.Join(TrustDir, PinKey)}
}

// installerUID returns the UID for the installer's own image, or nil to leave the
// choice to the platform. It is never root's.
func (t Target) installerUID() (*int64, error) {
	uid := cmp.Or(t.Settings.RunAsUser, UsualUID(t.Pod.Spec))
	if uid != NoUID {
		return &uid, nil
	}
	podUID := t.Pod.Spec.SecurityContext.RunAsUser
	wouldInheritRoot := podUID != nil && *podUID == rootUID
	switch {
	case !wouldInheritRoot:
		return nil, nil
	case t.Admission:
		uid = DefaultUID
		return &uid, nil
	}
	return nil, &Conflict{
		Kind:   ConflictRootUser,
		Reason: "the Pod runs as root, so the installer needs a UID of its own",
		Fix:    "give it one, or let it have the default",
	}
}

const rootUID = 0

// UsualUID returns the installer's UID where the settings name none.
func UsualUID(spec *pod.Spec) int64 {
	if podUID := spec.SecurityContext.RunAsUser; podUID != nil && *podUID != rootUID {
		return *podUID
	}
	return DefaultUID
}

// restricted returns a context that passes Pod Security's restricted level.
func restricted(uid *int64) *pod.SecurityContext {
	isNonRoot := true
	return &pod.SecurityContext{
		RunAsNonRoot:             &isNonRoot,
		RunAsUser:                uid,
		AllowPrivilegeEscalation: new(bool),
		ReadOnlyRootFilesystem:   true,
		Capabilities:             pod.Capabilities{Drop: []string{"ALL"}},
		SeccompProfile:           pod.Profile{Type: "RuntimeDefault"},
	}
}

// PinsOf returns the pins in an installer's arguments. A malformed one is zero,
// which matches nothing.
func PinsOf(installer pod.Container) (pins []trustbundle.BundleFingerprint) {
	for _, text := range installer.FlagValues(PinFlag) {
		pin, _ := trustbundle.ParseBundleFingerprint(text)
		pins = append(pins, pin)
	}
	return pins
}
