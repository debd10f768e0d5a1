package inject

import (
	"encoding/json"

	jsonpatch "github.com/evanphx/json-patch/v5"
)

// A Patch is a JSON Patch (RFC 6902); encoding/json gives its wire form.
type Patch []Operation

// An Operation is one step of a [Patch].
type Operation struct {
	Op    string          `json:"op"` // add, remove or replace
	Path  string          `json:"path"`
	Value json.RawMessage `json:"value,omitempty"`
}

// apply keeps every field that it does not change, known or not, with its text and its place.
func (p Patch) apply(doc []byte) ([]byte, error) {
	if len(p) == 0 {
		return doc, nil
	}
	patch, err := jsonpatch.DecodePatch(toJSON(p))
	if err == nil {
		doc, err = patch.Apply(doc)
	}
	if err != nil {
		return nil, notAPod(err)
	}
	return doc, nil
}

// toJSON is for this package's own types, which always encode.
func toJSON[T any](v T) json.RawMessage {
	data, _ := json.Marshal(v)
	return data
}
