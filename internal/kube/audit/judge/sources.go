package judge

import (
	"github.com/trustbundle/installer/internal/wiring"
	"github.com/trustbundle/installer/trustbundle"
)

// The kinds of object that hold CAs and that the audit reads.
const (
	KindConfigMap          = "ConfigMap"
	KindClusterTrustBundle = "ClusterTrustBundle"
)

// sources are the CAs that the input shows.
type sources struct {
	// contents has what each ConfigMap and ClusterTrustBundle holds, by its key.
	contents map[ID]map[string]content
	// listed has the kinds of which a missing object is gone, and not just unseen.
	listed map[string]bool
	// cas has the certificates behind each pin.
	cas map[trustbundle.BundleFingerprint][]CA
	// bundles has them whole, where a source holds them.
	bundles map[trustbundle.BundleFingerprint]trustbundle.Bundle
	// parsed has each content by its text, which many objects share.
	parsed map[string]content
}

func newSources() sources {
	return sources{
		contents: map[ID]map[string]content{},
		listed:   map[string]bool{},
		cas:      map[trustbundle.BundleFingerprint][]CA{},
		bundles:  map[trustbundle.BundleFingerprint]trustbundle.Bundle{},
		parsed:   map[string]content{},
	}
}

// content is what a source holds now. The zero content is not known.
type content struct {
	pin     trustbundle.BundleFingerprint
	problem string
	// pinFile is the pin that a ConfigMap holds for a sidecar.
	pinFile string
}

// A Source is an [Entry] for a ConfigMap or a ClusterTrustBundle.
type Source struct {
	ID ID
	// Texts are its values that may be CAs, by their keys, and PinFile is the pin that it holds.
	Texts   map[string]string
	PinFile string
}

func (e Source) addTo(inv *Inventory) {
	keys := make(map[string]content, len(e.Texts))
	for key, text := range e.Texts {
		c := inv.parse(text)
		c.pinFile = e.PinFile
		keys[key] = c
	}
	inv.contents[e.ID] = keys
	if !inv.isCluster {
		inv.listed[e.ID.Kind] = true
	}
}

// withInlineCAs returns facts with what their inline text holds, in place of the text.
func (s sources) withInlineCAs(f facts) facts {
	if f.source.Kind == wiring.Inline {
		f.inline, f.inlineText = s.parse(f.inlineText), ""
	}
	return f
}

func (s sources) parse(text string) content {
	if known, ok := s.parsed[text]; ok {
		return known
	}
	bundle, err := trustbundle.Parse([]byte(text))
	if err != nil {
		return content{problem: "cannot be read: " + err.Error()}
	}
	c := content{pin: bundle.Fingerprint()}
	s.parsed[text], s.cas[c.pin], s.bundles[c.pin] = c, casIn(bundle), bundle
	return c
}

func casIn(bundle trustbundle.Bundle) (cas []CA) {
	for c := range bundle.All() {
		cas = append(cas, CA{Subject: c.Subject(), Fingerprint: c.Fingerprint(), NotAfter: c.NotAfter()})
	}
	return cas
}
