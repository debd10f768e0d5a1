package judge

// This file answers who still trusts a CA that is to be retired.

import (
	"slices"
	"strings"

	"github.com/trustbundle/installer/internal/wiring"
	"github.com/trustbundle/installer/internal/wiring/pod"
	"github.com/trustbundle/installer/trustbundle"
)

func (j assessor) isRetirement() bool { return len(j.demand.Distrust) > 0 }

// assessRetirement asks whether the steps take out all that is distrusted, and have shown that.
func (j assessor) assessRetirement(f facts) verdict {
	anyIsNot := func(isDone func(wanted, done trustbundle.Identity) bool) bool {
		return slices.ContainsFunc(j.demand.Distrust, func(wanted trustbundle.Identity) bool {
			return !slices.ContainsFunc(f.distrusted, func(done trustbundle.Identity) bool { return isDone(wanted, done) })
		})
	}
	coversItsKey := func(wanted, done trustbundle.Identity) bool {
		return done.Covers(wanted) && (wanted.SubjectAndKey == trustbundle.Fingerprint{} || wanted.SubjectAndKey == done.SubjectAndKey)
	}
	switch {
	case !j.isRetirement():
	case anyIsNot(func(wanted, done trustbundle.Identity) bool { return done.Covers(wanted) }):
		return verdictOf(Stale, "its steps do not take out every certificate that is to be distrusted", fixDistrust)
	case f.lacksEvidence:
		v := verdictOf(Unknown, "the receipts of release 4 do not say whether a container's own files still have the CA",
			"restart it with the installer of release 5 or later")
		v.needsRestart = true
		return v
	case anyIsNot(coversItsKey):
		return verdictOf(Stale, "its steps take out one certificate, and not the others with its subject and key", fixDistrust)
	case f.mayKeep.exists() && !j.demand.AllowsUnseen:
		return verdict{state: Unknown, problem: f.mayKeep, isUnseen: true}
	}
	return verdict{}
}

// distrustedByAll returns what every one of a Pod's steps takes out.
func distrustedByAll(initContainers []pod.Container) (common []trustbundle.Identity) {
	isFirst := true
	for _, c := range initContainers {
		if !strings.HasPrefix(c.Name, wiring.StepPrefix) {
			continue
		}
		own := distrustedBy(c)
		if isFirst {
			common, isFirst = own, false
		}
		common = slices.DeleteFunc(common, func(id trustbundle.Identity) bool { return !slices.Contains(own, id) })
	}
	return common
}

func distrustedBy(step pod.Container) (identities []trustbundle.Identity) {
	for _, text := range step.FlagValues(wiring.DistrustFlag) {
		var id trustbundle.Identity
		if id.UnmarshalText([]byte(text)) == nil {
			identities = append(identities, id)
		}
	}
	return identities
}

// A sighting is one container in which a step has seen a distrusted certificate.
type sighting struct {
	trustbundle.Identity
	wasTakenOut bool
}

// A Retirement is what the receipts say of one distrusted certificate.
type Retirement struct {
	Fingerprint trustbundle.Fingerprint `json:"fingerprint"`
	// Containers counts the running ones that it was taken from.
	Containers int `json:"containers"`
	// ProvesNothing is set for a bare fingerprint that no receipt has seen, and so may be that of no certificate.
	ProvesNothing bool `json:"provesNothing,omitempty"`
}

// Retirements returns one for each certificate that is to be distrusted.
func (inv *Inventory) Retirements(demand Demand) (all []Retirement) {
	for _, wanted := range demand.Distrust {
		r := Retirement{Fingerprint: wanted.Fingerprint, ProvesNothing: wanted.SubjectAndKey == trustbundle.Fingerprint{}}
		for _, w := range inv.workloads {
			for _, f := range append(slices.Clip(w.pods), w.ofLastRun()) {
				for _, seen := range f.sightings {
					if seen.Covers(wanted) {
						r.ProvesNothing = false
					}
					if seen.Covers(wanted) && seen.wasTakenOut {
						r.Containers += f.pods
					}
				}
			}
		}
		all = append(all, r)
	}
	return all
}
