package judge

import (
	"fmt"
	"maps"
	"slices"

	"github.com/trustbundle/installer/internal/wiring"
)

// A NextPod is one row of a preview. Its state, reason and CAs are those of the Pod that
// the workload would make next.
type NextPod struct {
	Workload
	Wired    Answer `json:"wired"`
	Admitted Answer `json:"admitted"`
}

// An Answer is what a dry run has shown.
type Answer string

// The answers.
const (
	Yes      Answer = "yes"
	No       Answer = "no"
	NotTried Answer = "-"
)

func answerFor(isSo bool) Answer {
	if isSo {
		return Yes
	}
	return No
}

// Preview returns a row for each Pod template, and for each namespace in which only a
// plain Pod was tried. Problems come first.
func (inv *Inventory) Preview(demand Demand) (rows []NextPod) {
	j := newAssessor(inv, demand)
	for id, w := range inv.byOwner() {
		for _, t := range w.templates {
			rows = append(rows, j.nextPod(newRow(id, w.running), t))
		}
	}
	for _, t := range inv.trials {
		rows = append(rows, j.nextPodOfNamespace(t))
	}
	slices.SortStableFunc(rows, func(a, b NextPod) int { return compareRows(a.Workload, b.Workload) })
	return rows
}

func (j assessor) nextPod(row Workload, t template) NextPod {
	t.doubt = problem{} // Only a Pod that runs can settle that.
	v := j.assess(row.Namespace, t.facts, false)
	if isUnproved := !t.wired && !v.state.IsProblem() && j.inv.exemption(row.Namespace, t.facts) == ""; isUnproved {
		v = verdictOf(Unknown, "no dry run has shown what admission makes of it", "grant the right to create pods in its namespace")
	}
	if hasSecretSource := v.state == Unknown && !v.isUnseen && t.wired && j.want == noPin; hasSecretSource {
		v.state, v.fix = Current, "" // No CAs were asked for, and the reason still says that none were seen.
	}
	next := NextPod{Workload: row, Wired: NotTried, Admitted: NotTried}
	j.addTrust(&next.Workload, v)
	j.addOptOuts(&next.Workload, t.facts)
	next.setVerdict(j.withOptOuts(v, next.OptOuts))
	if t.wired || t.isDryRun || v.state == Skipped {
		next.Wired = answerFor(t.wired)
	}
	if t.wasTried && (t.refusal != "" || !t.isByCallersRights) {
		next.Admitted = answerFor(t.refusal == "")
	}
	return next
}

func (j assessor) nextPodOfNamespace(t trial) NextPod {
	next := j.nextPod(newRow(ID{"Namespace", t.namespace, t.namespace}, 0), template{facts: t.result, wasTried: true})
	what := "a plain Pod"
	if t.podLabel != "" {
		what += fmt.Sprintf(" of the profile %q", t.podLabel)
	}
	if next.Reason != "" {
		next.Reason = what + ": " + next.Reason
	}
	return next
}

// PreviewWarnings tells of the Pods that no template stands for, and that the wiring may harm.
func (inv *Inventory) PreviewWarnings() (warnings []string) {
	for _, namespace := range slices.Sorted(maps.Keys(inv.hasTektonPods)) {
		warnings = append(warnings, fmt.Sprintf("namespace %q has Pods of Tekton. All of a Pod's containers share the room for its results, "+
			"so the steps leave less of it; set Tekton's results-from to sidecar-logs, or label a run with large results %s=%s",
			namespace, wiring.Label, wiring.Disabled))
	}
	return warnings
}
