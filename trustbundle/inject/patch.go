package inject

import (
	"bytes"
	"encoding/json"
	"errors"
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
	root := &node{text: doc}
	for _, op := range p {
		if err := root.apply(op, strings.Split(op.Path, "/")[1:]); err != nil {
			return nil, notAPod(fmt.Errorf("at %s: %w", op.Path, err))
		}
	}
	return root.MarshalJSON()
}

// A node is a JSON value that stays text until an operation reaches into it. So each
// part of a Pod is decoded once, however long the patch is.
type node struct {
	text   json.RawMessage
	object map[string]*node
	list   []*node
}

func (n *node) UnmarshalJSON(data []byte) error {
	n.text = slices.Clone(data)
	return nil
}

func (n *node) MarshalJSON() ([]byte, error) {
	switch {
	case n.object != nil:
		return json.Marshal(n.object)
	case n.list != nil:
		return json.Marshal(n.list)
	}
	return n.text, nil
}

func (n *node) open() error {
	switch {
	case n == nil:
		return errors.New("there is no object")
	case n.object != nil || n.list != nil:
		return nil
	case bytes.HasPrefix(bytes.TrimSpace(n.text), []byte("[")):
		return json.Unmarshal(n.text, &n.list)
	}
	return json.Unmarshal(n.text, &n.object)
}

func (n *node) apply(op Operation, steps []string) error {
	if err := n.open(); err != nil {
		return err
	}
	if n.list != nil {
		return n.applyInList(op, steps)
	}
	switch key := strings.ReplaceAll(steps[0], "~1", "/"); {
	case len(steps) > 1:
		return n.object[key].apply(op, steps[1:])
	case op.Op == wiring.OpRemove:
		delete(n.object, key)
	default:
		n.object[key] = &node{text: op.Value}
	}
	return nil
}

func (n *node) applyInList(op Operation, steps []string) error {
	value := &node{text: op.Value}
	i, err := strconv.Atoi(steps[0])
	switch {
	case steps[0] == "-":
		n.list = append(n.list, value)
	case err != nil || i >= len(n.list):
		return fmt.Errorf("no item %s", steps[0])
	case len(steps) > 1:
		return n.list[i].apply(op, steps[1:])
	case op.Op == wiring.OpAdd:
		n.list = slices.Insert(n.list, i, value)
	case op.Op == wiring.OpRemove:
		n.list = slices.Delete(n.list, i, i+1)
	default:
		n.list[i] = value
	}
	return nil
}

// toJSON is for this package's own types, which always encode.
func toJSON[T any](v T) json.RawMessage {
	data, _ := json.Marshal(v)
	return data
}
