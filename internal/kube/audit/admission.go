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
	// servesUnlabelled is whether it also selects the Pods for which nothing has our label.
	servesUnlabelled bool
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

func (s selector) rulesOut(key string) bool {
	for _, e := range s.MatchExpressions {
		if e.Key == key && e.Operator == "DoesNotExist" {
			return true
		}
	}
	return false
}

// A match is a webhook, or what a policy or a binding selects.
type match struct {
	NamespaceSelector, ObjectSelector selector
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
		a.servesUnlabelled = a.servesUnlabelled || m.NamespaceSelector.rulesOut(wiring.Label)
	}
	inv.admitters[e.id] = a
}

// serves reports whether some policy or webhook selects the Pods of a profile.
func (all admitters) serves(namespace, profile string) bool {
	for _, a := range all {
		if a.exists && slices.Contains(a.profiles, profile) && !slices.Contains(a.skips, namespace) {
			return true
		}
	}
	return false
}

// profileForAll returns the profile that Pods with no label get in a namespace with none, or "".
func (all admitters) profileForAll(namespace string) (profile string) {
	for _, a := range all {
		if a.exists && a.servesUnlabelled && len(a.profiles) > 0 && !slices.Contains(a.skips, namespace) {
			profile = max(profile, a.profiles[0])
		}
	}
	return profile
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
	if inv.hasOptedOut(namespace, f) {
		return ""
	}
	return cmp.Or(f.label, inv.namespaceLabels[namespace], inv.admitters.profileForAll(namespace))
}

func (inv *Inventory) hasOptedOut(namespace string, f facts) bool {
	return inv.namespaceLabels[namespace] == wiring.Disabled || f.label == wiring.Disabled
}

// exemption says why a Pod like f is meant to stay unwired, or is "".
func (inv *Inventory) exemption(namespace string, f facts) string {
	switch {
	case f.leftAlone != "":
		return f.leftAlone
	case inv.hasOptedOut(namespace, f):
		return "it has opted out"
	case inv.admitters.leavesAlone(namespace, inv.profileOf(namespace, f)):
		return "its namespace is left alone"
	case f.isCritical && inv.admitters.profileForAll(namespace) != "":
		return "it has a system-critical priority class"
	}
	return ""
}

// whyNoAdmission says why the next Pod like f will not be wired, or is "" if it will or may.
func (inv *Inventory) whyNoAdmission(namespace string, f facts) string {
	_, sawNamespace := inv.namespaceLabels[namespace]
	profile := inv.profileOf(namespace, f)
	switch {
	case !inv.listed[kindWebhooks], !sawNamespace && profile == "", inv.admitters.serves(namespace, profile):
		return ""
	case inv.wiredInDryRun[optIn{namespace, f.label}]:
		return "" // A webhook may select Pods in a way of its own.
	case profile == "":
		return "its next Pod will not be wired: it no longer opts in"
	}
	return fmt.Sprintf("its next Pod will not be wired: no policy or webhook serves the profile %q here", profile)
}
