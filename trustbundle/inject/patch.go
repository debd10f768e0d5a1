package inject

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// A Patch is a JSON Patch (RFC 6902); encoding/json gives its wire form.
type Patch []Operation

// An Operation is one step of a [Patch].
type Operation struct {
	Op    string          `json:"op"` // add, remove or replace
	Path  string          `json:"path"`
	Value json.RawMessage `json:"value,omitempty"`
}

const (
	opAdd     = "add"
	opRemove  = "remove"
	opReplace = "replace"
)

func (p *Patch) push(op, path string, value json.RawMessage) {
	*p = append(*p, Operation{op, path, value})
}

func (p Patch) apply(doc []byte) (_ []byte, err error) {
	for _, op := range p {
		if doc, err = op.applyAt(doc, strings.Split(op.Path, "/")[1:]); err != nil {
			return nil, notAPod(fmt.Errorf("at %s: %w", op.Path, err))
		}
	}
	return doc, nil
}

func (o Operation) applyAt(doc json.RawMessage, steps []string) (_ json.RawMessage, err error) {
	step, last := strings.ReplaceAll(steps[0], "~1", "/"), len(steps) == 1
	if i, notIndex := strconv.Atoi(step); notIndex == nil || step == "-" {
		var list []json.RawMessage
		switch err = json.Unmarshal(doc, &list); {
		case err != nil:
		case step == "-":
			list = append(list, o.Value)
		case i >= len(list):
			err = fmt.Errorf("no item %d", i)
		case !last:
			list[i], err = o.applyAt(list[i], steps[1:])
		case o.Op == opAdd:
			list = slices.Insert(list, i, o.Value)
		case o.Op == opRemove:
			list = slices.Delete(list, i, i+1)
		default:
			list[i] = o.Value
		}
		return toJSON(list), err
	}
	var object map[string]json.RawMessage
	switch err = json.Unmarshal(doc, &object); {
	case err != nil:
	case object == nil:
		err = fmt.Errorf("no object to hold %s", step)
	case !last:
		object[step], err = o.applyAt(object[step], steps[1:])
	case o.Op == opRemove:
		delete(object, step)
	default:
		object[step] = o.Value
	}
	return toJSON(object), err
}

// toJSON is for this package's own types, which always encode.
func toJSON[T any](v T) json.RawMessage {
	data, _ := json.Marshal(v)
	return data
}

func sameJSON[T any](a, b T) bool { return bytes.Equal(toJSON(a), toJSON(b)) }
