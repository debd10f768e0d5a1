package policy

import (
	"github.com/trustbundle/installer/internal/store/clientenv"
	"github.com/trustbundle/installer/internal/store/distro"
	"github.com/trustbundle/installer/internal/store/truststore"
	"github.com/trustbundle/installer/internal/wiring"
	"github.com/trustbundle/installer/internal/wiring/pod"
)

// maxListed is how many names the policy reads from one annotation.
const maxListed = 256

// names are the constants of other packages, which a template cannot import.
type names struct {
	Label, Disabled, OS string

	Record, CA, Exclude, WithoutEnv, WithDir, WithoutDir, Mirror, LimitRange string
	MaxListed, MaxChosenDirs                                                 int

	Installer, Store, StepPrefix, CAVariable string
	KeptOfLongName                           int
	DefaultUID, NoUID                        int64
	StepCPU, StepMemory, EnoughMemory        string

	OwnDir, SystemDir, SystemDirOfRHEL, TokenDir                          string
	JavaOptions, JavaLauncherOptions, JavaProperty                        string
	WithDirFlag, WithoutDirFlag, WithEnvFlag, WithoutEnvFlag, MountedFlag string
}

func allNames() names {
	return names{
		Label:    wiring.Label,
		Disabled: wiring.Disabled,
		OS:       pod.OSLabel,

		Record:        wiring.Annotation,
		CA:            wiring.CAAnnotation,
		Exclude:       wiring.ExcludeAnnotation,
		WithoutEnv:    wiring.WithoutEnvAnnotation,
		WithDir:       wiring.WithDirAnnotation,
		WithoutDir:    wiring.WithoutDirAnnotation,
		Mirror:        wiring.MirrorAnnotation,
		LimitRange:    wiring.LimitRangeAnnotation,
		MaxListed:     maxListed,
		MaxChosenDirs: wiring.MaxChosenDirs,

		Installer:      wiring.Installer,
		Store:          wiring.MergedVolume,
		StepPrefix:     wiring.StepPrefix,
		CAVariable:     wiring.CAVariable,
		KeptOfLongName: wiring.KeptOfLongName,
		DefaultUID:     wiring.DefaultUID,
		NoUID:          wiring.NoUID,
		StepCPU:        wiring.StepCPU,
		StepMemory:     wiring.StepMemory,
		EnoughMemory:   wiring.EnoughMemory,

		OwnDir:              truststore.OwnDir,
		SystemDir:           distro.UsualDir,
		SystemDirOfRHEL:     distro.DirOfRHEL,
		TokenDir:            wiring.TokenDir + "/",
		JavaOptions:         clientenv.JavaOptions,
		JavaLauncherOptions: clientenv.JavaLauncherOptions,
		JavaProperty:        clientenv.JavaProperty + "=",
		WithDirFlag:         wiring.WithDirFlag,
		WithoutDirFlag:      wiring.WithoutDirFlag,
		WithEnvFlag:         wiring.WithEnvFlag,
		WithoutEnvFlag:      wiring.WithoutEnvFlag,
		MountedFlag:         wiring.MountedFlag,
	}
}
