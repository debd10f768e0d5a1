// Package yamldoc reads, edits and writes streams of YAML or JSON documents,
// leaving the text that it does not change as it was.
//
// Trees are never modified. An edit returns a new tree that shares all that is
// unchanged with the old one. So an anchor's other users are not affected, and
// comparing pointers finds the lines to rewrite.
package yamldoc

import (
	"slices"
	"strconv"

	"go.yaml.in/yaml/v3"
)

// A Node is a value in a document. Nil stands for one that is absent.
type Node = *yaml.Node

// A Pair is an entry of a mapping.
type Pair struct{ Key, Value Node }

const (
	tagString = "!!str"
	tagNull   = "!!null"
	tagMerge  = "!!merge"
)

func resolve(n Node) Node {
	if n != nil && n.Kind == yaml.AliasNode {
		return n.Alias
	}
	return n
}

func is(n Node, kind yaml.Kind) bool { return n != nil && resolve(n).Kind == kind }

// IsMapping reports whether n is a mapping.
func IsMapping(n Node) bool { return is(n, yaml.MappingNode) }

// IsSequence reports whether n is a sequence.
func IsSequence(n Node) bool { return is(n, yaml.SequenceNode) }

// IsNull reports whether n is present and null.
func IsNull(n Node) bool { return is(n, yaml.ScalarNode) && resolve(n).ShortTag() == tagNull }

// IsString reports whether n is a string.
func IsString(n Node) bool { return is(n, yaml.ScalarNode) && resolve(n).ShortTag() == tagString }

// Text returns a scalar's text, and "" for null or anything else.
func Text(n Node) string {
	if !is(n, yaml.ScalarNode) || IsNull(n) {
		return ""
	}
	return resolve(n).Value
}

// Items returns the items of a sequence.
func Items(n Node) []Node {
	if !IsSequence(n) {
		return nil
	}
	return resolve(n).Content
}

// Pairs returns the entries of a mapping, with its merge keys expanded. Of two
// with one key the last counts, as it does for Kubernetes and Helm.
func Pairs(n Node) []Pair {
	if !IsMapping(n) {
		return nil
	}
	content := resolve(n).Content
	all := make([]Pair, 0, len(content)/2)
	for entry := range slices.Chunk(content, 2) {
		if entry[0].Tag == tagMerge {
			for _, source := range slices.Backward(slices.Concat(entry[1:], Items(entry[1]))) {
				all = append(all, Pairs(source)...)
			}
		}
	}
	for entry := range slices.Chunk(content, 2) {
		if entry[0].Tag != tagMerge {
			all = append(all, Pair{entry[0], entry[1]})
		}
	}

	index, pairs := make(map[string]int), all[:0]
	for _, p := range all {
		key := resolve(p.Key).Value
		if i, seen := index[key]; seen {
			pairs[i] = p
		} else {
			index[key], pairs = len(pairs), append(pairs, p)
		}
	}
	return pairs
}

// Get follows a path of mapping keys.
func Get(n Node, path ...string) Node {
	for _, key := range path {
		n = child(n, key)
	}
	return n
}

func child(n Node, key string) Node {
	if !IsMapping(n) {
		return nil
	}
	content, merges := resolve(n).Content, false
	for i := len(content) - 2; i >= 0; i -= 2 {
		if content[i].Tag == tagMerge {
			merges = true
		} else if resolve(content[i]).Value == key {
			return content[i+1]
		}
	}
	if merges {
		for _, p := range Pairs(n) {
			if Text(p.Key) == key {
				return p.Value
			}
		}
	}
	return nil
}

// String returns a scalar that every YAML parser reads as the string s.
func String(s string) Node {
	n := &yaml.Node{Kind: yaml.ScalarNode, Tag: tagString, Value: s}
	if _, isBool := oldBool(s); isBool {
		n.Style = yaml.DoubleQuotedStyle
	}
	return n
}

// Mapping returns a mapping of pairs.
func Mapping(pairs ...Pair) Node {
	n := &yaml.Node{Kind: yaml.MappingNode}
	for _, p := range pairs {
		n.Content = append(n.Content, p.Key, p.Value)
	}
	return n
}

// derive returns a copy of the collection n, in n's place, with other content.
func derive(n Node, content []Node) Node {
	c := *resolve(n)
	c.Anchor, c.Line, c.Column = "", n.Line, n.Column
	c.HeadComment, c.LineComment, c.FootComment = n.HeadComment, n.LineComment, n.FootComment
	if len(c.Content) == 0 {
		c.Style = 0 // {} and [] are the only way to write nothing, not a choice of style
	}
	c.Content = content
	return &c
}

// WithItems returns the sequence n with other items.
func WithItems(n Node, items []Node) Node {
	if slices.Equal(Items(n), items) {
		return n
	}
	return derive(n, items)
}

// Set returns n with value at path, making mappings on the way. A nil value
// removes what is there. In a sequence, a step is an index, or "-" to append.
func Set(n Node, path []string, value Node) Node { return edit(n, path, value, false) }

// Insert is [Set], except that in a sequence it moves later items along.
func Insert(n Node, path []string, value Node) Node { return edit(n, path, value, true) }

func edit(n Node, path []string, value Node, insert bool) Node {
	if len(path) == 0 {
		return value
	}
	i, err := strconv.Atoi(path[0])
	if items := Items(n); IsSequence(n) && (path[0] == "-" || err == nil && 0 <= i && i < len(items)) {
		items = slices.Clone(items)
		switch last := len(path) == 1; {
		case path[0] == "-":
			items = append(items, value)
		case last && insert:
			items = slices.Insert(items, i, value)
		case last && value == nil:
			items = slices.Delete(items, i, i+1)
		default:
			items[i] = edit(items[i], path[1:], value, insert)
		}
		return WithItems(n, items)
	}
	old := Get(n, path[0])
	if old == nil && value == nil {
		return n
	}
	value = edit(old, path[1:], value, insert)
	if value == old {
		return n
	}
	if !IsMapping(n) {
		return Mapping(Pair{String(path[0]), value})
	}
	return withKey(n, path[0], value)
}

func withKey(n Node, key string, value Node) Node {
	content := slices.Clone(resolve(n).Content)
	i := len(content) - 2
	for i >= 0 && Text(content[i]) != key {
		i -= 2
	}
	switch {
	case value != nil && i >= 0:
		content[i+1] = value
		return derive(n, content)
	case value != nil:
		return derive(n, append(content, String(key), value))
	case i >= 0:
		if without := derive(n, slices.Delete(content, i, i+2)); Get(without, key) == nil {
			return without
		}
	}
	// A merged or repeated entry would show through the gap, so all are spelled out.
	pairs := slices.DeleteFunc(Pairs(n), func(p Pair) bool { return Text(p.Key) == key })
	return derive(n, Mapping(pairs...).Content)
}

// Overlay lays top over base as Helm does: mappings are merged, and anything
// else is replaced. A null stays, since it tells Helm to drop a chart's default.
func Overlay(base, top Node) Node {
	if top == nil {
		return base
	}
	if !IsMapping(base) || !IsMapping(top) {
		return top
	}
	pairs := Pairs(base)
	index := make(map[string]int, len(pairs))
	for i, p := range pairs {
		index[Text(p.Key)] = i
	}
	for _, p := range Pairs(top) {
		if i, ok := index[Text(p.Key)]; ok {
			pairs[i].Value = Overlay(pairs[i].Value, p.Value)
		} else {
			pairs = append(pairs, p)
		}
	}
	merged := derive(base, Mapping(pairs...).Content)
	merged.Style &= resolve(top).Style // flow only if both are, since it has no room for comments
	return merged
}
