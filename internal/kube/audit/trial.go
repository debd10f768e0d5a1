package audit

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"maps"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/trustbundle/installer/internal/message/printable"
	"github.com/trustbundle/installer/internal/wiring"
	"github.com/trustbundle/installer/internal/wiring/pod"
	"github.com/trustbundle/installer/trustbundle"
)

// A trial is a server-side dry run of a Pod. Nothing is stored.
type trial struct {
	optIn
	// container is the name of the Pod's one container.
	container string

	result facts
	err    error
}

// An optIn is a namespace, and the value of our label on some of its Pods.
type optIn struct{ namespace, podLabel string }

// tryAdmission makes a trial of each way in which Pods opt in, or have been wired.
func (r clusterReader) tryAdmission(ctx context.Context) {
	containers := map[optIn]string{}
	for namespace := range r.inv.namespaceLabels {
		if r.inv.profileOf(namespace, facts{}) != "" {
			containers[optIn{namespace: namespace}] = ""
		}
	}
	for namespace, f := range r.inv.allFacts() {
		if f.byAdmission || !f.wired && r.inv.profileOf(namespace, f) != "" {
			key := optIn{namespace, f.label}
			containers[key] = max(containers[key], f.served)
		}
	}
	byName := func(a, b optIn) int {
		return cmp.Or(cmp.Compare(a.namespace, b.namespace), cmp.Compare(a.podLabel, b.podLabel))
	}
	var trials []trial
	for _, key := range slices.SortedFunc(maps.Keys(containers), byName) {
		if !r.inv.admitters.leavesAlone(key.namespace, cmp.Or(key.podLabel, r.inv.namespaceLabels[key.namespace])) {
			trials = append(trials, trial{optIn: key, container: cmp.Or(containers[key], "app")})
		}
	}

	var group errgroup.Group
	group.SetLimit(mostAtOnce)
	for i := range trials {
		group.Go(func() error {
			trials[i].result, trials[i].err = r.try(ctx, trials[i])
			return nil
		})
	}
	_ = group.Wait() // Each trial keeps its own error.
	for _, t := range trials {
		if r.saw("admission in "+t.namespace, t.err) {
			t.result = r.inv.withInlineCAs(t.result)
			r.inv.trials = append(r.inv.trials, t)
		}
	}
}

// try first leaves the resources to a LimitRange, and then names some, as a quota may demand.
func (c Cluster) try(ctx context.Context, t trial) (result facts, err error) {
	args := []string{"create", "--dry-run=server", "--validate=false", "--output=json", "--namespace=" + t.namespace, "--filename=-"}
	for _, resources := range []string{`{}`, `{"limits": {"cpu": "10m", "memory": "32Mi"}}`} {
		err = c.kubectl(ctx, t.manifest(resources), args, func(out io.Reader) error {
			text, err := io.ReadAll(out)
			if err != nil {
				return err
			}
			p, err := pod.Decode(text)
			if err != nil || p.Spec == nil {
				return refusal("the dry run has returned no Pod")
			}
			result = factsOf(wiring.Find(p))
			result.isTemplate, result.isLive = true, true
			return nil
		})
		if !says(err, "quota") {
			break
		}
	}
	return result, err
}

// manifest returns a Pod that passes Pod Security's restricted level.
func (t trial) manifest(resources string) string {
	labels := map[string]string{}
	if t.podLabel != "" {
		labels[wiring.Label] = t.podLabel
	}
	return fmt.Sprintf(`{"apiVersion": "v1", "kind": "Pod", "metadata": {"generateName": "trustctl-audit-", "labels": %s}, "spec": {
		"securityContext": {"runAsNonRoot": true, "seccompProfile": {"type": "RuntimeDefault"}},
		"containers": [{"name": %s, "image": "registry.example/never-pulled:1", "resources": %s,
			"securityContext": {"allowPrivilegeEscalation": false, "capabilities": {"drop": ["ALL"]}}}]}}`,
		printable.JSONValue(labels), printable.JSONValue(t.container), resources)
}

func (inv *Inventory) hasWiredATrial(key optIn) bool {
	return slices.ContainsFunc(inv.trials, func(t trial) bool { return t.optIn == key && t.result.wired })
}

// failedTrials returns a row for each namespace in which a new Pod would not be current.
func (j judge) failedTrials() (rows []Workload) {
	for _, t := range j.inv.trials {
		v := verdict{state: Stranded, reason: "admission does not wire it"}
		if t.result.wired {
			v = j.assess(t.namespace, t.result, false)
		}
		if !v.state.IsProblem() {
			continue
		}
		what := "a dry run of a Pod"
		if t.podLabel != "" {
			what += fmt.Sprintf(" of the profile %q", t.podLabel)
		}
		row := Workload{
			Namespace: t.namespace, Kind: "Namespace", Name: t.namespace, State: v.state, Reason: what + ": " + v.reason,
			Pins: []trustbundle.BundleFingerprint{}, CAs: []CA{},
		}
		j.addTrust(&row, v)
		rows = append(rows, row)
	}
	return rows
}
