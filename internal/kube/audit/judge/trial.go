package judge

import (
	"cmp"
	"slices"
	"strings"

	"github.com/trustbundle/installer/internal/wiring/pod"
	"github.com/trustbundle/installer/internal/wiring/versions"
)

// This file chooses the dry runs, and takes their replies into the inventory.

// A Draft is what a controller makes a Pod from.
type Draft struct {
	// PodJSON is the template, with the fields that we do not know. It is nil for a plain Pod.
	PodJSON []byte
	// Claims name the volumes that a StatefulSet adds.
	Claims []string
	// Container names the only one of a plain Pod.
	Container string
}

// A DryRun is one Pod to try. Whoever asks the cluster fills in the Reply.
type DryRun struct {
	Namespace string
	Draft
	// Label, unless it is "", takes the place of our label on the Pod.
	Label string
	Reply

	// template is the one that the Pod is made from, or nil, and pods are those of its workload.
	template *template
	pods     []facts
}

// A Reply is what the API server would make of a Pod. The zero Reply is none.
type Reply struct {
	// Stored is the Pod as it would be stored, if that was seen.
	Stored *StoredPod
	// Refusal says why the Pod would not be stored, or is "".
	Refusal string
}

// A StoredPod is what is kept of a Pod that a dry run has returned.
type StoredPod struct{ facts facts }

// StoredPodOf returns that for a Pod.
func StoredPodOf(p *pod.Pod) *StoredPod {
	f := factsOf(versions.Find(p))
	f.isTemplate, f.isLive, f.isDryRun = true, true, true
	f.isByCallersRights = p.Meta().Annotations.Get("security.openshift.io/validated-scc-subject-type") == "user"
	return &StoredPod{f}
}

// An optIn is a namespace, and the value of our label on some of its Pods.
type optIn struct{ namespace, podLabel string }

// A trial is the dry run of a plain Pod that opts in.
type trial struct {
	optIn
	result facts
}

// labelFor returns the one that the dry run of a Pod like f is to be given, or "".
func (inv *Inventory) labelFor(namespace string, f facts, asProfile string) string {
	if inv.hasOptedOut(namespace, f) || inv.profileOf(namespace, f) != "" {
		return ""
	}
	return asProfile
}

// DryRunsOfTemplates returns one for each template whose Pods are, or should be, wired. With
// asProfile the templates opt in to that profile, unless they have opted in or out.
func (inv *Inventory) DryRunsOfTemplates(asProfile string) (runs []DryRun) {
	owners := inv.byOwner()
	for id, w := range inv.workloads {
		pods := owners[inv.ownerOf(id)].pods
		for i := range w.templates {
			t := &w.templates[i]
			label := inv.labelFor(id.Namespace, t.facts, asProfile)
			t.label = cmp.Or(label, t.label)
			reliesOnAdmission := inv.profileOf(id.Namespace, t.facts) != "" || slices.ContainsFunc(pods, func(p facts) bool { return p.byAdmission })
			if t.wired || reliesOnAdmission && inv.exemption(id.Namespace, t.facts) == "" {
				runs = append(runs, DryRun{Namespace: id.Namespace, Draft: t.draft, Label: label, template: t, pods: pods})
			}
		}
	}
	return runs
}

// A Scope says which namespaces a plain Pod is tried in, beside those that have such Pods.
type Scope int

// The scopes.
const (
	NoNamespace Scope = iota
	LabelledNamespaces
	EveryNamespace
)

// DryRunsOfNamespaces returns one of a plain Pod for each way of opting in that no template has
// stood for. It comes after the replies for the templates.
func (inv *Inventory) DryRunsOfNamespaces(asProfile string, scope Scope) (runs []DryRun) {
	containers := map[optIn]string{} // Admission may wire only a container of a certain name.
	for namespace, label := range inv.namespaceLabels {
		way := optIn{namespace, inv.labelFor(namespace, facts{}, asProfile)}
		isInScope := scope == EveryNamespace || scope == LabelledNamespaces && label != ""
		if isInScope && inv.profileOf(namespace, labelled(way.podLabel)) != "" {
			containers[way] = ""
		}
	}
	for namespace, f := range inv.allFacts() {
		if inv.exemption(namespace, f) == "" && (f.byAdmission || !f.wired && inv.profileOf(namespace, f) != "") {
			way := optIn{namespace, f.label}
			containers[way] = max(containers[way], f.wiredContainer)
		}
	}
	for id, w := range inv.workloads {
		for _, t := range w.templates {
			if t.wasTried && (t.byAdmission || !t.wired) {
				delete(containers, optIn{id.Namespace, t.label})
			}
		}
	}
	for way, container := range containers {
		if inv.exemption(way.namespace, labelled(way.podLabel)) == "" {
			runs = append(runs, DryRun{Namespace: way.namespace, Draft: Draft{Container: cmp.Or(container, "app")}, Label: way.podLabel})
		}
	}
	return runs
}

func labelled(label string) facts { return facts{traits: traits{label: label}} }

// AddReplies takes dry runs of this inventory's. It passes over one with no reply.
func (inv *Inventory) AddReplies(runs []DryRun) {
	for _, run := range runs {
		switch {
		case run.Reply == Reply{}:
		case run.template != nil:
			inv.addReplyForTemplate(run)
		default:
			inv.addReplyForPlainPod(run)
		}
	}
}

func (inv *Inventory) addReplyForTemplate(run DryRun) {
	t := run.template
	refusal := t.refusal
	isMerelyFull := slices.ContainsFunc(run.pods, func(p facts) bool { return fitsInPlaceOf(p.share, run.Refusal) })
	if run.Refusal != "" && !isMerelyFull {
		refusal = "its next Pod would be refused: " + run.Refusal
	}
	if run.Stored != nil {
		t.facts = inv.takeStored(optIn{run.Namespace, t.label}, run.Stored)
	}
	t.refusal, t.wasTried = refusal, true
}

func (inv *Inventory) addReplyForPlainPod(run DryRun) {
	way := optIn{run.Namespace, run.Label}
	switch {
	case run.Stored != nil:
		inv.trials = append(inv.trials, trial{way, inv.takeStored(way, run.Stored)})
	case strings.Contains(run.Refusal, "exceeded quota"): // The namespace is merely full.
	default:
		refused := facts{traits: traits{isTemplate: true, label: run.Label, refusal: "it would be refused: " + run.Refusal}}
		inv.trials = append(inv.trials, trial{way, refused})
	}
}

func (inv *Inventory) takeStored(way optIn, stored *StoredPod) facts {
	if stored.facts.byAdmission {
		inv.wiredInDryRun[way] = true
	}
	return inv.withInlineCAs(stored.facts)
}
