// Package judge says which workloads trust which private CAs. It is given what the objects of a
// cluster or of manifests say, and does no I/O. Nothing that it is given comes from a Secret.
package judge

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/trustbundle/installer/internal/message/printable"
	"github.com/trustbundle/installer/trustbundle"
)

// A State is how a workload stands.
type State string

// The states.
const (
	Failing  State = "failing"
	Stranded State = "stranded"
	Starting State = "starting"
	Unwired  State = "unwired"
	Partial  State = "partial"
	Stale    State = "stale"
	Unknown  State = "unknown"
	Current  State = "current"
	Skipped  State = "skipped"
)

// States returns them all. A workload has the first that applies to one of its Pods.
func States() []State {
	return []State{Failing, Stranded, Starting, Unwired, Partial, Stale, Unknown, Current, Skipped}
}

func (s State) rank() int { return slices.Index(States(), s) }

// IsProblem reports whether the state keeps the gate shut.
func (s State) IsProblem() bool { return s != Current && s != Skipped }

// A Workload is one row of the audit.
type Workload struct {
	Namespace string `json:"namespace"`
	Kind      string `json:"kind"`
	Name      string `json:"name"`
	// Pods counts those that have not finished.
	Pods   int    `json:"pods"`
	State  State  `json:"state"`
	Reason string `json:"reason"`
	// Fix says what mends a state that is a problem.
	Fix     string   `json:"fix,omitempty"`
	OptOuts []OptOut `json:"optOuts,omitempty"`
	// Notes change no state. They list a file that nothing names, or point to the cause of a crash.
	Notes []string `json:"notes,omitempty"`
	// Pins are the fingerprints of what its Pods trust, and CAs those certificates
	// of theirs that the input shows.
	Pins           []trustbundle.BundleFingerprint `json:"pins"`
	CAs            []CA                            `json:"cas"`
	EarliestExpiry time.Time                       `json:"earliestExpiry,omitzero"`
	// Unreached lists the stores that its steps did not reach.
	Unreached []string `json:"unreached,omitempty"`
	// InstallerVersions are those that have run in its Pods. One is "unknown" if its
	// receipt does not say, as none did before release 3.
	InstallerVersions []string `json:"installerVersions,omitempty"`
	// Restart is a command that would mend it, if there is one.
	Restart string `json:"restart,omitempty"`
}

// A CA is a private CA that a workload trusts.
type CA struct {
	Subject     string                  `json:"subject"`
	Fingerprint trustbundle.Fingerprint `json:"fingerprint"`
	NotAfter    time.Time               `json:"notAfter"`
}

// A Demand is what workloads are held to. The zero Demand holds each to its own source.
type Demand struct {
	// CAs are exactly those that each must trust.
	CAs trustbundle.Bundle
	// Distrust has the certificates that each must have taken out of its stores.
	Distrust []trustbundle.Identity
	// EveryStore requires the CAs also in the stores that are not in use.
	EveryStore bool
	// NoOptOuts makes each a problem, as Distrust does.
	NoOptOuts bool
	// AllowsUnseen passes over a Secret, a volume or a dry run that proves nothing.
	AllowsUnseen bool
}

// Report returns a row for each workload, problems first.
func (inv *Inventory) Report(demand Demand) []Workload {
	j := newAssessor(inv, demand)
	rows := make([]Workload, 0, len(inv.workloads))
	for id, w := range inv.byOwner() {
		rows = append(rows, j.row(id, w))
	}
	for _, t := range inv.trials {
		if next := j.nextPodOfNamespace(t); next.State.IsProblem() {
			rows = append(rows, next.Workload)
		}
	}
	slices.SortFunc(rows, compareRows)
	return rows
}

func compareRows(a, b Workload) int {
	if a.State != b.State {
		return a.State.rank() - b.State.rank()
	}
	return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name), cmp.Compare(a.Kind, b.Kind))
}

// newRow has no list that would be null in JSON.
func newRow(id ID, pods int) Workload {
	return Workload{Namespace: id.Namespace, Kind: id.Kind, Name: id.Name, Pods: pods, Pins: []trustbundle.BundleFingerprint{}, CAs: []CA{}}
}

func (w *Workload) setVerdict(v verdict) { w.State, w.Reason, w.Fix = v.state, v.reason, v.fix }

func (j assessor) row(id ID, w workload) Workload {
	row := newRow(id, w.running)
	ofTemplates, nextPins := j.assessTemplates(id.Namespace, w)
	worst := verdictOf(Skipped, "it has finished", "")
	for i, v := range slices.Concat(ofTemplates, j.assessPods(id, w, nextPins), j.assessLastRun(w)) {
		if i == 0 || cmp.Or(v.state.rank()-worst.state.rank(), strings.Compare(v.reason, worst.reason)) < 0 {
			worst = v
		}
		j.addTrust(&row, v)
	}
	for _, t := range w.templates {
		j.addOptOuts(&row, t.facts)
	}
	for _, p := range w.pods {
		j.addOptOuts(&row, p)
	}
	for _, p := range w.latestPods() {
		row.Unreached, row.Notes = withItems(row.Unreached, p.unreached...), withItems(row.Notes, p.notes...)
		row.InstallerVersions = withItems(row.InstallerVersions, p.versions...)
	}
	row.setVerdict(j.withOptOuts(worst, row.OptOuts))

	nextPodIsWrong := slices.ContainsFunc(ofTemplates, func(v verdict) bool { return v.state.IsProblem() && !v.isUnseen })
	nextPodIsWired := worst.optedIn || w.hasWiredTemplate()
	hasOutdatedPods := worst.state == Stale || worst.needsRestart || worst.state == Unwired && nextPodIsWired
	if !nextPodIsWrong && len(w.pods) > 0 && hasOutdatedPods {
		row.Restart = restartCommand(id)
	}
	return row
}

func (w workload) hasWiredTemplate() bool {
	return slices.ContainsFunc(w.templates, func(t template) bool { return t.wired })
}

// latestPods returns those that run, or else the last run of a Job.
func (w workload) latestPods() []facts {
	if len(w.pods) == 0 && w.lastRun != nil {
		return []facts{w.lastRun.facts}
	}
	return w.pods
}

// assessTemplates returns the verdicts on those that count, and the pins of the next Pods.
func (j assessor) assessTemplates(namespace string, w workload) (verdicts []verdict, nextPins []trustbundle.BundleFingerprint) {
	hasNoEvidence := len(w.pods) == 0 && (w.lastRun == nil || w.lastRun.lacksEvidence)
	for _, t := range w.templates {
		switch {
		case t.mountsTrust && hasNoEvidence:
			t.mayKeep = problem{"it mounts CAs of its own, and only a Pod that has run shows which", fixNoPodYet}
		case len(w.pods) == 0:
			t.mayKeep = cmp.Or(t.mayKeep, w.ofLastRun().mayKeep)
		}
		// Beside Pods a template counts only where it has something to say. One with no
		// wiring says nothing of Pods that admission has wired.
		v := j.assess(namespace, t.facts, false)
		if len(w.pods) == 0 || t.wired && (v.state != Unknown || v.isUnseen) || v.state == Stranded {
			verdicts = append(verdicts, v)
		}
		if v.pin != noPin {
			nextPins = append(nextPins, v.pin)
		}
	}
	return verdicts, nextPins
}

func (j assessor) assessPods(id ID, w workload, nextPins []trustbundle.BundleFingerprint) (verdicts []verdict) {
	hasWiredTemplate := w.hasWiredTemplate()
	for _, p := range w.pods {
		v := j.assess(id.Namespace, p, hasWiredTemplate)
		differsFromNext := v.pin != noPin && len(nextPins) > 0 && !slices.Contains(nextPins, v.pin)
		if differsFromNext && j.want == noPin && v.state.rank() > Stale.rank() {
			v.state, v.problem = Stale, problem{"it trusts other CAs than its next Pod will", "restart it"}
		}
		verdicts = append(verdicts, v)
		if next, isInTrouble := j.assessNext(id, w, p); isInTrouble && !hasWiredTemplate {
			verdicts = append(verdicts, next)
		}
	}
	return verdicts
}

// assessLastRun has a verdict if a Job has no Pod now, and its last one would be partial if it still ran.
func (j assessor) assessLastRun(w workload) []verdict {
	v := j.assessReach(w.ofLastRun())
	if len(w.pods) > 0 || !v.exists() {
		return nil
	}
	return []verdict{verdictOf(v.state, "in its last run, "+v.reason, v.fix+"; then run it again, or delete that Job")}
}

func (j assessor) addTrust(row *Workload, v verdict) {
	if v.pin == noPin || slices.Contains(row.Pins, v.pin) {
		return
	}
	row.Pins = append(row.Pins, v.pin)
	expiries := []time.Time{row.EarliestExpiry, v.expiry}
	for _, ca := range j.casOf(v.pin) {
		if !slices.ContainsFunc(row.CAs, func(other CA) bool { return other.Fingerprint == ca.Fingerprint }) {
			row.CAs, expiries = append(row.CAs, ca), append(expiries, ca.NotAfter)
		}
	}
	expiries = slices.DeleteFunc(expiries, time.Time.IsZero)
	if len(expiries) > 0 {
		row.EarliestExpiry = slices.MinFunc(expiries, time.Time.Compare)
	}
	slices.SortFunc(row.Pins, func(a, b trustbundle.BundleFingerprint) int { return slices.Compare(a[:], b[:]) })
	slices.SortStableFunc(
		row.CAs,
		func(a, b CA) int { return cmp.Or(cmp.Compare(a.Subject, b.Subject), a.NotAfter.Compare(b.NotAfter)) },
	)
}

func (j assessor) casOf(pin trustbundle.BundleFingerprint) []CA {
	if pin == j.want {
		return j.wantedCAs
	}
	if cas, isKnown := j.inv.cas[pin]; isKnown {
		return cas
	}
	for _, union := range j.unions {
		if union.Fingerprint() == pin {
			return casIn(union)
		}
	}
	return nil
}

func restartCommand(id ID) string {
	if id.Kind != "Deployment" && id.Kind != "StatefulSet" && id.Kind != "DaemonSet" {
		return ""
	}
	command := "kubectl rollout restart " + printable.ShellWord(strings.ToLower(id.Kind)+"/"+id.Name)
	if id.Namespace != "" {
		command += " -n " + printable.ShellWord(id.Namespace)
	}
	return command
}
