package wiring

import (
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/trustbundle/installer/internal/files/subpath"
	"github.com/trustbundle/installer/internal/store/clientenv"
	"github.com/trustbundle/installer/internal/store/distro"
	"github.com/trustbundle/installer/internal/store/truststore"
	"github.com/trustbundle/installer/internal/wiring/pod"
)

// StepPrefix starts the name of a container's step, which is also that of its volume.
const StepPrefix = "nvcf-trust-for-"

// KeptOfLongName is how much of each end of a container's name its step's name has room for.
const KeptOfLongName = 24

const longestWholeName = 2 * KeptOfLongName

// StepName returns the name of a container's step. A policy cannot compute a hash, so
// a long name loses its middle.
func StepName(container string) string {
	if len(container) > longestWholeName {
		container = container[:KeptOfLongName] + container[len(container)-KeptOfLongName:]
	}
	return StepPrefix + container
}

// IsStep reports whether an init container's name is one that some wiring gives.
func IsStep(name string) bool {
	return strings.HasPrefix(name, Installer) || strings.HasPrefix(name, StepPrefix)
}

func isAdditiveStep(c pod.Container) bool {
	return c.Name == Installer || strings.HasPrefix(c.Name, StepPrefix)
}

// CAVariable holds inline CAs, in the one step that carries them.
const CAVariable = "NVCF_TRUST_BUNDLE"

// MaxInline is how many bytes those may have. Linux's limit counts the name, "=" and a final zero.
const MaxInline = 128<<10 - len(CAVariable) - 2

// The installer's flags that a step has more or fewer of, from Pod to Pod.
const (
	SlotsFlag       = "--slots="
	StoreAtFlag     = "--store-at="
	WithDirFlag     = "--with-dir="
	WithoutDirFlag  = "--without-dir="
	WithEnvFlag     = "--with-env="
	WithoutEnvFlag  = "--without-env="
	MountedFlag     = "--mounted="
	MountedFileFlag = "--mounted-file="
)

// DiffersByPod reports whether an argument is one of those flags.
func DiffersByPod(arg string) bool {
	flags := []string{SlotsFlag, StoreAtFlag, WithDirFlag, WithoutDirFlag, WithEnvFlag, WithoutEnvFlag, MountedFlag, MountedFileFlag}
	return slices.ContainsFunc(flags, func(flag string) bool { return strings.HasPrefix(arg, flag) })
}

// DistrustFlag tells a step of a certificate to take out of its container's stores.
const DistrustFlag = "--distrust"

const trustEnvFlag = "--trust-bundle-env"

// noGPU keeps NVIDIA's runtime from heeding an image that asks for every GPU.
const noGPU = "NVIDIA_VISIBLE_DEVICES"

// CopyingCapabilities returns those that let a step copy what its container can read, with its owner.
func CopyingCapabilities() []string {
	return []string{"CHOWN", "DAC_OVERRIDE", "DAC_READ_SEARCH", "FOWNER"}
}

func carriedCAs(step pod.Container) (text string) {
	for _, v := range step.Env {
		if v.Name == CAVariable {
			text = v.Value
		}
	}
	return text
}

// additiveSteps returns a step for each container. The first of all hands the others the
// program or the CAs, if they need that.
func (t Target) additiveSteps(wired []pod.Container, additions Additions, notes *Notes) (steps []Step, err error) {
	if !t.Settings.ImageVolume {
		copier, err := t.copierStep(wired[0], notes)
		if err != nil {
			return nil, err
		}
		steps = append(steps, copier)
	}
	for i, c := range wired {
		step := t.stepFor(c, additions[i], StepName(wired[0].Name))
		if t.Settings.Watch {
			if step.Container, err = t.asSidecar(step.Container, c, len(wired), notes); err != nil {
				return nil, err
			}
		}
		steps = append(steps, step)
	}
	t.WarnOfWatchingJob(notes)

	if firstLeads := !t.Settings.ImageVolume || t.Settings.Source.Kind == Inline; firstLeads {
		for _, step := range steps[1:] {
			steps[0].Precedes = append(steps[0].Precedes, step.Name)
		}
	}
	return steps, nil
}

// asSidecar returns a step that stays, and keeps its container's slots current. Its hook
// holds the next container. A hook runs at once, where a probe waits for its period.
func (t Target) asSidecar(step, wired pod.Container, count int, notes *Notes) (_ pod.Container, err error) {
	hook := new(pod.Action)
	hook.Exec.Command = slices.Concat(step.Command, []string{"--ready", "--add-to", "/", "--overlay", overlayDir, "--wait", "1m"})
	step.RestartPolicy, step.Lifecycle = pod.Always, &pod.Lifecycle{PostStart: hook}
	step.Resources, err = t.sidecarResources(wired, count, notes)
	return step, err
}

// copierStep returns the step that copies the program out of the installer's image.
func (t Target) copierStep(first pod.Container, notes *Notes) (Step, error) {
	c, err := t.InstallerBase(nil, notes)
	c.Args = []string{"--system-bundle", distro.UsualBundle, "--copy-to", programDir}
	c.VolumeMounts = []pod.Mount{{Name: ProgramVolume, MountPath: programDir}}
	c.Resources = t.stepResources(first)
	if existing, ok := t.found.Pod.Spec.InitContainer(Installer); ok && t.isAdmittedAgain() {
		c.Image = existing.Image
	}
	if t.Settings.Source.Kind == Inline {
		c = t.carryingCAs(c)
		c.Args = append(c.Args, t.Settings.CheckFlags()...)
	}
	return Step{Container: c, Precedes: []string{first.Name}}, err
}

func (t Target) carryingCAs(c pod.Container) pod.Container {
	c.Args = append(c.Args, trustEnvFlag, CAVariable)
	c.Env = append(c.Env, pod.EnvVar{Name: CAVariable, Value: string(t.CAs.PEM())})
	return c
}

// stepFor returns the step that sees what a container would see. With an image volume,
// the step called carrier has the inline CAs.
func (t Target) stepFor(wired pod.Container, a Addition, carrier string) Step {
	name := StepName(wired.Name)
	program, roots := path.Join(programDir, Installer), path.Join(programDir, truststore.Bundle)
	if t.Settings.ImageVolume {
		program, roots = path.Join(programDir, installerCommand), path.Join(programDir, distro.UsualBundle)
	}
	c := pod.Container{
		Name:            name,
		Image:           wired.Image,
		ImagePullPolicy: wired.ImagePullPolicy,
		Command:         []string{program},
		Args:            []string{"--add-to", "/", "--overlay", overlayDir, "--fallback-system-bundle", roots, "--receipt", terminationLog},
		WorkingDir:      wired.WorkingDir,
		EnvFrom:         wired.EnvFrom,
		Env:             append(variablesShownToStep(wired), pod.EnvVar{Name: noGPU, Value: "void"}),
		VolumeMounts: []pod.Mount{
			{Name: ProgramVolume, MountPath: programDir, ReadOnly: true},
			{Name: name, MountPath: overlayDir},
		},
		Resources:                t.stepResources(wired),
		SecurityContext:          stepContext(wired.Context()),
		TerminationMessagePolicy: pod.FallbackToLogs,
	}
	c = t.Settings.withOthers(t.withTrustSource(c, carrier))
	c.VolumeMounts = append(c.VolumeMounts, t.mountsShownToStep(wired)...)
	c.Args = append(c.Args, t.Settings.CheckFlags()...)
	for _, sum := range t.Settings.Distrust {
		c.Args = append(c.Args, DistrustFlag+"="+sum.String())
	}
	for _, identity := range t.Settings.DistrustIdentities {
		c.Args = append(c.Args, DistrustFlag+"="+identity.String())
	}
	if t.Settings.Watch {
		c.Args = append(c.Args, "--watch", "--json") // The audit reads a sidecar's log.
	}
	ofContainer := slices.Concat(t.Settings.flagsOfContainer(a), t.mountedFlags(wired))
	c.Args = append(c.Args, t.inExistingOrder(name, len(c.Args), ofContainer)...)
	return Step{Container: c, Precedes: []string{wired.Name}, Follows: true}
}

func (t Target) withTrustSource(step pod.Container, carrier string) pod.Container {
	file := path.Join(TrustDir, t.Settings.Source.FileName())
	switch {
	case t.Settings.Source == Source{}:
		return step
	case t.Settings.Source.Kind != Inline:
		step.VolumeMounts = append(step.VolumeMounts, pod.Mount{Name: TrustVolume, MountPath: TrustDir, ReadOnly: true})
	case !t.Settings.ImageVolume:
		file = path.Join(programDir, truststore.TrustBundle)
	case step.Name == carrier:
		return t.carryingCAs(step)
	default:
		// It sees this one file of the carrier's volume, and the pin vouches for that.
		cas := strings.TrimPrefix(truststore.OverlayCAs, "/")
		step.VolumeMounts = append(step.VolumeMounts, pod.Mount{Name: carrier, MountPath: file, SubPath: cas, ReadOnly: true})
	}
	step.Args = append(step.Args, "--trust-bundle", file)
	step.Args = append(step.Args, t.Settings.PinFileFlags()...)
	return step
}

// inExistingOrder returns some flags as a step has them after its first arguments, if it has
// the same ones. They follow the order of the container's lists, which may have changed.
func (t Target) inExistingOrder(step string, after int, flags []string) []string {
	existing, _ := t.found.Pod.Spec.InitContainer(step)
	if len(existing.Args) > after && sameSet(existing.Args[after:], flags) {
		return existing.Args[after:]
	}
	return flags
}

// flagsOfContainer tell a step what its container has, where that may differ from Pod to Pod.
func (s Settings) flagsOfContainer(a Addition) []string {
	flags := []string{SlotsFlag + strconv.Itoa(s.slots())}
	for _, m := range a.Mounts {
		if m.MountPath == s.extraStorePath() {
			flags = append(flags, StoreAtFlag+m.MountPath)
		}
	}
	usualNames := clientenv.Variables().InOverlay(nil, nil).Names()
	var names []string
	for _, v := range a.Env {
		names = append(names, v.Name)
	}
	return slices.Concat(flags,
		flagsForMissing(WithDirFlag, s.WithDirs, nil), flagsForMissing(WithoutDirFlag, s.WithoutDirs, nil),
		flagsForMissing(WithEnvFlag, names, usualNames), flagsForMissing(WithoutEnvFlag, usualNames, names),
	)
}

// flagsForMissing returns a flag for each of some values that others lacks.
func flagsForMissing(flag string, values, others []string) (flags []string) {
	for _, value := range values {
		if !slices.Contains(others, value) {
			flags = append(flags, flag+value)
		}
	}
	return flags
}

// mountedFlags tell a step which of the image's files its container will not see.
func (t Target) mountedFlags(wired pod.Container) (flags []string) {
	for _, m := range ownMounts(wired) {
		switch mountPath := path.Join("/", m.MountPath); {
		case subpath.IsWithin(mountPath, TokenDir):
		case t.mountsFile(m):
			flags = append(flags, MountedFileFlag+mountPath)
		default:
			flags = append(flags, MountedFlag+mountPath)
		}
	}
	return flags
}

// mountsFile guesses whether a mount is of a single file. In a read-only slot the step must
// make its mount point beforehand, and of the right kind.
func (t Target) mountsFile(m pod.Mount) bool {
	v, _ := t.Pod.Spec.Volume(m.Name)
	hasSubPath := m.SubPath != "" || m.SubPathExpr != ""
	holdsKeys := v.ConfigMap != nil || v.Secret != nil || v.Projected != nil || v.DownwardAPI != nil
	isNamedLikeFile := strings.Contains(path.Base(path.Join("/", m.MountPath)), ".")
	return hasSubPath && holdsKeys || isNamedLikeFile && (hasSubPath || v.HostPath != nil)
}

// stepContext has the container's user and confinement, and no power that the container lacks.
func stepContext(wired pod.SecurityContext) *pod.SecurityContext {
	context := pod.SecurityContext{
		RunAsNonRoot:             wired.RunAsNonRoot,
		RunAsUser:                wired.RunAsUser,
		RunAsGroup:               wired.RunAsGroup,
		AllowPrivilegeEscalation: new(bool),
		ReadOnlyRootFilesystem:   true,
		SeccompProfile:           wired.SeccompProfile,
		AppArmorProfile:          wired.AppArmorProfile,
		SELinuxOptions:           wired.SELinuxOptions,
	}
	if len(wired.Capabilities.Drop) > 0 {
		helpsToCopy := func(name string) bool { return slices.Contains(CopyingCapabilities(), name) }
		context.Capabilities = pod.Capabilities{Add: only(wired.Capabilities.Add, helpsToCopy), Drop: wired.Capabilities.Drop}
	}
	return &context
}
