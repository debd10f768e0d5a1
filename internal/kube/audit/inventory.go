package audit

import (
	"cmp"
	"iter"
	"maps"
	"slices"
)

// An Inventory is what is kept of the objects that were read: little for each
// workload, and nothing for each further Pod that is like the others.
//
// Reading fills it, one entry at a time and in the order of the input. Judging
// does not change it.
type Inventory struct {
	// Unseen says what a cluster did not show.
	Unseen    []string
	isCluster bool

	workloads map[objectID]*workload
	// owners are those of ReplicaSets and Jobs.
	owners map[objectID]objectID

	namespaceLabels map[string]string
	admitters       admitters
	// trials are the Pods that dry runs have returned.
	trials []trial

	sources
}

// NewInventory returns an empty Inventory.
func NewInventory() *Inventory {
	return &Inventory{
		workloads:       map[objectID]*workload{},
		owners:          map[objectID]objectID{},
		namespaceLabels: map[string]string{},
		admitters:       admitters{},
		sources:         newSources(),
	}
}

type workload struct {
	running         int
	pods, templates []facts
	// guessedOwner is for a ReplicaSet that is not itself in the input.
	guessedOwner string
}

func (inv *Inventory) workload(id objectID) *workload {
	if inv.workloads[id] == nil {
		inv.workloads[id] = new(workload)
	}
	return inv.workloads[id]
}

func (w *workload) addPod(f facts) {
	hasOwnLog := f.sidecar.pod != ""
	if hasOwnLog || !slices.ContainsFunc(w.pods, f.equal) {
		w.pods = append(w.pods, f)
	}
}

// allFacts yields those of every Pod, template and trial, each with its namespace.
func (inv *Inventory) allFacts() iter.Seq2[string, facts] {
	return func(yield func(string, facts) bool) {
		for id, w := range inv.workloads {
			for _, f := range slices.Concat(w.pods, w.templates) {
				if !yield(id.namespace, f) {
					return
				}
			}
		}
		for _, t := range inv.trials {
			if !yield(t.namespace, t.result) {
				return
			}
		}
	}
}

// byOwner returns the workloads, with the Pods of ReplicaSets and Jobs given to their owners.
func (inv *Inventory) byOwner() map[objectID]workload {
	merged := make(map[objectID]workload, len(inv.workloads))
	for _, id := range slices.SortedFunc(maps.Keys(inv.workloads), compareIDs) {
		w, owner := inv.workloads[id], inv.ownerOf(id)
		sum, isKnown := merged[owner]
		if !isKnown {
			merged[owner] = *w
			continue
		}
		merged[owner] = workload{
			running:   sum.running + w.running,
			pods:      slices.Concat(sum.pods, w.pods),
			templates: slices.Concat(sum.templates, w.templates),
		}
	}
	return merged
}

func (inv *Inventory) ownerOf(id objectID) objectID {
	if owner, isOwned := inv.owners[id]; isOwned {
		return owner
	}
	if guess := inv.workloads[id].guessedOwner; guess != "" {
		return objectID{"Deployment", id.namespace, guess}
	}
	return id
}

func compareIDs(a, b objectID) int {
	return cmp.Or(cmp.Compare(a.namespace, b.namespace), cmp.Compare(a.name, b.name), cmp.Compare(a.kind, b.kind))
}
