package judge

import (
	"cmp"
	"slices"
	"strings"

	"github.com/trustbundle/installer/internal/wiring"
)

// An OptOut is a part of a workload that someone has taken out of the wiring on purpose.
type OptOut struct {
	Kind OptOutKind `json:"kind"`
	// Value is the container, the path or the variable.
	Value string `json:"value,omitempty"`
}

// An OptOutKind is the label's value, or the name of the annotation and its flag.
type OptOutKind string

// The kinds of opt-out.
const (
	Disabled   OptOutKind = wiring.Disabled
	Exclude    OptOutKind = "exclude"
	WithoutDir OptOutKind = "without-dir"
	WithoutEnv OptOutKind = "without-env"
)

// OptOutKinds returns them all.
func OptOutKinds() []OptOutKind { return []OptOutKind{Disabled, Exclude, WithoutDir, WithoutEnv} }

func (o OptOut) String() string { return strings.TrimSpace(string(o.Kind) + " " + o.Value) }

// optOutsIn returns those of a Pod's settings and annotations. NVCF's wiring heeds none.
func optOutsIn(found wiring.Found, chosen wiring.Settings) (all []OptOut) {
	if found.Record.Exists() && !found.Record.Version.HeedsPod() {
		return nil
	}
	add := func(kind OptOutKind, values []string) {
		for _, value := range values {
			all = append(all, OptOut{kind, value})
		}
	}
	add(Exclude, found.Excluded())
	add(WithoutDir, chosen.WithoutDirs)
	add(WithoutEnv, chosen.WithoutEnv)
	return all
}

// addOptOuts adds to a row those of a Pod or a template. Where admission would not have come anyway, there are none.
func (j assessor) addOptOuts(row *Workload, f facts) {
	if !f.wired && j.inv.admitters.leavesAlone(row.Namespace, "") {
		return
	}
	row.OptOuts = append(row.OptOuts, f.optOuts...)
	if reliesOnAdmission := !f.wired || f.byAdmission; reliesOnAdmission && j.inv.hasOptedOut(row.Namespace, f) {
		row.OptOuts = append(row.OptOuts, OptOut{Kind: Disabled})
	}
	slices.SortFunc(row.OptOuts, func(a, b OptOut) int { return cmp.Or(cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Value, b.Value)) })
	row.OptOuts = slices.Compact(row.OptOuts)
}

// withOptOuts returns the verdict on a row, given the one that passes over its opt-outs.
func (j assessor) withOptOuts(v verdict, optOuts []OptOut) verdict {
	mayOptOut := !j.demand.NoOptOuts && !j.isRetirement()
	if mayOptOut || len(optOuts) == 0 || v.state.IsProblem() {
		return v
	}
	state := Partial
	if v.state == Skipped {
		state = Unwired
	}
	return verdictOf(state, "it has an opt-out, so nothing shows what that part of it trusts",
		"take that label, annotation or flag away and restart it, or leave the workload out with -l")
}
