package policy

import (
	"path"
	"regexp"
	"strings"

	"github.com/trustbundle/installer/internal/store/clientenv"
	"github.com/trustbundle/installer/internal/store/distro"
	"github.com/trustbundle/installer/internal/store/truststore"
	"github.com/trustbundle/installer/internal/wiring"
	"github.com/trustbundle/installer/internal/wiring/pod"
	"github.com/trustbundle/installer/trustbundle"
)

// maxListed is how many names the policy reads from one annotation.
const maxListed = 256

// names are the constants of other packages, which a template cannot import.
type names struct {
	Label, Disabled, OS, Kata string
	CriticalClasses           []string

	// These are annotations, and their limits.
	Record, DefaultContainer, Mirror, LimitRange                        string
	Exclude, WithEnv, WithoutEnv, WithDir, WithoutDir, Slots, MountPath string
	MaxListed, MaxChosen, AnnotationRoom                                int

	Installer, StepPrefix, Worker, ProgramVolume string
	ReservedVolumes, Placeholders                []string
	KeptOfLongName                               int
	DefaultUID, NoUID                            int64

	StepCPU, StepMemory, EnoughMemory                                            string
	SidecarCPURequest, SidecarCPULimit, SidecarMemoryRequest, SidecarMemoryLimit string

	OwnDir, OwnSubPath, SlotPrefix, VariablesDir, SystemDir, TokenDir string
	SlotNames, ReservedDirs                                           []string

	// MountsOfSteps is where a step is shown those of its container's mounts that PlacesOfTrust matches.
	MountsOfSteps, PlacesOfTrust string

	CAVariable, Stargate, CommandVariable, JavaProperty string
	UsualEnv, JavaVariables                             []string

	SlotsFlag, StoreAtFlag, WithDirFlag, WithoutDirFlag       string
	WithEnvFlag, WithoutEnvFlag, MountedFlag, MountedFileFlag string
}

func allNames() names {
	var slotNames []string
	for slot := range trustbundle.MaxSlots {
		slotNames = append(slotNames, truststore.SlotName(slot))
	}
	var places []string
	for _, place := range distro.PlacesOfTrust() {
		places = append(places, regexp.QuoteMeta(place))
	}
	return names{
		Label:           wiring.Label,
		Disabled:        wiring.Disabled,
		Kata:            wiring.KataPattern,
		OS:              pod.OSLabel,
		CriticalClasses: wiring.CriticalClasses(),

		Record:           wiring.Annotation,
		DefaultContainer: wiring.DefaultContainerAnnotation,
		Mirror:           wiring.MirrorAnnotation,
		LimitRange:       wiring.LimitRangeAnnotation,
		Exclude:          wiring.ExcludeAnnotation,
		WithEnv:          wiring.WithEnvAnnotation,
		WithoutEnv:       wiring.WithoutEnvAnnotation,
		WithDir:          wiring.WithDirAnnotation,
		WithoutDir:       wiring.WithoutDirAnnotation,
		Slots:            wiring.SlotsAnnotation,
		MountPath:        wiring.MountPathAnnotation,
		MaxListed:        maxListed,
		MaxChosen:        wiring.MaxChosen,
		AnnotationRoom:   wiring.AnnotationRoom,

		Installer:       wiring.Installer,
		StepPrefix:      wiring.StepPrefix,
		Worker:          wiring.Worker,
		ProgramVolume:   wiring.ProgramVolume,
		ReservedVolumes: wiring.SharedVolumes(),
		Placeholders:    wiring.PlaceholderImages(),
		KeptOfLongName:  wiring.KeptOfLongName,
		DefaultUID:      wiring.DefaultUID,
		NoUID:           wiring.NoUID,

		StepCPU:              wiring.StepCPU,
		StepMemory:           wiring.StepMemory,
		EnoughMemory:         wiring.EnoughMemory,
		SidecarCPURequest:    wiring.SidecarCPURequest,
		SidecarCPULimit:      wiring.SidecarCPULimit,
		SidecarMemoryRequest: wiring.SidecarMemoryRequest,
		SidecarMemoryLimit:   wiring.SidecarMemoryLimit,

		OwnDir:       truststore.OwnDir,
		OwnSubPath:   wiring.OwnSubPath,
		SlotPrefix:   strings.TrimSuffix(truststore.SlotPath(0), slotNames[0]),
		VariablesDir: path.Join(truststore.OwnDir, clientenv.VariablesDir) + "/",
		SystemDir:    distro.UsualDir,
		TokenDir:     wiring.TokenDir + "/",
		SlotNames:    slotNames,
		ReservedDirs: wiring.ReservedDirs(),

		MountsOfSteps: truststore.MountsOfSteps,
		PlacesOfTrust: "^(" + strings.Join(places, "|") + ")/",

		CommandVariable: wiring.CommandVariable,
		JavaProperty:    clientenv.JavaProperty,
		CAVariable:      wiring.CAVariable,
		Stargate:        clientenv.Stargate,
		UsualEnv:        clientenv.Variables().InOverlay(nil, nil).Names(),
		JavaVariables:   clientenv.JavaVariables(),

		SlotsFlag:       wiring.SlotsFlag,
		StoreAtFlag:     wiring.StoreAtFlag,
		WithDirFlag:     wiring.WithDirFlag,
		WithoutDirFlag:  wiring.WithoutDirFlag,
		WithEnvFlag:     wiring.WithEnvFlag,
		WithoutEnvFlag:  wiring.WithoutEnvFlag,
		MountedFlag:     wiring.MountedFlag,
		MountedFileFlag: wiring.MountedFileFlag,
	}
}
