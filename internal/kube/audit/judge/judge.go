package judge

import (
	"cmp"
	"slices"
	"time"

	"github.com/trustbundle/installer/internal/wiring"
	"github.com/trustbundle/installer/trustbundle"
)

// noPin stands for CAs that are not known.
var noPin = trustbundle.BundleFingerprint{}

// An assessor gives Pods their state.
type assessor struct {
	inv *Inventory
	// want is the pin of the CAs that every Pod should trust, and wantedCAs are those.
	want      trustbundle.BundleFingerprint
	wantedCAs []CA
	demand    Demand

	// witnesses are the Pods that run with a Secret as a source, by their namespaces.
	witnesses map[string][]facts
	// unions has each set of CAs that several sources make, by the pins of those.
	unions map[string]trustbundle.Bundle
}

func newAssessor(inv *Inventory, demand Demand) assessor {
	j := assessor{inv: inv, wantedCAs: casIn(demand.CAs), demand: demand, witnesses: inv.witnesses(), unions: map[string]trustbundle.Bundle{}}
	if demand.CAs.Len() > 0 {
		j.want = demand.CAs.Fingerprint()
	}
	return j
}

// A verdict is the state of one Pod or template, and what it trusts.
type verdict struct {
	state State
	problem
	pin     trustbundle.BundleFingerprint
	expiry  time.Time
	optedIn bool
	// isUnseen is set if all may be well, but the audit could not see that. needsRestart is set if
	// only a new Pod can show it.
	isUnseen, needsRestart bool
}

func verdictOf(state State, reason, fix string) verdict {
	return verdict{state: state, problem: problem{reason, fix}}
}

// assess leaves the question of the next Pod alone if a template answers it.
func (j assessor) assess(namespace string, f facts, hasWiredTemplate bool) verdict {
	const isCopy = "it is a copy by kubectl debug"
	switch {
	case f.isCopy && j.isRetirement():
		return verdictOf(Unknown, isCopy+", so nothing shows what it trusts", "delete it")
	case f.isCopy:
		return verdictOf(Skipped, isCopy, "")
	case f.unreadable.exists():
		return verdict{state: Unknown, problem: f.unreadable}
	case !f.wired:
		return j.assessUnwired(namespace, f)
	}
	source := j.contentOfAll(namespace, f)
	pin := j.trusted(namespace, f, source)
	var blocker problem
	if !hasWiredTemplate {
		blocker = j.whyNoStart(namespace, f)
	}
	v := cmp.Or(
		assessStart(f, blocker), j.assessReach(f), j.assessCAs(f, pin, source), j.assessRetirement(f),
		j.assessUnseen(namespace, f), j.assessProof(f, pin, source),
	)
	v.pin, v.expiry = pin, f.installed.expiry
	return v
}

// Each of the next functions returns the zero verdict if it finds no fault.

// assessStart asks whether the Pod has started, and whether the next one will.
func assessStart(f facts, blocker problem) verdict {
	switch {
	case f.failure != "":
		return verdictOf(Failing, f.failure, `mend what that names; "kubectl logs" of the step has the installer's own hint`)
	case blocker.exists():
		return verdictOf(Stranded, "its next Pod cannot start: "+blocker.reason, blocker.fix)
	case f.refusal != "":
		return verdictOf(Stranded, f.refusal, fixRefusal)
	case f.isWaiting:
		return verdictOf(Starting, "no install has finished in it yet", fixWait)
	case f.isRetired:
		return verdictOf(Stale, "it has the wiring of an earlier release", fixRetiredWiring)
	}
	return verdict{}
}

// assessReach asks whether every client sees the CAs, and none sees a distrusted one.
func (j assessor) assessReach(f facts) verdict {
	switch {
	case f.gap.exists():
		return verdict{state: Partial, problem: f.gap}
	case j.demand.EveryStore && len(f.unreached) > 0:
		return verdictOf(Partial, "a store that is not in use was not reached", fixUnreached)
	case j.isRetirement() && f.kept.exists():
		return verdict{state: Partial, problem: f.kept}
	}
	return verdict{}
}

// assessCAs asks whether the CAs are known to be the wrong ones.
func (j assessor) assessCAs(f facts, pin trustbundle.BundleFingerprint, source content) verdict {
	isPinnedToOthers := len(f.others) == 0 && len(f.pins) > 0 && !slices.Contains(f.pins, j.want)
	switch {
	case pin == noPin && j.want != noPin && isPinnedToOthers:
		return verdictOf(Stale, "its pins rule out the CAs that are wanted", fixOtherPin)
	case pin == noPin:
	case j.want != noPin && pin != j.want:
		return verdictOf(Stale, "it trusts other CAs than are wanted", fixNewCAs)
	case source.pin != noPin && pin != source.pin:
		return verdictOf(Stale, "it trusts other CAs than "+describe(f.sources()...)+" holds now", "restart it")
	}
	return verdict{}
}

// assessUnseen asks whether a next Pod depends on something that the audit cannot see.
func (j assessor) assessUnseen(namespace string, f facts) (v verdict) {
	switch secrets := f.secrets(); {
	case j.demand.AllowsUnseen:
	case len(secrets) > 0 && !f.started && len(j.witnessesOf(namespace, f)) == 0:
		v = verdictOf(Unknown, describe(secrets...)+" was not seen, and no running Pod shows that it is there and passes the pin",
			fixUnseenSecret)
	case f.isByCallersRights:
		v = verdictOf(Unknown, "OpenShift has admitted its dry run by your own rights, which its controller lacks",
			fixCallersRights)
	}
	v.isUnseen = v.exists()
	return v
}

// assessProof comes last, and so always has a verdict.
func (j assessor) assessProof(f facts, pin trustbundle.BundleFingerprint, source content) verdict {
	switch {
	case pin == noPin:
		return verdictOf(Unknown, "nothing shows what it took from "+describe(f.sources()...), "pin that source, or audit a Pod that has started")
	case j.want == noPin && source.pin == noPin:
		return verdictOf(Unknown, describe(f.sources()...)+" was not seen, and no CAs were given to compare with", fixGiveCAs)
	case f.doubt.exists():
		return verdict{state: Unknown, problem: f.doubt}
	case f.watches && f.started && f.installed.pin == noPin:
		return verdictOf(Current, "it follows "+describe(f.sources()...)+"; its sidecar's report was not seen", "")
	}
	return verdict{state: Current}
}

const notWiredByAdmission = "its next Pod will not be wired, as a dry run shows"

func (j assessor) assessUnwired(namespace string, f facts) verdict {
	optedIn := j.inv.profileOf(namespace, f) != ""
	exemption, noAdmission := j.inv.exemption(namespace, f), j.inv.whyNoAdmission(namespace, f)
	const orOptOut = "; or label it " + wiring.Label + "=" + wiring.Disabled
	switch {
	case exemption != "":
		return verdictOf(Skipped, exemption, "")
	case f.isUnderKata:
		return verdictOf(Unwired, wiring.WhyNotUnderKata, wiring.FixUnderKata+"; then label it "+wiring.Label+"="+wiring.Disabled)
	case optedIn && f.refusal != "":
		return verdictOf(Stranded, f.refusal, fixRefusal)
	case optedIn && noAdmission != "":
		return verdictOf(Stranded, noAdmission, fixAdmission)
	case optedIn && f.isDryRun:
		return verdictOf(Stranded, notWiredByAdmission, fixUnwiredDryRun)
	case optedIn && f.isTemplate:
		return verdictOf(Skipped, "it has no Pods; admission wires them as they are created", "")
	case optedIn:
		v := verdictOf(Unwired, "it has opted in, but was not wired; it may be older than the label", fixRecreate)
		v.optedIn = true
		return v
	}
	return verdictOf(Unwired, "it has no wiring", `label its namespace for admission, or run "trustctl inject" on it, and restart it`+orOptOut)
}

// assessNext returns a verdict on a workload's next Pod, if that is in trouble and only
// admission can wire it. like is one of its Pods.
func (j assessor) assessNext(id ID, w workload, like facts) (verdict, bool) {
	if !like.byAdmission || id.Kind == "Pod" {
		return verdict{}, false
	}
	var next problem
	for _, t := range w.templates {
		like.label, like.leftAlone, next = t.label, t.leftAlone, problem{t.refusal, fixRefusal}
		if t.isDryRun {
			next = problem{notWiredByAdmission, fixUnwiredDryRun}
		}
	}
	if hasChosenSo := like.label == wiring.Disabled || like.leftAlone != ""; hasChosenSo {
		return verdict{}, false
	}
	if !next.exists() {
		next = problem{j.inv.whyNoAdmission(id.Namespace, like), fixAdmission}
	}
	return verdict{state: Stranded, problem: next}, next.exists()
}
