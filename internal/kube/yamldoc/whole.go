package yamldoc

import (
	"bytes"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// pieceSize is the most that the emitter gets at once, since it keeps some
// hundred bytes for each one until it is done.
const pieceSize = 8 << 10

// Encode returns n as a YAML document of its own, without aliases. All of it is
// read back and compared, since the emitter can be wrong without an error.
func Encode(n Node) ([]byte, error) {
	if expandedSize(n, pieceSize, maxDepth) <= pieceSize || len(resolve(n).Content) == 0 {
		return encodePiece(n)
	}
	all := entries(resolve(n))
	if IsMapping(n) {
		all = entries(Mapping(Pairs(n)...))
	}
	var out []byte
	for len(all) > 0 {
		count, size := 0, 0
		for count < len(all) && size <= pieceSize {
			size += expandedSize(all[count].value, pieceSize, maxDepth)
			count++
		}
		if size > pieceSize && count > 1 {
			count--
		}
		text, err := encodeEntries(all[:count], size > pieceSize && count == 1)
		if err != nil {
			return nil, err
		}
		out, all = append(out, text...), all[count:]
	}
	return out, nil
}

func encodeEntries(some []entry, isLarge bool) ([]byte, error) {
	first := some[0]
	if !isLarge || len(resolve(first.value).Content) == 0 {
		return encodePiece(collect(some...))
	}
	// A stand-in for the value shows where its lines go.
	const standIn = "x: x\n"
	value := Mapping(Pair{String("x"), String("x")})
	value.LineComment = first.value.LineComment
	if first.key != nil {
		key := *first.key
		key.FootComment, first.key = "", &key
	}
	out, err := defaultLayout().encode(expand(collect(entry{first.key, value}), true))
	if err != nil {
		return nil, err
	}
	inner, err := Encode(first.value)
	if err != nil {
		return nil, err
	}
	out = out[:bytes.LastIndex(out, []byte(standIn))]
	margin := bytes.Repeat([]byte(" "), len(out)-bytes.LastIndexByte(out, '\n')-1)
	var indent []byte
	for line := range bytes.Lines(inner) {
		if len(line) > 1 {
			out = append(out, indent...)
		}
		out, indent = append(out, line...), margin
	}
	return out, nil
}

// encodePiece gives up comments and styles rather than the value.
func encodePiece(n Node) ([]byte, error) {
	want := JSON(n)
	for _, keepLooks := range []bool{true, false} {
		text, err := defaultLayout().encode(expand(n, keepLooks))
		if err == nil && !bytes.HasSuffix(text, []byte("\n...\n")) && (readsAs(text, want) || IsNull(n)) {
			return text, nil
		}
	}
	return nil, errMeaning
}

// expand returns a copy of n with its aliases and merge keys written out.
func expand(n Node, keepLooks bool) Node {
	c := *resolve(n)
	c.Anchor = ""
	if IsMapping(n) {
		c.Content = Mapping(Pairs(n)...).Content
	}
	if !keepLooks {
		c.HeadComment, c.LineComment, c.FootComment = "", "", ""
		maySpanLines := c.Style&(yaml.LiteralStyle|yaml.FoldedStyle|yaml.SingleQuotedStyle) != 0
		hasLineBreak := c.Kind == yaml.ScalarNode && strings.Contains(c.Value, "\n")
		if maySpanLines || hasLineBreak {
			c.Style = yaml.DoubleQuotedStyle
		}
	}
	c.Content = slices.Clone(c.Content)
	for i, child := range c.Content {
		c.Content[i] = expand(child, keepLooks)
	}
	return &c
}

// collect returns the mapping or sequence of some entries.
func collect(some ...entry) Node {
	n := &yaml.Node{Kind: yaml.SequenceNode}
	for _, e := range some {
		if e.key != nil {
			n.Kind, n.Content = yaml.MappingNode, append(n.Content, e.key)
		}
		n.Content = append(n.Content, e.value)
	}
	return n
}
