package audit

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/trustbundle/installer/internal/kube/manifest"
	"github.com/trustbundle/installer/internal/kube/yamldoc"
	"github.com/trustbundle/installer/internal/wiring"
	"github.com/trustbundle/installer/internal/wiring/pod"
)

// An entry is what is kept of one object. Each kind has a type of its own.
type entry interface {
	addTo(*Inventory)
}

// An object has the fields that are read, of all kinds at once.
type object struct {
	Kind     string `json:"kind"`
	Metadata struct {
		pod.Metadata
		Name      string  `json:"name"`
		Namespace string  `json:"namespace"`
		Owners    []owner `json:"ownerReferences"`
	} `json:"metadata"`
	Spec struct {
		pod.Spec
		TrustBundle string  `json:"trustBundle"`
		Replicas    int     `json:"replicas"`
		Suspend     bool    `json:"suspend"`
		Claims      []claim `json:"volumeClaimTemplates"`
	} `json:"spec"`
	Status status `json:"status"`
}

type status struct {
	Conditions []condition `json:"conditions"`

	// These are a Pod's. It has a Reason if the cluster has ended it.
	Phase          string            `json:"phase"`
	Reason         string            `json:"reason"`
	InitContainers []containerStatus `json:"initContainerStatuses"`
	Containers     []containerStatus `json:"containerStatuses"`

	// These count the Pods of a StatefulSet, a DaemonSet or a Job.
	ObservedGeneration int    `json:"observedGeneration"`
	Replicas           int    `json:"replicas"`
	Desired            int    `json:"desiredNumberScheduled"`
	Scheduled          int    `json:"currentNumberScheduled"`
	StartTime          string `json:"startTime"`
	Active             int    `json:"active"`
	Succeeded          int    `json:"succeeded"`
	Failed             int    `json:"failed"`
}

// A claim is the template of one that a StatefulSet makes for each of its Pods.
type claim struct {
	Metadata struct {
		Name string `json:"name"`
	} `json:"metadata"`
}

type owner struct {
	Kind       string `json:"kind"`
	Name       string `json:"name"`
	Controller bool   `json:"controller"`
}

type condition struct {
	Type    string `json:"type"`
	Status  string `json:"status"`
	Message string `json:"message"`
}

type objectID struct{ kind, namespace, name string }

func (o *object) id() objectID { return objectID{o.Kind, o.Metadata.Namespace, o.Metadata.Name} }

// owner returns its controller. Its other owners only decide when it is deleted.
func (o *object) owner() (objectID, bool) {
	owners := o.Metadata.Owners
	i := slices.IndexFunc(owners, func(candidate owner) bool { return candidate.Controller })
	if i < 0 && len(owners) == 1 && o.Metadata.UID == "" {
		i = 0 // It was written by hand.
	}
	if i < 0 {
		return objectID{}, false
	}
	return objectID{owners[i].Kind, o.Metadata.Namespace, owners[i].Name}, true
}

// refusal says why a workload that wants Pods gets none, or is "".
func (o *object) refusal() string {
	s := o.Status
	for _, c := range s.Conditions {
		if c.Type == "ReplicaFailure" && c.Status == "True" {
			return "its new Pods are refused: " + c.Message
		}
	}
	// These kinds tell of a refusal only in an event.
	var hasNone bool
	switch o.Kind {
	case "StatefulSet":
		hasNone = s.ObservedGeneration > 0 && o.Spec.Replicas > 0 && s.Replicas == 0
	case "DaemonSet":
		hasNone = s.Desired > 0 && s.Scheduled == 0
	case "Job":
		hasNone = s.StartTime != "" && !o.Spec.Suspend && s.Active+s.Succeeded+s.Failed == 0
	}
	if hasNone {
		return `it wants Pods and has none; "kubectl describe" shows why`
	}
	return ""
}

func (o *object) hasCondition(kind string) bool {
	return slices.ContainsFunc(o.Status.Conditions, func(c condition) bool { return c.Type == kind && c.Status == "True" })
}

// decode returns the entries for one object. It has no side effects, so that many
// objects can be decoded at once.
func decode(data []byte, impliedKind string) ([]entry, error) {
	o := &object{Kind: impliedKind}
	typeErr := json.Unmarshal(data, o)
	if typeErr != nil && !errors.As(typeErr, new(*json.UnmarshalTypeError)) {
		return nil, typeErr
	}
	if o.Kind == "" && len(o.Spec.Containers) > 0 {
		o.Kind = "Pod" // The items of the API server's own lists have no kind.
	}
	switch o.Kind {
	case "":
		return nil, errors.New("it is not a Kubernetes object, since it has no kind")
	case "Pod":
		return []entry{podEntryOf(o, typeErr)}, nil
	case "Namespace":
		return []entry{namespaceEntry{name: o.Metadata.Name, label: o.Metadata.Labels.Get(wiring.Label)}}, nil
	case kindClusterTrustBundle:
		return []entry{sourceEntry{id: o.id(), texts: map[string]string{"": o.Spec.TrustBundle}}}, nil
	case kindConfigMap:
		return []entry{configMapEntryOf(o.id(), data)}, nil
	case kindWebhooks, kindPolicy, kindBinding:
		return decodeAdmission(o.id(), data)
	case "Secret":
		return nil, nil
	}
	return decodeOther(o, yamldoc.FromJSON(data))
}

// decodeOther takes the Pod templates of any other kind.
func decodeOther(o *object, root yamldoc.Node) (entries []entry, err error) {
	for item := range manifest.Objects(root, nil) {
		if item.Node == root {
			continue
		}
		inner, err := decode(yamldoc.JSON(item.Node), item.Kind) // It is a list in a list.
		if err != nil {
			return nil, err
		}
		entries = append(entries, inner...)
	}

	// The template of one of these is an old or a present one of its owner's.
	owner, isOwned := o.owner()
	isRevision := o.Kind == "ReplicaSet" || o.Kind == "Job" && owner.kind == "CronJob"
	if isOwned && isRevision {
		return append(entries, revisionEntry{id: o.id(), owner: owner}), nil
	}
	for _, t := range (manifest.Object{Node: root, Kind: o.Kind}).Templates() {
		podJSON := yamldoc.JSON(t.Node)
		p, err := pod.Decode(podJSON)
		if err != nil {
			return nil, fmt.Errorf("%s %q: %w", o.Kind, o.Metadata.Name, err)
		}
		f := factsOf(wiring.Find(p))
		f.isTemplate, f.isLive = true, o.Metadata.UID != ""
		f.refusal = o.refusal()
		hasFinished := o.hasCondition("Complete") || o.hasCondition("Failed")
		entries = append(entries, templateEntry{id: o.id(), facts: f, podJSON: podJSON, claims: o.Spec.Claims, hasFinished: hasFinished})
	}
	return entries, nil
}

type namespaceEntry struct{ name, label string }

func (e namespaceEntry) addTo(inv *Inventory) { inv.namespaceLabels[e.name] = e.label }

// A revisionEntry is a ReplicaSet or a Job whose Pods count as its owner's.
type revisionEntry struct{ id, owner objectID }

func (e revisionEntry) addTo(inv *Inventory) { inv.owners[e.id] = e.owner }

type templateEntry struct {
	id      objectID
	facts   facts
	podJSON []byte
	claims  []claim
	// hasFinished is for a Job that will make no more Pods.
	hasFinished bool
}

func (e templateEntry) addTo(inv *Inventory) {
	w := inv.workload(e.id)
	if e.hasFinished {
		return
	}
	t := template{facts: inv.withInlineCAs(e.facts)}
	if inv.isCluster {
		t.podJSON, t.claims = e.podJSON, e.claims
	}
	w.templates = append(w.templates, t)
}

type podEntry struct {
	name string
	// workload is its owner, or else the Pod itself.
	workload objectID
	// deployment is the one that its ReplicaSet's name suggests, or "".
	deployment string
	facts      facts
	phase      string
	// wasEnded is whether the cluster has ended it, as by an eviction.
	wasEnded bool
}

func podEntryOf(o *object, typeErr error) podEntry {
	phase := o.Status.Phase
	found := wiring.Find(&pod.Pod{Metadata: &o.Metadata.Metadata, Spec: &o.Spec.Spec})
	finished := o.Status.finished(found.Pod.Spec)
	e := podEntry{
		name:     o.Metadata.Name,
		workload: o.id(),
		facts:    factsOf(found, finished...),
		phase:    phase,
		wasEnded: o.Status.Reason != "" || o.hasCondition("DisruptionTarget"),
	}
	e.facts.share = shareOf(found.Pod.Spec)
	e.facts.isLive = phase != "" || o.Metadata.UID != ""
	e.facts.started = phase != "" && phase != "Pending"
	if e.facts.isLive {
		e.facts.addStatus(found, &o.Status, finished)
	}
	if typeErr != nil {
		e.facts.unreadable = "it is not a valid Pod: " + typeErr.Error()
	}

	if owner, isOwned := o.owner(); isOwned && owner.kind != "Node" {
		e.workload = owner
	}
	deployment, hasHash := strings.CutSuffix(e.workload.name, "-"+o.Metadata.Labels.Get("pod-template-hash"))
	if hasHash && e.workload.kind == "ReplicaSet" {
		e.deployment = deployment
	}
	return e
}

func (e podEntry) addTo(inv *Inventory) {
	w, f := inv.workload(e.workload), inv.withInlineCAs(e.facts)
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
		return
	}
	if inv.isCluster && f.watches && f.started {
		f.podName = e.name
	}
	w.running++
	w.addPod(f)
}
