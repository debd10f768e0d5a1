package yamldoc

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math"
	"strconv"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"
)

// JSON returns n as compact JSON, in its own order, reading scalars as
// Kubernetes does.
func JSON(n Node) []byte { return appendJSON(nil, n) }

func appendJSON(dst []byte, n Node) []byte {
	switch {
	case n == nil, IsNull(n):
		return append(dst, "null"...)
	case IsMapping(n):
		dst = append(dst, '{')
		for _, p := range Pairs(n) {
			dst = append(appendJSON(append(appendString(dst, Text(p.Key)), ':'), p.Value), ',')
		}
		return append(bytes.TrimSuffix(dst, []byte(",")), '}')
	case IsSequence(n):
		dst = append(dst, '[')
		for _, item := range Items(n) {
			dst = append(appendJSON(dst, item), ',')
		}
		return append(bytes.TrimSuffix(dst, []byte(",")), ']')
	}
	n = resolve(n)
	switch value, isBool := oldBool(n.Value); {
	case n.ShortTag() == "!!int", n.ShortTag() == "!!float":
		var f float64
		if json.Valid([]byte(n.Value)) {
			return append(dst, n.Value...)
		} else if n.Decode(&f) == nil && !math.IsInf(f, 0) && !math.IsNaN(f) {
			return strconv.AppendFloat(dst, f, 'f', -1, 64)
		}
	case isBool && (n.Style == 0 || n.ShortTag() == "!!bool"):
		return strconv.AppendBool(dst, value)
	}
	return appendString(dst, n.Value)
}

// oldBool reads the booleans of YAML 1.1, which Kubernetes and Helm follow.
func oldBool(s string) (value, ok bool) {
	switch s {
	case "true", "True", "TRUE", "y", "Y", "yes", "Yes", "YES", "on", "On", "ON":
		return true, true
	case "false", "False", "FALSE", "n", "N", "no", "No", "NO", "off", "Off", "OFF":
		return false, true
	}
	return false, false
}

// appendString leaves <, > and & as they are, unlike json.Marshal.
func appendString(dst []byte, s string) []byte {
	dst = append(dst, '"')
	for _, r := range s {
		switch {
		case r == '"' || r == '\\':
			dst = append(dst, '\\', byte(r))
		case r == '\n':
			dst = append(dst, `\n`...)
		case r < ' ' || 0x7f <= r && r <= 0x9f:
			dst = fmt.Appendf(dst, `\u%04x`, r)
		default:
			dst = utf8.AppendRune(dst, r)
		}
	}
	return append(dst, '"')
}

// FromJSON returns the tree of one JSON value, or nil if data is empty. The
// JSON must be valid.
func FromJSON(data []byte) Node {
	d := json.NewDecoder(bytes.NewReader(data))
	d.UseNumber()
	return readJSON(d)
}

func readJSON(d *json.Decoder) Node {
	token, err := d.Token()
	if err != nil {
		return nil
	}
	switch t := token.(type) {
	case json.Delim:
		n := &yaml.Node{Kind: yaml.SequenceNode}
		if t == '{' {
			n.Kind = yaml.MappingNode
		}
		for d.More() {
			n.Content = append(n.Content, readJSON(d))
		}
		_, _ = d.Token() // the closing bracket
		return n
	case string:
		return String(t)
	case json.Number:
		return &yaml.Node{Kind: yaml.ScalarNode, Value: t.String()}
	case bool:
		return &yaml.Node{Kind: yaml.ScalarNode, Value: strconv.FormatBool(t)}
	}
	return &yaml.Node{Kind: yaml.ScalarNode, Value: "null"}
}

// jsonLike returns n as JSON that is indented as the text model is.
func jsonLike(n Node, model []byte) []byte {
	model = bytes.TrimSpace(model)
	_, rest, multiline := bytes.Cut(model, []byte("\n"))
	if !multiline {
		return JSON(n)
	}
	prefix := marginOf(model[bytes.LastIndexByte(model, '\n')+1:])
	indent, ok := bytes.CutPrefix(marginOf(rest), prefix)
	if !ok || len(indent) == 0 {
		prefix, indent = nil, marginOf(rest)
	}
	var out bytes.Buffer
	_ = json.Indent(&out, JSON(n), string(prefix), string(indent)) // JSON gives valid JSON
	return out.Bytes()
}

func marginOf(line []byte) []byte { return line[:len(line)-len(bytes.TrimLeft(line, " \t"))] }
