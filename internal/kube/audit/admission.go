package audit

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/trustbundle/installer/internal/wiring"
)

// The kinds of object by which admission wires Pods.
const (
	kindWebhooks = "MutatingWebhookConfiguration"
	kindPolicy   = "MutatingAdmissionPolicy"
	kindBinding  = "MutatingAdmissionPolicyBinding"
)

// An admitter is a policy or a configuration of webhooks.
type admitter struct {
	// exists is false for a policy that only a binding names.
	exists bool
	// profiles are the values of our label that it selects.
	profiles []string
	// skips are the namespaces that it leaves alone.
	skips []string
	// mayBeOurs is for a webhook that has our path, and selects by something other than our label.
	mayBeOurs bool
}

type admitters map[objectID]admitter

type selector struct {
	MatchLabels      map[string]string
	MatchExpressions []struct {
		Key, Operator string
		Values        []string
	}
}

func (s selector) valuesOf(key, operator string) (values []string) {
	if value, ok := s.MatchLabels[key]; ok && operator == "In" {
		values = append(values, value)
	}
	for _, e := range s.MatchExpressions {
		if e.Key == key && e.Operator == operator {
			values = append(values, e.Values...)
		}
	}
	return values
}

// A match is a webhook, or what a policy or a binding selects.
type match struct {
	NamespaceSelector, ObjectSelector selector
	ClientConfig                      struct {
		URL     string
		Service struct{ Path string }
	}
}

type admitterEntry struct {
	id      objectID
	exists  bool
	matches []match
}

func decodeAdmission(id objectID, data []byte) ([]entry, error) {
	var o struct {
		Webhooks []match
		Spec     struct {
			PolicyName                       string
			MatchConstraints, MatchResources match
		}
	}
	if err := json.Unmarshal(data, &o); err != nil {
		return nil, fmt.Errorf("%s %q: %w", id.kind, id.name, err)
	}
	e := admitterEntry{id: id, exists: true, matches: append(o.Webhooks, o.Spec.MatchConstraints, o.Spec.MatchResources)}
	if id.kind == kindBinding {
		e.id, e.exists = objectID{kind: kindPolicy, name: o.Spec.PolicyName}, false
	}
	return []entry{e}, nil
}

func (e admitterEntry) addTo(inv *Inventory) {
	a := inv.admitters[e.id]
	a.exists = a.exists || e.exists
	for _, m := range e.matches {
		profiles := slices.Concat(
			m.NamespaceSelector.valuesOf(wiring.Label, "In"),
			m.ObjectSelector.valuesOf(wiring.Label, "In"),
		)
		a.profiles = withItems(a.profiles, profiles...)
		a.skips = withItems(a.skips, m.NamespaceSelector.valuesOf("kubernetes.io/metadata.name", "NotIn")...)
		hasOurPath := strings.HasSuffix(m.ClientConfig.URL+m.ClientConfig.Service.Path, "/mutate")
		a.mayBeOurs = a.mayBeOurs || hasOurPath && len(profiles) == 0
	}
	inv.admitters[e.id] = a
}

// serves reports whether some policy or webhook may wire the Pods of a profile, which is ""
// for those that have not opted in.
func (all admitters) serves(namespace, profile string) bool {
	for _, a := range all {
		selects := slices.Contains(a.profiles, profile) || a.mayBeOurs && profile == ""
		if a.exists && selects && !slices.Contains(a.skips, namespace) {
			return true
		}
	}
	return false
}

// leavesAlone reports whether admission was told to skip a namespace.
func (all admitters) leavesAlone(namespace, profile string) bool {
	for _, a := range all {
		if a.exists && len(a.profiles) > 0 && slices.Contains(a.skips, namespace) {
			return profile == "" || !all.serves(namespace, profile)
		}
	}
	return namespace == "kube-system"
}

// Warnings says which profiles more than one policy or webhook serves.
func (inv *Inventory) Warnings() (warnings []string) {
	claims := map[string][]string{}
	for _, id := range slices.SortedFunc(maps.Keys(inv.admitters), compareIDs) {
		for _, profile := range inv.admitters[id].profiles {
			if inv.admitters[id].exists {
				claims[profile] = append(claims[profile], id.kind+"/"+id.name)
			}
		}
	}
	for _, profile := range slices.Sorted(maps.Keys(claims)) {
		if len(claims[profile]) > 1 {
			warnings = append(warnings, fmt.Sprintf("%s: %s each serve the profile %q, and a Pod gets the CAs of only one",
				wiring.WarnProfileShared, strings.Join(claims[profile], " and "), profile))
		}
	}
	return warnings
}

// profileOf returns the profile that a Pod asks for, or "" if it has not opted in.
func (inv *Inventory) profileOf(namespace string, f facts) string {
	label := inv.namespaceLabels[namespace]
	if label == wiring.Disabled || f.label == wiring.Disabled {
		return ""
	}
	return cmp.Or(f.label, label)
}

// whyNoAdmission says why the next Pod like f will not be wired, or is "" if it will or may.
func (inv *Inventory) whyNoAdmission(namespace string, f facts) string {
	_, sawNamespace := inv.namespaceLabels[namespace]
	profile := inv.profileOf(namespace, f)
	switch {
	case !inv.listed[kindWebhooks], !sawNamespace && profile == "", inv.admitters.serves(namespace, profile):
		return ""
	case inv.hasWiredATrial(optIn{namespace, f.label}):
		return "" // A webhook may select Pods in a way of its own.
	case profile == "":
		return "its next Pod will not be wired: it no longer opts in"
	}
	return fmt.Sprintf("its next Pod will not be wired: no policy or webhook serves the profile %q here", profile)
}
