package yamldoc

import (
	"bytes"
	"cmp"
	"slices"
	"strings"
	"sync"

	"go.yaml.in/yaml/v3"
)

// A layout is how a document indents.
type layout struct {
	indent      int
	compactList bool // a list's dashes stand under its key
}

func defaultLayout() layout { return layout{indent: 2} }

// layoutOf takes the first example of each from a tree.
func layoutOf(root Node) layout {
	l := defaultLayout()
	var sawMapping, sawList bool
	var walk func(Node)
	walk = func(n Node) {
		for i, child := range n.Content {
			if sawMapping && sawList {
				return
			}
			if n.Kind == yaml.MappingNode && i%2 == 1 && isBlock(child) {
				step := child.Column - n.Content[i-1].Column
				switch {
				case child.Kind == yaml.SequenceNode && !sawList:
					l.compactList, sawList = step == 0, true
				case child.Kind == yaml.MappingNode && !sawMapping:
					l.indent, sawMapping = min(max(step, 2), 8), true
				}
			}
			walk(child)
		}
	}
	walk(root)
	return l
}

func (l layout) encode(n Node) ([]byte, error) {
	var out bytes.Buffer
	encoder := yaml.NewEncoder(&out)
	encoder.SetIndent(l.indent)
	if l.compactList {
		encoder.CompactSeqIndent()
	}
	if err := encoder.Encode(safeToEmit(n, false)); err != nil {
		return nil, err
	}
	err := encoder.Close()
	return out.Bytes(), err
}

// encodings remembers the text of new values. Most documents of a stream gain the
// same ones, and the emitter is slow.
type encodings struct {
	mu    sync.Mutex
	texts map[encodingKey][]byte
}

type encodingKey struct {
	layout layout
	json   string
}

func (e *encodings) encode(l layout, n Node) ([]byte, error) {
	if !isNew(n) {
		return l.encode(n)
	}
	key := encodingKey{l, string(JSON(n))}
	e.mu.Lock()
	text, isKnown := e.texts[key]
	e.mu.Unlock()
	if isKnown {
		return text, nil
	}
	text, err := l.encode(n)
	if err != nil {
		return nil, err
	}

	const mostKept = 256
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.texts == nil || len(e.texts) == mostKept {
		e.texts = map[encodingKey][]byte{}
	}
	e.texts[key] = text
	return text, nil
}

// isNew reports whether no part of a tree came from the text, so that its JSON says all about it.
func isNew(n Node) bool {
	isOld := func(child Node) bool { return !isNew(child) }
	return n.Line == 0 && n.LineComment == "" && !slices.ContainsFunc(n.Content, isOld)
}

// safeToEmit returns a copy of n without the styles in which the emitter
// changes a value or misplaces a comment.
func safeToEmit(n Node, inFlow bool) Node {
	c := *n
	if inFlow {
		c.HeadComment, c.LineComment, c.FootComment = "", "", "" // the emitter lets them swallow what follows
	}
	inFlow = inFlow || c.Style&yaml.FlowStyle != 0
	switch multiline := strings.Contains(c.Value, "\n"); {
	case c.Tag == tagMerge:
		c.Tag = ""
	case inFlow && IsNull(n) && c.Value == "":
		c.Value = "null"
	case multiline && strings.TrimLeft(c.Value, " \t\n") != c.Value:
		c.Style = yaml.DoubleQuotedStyle
	case c.Style&yaml.FoldedStyle != 0:
		c.Style = yaml.LiteralStyle
	}
	c.Content = slices.Clone(c.Content)
	for i, child := range c.Content {
		c.Content[i] = safeToEmit(child, inFlow)
		if c.Kind == yaml.MappingNode && i%2 == 1 && !inFlow {
			placeLineComment(c.Content[i-1], c.Content[i])
		}
	}
	return &c
}

// placeLineComment puts an entry's comment where the emitter can write it: after
// the key of a block, unless an anchor stands there, and after any other value.
func placeLineComment(key, value Node) {
	comment := cmp.Or(value.LineComment, key.LineComment)
	key.LineComment, value.LineComment = "", ""
	switch {
	case !isBlock(value):
		value.LineComment = comment
	case value.Anchor == "":
		key.LineComment = comment
	default:
		value.Content[0].HeadComment = strings.TrimSpace(comment + "\n" + value.Content[0].HeadComment)
	}
}

// mendAliases returns n with each anchor defined once, before its aliases. An
// edit takes an anchored value away, and the first alias then inherits it.
func mendAliases(n Node, defined map[Node]bool) Node {
	target := resolve(n)
	switch {
	case defined[target] && n != target:
		return n
	case defined[target]:
		return &yaml.Node{Kind: yaml.AliasNode, Value: n.Anchor, Alias: n, Line: n.Line, Column: n.Column}
	case target.Anchor != "":
		defined[target] = true
	}
	content := target.Content
	for i, child := range target.Content {
		if mended := mendAliases(child, defined); mended != child {
			if &content[0] == &target.Content[0] {
				content = slices.Clone(content)
			}
			content[i] = mended
		}
	}
	if n == target && slices.Equal(content, n.Content) {
		return n
	}
	c := derive(n, content)
	c.Anchor, c.Style = target.Anchor, target.Style
	return c
}
