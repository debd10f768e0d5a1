package trustbundle

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/trustbundle/installer/internal/cert/distrust"
	"github.com/trustbundle/installer/internal/files/input"
	"github.com/trustbundle/installer/internal/store/clientenv"
	"github.com/trustbundle/installer/internal/store/imagetrust"
	"github.com/trustbundle/installer/internal/store/imagetrust/variables"
)

// planVariables is for [Options.SetsVariables]. The values are absolute, since a program may
// change its directory.
func (p *plan) planVariables() (imagetrust.ShellPlan, error) {
	output, err := input.Abs(p.opts.output())
	if err != nil {
		return imagetrust.ShellPlan{}, err
	}
	var dropped []distrust.Sum
	for _, d := range p.report.Dropped {
		dropped = append(dropped, d.Fingerprint)
	}
	planned, err := imagetrust.Shell{
		Container: p.opts.container("/"), Variables: p.opts.variables(),
		Output: output, IsStore: p.opts.OutputDir != "", Trust: p.trust(), LeftOut: p.in.distrust.With(dropped),
		HasSystemsRoots: p.opts.SystemBundle == FindSystemBundle(),
	}.Plan()
	if err != nil {
		return imagetrust.ShellPlan{}, err
	}
	p.report.addVariables(planned.Assignments)
	p.report.addProgramFiles(planned.Choices, nil)
	// These come first, so that cutting a long list short does not hide them.
	others := p.report.Warnings
	p.report.Warnings = []Warning{}
	p.warn(variableWarnings(planned.Assignments, p.opts)...)
	p.report.Warnings = slices.Concat(p.report.Warnings, others)
	return planned, p.checkStrict()
}

func (r *Report) addVariables(assignments []variables.Assignment) {
	for _, a := range assignments {
		r.Variables = append(r.Variables, Variable{
			Name: a.Name, Value: a.Value, ImageValue: a.ImageValue, Replaces: a.Replaces, GaveWay: a.Obstacle, NeededBy: a.NeededBy,
		})
	}
}

func variableWarnings(assignments []variables.Assignment, opts *Options) (warnings []Warning) {
	for _, a := range assignments {
		switch {
		case a.Replaces && opts.isBuild():
			message := fmt.Sprintf("%s names a bundle that lacks the private CAs; set it to %s, which has both", a.Name, a.ImageValue)
			warnings = append(warnings, newWarning(WarnVariableKept, message))
		case a.Obstacle == "":
		case a.Cause == variables.UnusablePath:
			warnings = append(warnings, newWarning(WarnUnusablePath, a.Name+": "+a.Obstacle))
		case a.Cause == variables.WouldOutrank:
			clients := cmp.Or(map[string]string{clientenv.RequestsBundle: "requests"}[a.Name], "its client")
			warnings = append(warnings, newWarning(WarnVariableKept, fmt.Sprintf("%s is not set, so %s is unreached: %s", a.Name, clients, a.Obstacle)))
		default:
			warnings = append(warnings, newWarning(WarnVariableKept, a.Name+" is kept, so its clients may not see the private CAs: "+a.Obstacle))
		}
	}
	return warnings
}
