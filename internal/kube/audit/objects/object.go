package objects

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/trustbundle/installer/internal/kube/audit/judge"
	"github.com/trustbundle/installer/internal/kube/manifest"
	"github.com/trustbundle/installer/internal/kube/yamldoc"
	"github.com/trustbundle/installer/internal/wiring"
	"github.com/trustbundle/installer/internal/wiring/pod"
)

// An object has the fields that are read, of all kinds at once.
type object struct {
	Kind     string `json:"kind"`
	Metadata struct {
		pod.Metadata
		Name      string  `json:"name"`
		Namespace string  `json:"namespace"`
		Created   string  `json:"creationTimestamp"`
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

	judge.PodStatus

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

func (o *object) id() judge.ID {
	return judge.ID{Kind: o.Kind, Namespace: o.Metadata.Namespace, Name: o.Metadata.Name}
}

// owner returns its controller. Its other owners only decide when it is deleted.
func (o *object) owner() (judge.ID, bool) {
	owners := o.Metadata.Owners
	i := slices.IndexFunc(owners, func(candidate owner) bool { return candidate.Controller })
	if i < 0 && len(owners) == 1 && o.Metadata.UID == "" {
		i = 0 // It was written by hand.
	}
	if i < 0 {
		return judge.ID{}, false
	}
	return judge.ID{Kind: owners[i].Kind, Namespace: o.Metadata.Namespace, Name: owners[i].Name}, true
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
func decode(data []byte, impliedKind string, selector Selector) ([]judge.Entry, error) {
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
		return []judge.Entry{o.asPod(typeErr, selector).Entry()}, nil
	case "Namespace":
		return []judge.Entry{judge.Namespace{Name: o.Metadata.Name, Label: o.Metadata.Labels.Get(wiring.Label)}}, nil
	case judge.KindClusterTrustBundle:
		return []judge.Entry{judge.Source{ID: o.id(), Texts: map[string]string{"": o.Spec.TrustBundle}}}, nil
	case judge.KindConfigMap:
		return []judge.Entry{configMapOf(o.id(), data)}, nil
	case judge.KindWebhooks, judge.KindPolicy, judge.KindBinding:
		return decodeAdmission(o.id(), data)
	case "Secret":
		return nil, nil
	}
	return decodeOther(o, yamldoc.FromJSON(data), selector)
}

func (o *object) asPod(typeErr error, selector Selector) judge.Pod {
	owner, _ := o.owner()
	return judge.Pod{
		ID: o.id(), Owner: owner, Pod: &pod.Pod{Metadata: &o.Metadata.Metadata, Spec: &o.Spec.Spec},
		Status: o.Status.PodStatus, IsDisrupted: o.hasCondition("DisruptionTarget"), Invalid: typeErr,
		Created: o.Metadata.Created, IsSelected: selector.matches(o.Metadata.Labels),
	}
}

// decodeOther takes the Pod templates of any other kind.
func decodeOther(o *object, root yamldoc.Node, selector Selector) (entries []judge.Entry, err error) {
	for item := range manifest.Objects(root, nil) {
		if item.Node == root {
			continue
		}
		inner, err := decode(yamldoc.JSON(item.Node), item.Kind, selector) // It is a list in a list.
		if err != nil {
			return nil, err
		}
		entries = append(entries, inner...)
	}

	// The template of one of these is an old or a present one of its owner's.
	owner, isOwned := o.owner()
	isRevision := o.Kind == "ReplicaSet" || o.Kind == "Job" && owner.Kind == "CronJob"
	if isOwned && isRevision {
		return append(entries, judge.Revision{ID: o.id(), Owner: owner}), nil
	}
	for _, t := range (manifest.Object{Node: root, Kind: o.Kind}).Templates() {
		podJSON := yamldoc.JSON(t.Node)
		p, err := pod.Decode(podJSON)
		if err != nil {
			return nil, fmt.Errorf("%s %q: %w", o.Kind, o.Metadata.Name, err)
		}
		template := judge.Template{
			Workload: o.id(), Pod: p, Draft: judge.Draft{PodJSON: podJSON}, IsLive: o.Metadata.UID != "",
			HasFinished: o.hasCondition("Complete") || o.hasCondition("Failed"), Refusal: o.refusal(),
			IsSelected: selector.matches(o.Metadata.Labels),
		}
		for _, c := range o.Spec.Claims {
			template.Draft.Claims = append(template.Draft.Claims, c.Metadata.Name)
		}
		entries = append(entries, template.Entry())
	}
	return entries, nil
}
