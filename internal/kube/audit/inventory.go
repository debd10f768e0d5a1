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
	Unseen    []Unseen
	isCluster bool

	workloads map[objectID]*workload
	// owners are those of ReplicaSets and Jobs.
	owners map[objectID]objectID

	namespaceLabels map[string]string
	admitters       admitters
	// trials are the dry runs of a plain Pod, where no template has had one.
	trials []trial
	// wiredInDryRun has the ways of opting in that admission was seen to wire.
	wiredInDryRun map[optIn]bool
	// pullFailures says where a Pod shows that an installer's image cannot be pulled.
	pullFailures map[string]string

	sources
}

// Unseen is something that the input did not show.
type Unseen struct {
	What string
	// Cause is what kubectl said, and Right the verb and the resource that it needs. Both may be "".
	Cause, Right string
}

func (u Unseen) String() string {
	if u.Right == "" {
		return u.What
	}
	return u.What + ", which needs the right to " + u.Right + ": " + u.Cause
}

// NewInventory returns an empty Inventory.
func NewInventory() *Inventory {
	return &Inventory{
		workloads:       map[objectID]*workload{},
		owners:          map[objectID]objectID{},
		namespaceLabels: map[string]string{},
		admitters:       admitters{},
		wiredInDryRun:   map[optIn]bool{},
		pullFailures:    map[string]string{},
		sources:         newSources(),
	}
}

type workload struct {
	running   int
	pods      []facts
	templates []template
	// guessedOwner is for a ReplicaSet that is not itself in the input.
	guessedOwner string
}

// A template is that of a workload's Pods. After a dry run its facts are those of the next Pod.
type template struct {
	facts
	// These are kept for a dry run.
	podJSON []byte
	claims  []claim
	// wasTried is whether the API server has answered one.
	wasTried bool
}

func (inv *Inventory) workload(id objectID) *workload {
	if inv.workloads[id] == nil {
		inv.workloads[id] = new(workload)
	}
	return inv.workloads[id]
}

func (w *workload) addPod(f facts) {
	hasOwnLog := f.podName != ""
	if hasOwnLog || !slices.ContainsFunc(w.pods, f.equal) {
		w.pods = append(w.pods, f)
	}
}

// allFacts yields those of every Pod, template and trial, each with its namespace.
func (inv *Inventory) allFacts() iter.Seq2[string, facts] {
	return func(yield func(string, facts) bool) {
		for id, w := range inv.workloads {
			all := slices.Clip(w.pods)
			for _, t := range w.templates {
				all = append(all, t.facts)
			}
			for _, f := range all {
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
	if w := inv.workloads[id]; w != nil && w.guessedOwner != "" {
		return objectID{"Deployment", id.namespace, w.guessedOwner}
	}
	return id
}

// keepOnly drops each workload of which chosen has neither the object nor a Pod.
func (inv *Inventory) keepOnly(chosen *Inventory) {
	isChosen := map[objectID]bool{}
	for id := range chosen.workloads {
		isChosen[inv.ownerOf(id)] = true
	}
	maps.DeleteFunc(inv.workloads, func(id objectID, _ *workload) bool { return !isChosen[inv.ownerOf(id)] })
}

func compareIDs(a, b objectID) int {
	return cmp.Or(cmp.Compare(a.namespace, b.namespace), cmp.Compare(a.name, b.name), cmp.Compare(a.kind, b.kind))
}
