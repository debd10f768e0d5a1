package judge

import (
	"cmp"
	"fmt"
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
}

func newAssessor(inv *Inventory, demand Demand) assessor {
	j := assessor{inv: inv, wantedCAs: casIn(demand.CAs), demand: demand}
	if demand.CAs.Len() > 0 {
		j.want = demand.CAs.Fingerprint()
	}
	return j
}

// A verdict is the state of one Pod or template, and what it trusts.
type verdict struct {
	state   State
	reason  string
	pin     trustbundle.BundleFingerprint
	expiry  time.Time
	optedIn bool
}

// assess leaves the question of the next Pod alone if a template answers it.
func (j assessor) assess(namespace string, f facts, hasWiredTemplate bool) verdict {
	switch {
	case f.unreadable != "":
		return verdict{state: Unknown, reason: f.unreadable}
	case !f.wired:
		return j.assessUnwired(namespace, f)
	case f.byAdmission && f.label == wiring.Disabled:
		return verdict{state: Skipped, reason: "it has opted out"}
	}
	source := j.contentOf(namespace, f)
	v := verdict{pin: j.trusted(f, source), expiry: f.installed.expiry}
	blocker := ""
	if !hasWiredTemplate {
		blocker = j.whyNoStart(f, source)
	}
	switch {
	case f.failure != "":
		v.state, v.reason = Failing, f.failure
	case blocker != "":
		v.state, v.reason = Stranded, "its next Pod cannot start: "+blocker
	case f.refusal != "":
		v.state, v.reason = Stranded, f.refusal
	case f.isWaiting:
		v.state, v.reason = Starting, "no install has finished in it yet"
	case f.isRetired:
		v.state, v.reason = Stale, "it has the wiring of an earlier release"
	case f.gap != "":
		v.state, v.reason = Partial, f.gap
	case j.demand.EveryStore && len(f.unreached) > 0:
		v.state, v.reason = Partial, "a store that is not in use was not reached"
	case !containsAll(f.distrusted, j.demand.Distrust):
		v.state, v.reason = Stale, "its steps do not take out every certificate that is to be distrusted"
	case v.pin == noPin && j.want != noPin && len(f.pins) > 0 && !slices.Contains(f.pins, j.want):
		v.state, v.reason = Stale, "its pins rule out the CAs that are wanted"
	case v.pin == noPin:
		v.state, v.reason = Unknown, "nothing shows what it took from "+describe(f.source)
	case j.want != noPin && v.pin != j.want:
		v.state, v.reason = Stale, "it trusts other CAs than are wanted"
	case source.pin != noPin && v.pin != source.pin:
		v.state, v.reason = Stale, "it trusts other CAs than "+describe(f.source)+" holds now"
	case j.want == noPin && source.pin == noPin:
		v.state, v.reason = Unknown, describe(f.source)+" was not seen, and no CAs were given to compare with"
	case f.doubt != "":
		v.state, v.reason = Unknown, f.doubt
	case f.watches && f.started && f.installed.pin == noPin:
		v.state, v.reason = Current, "it follows "+describe(f.source)+"; its sidecar's report was not seen"
	default:
		v.state = Current
	}
	return v
}

func containsAll(have, want []trustbundle.Fingerprint) bool {
	return !slices.ContainsFunc(want, func(sum trustbundle.Fingerprint) bool { return !slices.Contains(have, sum) })
}

const notWiredByAdmission = "its next Pod will not be wired, as a dry run shows"

func (j assessor) assessUnwired(namespace string, f facts) verdict {
	optedIn := j.inv.profileOf(namespace, f) != ""
	exemption, noAdmission := j.inv.exemption(namespace, f), j.inv.whyNoAdmission(namespace, f)
	switch {
	case exemption != "":
		return verdict{state: Skipped, reason: exemption}
	case optedIn && f.refusal != "":
		return verdict{state: Stranded, reason: f.refusal}
	case optedIn && noAdmission != "":
		return verdict{state: Stranded, reason: noAdmission}
	case optedIn && f.isDryRun:
		return verdict{state: Stranded, reason: notWiredByAdmission}
	case optedIn && f.isTemplate:
		return verdict{state: Skipped, reason: "it has no Pods; admission wires them as they are created"}
	case optedIn:
		return verdict{state: Unwired, reason: "it has opted in, but was not wired; it may be older than the label", optedIn: true}
	}
	return verdict{state: Unwired, reason: "it has no wiring"}
}

// assessNext returns a verdict on a workload's next Pod, if that is in trouble and only
// admission can wire it. like is one of its Pods.
func (j assessor) assessNext(id ID, w workload, like facts) (verdict, bool) {
	if !like.byAdmission || id.Kind == "Pod" {
		return verdict{}, false
	}
	reason := ""
	for _, t := range w.templates {
		like.label, like.leftAlone, reason = t.label, t.leftAlone, t.refusal
		if t.isDryRun {
			reason = notWiredByAdmission
		}
	}
	if hasChosenSo := like.label == wiring.Disabled || like.leftAlone != ""; hasChosenSo {
		return verdict{}, false
	}
	reason = cmp.Or(reason, j.inv.whyNoAdmission(id.Namespace, like))
	return verdict{state: Stranded, reason: reason}, reason != ""
}

// trusted returns the fingerprint of what a Pod has installed, or will.
func (j assessor) trusted(f facts, source content) trustbundle.BundleFingerprint {
	switch {
	case f.installed.pin != noPin:
		return f.installed.pin
	case len(f.pins) == 1:
		return f.pins[0]
	case f.started && (!f.watches || j.inv.isCluster):
		return noPin // the source may have changed since, and there is no report
	}
	return source.pin
}

func (j assessor) contentOf(namespace string, f facts) content {
	id := ID{KindConfigMap, namespace, f.source.Name}
	switch f.source.Kind {
	case wiring.Inline:
		return f.inline
	case wiring.ClusterTrustBundle:
		id.Kind, id.Namespace = KindClusterTrustBundle, ""
	case wiring.OwnConfigMap, wiring.ConfigMap:
	default:
		return content{}
	}
	keys, found := j.inv.contents[id]
	switch {
	case found:
		return cmp.Or(keys[f.source.Key], content{problem: fmt.Sprintf("has no CAs under the key %q", f.source.Key)})
	case j.inv.listed[id.Kind] && (f.isLive || f.source.Kind == wiring.OwnConfigMap):
		return content{problem: "is gone"} // a manifest need not hold what others keep
	}
	return content{}
}

// whyNoStart says what would keep a new Pod like f from starting, or is "".
func (j assessor) whyNoStart(f facts, source content) string {
	pinFile, _ := trustbundle.ParseBundleFingerprint(source.pinFile) // if it is none, it matches nothing
	failsPin := len(f.pins) > 0 && !slices.Contains(f.pins, source.pin) || f.readsPinFile && pinFile != source.pin
	switch pullFailure := j.inv.pullFailures[f.installerImage]; {
	case pullFailure != "":
		return fmt.Sprintf("the installer's image %s cannot be pulled (%s)", f.installerImage, pullFailure)
	case source.problem != "":
		return describe(f.source) + " " + source.problem
	case source.pin != noPin && failsPin:
		return describe(f.source) + " no longer matches the pin"
	}
	return ""
}

func describe(s wiring.Source) string {
	switch s.Kind {
	case wiring.Inline:
		return "its inline bundle"
	case wiring.Secret:
		return fmt.Sprintf("Secret %q", s.Name)
	case wiring.ClusterTrustBundle:
		return fmt.Sprintf("ClusterTrustBundle %q", s.Name)
	case wiring.OwnConfigMap, wiring.ConfigMap:
		return fmt.Sprintf("ConfigMap %q", s.Name)
	}
	return "its source"
}
