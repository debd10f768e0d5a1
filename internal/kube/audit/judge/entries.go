package judge

import (
	"fmt"
	"strings"

	"github.com/trustbundle/installer/internal/wiring/pod"
	"github.com/trustbundle/installer/internal/wiring/versions"
)

// This file has what a reader tells the judge of each kind of object.

// An ID names an object.
type ID struct{ Kind, Namespace, Name string }

// An Entry is what is kept of one object. Making one has no side effects, so that many can be made at once.
type Entry interface {
	addTo(*Inventory)
}

// Add takes some entries, in the order of the input.
func (inv *Inventory) Add(entries ...Entry) {
	for _, e := range entries {
		e.addTo(inv)
	}
}

// A Namespace is an [Entry]. Label is the value of our label on it.
type Namespace struct{ Name, Label string }

func (e Namespace) addTo(inv *Inventory) { inv.namespaceLabels[e.Name] = e.Label }

// A Revision is an [Entry] for a ReplicaSet or a Job whose Pods count as its owner's.
type Revision struct{ ID, Owner ID }

func (e Revision) addTo(inv *Inventory) { inv.owners[e.ID] = e.Owner }

// A Template is that of a workload's Pods.
type Template struct {
	Workload ID
	Pod      *pod.Pod
	// Draft is for a dry run of its next Pod.
	Draft Draft
	// IsLive is whether a cluster has stored the workload, and HasFinished whether it will make no more Pods.
	IsLive, HasFinished bool
	// Refusal says why the workload wants Pods and gets none, or is "".
	Refusal string
	// IsSelected is whether the workload's labels match what the user has asked for.
	IsSelected bool
}

// Entry returns what is kept of the template.
func (t Template) Entry() Entry {
	f := factsOf(versions.Find(t.Pod))
	f.isTemplate, f.isLive, f.refusal = true, t.IsLive, t.Refusal
	return templateEntry{id: t.Workload, facts: f, draft: t.Draft, hasFinished: t.HasFinished, isSelected: t.IsSelected}
}

type templateEntry struct {
	id          ID
	facts       facts
	draft       Draft
	hasFinished bool
	isSelected  bool
}

func (e templateEntry) addTo(inv *Inventory) {
	w := inv.workload(e.id)
	w.isSelected = w.isSelected || e.isSelected
	if e.hasFinished {
		return
	}
	t := template{facts: inv.withInlineCAs(e.facts)}
	if inv.isCluster {
		t.draft = e.draft
	}
	w.templates = append(w.templates, t)
}

// A Pod is one that runs, has run, or stands in a manifest.
type Pod struct {
	// Owner is its controller, or zero.
	ID, Owner ID
	*pod.Pod
	Status PodStatus
	// Created is the time of that, as the API server writes it.
	Created string
	// IsSelected is whether its labels match what the user has asked for.
	IsSelected bool
	// IsDisrupted is whether the cluster is ending it, as by an eviction.
	IsDisrupted bool
	// Invalid says why it could not be read whole, or is nil.
	Invalid error
}

// Entry returns what is kept of the Pod.
func (p Pod) Entry() Entry {
	phase := p.Status.Phase
	found := versions.Find(p.Pod)
	finished := p.Status.finished(p.Spec)
	e := podEntry{
		name:       p.ID.Name,
		workload:   p.ID,
		facts:      factsOf(found, finished...),
		phase:      phase,
		created:    p.Created,
		isSelected: p.IsSelected,
		isTektons:  p.Meta().Labels.Has("tekton.dev/taskRun") || p.Owner.Kind == "TaskRun",
		wasEnded:   p.Status.Reason != "" || p.IsDisrupted,
	}
	e.facts.share = shareOf(p.Spec)
	e.facts.isLive = phase != "" || p.Meta().UID != ""
	e.facts.started = phase != "" && phase != "Pending"
	if e.facts.isLive {
		e.facts.addStatus(found, &p.Status, finished)
	}
	if p.Invalid != nil {
		e.facts.unreadable = problem{"it is not a valid Pod: " + p.Invalid.Error(), "mend that field"}
	}
	e.facts.isCopy = p.Owner == ID{} && e.facts.isLive && found.HasLostItsRecord()

	if p.Owner != (ID{}) && p.Owner.Kind != "Node" {
		e.workload = p.Owner
	}
	deployment, hasHash := strings.CutSuffix(e.workload.Name, "-"+p.Meta().Labels.Get("pod-template-hash"))
	if hasHash && e.workload.Kind == "ReplicaSet" {
		e.deployment = deployment
	}
	return e
}

type podEntry struct {
	name string
	// workload is its owner, or else the Pod itself.
	workload ID
	// deployment is the one that its ReplicaSet's name suggests, or "".
	deployment            string
	facts                 facts
	phase, created        string
	isSelected, isTektons bool
	// wasEnded is whether the cluster has ended it, as by an eviction.
	wasEnded bool
}

func (e podEntry) addTo(inv *Inventory) {
	w, f := inv.workload(e.workload), inv.withInlineCAs(e.facts)
	w.isSelected = w.isSelected || e.isSelected
	if e.isTektons {
		inv.hasTektonPods[e.workload.Namespace] = true
	}
	if e.deployment != "" {
		w.guessedOwner = e.deployment
	}

	if f.pullFailure != "" {
		inv.pullFailures[f.installerImage] = fmt.Sprintf("%s in Pod %q", f.pullFailure, e.name)
	}

	if e.phase == "Succeeded" || e.phase == "Failed" {
		failedInInstaller := e.phase == "Failed" && f.failure != "" && !f.watches && !e.wasEnded
		if failedInInstaller {
			w.addPod(f)
		}
		if e.workload.Kind == "Job" && f.installed.pin != noPin {
			w.lastRun = laterOf(w.lastRun, &run{f, e.created})
		}
		return
	}
	if inv.isCluster && f.watches && f.started {
		f.podName = e.name
	}
	w.running, f.pods = w.running+1, 1
	w.addPod(f)
}
