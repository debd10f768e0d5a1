package judge

import (
	"cmp"
	"iter"
	"maps"
	"slices"

	"github.com/trustbundle/installer/internal/wiring"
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

	workloads map[ID]*workload
	// owners are those of ReplicaSets and Jobs.
	owners map[ID]ID

	namespaceLabels map[string]string
	admitters       admitters
	// trials are the dry runs of a plain Pod, where no template has had one.
	trials []trial
	// wiredInDryRun has the ways of opting in that admission was seen to wire.
	wiredInDryRun map[optIn]bool
	// pullFailures says where a Pod shows that an installer's image cannot be pulled.
	pullFailures map[string]string
	// hasTektonPods is by namespace.
	hasTektonPods map[string]bool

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
		workloads:       map[ID]*workload{},
		owners:          map[ID]ID{},
		namespaceLabels: map[string]string{},
		admitters:       admitters{},
		wiredInDryRun:   map[optIn]bool{},
		pullFailures:    map[string]string{},
		hasTektonPods:   map[string]bool{},
		sources:         newSources(),
	}
}

// NewInventoryOfCluster returns an empty Inventory for the objects that a cluster lists.
func NewInventoryOfCluster() *Inventory {
	inv := NewInventory()
	inv.isCluster = true
	return inv
}

// SawAll says whether all objects of a kind that matter were listed, so that a missing one is gone.
func (inv *Inventory) SawAll(kind string, sawAll bool) { inv.listed[kind] = sawAll }

// SourcesInUse returns the names of the ConfigMaps that are mounted as CAs, and whether a ClusterTrustBundle is.
func (inv *Inventory) SourcesInUse() (configMaps []string, hasBundles bool) {
	names := map[string]bool{}
	for _, f := range inv.allFacts() {
		for _, source := range f.sources() {
			if source.Kind == wiring.OwnConfigMap || source.Kind == wiring.ConfigMap {
				names[source.Name] = true
			}
			hasBundles = hasBundles || source.Kind == wiring.ClusterTrustBundle
		}
	}
	return slices.Sorted(maps.Keys(names)), hasBundles
}

// NeedsAdmitters reports whether a verdict depends on the policies and the webhooks.
func (inv *Inventory) NeedsAdmitters(triesNextPods bool) bool {
	isNeeded := len(inv.workloads) == 0
	for _, label := range inv.namespaceLabels {
		isNeeded = isNeeded || label != "" && triesNextPods
	}
	for _, f := range inv.allFacts() {
		isNeeded = isNeeded || f.byAdmission || !f.wired
	}
	return isNeeded
}

type workload struct {
	running   int
	pods      []facts
	templates []template
	// guessedOwner is for a ReplicaSet that is not itself in the input.
	guessedOwner string
	isSelected   bool
	// lastRun is nil unless a Job's Pod has finished.
	lastRun *run
}

// A run is a Job's Pod that has finished, and has left receipts.
type run struct {
	facts
	created string
}

func laterOf(a, b *run) *run {
	if b == nil || a != nil && a.created > b.created {
		return a
	}
	return b
}

// ofLastRun returns the facts of that, which are zero if there is none.
func (w workload) ofLastRun() facts {
	if w.lastRun == nil {
		return facts{}
	}
	return w.lastRun.facts
}

// A template is that of a workload's Pods. After a dry run its facts are those of the next Pod.
type template struct {
	facts
	draft Draft
	// wasTried is whether the API server has answered a dry run.
	wasTried bool
}

func (inv *Inventory) workload(id ID) *workload {
	if inv.workloads[id] == nil {
		inv.workloads[id] = new(workload)
	}
	return inv.workloads[id]
}

func (w *workload) addPod(f facts) {
	hasOwnLog := f.podName != ""
	if !hasOwnLog {
		if i := slices.IndexFunc(w.pods, f.equal); i >= 0 {
			w.pods[i].pods += f.pods
			return
		}
	}
	w.pods = append(w.pods, f)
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
				if !yield(id.Namespace, f) {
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
func (inv *Inventory) byOwner() map[ID]workload {
	merged := make(map[ID]workload, len(inv.workloads))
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
			lastRun:   laterOf(sum.lastRun, w.lastRun),
		}
	}
	return merged
}

func (inv *Inventory) ownerOf(id ID) ID {
	if owner, isOwned := inv.owners[id]; isOwned {
		return owner
	}
	if w := inv.workloads[id]; w != nil && w.guessedOwner != "" {
		return ID{"Deployment", id.Namespace, w.guessedOwner}
	}
	return id
}

// KeepSelected drops each workload of which neither the object nor a Pod is selected.
func (inv *Inventory) KeepSelected() {
	isChosen := map[ID]bool{}
	for id, w := range inv.workloads {
		if w.isSelected {
			isChosen[inv.ownerOf(id)] = true
		}
	}
	maps.DeleteFunc(inv.workloads, func(id ID, _ *workload) bool { return !isChosen[inv.ownerOf(id)] })
}

func compareIDs(a, b ID) int {
	return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name), cmp.Compare(a.Kind, b.Kind))
}
