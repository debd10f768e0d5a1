package judge

// This file works out which CAs a Pod trusts, from its receipts, its pins and what its sources hold.

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/trustbundle/installer/internal/wiring"
	"github.com/trustbundle/installer/trustbundle"
)

func (f facts) sources() []wiring.Source {
	return wiring.Settings{Source: f.source, Others: f.others}.Sources()
}

func (f facts) secrets() []wiring.Source {
	return without(f.sources(), func(s wiring.Source) bool { return s.Kind != wiring.Secret })
}

// trusted returns the fingerprint of what a Pod has installed, or will.
func (j assessor) trusted(namespace string, f facts, source content) trustbundle.BundleFingerprint {
	hasInstalledWhatIsWanted := func(witness facts) bool { return witness.installed.pin == j.want && slices.Equal(witness.pins, f.pins) }
	switch {
	case f.installed.pin != noPin:
		return f.installed.pin
	case len(f.pins) == 1 && len(f.others) == 0:
		return f.pins[0]
	case f.started && (!f.watches || j.inv.isCluster):
		return noPin // The source may have changed since, and there is no report.
	case source.pin != noPin:
		return source.pin
	case j.isPinnedToWhatIsWanted(namespace, f), slices.ContainsFunc(j.witnessesOf(namespace, f), hasInstalledWhatIsWanted):
		return j.want
	}
	return noPin
}

// isPinnedToWhatIsWanted is for several sources of which some were not seen. Their pin must be that of
// the wanted CAs, with or without the Pod's own.
func (j assessor) isPinnedToWhatIsWanted(namespace string, f facts) bool {
	if len(f.otherPins) != 1 || j.want == noPin {
		return false
	}
	own := j.inv.bundles[j.contentOf(namespace, f, f.source).pin]
	if isOwnUnknown := f.source != (wiring.Source{}) && own.Len() == 0; isOwnUnknown || trustbundle.Merge(own, j.demand.CAs).Fingerprint() != j.want {
		return false
	}
	var rest []byte
	ownCAs := slices.Collect(own.All())
	for c := range j.demand.CAs.All() {
		if !slices.ContainsFunc(ownCAs, func(ours trustbundle.Certificate) bool { return ours.Fingerprint() == c.Fingerprint() }) {
			rest = append(rest, c.DER()...)
		}
	}
	others, _ := trustbundle.Parse(rest) // With none, it matches no pin.
	return f.otherPins[0] == j.want || f.otherPins[0] == others.Fingerprint()
}

// witnesses returns the Pods that run and have read a Secret, by their namespaces.
func (inv *Inventory) witnesses() map[string][]facts {
	all := map[string][]facts{}
	for id, w := range inv.workloads {
		for _, f := range w.pods {
			if f.started && f.failure == "" && len(f.secrets()) > 0 && !slices.ContainsFunc(all[id.Namespace], f.hasTrustOf) {
				all[id.Namespace] = append(all[id.Namespace], f)
			}
		}
	}
	return all
}

func (f facts) hasTrustOf(other facts) bool {
	return f.installed == other.installed && slices.Equal(f.sources(), other.sources()) &&
		slices.Equal(f.pins, other.pins) && slices.Equal(f.otherPins, other.otherPins)
}

// witnessesOf returns the running Pods which show that the Secrets of a next Pod are there, and pass its pins.
func (j assessor) witnessesOf(namespace string, next facts) []facts {
	return without(j.witnesses[namespace], func(witness facts) bool {
		// It has read what has one of these pins.
		has, needs := witness.pins, next.pins
		if len(next.others) > 0 {
			has, needs = witness.otherPins, next.otherPins
		} else if witness.installed.pin != noPin {
			has = []trustbundle.BundleFingerprint{witness.installed.pin}
		}
		mayFail := func(pin trustbundle.BundleFingerprint) bool { return !slices.Contains(needs, pin) }
		passes := len(needs) == 0 || len(has) > 0 && !slices.ContainsFunc(has, mayFail)
		return !passes || !slices.Equal(witness.sources(), next.sources())
	})
}

// contentOfAll returns what all of a Pod's sources hold together.
func (j assessor) contentOfAll(namespace string, f facts) content {
	if len(f.others) == 0 {
		return j.contentOf(namespace, f, f.source)
	}
	return content{pin: j.pinOfUnion(namespace, f, f.sources())}
}

// pinOfUnion returns noPin unless each of some sources was seen.
func (j assessor) pinOfUnion(namespace string, f facts, sources []wiring.Source) trustbundle.BundleFingerprint {
	var parts []trustbundle.Bundle
	var key strings.Builder
	for _, source := range sources {
		pin := j.contentOf(namespace, f, source).pin
		if pin == noPin {
			return noPin
		}
		parts = append(parts, j.inv.bundles[pin])
		key.Write(pin[:])
	}
	union, isKnown := j.unions[key.String()]
	if !isKnown {
		union = trustbundle.Merge(parts...)
		j.unions[key.String()] = union
	}
	return union.Fingerprint()
}

func (j assessor) contentOf(namespace string, f facts, source wiring.Source) content {
	id := ID{KindConfigMap, namespace, source.Name}
	switch source.Kind {
	case wiring.Inline:
		return f.inline
	case wiring.ClusterTrustBundle:
		id.Kind, id.Namespace = KindClusterTrustBundle, ""
	case wiring.OwnConfigMap, wiring.ConfigMap:
	default:
		return content{}
	}
	keys, found := j.inv.contents[id]
	switch {
	case found:
		return cmp.Or(keys[source.Key], content{problem: fmt.Sprintf("has no CAs under the key %q", source.Key)})
	case j.inv.listed[id.Kind] && (f.isLive || source.Kind == wiring.OwnConfigMap):
		return content{problem: "is gone"} // A manifest need not hold what others keep.
	}
	return content{}
}

// whyNoStart says what would keep a new Pod like f from starting.
func (j assessor) whyNoStart(namespace string, f facts) problem {
	if pullFailure := j.inv.pullFailures[f.installerImage]; pullFailure != "" {
		reason := fmt.Sprintf("the installer's image %s cannot be pulled (%s)", f.installerImage, pullFailure)
		return problem{reason, fixPull}
	}
	for _, source := range f.sources() {
		if fault := j.contentOf(namespace, f, source).problem; fault != "" {
			return problem{describe(source) + " " + fault, "restore it, or wire the workload to another source"}
		}
	}
	first, others := j.contentOf(namespace, f, f.source), noPin
	if len(f.otherPins) > 0 {
		others = j.pinOfUnion(namespace, f, f.others)
	}
	pinFile, _ := trustbundle.ParseBundleFingerprint(first.pinFile) // If it is none, it matches nothing.
	failsPin := len(f.pins) > 0 && !slices.Contains(f.pins, first.pin) || f.readsPinFile && pinFile != first.pin
	switch {
	case first.pin != noPin && failsPin:
		return problem{describe(f.source) + " no longer matches the pin", fixPin}
	case others != noPin && !slices.Contains(f.otherPins, others):
		return problem{describe(f.others...) + " no longer matches the pin", fixPin}
	}
	return problem{}
}

func describe(sources ...wiring.Source) string {
	var names []string
	for _, s := range sources {
		switch s.Kind {
		case wiring.Inline:
			names = append(names, "its inline bundle")
		case wiring.Secret:
			names = append(names, fmt.Sprintf("Secret %q", s.Name))
		case wiring.ClusterTrustBundle:
			names = append(names, fmt.Sprintf("ClusterTrustBundle %q", s.Name))
		case wiring.OwnConfigMap, wiring.ConfigMap:
			names = append(names, fmt.Sprintf("ConfigMap %q", s.Name))
		}
	}
	return cmp.Or(strings.Join(names, " with "), "its source")
}
