package certfile

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
)

// A webKey is a member of a JWK set (RFC 7517).
type webKey struct {
	Type      string   `json:"kty"`
	Use       string   `json:"use"`
	Chain     [][]byte `json:"x5c"`
	Private   string   `json:"d"`
	Symmetric string   `json:"k"`
}

// readKeySet reads a SPIFFE bundle: a JWK set in which each key for the use
// x509-svid carries one CA. It reports whether text is a JWK set at all.
func readKeySet(text []byte) (f File, isKeySet bool, bad *Error) {
	const maxSize = 4 << 20 // its keys are held in memory many times over
	if !bytes.Contains(text, []byte(`"kty"`)) || bytes.Contains(text, []byte(beginMarker)) || len(text) > maxSize {
		return File{}, false, nil
	}
	var set struct {
		webKey
		Keys    []webKey        `json:"keys"`
		Domains json.RawMessage `json:"trust_domains"`
	}
	if err := json.Unmarshal(text, &set); err != nil {
		return File{}, true, &Error{
			Reason: "JWK set is damaged: a member is of the wrong type, or an x5c is not base64",
			Fix:    fixCopyAgain,
		}
	}
	switch {
	case set.Private != "" || set.Symmetric != "":
		return File{}, true, keyInKeySet()
	case set.Domains != nil:
		return File{}, true, notCertificate("a SPIFFE bundle map, which is for several trust domains",
			`take one domain's bundle: jq '.trust_domains["DOMAIN"]' <file> > bundle.json`)
	}
	for i, key := range set.Keys {
		if err := f.addWebKey(key, i+1); err != nil {
			return File{}, true, err
		}
	}
	isForX509 := func(key webKey) bool { return key.Use == "x509-svid" }
	switch {
	case len(f.Entries) > 0:
	case slices.ContainsFunc(set.Keys, isForX509):
		return File{}, true, &Error{
			Reason: "no certificate: no key of the SPIFFE bundle has an x5c", Fix: "get the bundle again from its trust domain",
		}
	default:
		return File{}, true, notCertificate(
			"a JWK set with no key for the use x509-svid",
			"such keys sign tokens; give the server's CA, or a SPIFFE bundle",
		)
	}
	return f, true, nil
}

func (f *File) addWebKey(key webKey, number int) *Error {
	switch {
	case key.Private != "" || key.Symmetric != "":
		return keyInKeySet()
	case key.Use != "x509-svid":
		f.Skipped = append(f.Skipped, fmt.Sprintf("key %d is not for the use x509-svid", number))
		return nil
	case len(key.Chain) == 0:
		// SPIFFE's specification says that such an entry must be ignored.
		f.Skipped = append(f.Skipped, fmt.Sprintf("key %d has no x5c", number))
		return nil
	case len(key.Chain) > 1:
		f.Skipped = append(f.Skipped, fmt.Sprintf("key %d has more than one certificate, and SPIFFE trusts only the first", number))
	}
	var err *Error
	f.Entries, err = appendCertificate(f.Entries, key.Chain[0], 0)
	return err
}

func keyInKeySet() *Error {
	return &Error{
		Reason: "found a private key in the JWK set", Kind: PrivateKey,
		Fix: "treat the key as exposed if the file was shared, and give the bundle that the trust domain publishes",
	}
}
