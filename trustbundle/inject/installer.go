package inject

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/trustbundle/installer/internal/clientenv"
	"github.com/trustbundle/installer/internal/hint"
	"github.com/trustbundle/installer/internal/kube/record"
	"github.com/trustbundle/installer/internal/pod"
)

// What the installer's container sees.
const (
	installerCommand = "/usr/bin/" + record.Installer
	systemBundle     = "/etc/ssl/certs/ca-certificates.crt"
	trustDir         = "/nvcf/trust"
	mergedDir        = "/merged-certs"
	// The volume that carries the installer into other images.
	programVolume = "nvcf-trust-installer"
	programDir    = "/nvcf/installer"
)

// A store is a volume that one run of the installer fills.
type store struct {
	volume string
	// model is a container whose image supplies the system's roots, or nil for the
	// installer's own.
	model *pod.Container
}

// stores returns one, or with KeepImageRoots one for each distinct image.
func (pl *planner) stores(served []pod.Container) (stores []store) {
	if !pl.settings.KeepImageRoots {
		return []store{{volume: record.MergedVolume}}
	}
	for _, c := range served {
		if storeOf(c, stores).volume != "" {
			continue
		}
		s := store{record.MergedVolume, &c}
		if len(stores) > 0 {
			s.volume += "-" + strconv.Itoa(len(stores)+1)
		}
		stores = append(stores, s)
	}
	return stores
}

func storeOf(c pod.Container, stores []store) store {
	for _, s := range stores {
		if s.model == nil || s.model.Image == c.Image {
			return s
		}
	}
	return store{}
}

func (pl *planner) sourceFile() string { return cmp.Or(pl.settings.Source.File, defaultConfigMapKey) }

func (pl *planner) volumes(stores []store) []pod.Volume {
	// On disk, an emptyDir would keep the cluster autoscaler from moving the Pod.
	inMemory := &pod.EmptyDir{Medium: "Memory"}
	volumes := []pod.Volume{pl.source.volume(pl.sourceFile())}
	volumes[0].Name = record.TrustVolume
	for _, s := range stores {
		volumes = append(volumes, pod.Volume{Name: s.volume, EmptyDir: inMemory})
	}
	if pl.settings.KeepImageRoots {
		volumes = append(volumes, pod.Volume{Name: programVolume, EmptyDir: inMemory})
	}
	return volumes
}

// installers returns the init containers to add.
func (pl *planner) installers(served []pod.Container, stores []store) ([]pod.Container, error) {
	base, err := pl.baseContainer(served)
	if err != nil {
		return nil, err
	}
	var all []pod.Container
	if pl.settings.KeepImageRoots {
		copier := base
		copier.Args = []string{"--system-bundle", systemBundle, "--copy-to", programDir}
		copier.VolumeMounts = []pod.Mount{{Name: programVolume, MountPath: programDir}}
		all = append(all, copier)
	}
	var sidecar pod.Resources
	if pl.settings.Watch {
		sidecar, err = pl.sidecarResources(len(stores))
		if err != nil {
			return nil, err
		}
	}
	for i, s := range stores {
		c := pl.installerFor(base, s)
		if s.model != nil {
			c.Name += "-" + strconv.Itoa(i+1)
		}
		if pl.settings.Watch {
			pl.makeSidecar(&c, sidecar)
		}
		all = append(all, c)
	}
	if restart := pl.pod.Spec.RestartPolicy; pl.settings.Watch && restart != "" && restart != pod.Always {
		pl.warn(WarnJobNeverFails, "a sidecar that fails is restarted for ever, so this Job would stay running and never fail; do not watch the CAs in a Job")
	}
	return all, nil
}

// baseContainer returns what all of the installer's containers have in common.
func (pl *planner) baseContainer(served []pod.Container) (pod.Container, error) {
	c := pod.Container{
		Name: record.Installer, Image: pl.settings.Image, Command: []string{installerCommand},
		Resources: pl.initResources(served), TerminationMessagePolicy: "FallbackToLogsOnError",
	}
	if c.Image == "" {
		lender, _ := pl.pod.Spec.InitContainer(record.ImageLender)
		if strings.TrimSpace(lender.Image) == "" {
			return pod.Container{}, hint.With(ErrNoImage, "give an image that holds the installer")
		}
		c.Image, c.ImagePullPolicy = lender.Image, lender.ImagePullPolicy
		if !slices.Contains(namesOf(served), defaultContainer) {
			pl.warn(WarnBorrowedImage, fmt.Sprintf(`the installer will run from %s, the image of "init", which may not hold it`, c.Image))
		}
	}
	var err error
	c.SecurityContext, err = pl.restricted()
	return c, err
}

func (pl *planner) outputFlags() []string {
	if pl.settings.Store {
		return []string{"--output-dir", mergedDir}
	}
	return []string{"--output-bundle", path.Join(mergedDir, clientenv.Bundle)}
}

func (pl *planner) installerFor(c pod.Container, s store) pod.Container {
	c.Args = []string{"--system-bundle", systemBundle}
	c.VolumeMounts = []pod.Mount{{Name: record.TrustVolume, MountPath: trustDir, ReadOnly: true}, {Name: s.volume, MountPath: mergedDir}}
	if s.model != nil {
		// The image's own working directory may be closed to the installer's UID.
		c.Image, c.ImagePullPolicy, c.WorkingDir = s.model.Image, s.model.ImagePullPolicy, "/"
		c.Command = []string{path.Join(programDir, record.Installer)}
		c.Args = []string{"--fallback-system-bundle", path.Join(programDir, clientenv.Bundle)}
		c.VolumeMounts = append(c.VolumeMounts, pod.Mount{Name: programVolume, MountPath: programDir, ReadOnly: true})
	}
	c.Args = slices.Concat(c.Args, []string{"--trust-bundle", path.Join(trustDir, pl.sourceFile())}, pl.outputFlags())
	if pl.settings.AllClients {
		c.Args = append(c.Args, "--distribution-paths")
	}
	if pl.settings.Watch && pl.settings.Source.Kind == record.OwnConfigMap {
		c.Args = append(c.Args, "--expected-fingerprint-file", path.Join(trustDir, pinKey))
	}
	for _, pin := range pl.settings.Pins {
		c.Args = append(c.Args, "--expected-fingerprint", pin.String())
	}
	if pl.version != record.V1 {
		c.Args = append(c.Args, "--receipt", "/dev/termination-log")
	}
	return c
}

// makeSidecar keeps the installer running, and the next container waiting until
// its output is there.
func (pl *planner) makeSidecar(c *pod.Container, resources pod.Resources) {
	c.RestartPolicy, c.Resources, c.Args = pod.Always, resources, append(c.Args, "--watch")
	ready := new(pod.Action)
	ready.Exec.Command = slices.Concat(c.Command, []string{"--ready"}, pl.outputFlags())
	if pl.version == record.V1 {
		ready.PeriodSeconds, ready.TimeoutSeconds, ready.FailureThreshold = "1", "5", "60"
		c.StartupProbe = ready
		return
	}
	// A hook runs at once, where a probe waits for its period. The audit reads the JSON.
	ready.Exec.Command = append(ready.Exec.Command, "--wait", "1m")
	c.Lifecycle, c.Args = &pod.Lifecycle{PostStart: ready}, append(c.Args, "--json")
}

// restricted returns a context that passes Pod Security's restricted level.
func (pl *planner) restricted() (*pod.SecurityContext, error) {
	s := &pod.SecurityContext{RunAsNonRoot: true, ReadOnlyRootFilesystem: true, AllowPrivilegeEscalation: new(bool)}
	s.Capabilities.Drop = []string{"ALL"}
	s.SeccompProfile.Type = "RuntimeDefault"
	var inherited int64
	podUser := pl.pod.Spec.SecurityContext.RunAsUser
	if podUser != nil {
		inherited = *podUser
	}
	uid := cmp.Or(pl.settings.RunAsUser, inherited, record.DefaultUID)
	runsAsRoot := podUser != nil && inherited == 0
	switch {
	case uid != record.NoUID:
		s.RunAsUser = &uid
	case runsAsRoot && pl.admission:
		uid = record.DefaultUID
		s.RunAsUser = &uid
	case runsAsRoot:
		return nil, &ConflictError{Kind: ConflictRootUser, reason: "the Pod runs as root, so the installer needs a UID of its own", fix: "give it one, or let it have the default"}
	}
	return s, nil
}
