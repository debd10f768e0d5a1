package audit

// This file chooses the dry runs, and takes their answers into the inventory.

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/trustbundle/installer/internal/message/printable"
)

// An optIn is a namespace, and the value of our label on some of its Pods.
type optIn struct{ namespace, podLabel string }

// A trial is the dry run of a plain Pod that opts in.
type trial struct {
	optIn
	result facts
}

// labelFor returns the one that the dry run of a Pod like f is to be given, or "".
func (r clusterReader) labelFor(namespace string, f facts) string {
	if r.inv.hasOptedOut(namespace, f) || r.inv.profileOf(namespace, f) != "" {
		return ""
	}
	return r.AsProfile
}

// tryTemplates makes a dry run of each template whose Pods are, or should be, wired. Equal ones share it.
func (r clusterReader) tryTemplates(ctx context.Context) {
	type attempt struct {
		namespace string
		template  *template
		pods      []facts
		run       *dryRun
	}
	var attempts []attempt
	runs, owners := map[string]*dryRun{}, r.inv.byOwner()
	for id, w := range r.inv.workloads {
		pods := owners[r.inv.ownerOf(id)].pods
		for i := range w.templates {
			t := &w.templates[i]
			label := r.labelFor(id.namespace, t.facts)
			t.label = cmp.Or(label, t.label)
			reliesOnAdmission := r.inv.profileOf(id.namespace, t.facts) != "" || slices.ContainsFunc(pods, func(p facts) bool { return p.byAdmission })
			if !t.wired && (!reliesOnAdmission || r.inv.exemption(id.namespace, t.facts) != "") {
				continue
			}
			d := draftOf(id.namespace, *t, label)
			key := string(printable.JSONValue(d))
			runs[key] = cmp.Or(runs[key], &dryRun{pod: d})
			attempts = append(attempts, attempt{id.namespace, t, pods, runs[key]})
		}
	}
	r.tryAll(ctx, slices.Collect(maps.Values(runs)))

	for _, a := range attempts {
		if !r.sawDryRun(a.namespace, a.run.err) {
			continue
		}
		refusal := a.template.refusal
		isMerelyFull := slices.ContainsFunc(a.pods, func(p facts) bool { return fitsInPlaceOf(p.share, a.run.refusal) })
		if a.run.refusal != "" && !isMerelyFull {
			refusal = "its next Pod would be refused: " + a.run.refusal
		}
		if a.run.result != nil {
			a.template.facts = r.takeResult(optIn{a.namespace, a.template.label}, *a.run.result)
		}
		a.template.refusal, a.template.wasTried = refusal, true
	}
}

func (r clusterReader) sawDryRun(namespace string, err error) bool {
	return r.saw("the next Pods in "+namespace, "create pods there", err)
}

func (r clusterReader) takeResult(way optIn, result facts) facts {
	if result.byAdmission {
		r.inv.wiredInDryRun[way] = true
	}
	return r.inv.withInlineCAs(result)
}

// tryNamespaces tries a plain Pod for each way of opting in that no template has stood for.
func (r clusterReader) tryNamespaces(ctx context.Context) {
	containers := map[optIn]string{} // Admission may serve only a container of a certain name.
	for namespace, label := range r.inv.namespaceLabels {
		way := optIn{namespace, r.labelFor(namespace, facts{})}
		isInScope := r.Selector == "" && (label != "" || r.Namespace != "")
		if isInScope && r.inv.profileOf(namespace, facts{traits: traits{label: way.podLabel}}) != "" {
			containers[way] = ""
		}
	}
	for namespace, f := range r.inv.allFacts() {
		if r.inv.exemption(namespace, f) == "" && (f.byAdmission || !f.wired && r.inv.profileOf(namespace, f) != "") {
			way := optIn{namespace, f.label}
			containers[way] = max(containers[way], f.served)
		}
	}
	for id, w := range r.inv.workloads {
		for _, t := range w.templates {
			if t.wasTried && (t.byAdmission || !t.wired) {
				delete(containers, optIn{id.namespace, t.label})
			}
		}
	}

	var ways []optIn
	var runs []*dryRun
	for way, container := range containers {
		if r.inv.exemption(way.namespace, facts{traits: traits{label: way.podLabel}}) == "" {
			ways = append(ways, way)
			runs = append(runs, &dryRun{pod: draftOf(way.namespace, plainTemplate(cmp.Or(container, "app")), way.podLabel)})
		}
	}
	r.tryAll(ctx, runs)
	for i, run := range runs {
		switch {
		case run.result != nil:
			r.inv.trials = append(r.inv.trials, trial{ways[i], r.takeResult(ways[i], *run.result)})
		case strings.Contains(run.refusal, "exceeded quota"): // The namespace is merely full.
		case r.sawDryRun(ways[i].namespace, run.err):
			refused := facts{traits: traits{isTemplate: true, label: ways[i].podLabel, refusal: "it would be refused: " + run.refusal}}
			r.inv.trials = append(r.inv.trials, trial{ways[i], refused})
		}
	}
}

// plainTemplate returns one of a single container that passes Pod Security's restricted level.
func plainTemplate(container string) template {
	return template{podJSON: fmt.Appendf(nil, `{"spec": {
		"securityContext": {"runAsNonRoot": true, "seccompProfile": {"type": "RuntimeDefault"}},
		"containers": [{"name": %s, "image": "registry.example/never-pulled:1",
			"securityContext": {"allowPrivilegeEscalation": false, "capabilities": {"drop": ["ALL"]}}}]}}`,
		printable.JSONValue(container))}
}
