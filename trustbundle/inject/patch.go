package inject

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/trustbundle/installer/internal/wiring"
)

// A Patch is a JSON Patch (RFC 6902); encoding/json gives its wire form.
type Patch []Operation

// An Operation is one step of a [Patch].
type Operation struct {
	Op    string          `json:"op"` // add, remove or replace
	Path  string          `json:"path"`
	Value json.RawMessage `json:"value,omitempty"`
}

func (p Patch) apply(doc []byte) ([]byte, error) {
	for _, op := range p {
		var err error
		doc, err = op.applyAt(doc, strings.Split(op.Path, "/")[1:])
		if err != nil {
			return nil, notAPod(fmt.Errorf("at %s: %w", op.Path, err))
		}
	}
	return doc, nil
}

func (o Operation) applyAt(doc json.RawMessage, steps []string) (json.RawMessage, error) {
	if bytes.HasPrefix(bytes.TrimSpace(doc), []byte("[")) {
		return o.applyInList(doc, steps)
	}
	var object map[string]json.RawMessage
	if err := json.Unmarshal(doc, &object); err != nil {
		return nil, err
	}
	var err error
	switch key := strings.ReplaceAll(steps[0], "~1", "/"); {
	case object == nil:
		err = fmt.Errorf("no object to hold %s", key)
	case len(steps) > 1:
		object[key], err = o.applyAt(object[key], steps[1:])
	case o.Op == wiring.OpRemove:
		delete(object, key)
	default:
		object[key] = o.Value
	}
	return toJSON(object), err
}

func (o Operation) applyInList(doc json.RawMessage, steps []string) (json.RawMessage, error) {
	var list []json.RawMessage
	if err := json.Unmarshal(doc, &list); err != nil {
		return nil, err
	}
	if steps[0] == "-" {
		return toJSON(append(list, o.Value)), nil
	}
	i, err := strconv.Atoi(steps[0])
	switch {
	case err != nil || i >= len(list):
		err = fmt.Errorf("no item %s", steps[0])
	case len(steps) > 1:
		list[i], err = o.applyAt(list[i], steps[1:])
	case o.Op == wiring.OpAdd:
		list = slices.Insert(list, i, o.Value)
	case o.Op == wiring.OpRemove:
		list = slices.Delete(list, i, i+1)
	default:
		list[i] = o.Value
	}
	return toJSON(list), err
}

// toJSON is for this package's own types, which always encode.
func toJSON[T any](v T) json.RawMessage {
	data, _ := json.Marshal(v)
	return data
}
