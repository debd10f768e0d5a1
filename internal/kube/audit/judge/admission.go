package judge

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/trustbundle/installer/internal/wiring"
)

// The kinds of object by which admission wires Pods.
const (
	KindWebhooks = "MutatingWebhookConfiguration"
	KindPolicy   = "MutatingAdmissionPolicy"
	KindBinding  = "MutatingAdmissionPolicyBinding"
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

type admitters map[ID]admitter

// A Selector is one of labels.
type Selector struct {
	MatchLabels      map[string]string
	MatchExpressions []Requirement
}

// A Requirement is a part of a [Selector].
type Requirement struct {
	Key, Operator string
	Values        []string
}

func (s Selector) valuesOf(key, operator string) (values []string) {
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

func (s Selector) rulesOut(key string) bool {
	for _, e := range s.MatchExpressions {
		if e.Key == key && e.Operator == "DoesNotExist" {
			return true
		}
	}
	return false
}

// A Match is a webhook, or what a policy or a binding selects.
type Match struct {
	NamespaceSelector, ObjectSelector Selector
}

// An Admitter is an [Entry] for a policy, one of its bindings, or a configuration of webhooks.
type Admitter struct {
	// ID is the policy's, also for a binding. Exists is false for a binding.
	ID      ID
	Exists  bool
	Matches []Match
}

func (e Admitter) addTo(inv *Inventory) {
	a := inv.admitters[e.ID]
	a.exists = a.exists || e.Exists
	for _, m := range e.Matches {
		profiles := slices.Concat(
			m.NamespaceSelector.valuesOf(wiring.Label, "In"),
			m.ObjectSelector.valuesOf(wiring.Label, "In"),
		)
		a.profiles = withItems(a.profiles, profiles...)
		a.skips = withItems(a.skips, m.NamespaceSelector.valuesOf("kubernetes.io/metadata.name", "NotIn")...)
		a.servesUnlabelled = a.servesUnlabelled || m.NamespaceSelector.rulesOut(wiring.Label)
	}
	inv.admitters[e.ID] = a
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
				claims[profile] = append(claims[profile], id.Kind+"/"+id.Name)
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
	case !inv.listed[KindWebhooks], !sawNamespace && profile == "", inv.admitters.serves(namespace, profile):
		return ""
	case inv.wiredInDryRun[optIn{namespace, f.label}]:
		return "" // A webhook may select Pods in a way of its own.
	case profile == "":
		return "its next Pod will not be wired: it no longer opts in"
	}
	return fmt.Sprintf("its next Pod will not be wired: no policy or webhook serves the profile %q here", profile)
}
