package yamldoc

import (
	"bytes"
	"regexp"
	"slices"
	"strings"
)

// longList is the size from which a List is taken apart.
const longList = 256 << 10

// A Part is a document, or one item of a long Kubernetes List. It is a tree only
// while it is worked on, so memory follows the text and not its thirtyfold.
type Part struct {
	stream *Stream
	source Document
	list   *list // nil for a whole document
}

// A list is the text around the items of a long List.
type list struct {
	root       Node // with no items
	head, tail []byte
	gap        []byte // between two items
}

// Parts returns the parts of the stream, in order.
func (s *Stream) Parts() (parts []Part) {
	for _, d := range s.docs {
		l, items := s.takeApart(d)
		if l == nil {
			parts = append(parts, Part{stream: s, source: d})
		}
		for _, item := range items {
			parts = append(parts, Part{s, item, l})
		}
	}
	return parts
}

// Name returns the name of the part's stream.
func (p Part) Name() string { return p.stream.name }

// List returns the List that the part is an item of, without its items, or nil.
func (p Part) List() Node {
	if p.list == nil {
		return nil
	}
	return p.list.root
}

// Contains reports whether the part's text has s in it.
func (p Part) Contains(s string) bool { return bytes.Contains(p.source.text, []byte(s)) }

// Parse returns the part with a tree of its own. It is safe for concurrent use.
func (p Part) Parse() (*Document, error) {
	return p.asItem(p.stream.parse(p.source))
}

// asItem makes the root of an item of a YAML list the item itself.
func (p Part) asItem(d *Document, err error) (*Document, error) {
	if err == nil && p.list != nil && !p.stream.isJSON {
		d.sequence, d.Root = d.Root, d.Root.Content[0]
	}
	return d, err
}

func (s *Stream) takeApart(d Document) (*list, []Document) {
	if len(d.text) < longList {
		return nil, nil
	}
	split := splitYAMLItems
	if s.isJSON {
		split = splitJSONItems
	}
	spans := split(d.text)
	if len(spans) < 2 {
		return nil, nil
	}
	l := &list{head: d.text[:spans[0].start], gap: d.text[spans[0].end:spans[1].start], tail: d.text[spans[len(spans)-1].end:]}
	outline, err := s.parse(Document{text: slices.Concat(l.head, l.tail)})
	if err != nil || !strings.HasSuffix(Text(Get(outline.Root, "kind")), "List") || len(Items(Get(outline.Root, "items"))) > 0 {
		return nil, nil // parsing it whole will say what is wrong, if anything
	}
	l.root = outline.Root
	items, line, counted := make([]Document, len(spans)), d.Line, 0
	for i, s := range spans {
		line += bytes.Count(d.text[counted:s.start], []byte("\n"))
		items[i], counted = Document{Line: line, text: d.text[s.start:s.end]}, s.start
	}
	return l, items
}

type span struct{ start, end int }

var (
	itemsKey = regexp.MustCompile(`(?m)^items:[ \t]*(#.*)?\r?\n(\s*(#.*)?\n)*`)
	anchor   = regexp.MustCompile(`&[\w-]+`)
)

// splitYAMLItems finds the items of a block sequence under the key "items".
func splitYAMLItems(text []byte) (spans []span) {
	key := itemsKey.FindIndex(text)
	if key == nil || mayHaveAliases(text) {
		return nil
	}
	at := key[1]
	indent := len(marginOf(text[at:]))
	for line := range bytes.Lines(text[at:]) {
		margin := len(marginOf(line))
		content := line[margin:]
		switch {
		case margin == indent && isMarker(content, "-"):
			spans = append(spans, span{start: at})
		case len(spans) == 0, margin <= indent && len(bytes.TrimSpace(content)) > 0 && content[0] != '#':
			return spans
		}
		at += len(line)
		spans[len(spans)-1].end = at
	}
	return spans
}

// mayHaveAliases errs towards yes. An alias ties one item to another.
func mayHaveAliases(text []byte) bool {
	const mostNames = 100
	seen := map[string]bool{}
	for _, found := range anchor.FindAll(text, -1) {
		alias := "*" + string(found[1:])
		if !seen[alias] && (len(seen) == mostNames || bytes.Contains(text, []byte(alias))) {
			return true
		}
		seen[alias] = true
	}
	return false
}
