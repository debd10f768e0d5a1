package wiring

import (
	"cmp"
	"errors"
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/trustbundle/installer/internal/message/hint"
	"github.com/trustbundle/installer/internal/store/truststore"
	"github.com/trustbundle/installer/internal/wiring/pod"
)

// ErrNoImage reports that the settings have no image, and the Pod none to borrow.
var ErrNoImage = errors.New(`no image for the installer: none was given, and the Pod has no init container "init" with an image`)

// installers returns the init containers of the replacing wiring.
func (t target) installers(s style, served []pod.Container, stores []filledVolume, notes *Notes) ([]pod.Container, error) {
	base, err := t.installerBase(served, notes)
	if err != nil {
		return nil, err
	}
	base.Resources = s.initResources(served)

	var all []pod.Container
	if t.Settings.KeepImageRoots {
		// The copy of the program counts as memory.
		memory := withEnoughMemory(base.Resources.Of(pod.Memory), "16Mi")
		base.Resources = pod.NewResources(base.Resources.Of(pod.CPU), memory)
		all = append(all, asCopier(base))
	}
	if t.Settings.Watch {
		base.RestartPolicy = pod.Always
		base.Resources, err = t.withinBudget(s.sidecarResources(t, notes), len(stores), notes)
		if err != nil {
			return nil, err
		}
	}
	for i, store := range stores {
		c := t.installerFor(base, store)
		c.Args = append(c.Args, s.reportFlags()...)
		if store.model != nil {
			c.Name += "-" + strconv.Itoa(i+1)
		}
		if t.Settings.Watch {
			c.Args = append(c.Args, "--watch")
			s.holdNextContainer(&c, slices.Concat(c.Command, []string{"--ready"}, t.outputFlags()))
		}
		all = append(all, c)
	}

	restart := t.pod.Spec.RestartPolicy
	runsToCompletion := restart != "" && restart != pod.Always
	if t.Settings.Watch && runsToCompletion {
		notes.warn(WarnJobNeverFails,
			"a sidecar that fails is restarted for ever, so this Job would stay running and never fail; do not watch the CAs in a Job")
	}
	return all, nil
}

// installerBase returns a container of the installer's own image, with no arguments yet.
func (t target) installerBase(served []pod.Container, notes *Notes) (pod.Container, error) {
	c := pod.Container{
		Name:                     Installer,
		Image:                    t.Settings.Image,
		Command:                  []string{installerCommand},
		TerminationMessagePolicy: pod.FallbackToLogs,
	}
	if c.Image == "" {
		lender, _ := t.pod.Spec.InitContainer(ImageLender)
		if strings.TrimSpace(lender.Image) == "" {
			return pod.Container{}, hint.With(ErrNoImage, "give an image that holds the installer")
		}
		c.Image, c.ImagePullPolicy = lender.Image, lender.ImagePullPolicy
		if !slices.Contains(pod.Names(served), DefaultContainer) {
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

// asCopier returns the container that puts the installer where other images can run it.
func asCopier(base pod.Container) pod.Container {
	base.Args = []string{"--system-bundle", systemBundle, "--copy-to", programDir}
	base.VolumeMounts = []pod.Mount{{Name: ProgramVolume, MountPath: programDir}}
	return base
}

func (t target) installerFor(base pod.Container, s filledVolume) pod.Container {
	c := base
	c.Args = []string{"--system-bundle", systemBundle}
	c.VolumeMounts = []pod.Mount{
		{Name: TrustVolume, MountPath: trustDir, ReadOnly: true},
		{Name: s.volume, MountPath: mergedDir},
	}
	if s.model != nil {
		c.Image, c.ImagePullPolicy = s.model.Image, s.model.ImagePullPolicy
		c.WorkingDir = "/" // The image's own may be closed to the installer's UID.
		c.Command = []string{path.Join(programDir, Installer)}
		c.Args = []string{"--fallback-system-bundle", path.Join(programDir, truststore.Bundle)}
		c.VolumeMounts = append(c.VolumeMounts, pod.Mount{Name: ProgramVolume, MountPath: programDir, ReadOnly: true})
	}

	c.Args = append(c.Args, "--trust-bundle", path.Join(trustDir, t.Settings.Source.file()))
	c.Args = append(c.Args, t.outputFlags()...)
	if t.Settings.AllClients {
		c.Args = append(c.Args, "--distribution-paths")
	}
	if t.Settings.readsPinFile() {
		c.Args = append(c.Args, "--expected-fingerprint-file", path.Join(trustDir, PinKey))
	}
	c.Args = append(c.Args, t.Settings.checkFlags()...)
	return c
}

func (t target) outputFlags() []string {
	if t.Settings.Store {
		return []string{"--output-dir", mergedDir}
	}
	return []string{"--output-bundle", path.Join(mergedDir, truststore.Bundle)}
}

const (
	pinFlag    = "--expected-fingerprint"
	clientFlag = "--for-client"
)

// checkFlags returns those by which the installer checks the CAs.
func (s Settings) checkFlags() (flags []string) {
	for _, client := range s.ForClients {
		flags = append(flags, clientFlag+"="+string(client))
	}
	for _, pin := range s.Pins {
		flags = append(flags, pinFlag, pin.String())
	}
	return flags
}

// installerUID returns the UID for the installer's own image, or nil to leave the
// choice to the platform. It is never root's.
func (t target) installerUID() (*int64, error) {
	uid := cmp.Or(t.Settings.RunAsUser, usualUID(t.pod.Spec))
	if uid != NoUID {
		return &uid, nil
	}
	podUID := t.pod.Spec.SecurityContext.RunAsUser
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

// usualUID returns the installer's UID where the settings name none.
func usualUID(spec *pod.Spec) int64 {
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
