package audit

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"path"
	"slices"
	"strings"

	"github.com/trustbundle/installer/internal/input"
	"github.com/trustbundle/installer/internal/pod"
	"github.com/trustbundle/installer/trustbundle"
)

func (inv *Inventory) addSource(id objectID, keys map[string]content) {
	inv.locked(func() {
		inv.sources[id] = keys
		inv.listed[id.kind] = inv.listed[id.kind] || !inv.isCluster
	})
}

// keysIn returns those of a ConfigMap that are meant as CAs.
func (inv *Inventory) keysIn(data []byte) (keys map[string]content) {
	var configMap struct{ Data, BinaryData pod.Strings }
	_ = json.Unmarshal(data, &configMap) // what is of the wrong type holds no CAs
	put := func(key, text string) {
		c := inv.contentIn(text)
		c.pinFile = configMap.Data.Get("fingerprint")
		if keys == nil {
			keys = map[string]content{}
		}
		keys[key] = c
	}
	for key, raw := range configMap.Data {
		if bytes.Contains(raw, []byte("CERTIFICATE")) || slices.Contains(strings.Fields(input.Extensions), path.Ext(key)) {
			put(key, configMap.Data.Get(key))
		}
	}
	for key := range configMap.BinaryData {
		binary, _ := base64.StdEncoding.DecodeString(configMap.BinaryData.Get(key)) // what is left fails to parse
		put(key, string(binary))
	}
	return keys
}

func (inv *Inventory) contentIn(text string) (c content) {
	inv.locked(func() { c = inv.contents[text] })
	if c != (content{}) {
		return c
	}
	bundle, err := trustbundle.Parse([]byte(text))
	if err != nil {
		return content{problem: "cannot be read: " + err.Error()}
	}
	c.pin = inv.learn(bundle)
	inv.locked(func() { inv.contents[text] = c })
	return c
}

// learn notes the certificates behind a pin.
func (inv *Inventory) learn(bundle trustbundle.Bundle) trustbundle.BundleFingerprint {
	var cas []CA
	for c := range bundle.All() {
		cas = append(cas, CA{c.Subject(), c.Fingerprint(), c.NotAfter()})
	}
	inv.locked(func() { inv.bundles[bundle.Fingerprint()] = cas })
	return bundle.Fingerprint()
}
