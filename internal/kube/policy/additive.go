package policy

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/trustbundle/installer/internal/store/clientenv"
	"github.com/trustbundle/installer/internal/store/truststore"
	"github.com/trustbundle/installer/internal/wiring"
)

// additive is the values that only the additive wiring's template needs.
type additive struct {
	// HasCopier is whether a first step copies the program. FirstCarriesCAs is whether
	// one container's step has the inline CAs in its place.
	HasCopier, FirstCarriesCAs bool
	ReservedVolumes            []string

	UsualDirs, UsualEnv []string
	VariablesDir        string
	// Outranking are the variables that give way to one of OutrankedNames.
	Outranking     clientenv.Table
	OutrankedNames []string

	// These are parts of a step. Env and the mounts are CEL.
	Command, Args, CarrierArgs []string
	Env, Mounts, CarrierMounts string
	MessagePolicy              string

	// These name what a step takes from its container.
	CopiedFields, CopiedContext    []string
	Capabilities                   []string
	SearchVariables, StepVariables []string
}

func (m *model) addAdditive(request wiring.Request, w wiring.Wiring) {
	m.RecordPrefix = wiring.V3{}.RecordPrefix(request)
	first, second := w.Steps[len(w.Steps)-2], w.Steps[len(w.Steps)-1]
	fixedArgs := func(step wiring.Step) []string {
		return slices.DeleteFunc(slices.Clone(step.Args), func(arg string) bool { return strings.Contains(arg, "=") })
	}
	a := additive{
		HasCopier:       !m.Settings.ImageVolume,
		FirstCarriesCAs: m.Settings.ImageVolume && m.Settings.Source.Kind == wiring.Inline,
		ReservedVolumes: []string{wiring.TrustVolume, wiring.ProgramVolume},
		UsualDirs:       clientenv.Mirrors(nil, nil),
		VariablesDir:    path.Join(truststore.OwnDir, clientenv.VariablesDir) + "/",

		Command:       second.Command,
		Args:          fixedArgs(second),
		CarrierArgs:   fixedArgs(first),
		Env:           fmt.Sprintf(`[{"name": %s, "value": %s}]`, celString(second.Env[0].Name), celString(second.Env[0].Value)),
		CarrierMounts: celValue(first.VolumeMounts, map[string]string{celString(first.Name): "variables.stepNames[i]"}),
		Mounts: celValue(second.VolumeMounts, map[string]string{
			celString(first.Name):  "variables.stepNames[variables.first]",
			celString(second.Name): "variables.stepNames[i]",
		}),
		MessagePolicy: second.TerminationMessagePolicy,

		CopiedFields:    []string{"image", "imagePullPolicy", "workingDir", "envFrom"},
		CopiedContext:   []string{"runAsNonRoot", "runAsUser", "runAsGroup", "seccompProfile", "appArmorProfile", "seLinuxOptions"},
		Capabilities:    wiring.CopyingCapabilities(),
		SearchVariables: wiring.SearchVariables(),
		StepVariables:   wiring.StepVariables(),
	}
	for _, v := range clientenv.Variables().Choose(clientenv.Additive, nil, nil) {
		a.UsualEnv = append(a.UsualEnv, v.Name)
		if v.Outranks != "" {
			a.Outranking = append(a.Outranking, v)
			a.OutrankedNames = append(a.OutrankedNames, v.Outranks)
		}
	}
	if a.HasCopier {
		m.Installer = installerCEL(w.Steps[0].Container, map[string]string{"resources": "{}", "value": m.CAsExpression})
	}
	m.Additive = a
}
