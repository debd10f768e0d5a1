package policy

import (
	"fmt"
	"slices"

	"github.com/trustbundle/installer/internal/wiring"
	"github.com/trustbundle/installer/internal/wiring/pod"
)

// A stepModel is the values that the steps' template is filled with.
type stepModel struct {
	// HasCopier is whether a first step copies the program. FirstCarriesCAs is whether
	// one container's step has the inline CAs in its place.
	HasCopier, FirstCarriesCAs bool

	// These are the same in every step. The carrier is the one with the inline CAs.
	Command, Args, CarrierArgs   []string
	MessagePolicy, RestartPolicy string
	// So are these, which are CEL.
	Copier, Env, Mounts, CarrierMounts, Lifecycle string

	// These name what a step takes from its container.
	CopiedFields, CopiedContext    []string
	Capabilities                   []string
	SearchVariables, StepVariables []string
}

// stepsLike takes the values from the steps of a Pod with two plain containers.
func (m model) stepsLike(steps []wiring.Step) stepModel {
	first, second := steps[len(steps)-2], steps[len(steps)-1]
	s := stepModel{
		HasCopier:       !m.Settings.ImageVolume,
		FirstCarriesCAs: m.Settings.ImageVolume && m.Settings.Source.Kind == wiring.Inline,

		Command:       second.Command,
		Args:          slices.DeleteFunc(slices.Clone(second.Args), wiring.DiffersByPod),
		CarrierArgs:   slices.DeleteFunc(slices.Clone(first.Args), wiring.DiffersByPod),
		MessagePolicy: second.TerminationMessagePolicy,
		RestartPolicy: second.RestartPolicy,

		Env:           fmt.Sprintf(`[{"name": %s, "value": %s}]`, celString(second.Env[0].Name), celString(second.Env[0].Value)),
		CarrierMounts: celValue(first.VolumeMounts, map[string]string{celString(first.Name): "variables.stepNames[i]"}),
		Mounts: celValue(second.VolumeMounts, map[string]string{
			celString(first.Name):  "variables.stepNames[variables.first]",
			celString(second.Name): "variables.stepNames[i]",
		}),
		Lifecycle: celValue(second.Lifecycle, nil),

		CopiedFields:    []string{"image", "imagePullPolicy", "workingDir", "envFrom"},
		CopiedContext:   []string{"runAsNonRoot", "runAsUser", "runAsGroup", "seccompProfile", "appArmorProfile", "seLinuxOptions"},
		Capabilities:    wiring.CopyingCapabilities(),
		SearchVariables: wiring.SearchVariables(),
		StepVariables:   wiring.StepVariables(),
	}
	if s.HasCopier {
		s.Copier = m.copierCEL(steps[0].Container)
	}
	return s
}

// copierCEL returns the copier with the Pod's choice of a user, and with no resources yet.
func (m model) copierCEL(c pod.Container) string {
	c.SecurityContext.RunAsUser = new(int64) // An expression can replace only a field that is there.
	return celValue(c, map[string]string{"runAsUser": "variables.user", "value": m.CAsExpression})
}
