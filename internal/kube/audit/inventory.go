package audit

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/trustbundle/installer/internal/kube/manifest"
	"github.com/trustbundle/installer/internal/kube/yamldoc"
	"github.com/trustbundle/installer/internal/pod"
	"github.com/trustbundle/installer/internal/wiring"
	"github.com/trustbundle/installer/trustbundle"
)

// An Inventory is what is kept of the objects that were read: little for each
// workload, and nothing for each further Pod that is like the others.
type Inventory struct {
	// Unseen says what a cluster did not show.
	Unseen    []string
	isCluster bool

	mu                sync.Mutex
	workloads         map[objectID]*workload
	owners            map[objectID]objectID // of ReplicaSets and Jobs
	sources           map[objectID]map[string]content
	listed            map[string]bool // the kinds of source of which a missing one is gone
	namespaceLabels   map[string]string
	webhookNamespaces map[string]bool
	bundles           map[trustbundle.BundleFingerprint][]CA
	contents          map[string]content // by their text, which many objects share
}

// NewInventory returns an empty Inventory.
func NewInventory() *Inventory {
	return &Inventory{
		workloads: map[objectID]*workload{}, owners: map[objectID]objectID{}, sources: map[objectID]map[string]content{},
		listed: map[string]bool{}, namespaceLabels: map[string]string{}, webhookNamespaces: map[string]bool{},
		bundles: map[trustbundle.BundleFingerprint][]CA{}, contents: map[string]content{},
	}
}

type objectID struct{ kind, namespace, name string }

type workload struct {
	running         int
	pods, templates []facts
	// guessedOwner is for a ReplicaSet that is not itself in the input.
	guessedOwner string
}

func (w *workload) addPod(f facts) {
	if f.sidecar.pod != "" || !slices.ContainsFunc(w.pods, f.equal) {
		w.pods = append(w.pods, f)
	}
}

// An object is the fields that are read, of all kinds at once.
type object struct {
	Kind     string `json:"kind"`
	Metadata struct {
		pod.Metadata
		Name      string `json:"name"`
		Namespace string `json:"namespace"`
		Owners    []struct {
			Kind string `json:"kind"`
			Name string `json:"name"`
		} `json:"ownerReferences"`
	} `json:"metadata"`
	Spec struct {
		pod.Spec
		TrustBundle string `json:"trustBundle"`
	} `json:"spec"`
	Status struct {
		Phase          string            `json:"phase"`
		InitContainers []containerStatus `json:"initContainerStatuses"`
	} `json:"status"`
}

func (o *object) id() objectID { return objectID{o.Kind, o.Metadata.Namespace, o.Metadata.Name} }

func (o *object) owner() (objectID, bool) {
	if len(o.Metadata.Owners) == 0 {
		return objectID{}, false
	}
	return objectID{o.Metadata.Owners[0].Kind, o.Metadata.Namespace, o.Metadata.Owners[0].Name}, true
}

// add takes one object. It is safe for concurrent use.
func (inv *Inventory) add(data []byte, impliedKind string) error {
	o := &object{Kind: impliedKind}
	err := json.Unmarshal(data, o)
	if err != nil && !errors.As(err, new(*json.UnmarshalTypeError)) {
		return err
	}
	switch {
	case o.Kind == "Pod", o.Kind == "" && len(o.Spec.Containers) > 0:
		o.Kind = "Pod"
		inv.addPod(o, err)
	case o.Kind == "":
		return errors.New("it is not a Kubernetes object, since it has no kind")
	case o.Kind == "Namespace":
		inv.locked(func() { inv.namespaceLabels[o.Metadata.Name] = o.Metadata.Labels.Get(wiring.Label) })
	case o.Kind == "ClusterTrustBundle":
		inv.addSource(o.id(), map[string]content{"": inv.contentIn(o.Spec.TrustBundle)})
	case o.Kind == "ConfigMap":
		inv.addSource(o.id(), inv.keysIn(data))
	case o.Kind != "Secret":
		return inv.addOther(o, yamldoc.FromJSON(data))
	}
	return nil
}

func (inv *Inventory) locked(f func()) {
	inv.mu.Lock()
	defer inv.mu.Unlock()
	f()
}

func (inv *Inventory) workload(id objectID) *workload {
	if inv.workloads[id] == nil {
		inv.workloads[id] = new(workload)
	}
	return inv.workloads[id]
}

func (inv *Inventory) addPod(o *object, typeErr error) {
	f := inv.factsOf(&pod.Pod{Metadata: &o.Metadata.Metadata, Spec: &o.Spec.Spec})
	phase := o.Status.Phase
	f.isLive, f.started = phase != "" || o.Metadata.UID != "", phase != "" && phase != "Pending"
	f.addStatus(o.Status.InitContainers)
	if typeErr != nil {
		f.unreadable = "it is not a valid Pod: " + typeErr.Error()
	}
	finished := phase == "Succeeded" || phase == "Failed"
	if inv.isCluster && f.watches && f.started && !finished {
		f.sidecar.pod = o.Metadata.Name
	}
	id, isOwned := o.owner()
	if !isOwned || id.kind == "Node" {
		id = o.id()
	}
	deployment, isDeployed := strings.CutSuffix(id.name, "-"+o.Metadata.Labels.Get("pod-template-hash"))
	isWebhook := o.Metadata.Labels.Get("app.kubernetes.io/name") == "trustbundle-injector"

	inv.mu.Lock()
	defer inv.mu.Unlock()
	w := inv.workload(id)
	if isDeployed && id.kind == "ReplicaSet" {
		w.guessedOwner = deployment
	}
	if isWebhook {
		inv.webhookNamespaces[id.namespace] = true
	}
	if !finished {
		w.running++
	}
	if !finished || phase == "Failed" && f.failure != "" && !f.watches {
		w.addPod(f)
	}
}

// addOther takes the Pod templates of any other kind.
func (inv *Inventory) addOther(o *object, root yamldoc.Node) error {
	for item := range manifest.Objects(root, nil) {
		if item.Node != root { // it is a list in a list
			if err := inv.add(yamldoc.JSON(item.Node), item.Kind); err != nil {
				return err
			}
		}
	}
	if owner, isOwned := o.owner(); isOwned && (o.Kind == "ReplicaSet" || o.Kind == "Job" && owner.kind == "CronJob") {
		inv.locked(func() { inv.owners[o.id()] = owner })
		return nil // its template is an old or a present one of its owner's
	}
	for _, t := range (manifest.Object{Node: root, Kind: o.Kind}).Templates() {
		var p pod.Pod
		if err := json.Unmarshal(yamldoc.JSON(t.Node), &p); err != nil {
			return fmt.Errorf("%s %q: %w", o.Kind, o.Metadata.Name, err)
		}
		f := inv.factsOf(&p)
		f.isTemplate, f.isLive = true, o.Metadata.UID != ""
		inv.locked(func() {
			w := inv.workload(o.id())
			if !hasFinished(root) {
				w.templates = append(w.templates, f)
			}
		})
	}
	return nil
}

// hasFinished reports whether a Job will make no more Pods.
func hasFinished(root yamldoc.Node) bool {
	return slices.ContainsFunc(yamldoc.Items(yamldoc.Get(root, "status", "conditions")), func(c yamldoc.Node) bool {
		kind := yamldoc.Text(yamldoc.Get(c, "type"))
		return (kind == "Complete" || kind == "Failed") && yamldoc.Text(yamldoc.Get(c, "status")) == "True"
	})
}

// rollUp gives the Pods of ReplicaSets and Jobs to their owners.
func (inv *Inventory) rollUp() {
	for id, w := range inv.workloads {
		owner, isOwned := inv.owners[id]
		if !isOwned && w.guessedOwner != "" {
			owner, isOwned = objectID{"Deployment", id.namespace, w.guessedOwner}, true
		}
		if !isOwned || owner == id {
			continue
		}
		delete(inv.workloads, id)
		if inv.workloads[owner] == nil {
			inv.workloads[owner], w.guessedOwner = w, ""
			continue
		}
		inv.workloads[owner].running += w.running
		inv.workloads[owner].pods = append(inv.workloads[owner].pods, w.pods...)
	}
}
