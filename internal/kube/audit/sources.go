package audit

import (
	"encoding/base64"
	"encoding/json"

	"github.com/trustbundle/installer/internal/wiring"
	"github.com/trustbundle/installer/internal/wiring/pod"
	"github.com/trustbundle/installer/trustbundle"
)

// The kinds of object that hold CAs and that the audit reads.
const (
	kindConfigMap          = "ConfigMap"
	kindClusterTrustBundle = "ClusterTrustBundle"
)

// sources are the CAs that the input shows.
type sources struct {
	// contents has what each ConfigMap and ClusterTrustBundle holds, by its key.
	contents map[objectID]map[string]content
	// listed has the kinds of which a missing object is gone, and not just unseen.
	listed map[string]bool
	// cas has the certificates behind each pin.
	cas map[trustbundle.BundleFingerprint][]CA
	// parsed has each content by its text, which many objects share.
	parsed map[string]content
}

func newSources() sources {
	return sources{
		contents: map[objectID]map[string]content{},
		listed:   map[string]bool{},
		cas:      map[trustbundle.BundleFingerprint][]CA{},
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

// A sourceEntry is a ConfigMap or a ClusterTrustBundle.
type sourceEntry struct {
	id objectID
	// texts are its values that may be CAs.
	texts   map[string]string
	pinFile string
}

func configMapEntryOf(id objectID, data []byte) sourceEntry {
	var configMap struct{ Data, BinaryData pod.Strings }
	_ = json.Unmarshal(data, &configMap) // What is of the wrong type holds no CAs.
	e := sourceEntry{id: id, texts: map[string]string{}, pinFile: configMap.Data.Get(wiring.PinKey)}
	for key, raw := range configMap.Data {
		// A Pod may name any key, and the installer reads CAs in many forms.
		const smallestCertificate = 100
		if len(raw) >= smallestCertificate {
			e.texts[key] = configMap.Data.Get(key)
		}
	}
	for key := range configMap.BinaryData {
		binary, _ := base64.StdEncoding.DecodeString(configMap.BinaryData.Get(key)) // What is left fails to parse.
		e.texts[key] = string(binary)
	}
	return e
}

func (e sourceEntry) addTo(inv *Inventory) {
	keys := make(map[string]content, len(e.texts))
	for key, text := range e.texts {
		c := inv.parse(text)
		c.pinFile = e.pinFile
		keys[key] = c
	}
	inv.contents[e.id] = keys
	if !inv.isCluster {
		inv.listed[e.id.kind] = true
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
	s.parsed[text], s.cas[c.pin] = c, casIn(bundle)
	return c
}

func casIn(bundle trustbundle.Bundle) (cas []CA) {
	for c := range bundle.All() {
		cas = append(cas, CA{Subject: c.Subject(), Fingerprint: c.Fingerprint(), NotAfter: c.NotAfter()})
	}
	return cas
}
