package wiring

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"github.com/trustbundle/installer/internal/files/subpath"
	"github.com/trustbundle/installer/internal/store/clientenv"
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

// The installer's flags that a step has more or fewer of, from Pod to Pod.
const (
	WithDirFlag    = "--with-dir="
	WithoutDirFlag = "--without-dir="
	WithEnvFlag    = "--with-env="
	WithoutEnvFlag = "--without-env="
	MountedFlag    = "--mounted="
)

const trustEnvFlag = "--trust-bundle-env"

// noGPU keeps NVIDIA's runtime from heeding an image that asks for every GPU.
const noGPU = "NVIDIA_VISIBLE_DEVICES"

// SearchVariables returns those that tell the installer where the JDKs and the Pythons are.
func SearchVariables() []string { return []string{"PATH", "JAVA_HOME", "VIRTUAL_ENV", "CONDA_PREFIX"} }

// StepVariables returns the names of all that a step can be given.
func StepVariables() []string { return append(SearchVariables(), noGPU, CAVariable) }

func isUnreadByStep(v pod.EnvVar) bool { return !slices.Contains(StepVariables(), v.Name) }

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

// additiveSteps returns a step for each container, after the one that hands the others the
// program or the CAs, if they need one.
func (t target) additiveSteps(served []pod.Container, additions Additions, notes *Notes) ([]Step, error) {
	// The choice goes by name, so that it is the same in any order of the containers.
	first := slices.MinFunc(served, func(a, b pod.Container) int { return cmp.Compare(a.Name, b.Name) })
	firstCarriesCAs := t.Settings.ImageVolume && t.Settings.Source.Kind == Inline
	var leader Step
	var followers []Step
	for i, c := range served {
		step := t.stepFor(c, additions[i], StepName(first.Name))
		if firstCarriesCAs && c.Name == first.Name {
			leader = step
		} else {
			followers = append(followers, step)
		}
	}
	if !t.Settings.ImageVolume {
		var err error
		if leader, err = t.copierStep(first, notes); err != nil {
			return nil, err
		}
	}
	if leader.Name == "" {
		return followers, nil
	}
	for _, step := range followers {
		leader.Precedes = append(leader.Precedes, step.Name)
	}
	return append([]Step{leader}, followers...), nil
}

// copierStep returns the step that copies the program out of the installer's image.
func (t target) copierStep(model pod.Container, notes *Notes) (Step, error) {
	base, err := t.installerBase(nil, notes)
	c := asCopier(base)
	c.Resources = t.stepResources(model)
	if existing, ok := t.found.Pod.Spec.InitContainer(Installer); ok && t.isAdmittedAgain() {
		c.Image = existing.Image
	}
	if t.Settings.Source.Kind == Inline {
		c = t.carryingCAs(c)
		c.Args = append(c.Args, t.Settings.checkFlags()...)
	}
	return Step{Container: c}, err
}

func (t target) carryingCAs(c pod.Container) pod.Container {
	c.Args = append(c.Args, trustEnvFlag, CAVariable)
	c.Env = append(c.Env, pod.EnvVar{Name: CAVariable, Value: string(t.CAs.PEM())})
	return c
}

// stepFor returns the step that sees what a container would see. With an image volume,
// the step called carrier has the inline CAs.
func (t target) stepFor(served pod.Container, a Addition, carrier string) Step {
	name := StepName(served.Name)
	program, roots := path.Join(programDir, Installer), path.Join(programDir, truststore.Bundle)
	if t.Settings.ImageVolume {
		program, roots = path.Join(programDir, installerCommand), path.Join(programDir, systemBundle)
	}
	isSearchVariable := func(v pod.EnvVar) bool { return v.ValueFrom == nil && slices.Contains(SearchVariables(), v.Name) }
	c := pod.Container{
		Name:            name,
		Image:           served.Image,
		ImagePullPolicy: served.ImagePullPolicy,
		Command:         []string{program},
		Args:            []string{"--add-to", "/", "--overlay", overlayDir, "--fallback-system-bundle", roots, "--receipt", terminationLog},
		WorkingDir:      served.WorkingDir,
		EnvFrom:         served.EnvFrom,
		Env:             append(only(served.Env, isSearchVariable), pod.EnvVar{Name: noGPU, Value: "void"}),
		VolumeMounts: []pod.Mount{
			{Name: ProgramVolume, MountPath: programDir, ReadOnly: true},
			{Name: name, MountPath: overlayDir},
		},
		Resources:                t.stepResources(served),
		SecurityContext:          stepContext(served.Context()),
		TerminationMessagePolicy: pod.FallbackToLogs,
	}
	c = t.withTrustSource(c, carrier)
	c.Args = append(c.Args, t.Settings.checkFlags()...)
	departures := slices.Concat(departureFlags(a), mountedFlags(served))
	c.Args = append(c.Args, t.inExistingOrder(name, len(c.Args), departures)...)
	return Step{Container: c, Precedes: []string{served.Name}, Follows: true}
}

func (t target) withTrustSource(step pod.Container, carrier string) pod.Container {
	file := path.Join(trustDir, t.Settings.Source.file())
	switch {
	case t.Settings.Source.Kind != Inline:
		step.VolumeMounts = append(step.VolumeMounts, pod.Mount{Name: TrustVolume, MountPath: trustDir, ReadOnly: true})
	case !t.Settings.ImageVolume:
		file = path.Join(programDir, truststore.TrustBundle)
	case step.Name == carrier:
		return t.carryingCAs(step)
	default:
		// It sees this one file of the carrier's volume, and the pin vouches for that.
		cas := path.Join(strings.TrimPrefix(truststore.OwnDir, "/"), truststore.TrustBundle)
		step.VolumeMounts = append(step.VolumeMounts, pod.Mount{Name: carrier, MountPath: file, SubPath: cas, ReadOnly: true})
	}
	step.Args = append(step.Args, "--trust-bundle", file)
	return step
}

// inExistingOrder returns some flags as a step has them after its first arguments, if it has
// the same ones. They follow the order of the container's lists, which may have changed.
func (t target) inExistingOrder(step string, after int, flags []string) []string {
	existing, _ := t.found.Pod.Spec.InitContainer(step)
	if len(existing.Args) > after && sameSet(existing.Args[after:], flags) {
		return existing.Args[after:]
	}
	return flags
}

// departureFlags tell a step how its container's mirrors and variables differ from the
// usual ones.
func departureFlags(a Addition) []string {
	var dirs, names, usualNames []string
	for _, m := range a.Mounts {
		if m.MountPath != truststore.OwnDir {
			dirs = append(dirs, m.MountPath)
		}
	}
	for _, v := range a.Env {
		names = append(names, v.Name)
	}
	for _, v := range clientenv.Variables().Choose(clientenv.Additive, nil, nil) {
		usualNames = append(usualNames, v.Name)
	}
	usualDirs := clientenv.Mirrors(nil, nil)
	return slices.Concat(
		flagsForMissing(WithDirFlag, dirs, usualDirs), flagsForMissing(WithoutDirFlag, usualDirs, dirs),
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
func mountedFlags(served pod.Container) (flags []string) {
	for _, mountPath := range ownPaths(served) {
		if !subpath.IsWithin(mountPath, TokenDir) {
			flags = append(flags, MountedFlag+mountPath)
		}
	}
	return flags
}

// stepContext has the container's user and confinement, and no power that the container lacks.
func stepContext(served pod.SecurityContext) *pod.SecurityContext {
	context := pod.SecurityContext{
		RunAsNonRoot:             served.RunAsNonRoot,
		RunAsUser:                served.RunAsUser,
		RunAsGroup:               served.RunAsGroup,
		AllowPrivilegeEscalation: new(bool),
		ReadOnlyRootFilesystem:   true,
		SeccompProfile:           served.SeccompProfile,
		AppArmorProfile:          served.AppArmorProfile,
		SELinuxOptions:           served.SELinuxOptions,
	}
	if len(served.Capabilities.Drop) > 0 {
		helpsToCopy := func(name string) bool { return slices.Contains(CopyingCapabilities(), name) }
		context.Capabilities = pod.Capabilities{Add: only(served.Capabilities.Add, helpsToCopy), Drop: served.Capabilities.Drop}
	}
	return &context
}

// The most that a step asks for. A larger one would keep its Pod from being resized down.
const (
	StepCPU    = "250m"
	StepMemory = "64Mi"
)

// stepResources has a request or a limit wherever the container has one. That keeps the
// Pod's QoS class, and meets the quotas that the container meets.
func (t target) stepResources(served pod.Container) pod.Resources {
	// A LimitRange may have a minimum, which only the container's own amounts are sure to meet.
	copies := t.Settings.CopyResources || t.pod.Meta().Annotations.Has(LimitRangeAnnotation)
	atMost := func(own pod.Amount, most string) pod.Amount {
		switch {
		case copies || own.Requested() <= pod.Quote(most).Milli():
			return own
		case own.Limit == "":
			return pod.Amount{Request: pod.Quote(most)}
		}
		return fixed(most)
	}
	cpu, memory := atMost(served.Resources.Of(pod.CPU), StepCPU), atMost(served.Resources.Of(pod.Memory), StepMemory)
	return pod.NewResources(cpu, withEnoughMemory(memory, EnoughMemory))
}
