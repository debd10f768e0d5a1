package wiring

// A step has its container's image, and little else of it. This file says which of the container's
// variables and mounts the step is shown, so that it can find what the container's clients read.

import (
	"path"
	"slices"
	"strings"
	"sync"

	"github.com/trustbundle/installer/internal/files/subpath"
	"github.com/trustbundle/installer/internal/store/clientconfig"
	"github.com/trustbundle/installer/internal/store/clientenv"
	"github.com/trustbundle/installer/internal/store/distro"
	"github.com/trustbundle/installer/internal/store/truststore"
	"github.com/trustbundle/installer/internal/wiring/pod"
)

// SearchVariables returns those that tell the installer where a container's stores are, and its clients' configuration.
func SearchVariables() []string {
	ofRuntimes := []string{"PATH", "JAVA_HOME", "VIRTUAL_ENV", "CONDA_PREFIX", "_JAVA_OPTIONS"}
	return slices.Concat(ofRuntimes, clientenv.Variables().Names(), clientconfig.Variables())
}

var searchVariables = sync.OnceValue(SearchVariables)

// StepVariables returns the names of all that a step can be given, beside those that speak of Java's store.
func StepVariables() []string { return append(SearchVariables(), noGPU, CAVariable) }

func speaksOfJavasStore(text string) bool { return strings.Contains(text, clientenv.JavaProperty) }

// IsSeenByStep reports whether a container's step gets one of its variables. A value that
// refers to another variable would mean something else there.
func IsSeenByStep(v pod.EnvVar) bool {
	matters := slices.Contains(searchVariables(), v.Name) || speaksOfJavasStore(v.Value)
	return matters && v.ValueFrom == nil && !strings.Contains(v.Value, "$(") && !hasAdditiveValue(v)
}

func isUnreadByStep(v pod.EnvVar) bool {
	return v.Name != noGPU && v.Name != CAVariable && !slices.Contains(searchVariables(), v.Name) && !speaksOfJavasStore(v.Value)
}

// CommandVariable shows a step those words of its container's command that speak of Java's store.
const CommandVariable = "NVCF_TRUST_COMMAND"

// CommandAsVariable returns that variable for a container. Its value is "" if there are no such words.
func CommandAsVariable(c pod.Container) pod.EnvVar {
	words := append(only(c.Command, speaksOfJavasStore), only(c.Args, speaksOfJavasStore)...)
	return pod.EnvVar{Name: CommandVariable, Value: strings.Join(words, " ")}
}

func variablesShownToStep(c pod.Container) []pod.EnvVar {
	return only(append(slices.Clip(c.Env), CommandAsVariable(c)), IsSeenByStep)
}

// IsPlaceOfTrust reports whether a path is at or in a distribution's directory of roots or of anchors.
func IsPlaceOfTrust(mountPath string) bool { return subpath.IsWithinAny(mountPath, placesOfTrust()) }

var placesOfTrust = sync.OnceValue(distro.PlacesOfTrust)

// mountsShownToStep returns the container's own mounts of ConfigMaps and Secrets in the places of trust.
// The step has them aside, since it must see the image's files too.
func (t Target) mountsShownToStep(wired pod.Container) (shown []pod.Mount) {
	for _, m := range wired.VolumeMounts {
		mountPath := path.Join("/", m.MountPath)
		if !IsPlaceOfTrust(mountPath) {
			continue
		}
		volume, _ := t.Pod.Spec.Volume(m.Name)
		aside := pod.Mount{Name: m.Name, MountPath: truststore.MountsOfSteps + mountPath, SubPath: m.SubPath, ReadOnly: true}
		isTaken := slices.ContainsFunc(shown, func(other pod.Mount) bool { return other.MountPath == aside.MountPath })
		if volume.HoldsOnlyKeys() && m.SubPathExpr == "" && !isTaken {
			shown = append(shown, aside)
		}
	}
	return shown
}

// IsShownMount reports whether a step's mount is where it is shown one of its container's.
func IsShownMount(m pod.Mount) bool {
	return subpath.IsWithin(m.MountPath, truststore.MountsOfSteps) && m.ReadOnly
}
