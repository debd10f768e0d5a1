package yamldoc

import (
	"bytes"
	"math"
	"slices"

	"go.yaml.in/yaml/v3"
)

// A splicer writes an edited tree by copying the old tree's lines wherever the
// two are the same. It goes down through block collections, and has the emitter
// write only the smallest entry that it cannot go into.
type splicer struct {
	layout
	encodings *encodings
	lines     [][]byte
	eol       []byte
	out       []byte
	next      int // the first line not yet copied or passed over
	err       error
}

func newSplicer(d *Document, known *encodings) *splicer {
	s := &splicer{layout: layoutOf(d.Root), encodings: known, lines: slices.Collect(bytes.Lines(d.text)), eol: []byte("\n")}
	if bytes.HasSuffix(s.lines[0], []byte("\r\n")) {
		s.eol = []byte("\r\n")
	}
	return s
}

// An entry is an item of a sequence, or with a key, an entry of a mapping.
type entry struct{ key, value Node }

func entries(n Node) (all []entry) {
	for i, child := range n.Content {
		if n.Kind == yaml.SequenceNode {
			all = append(all, entry{nil, child})
		} else if i%2 == 1 {
			all = append(all, entry{n.Content[i-1], child})
		}
	}
	return all
}

// A position identifies an entry, since an edit leaves that as it was.
type position struct{ line, column int }

func (e entry) position() position {
	if e.key != nil {
		return position{e.key.Line, e.key.Column}
	}
	return position{e.value.Line, e.value.Column}
}

func isBlock(n Node) bool { return len(n.Content) > 0 && n.Style == 0 }

// canEnter reports whether edited is a block that can be written into old's lines.
func canEnter(old, edited Node) bool {
	return isBlock(old) && isBlock(edited) && old.Kind == edited.Kind && old.Anchor == "" && edited.Anchor == "" &&
		old.Line == edited.Line && old.Column == edited.Column
}

// collection writes edited in the place of old, whose text ends before line end.
func (s *splicer) collection(old, edited Node, end int) {
	indent := old.Column - 1
	before, after := entries(old), entries(edited)
	index := make(map[position]int, len(before))
	starts := make([]int, len(before)+1)
	for i, e := range before {
		index[e.position()], starts[i] = i, s.startOf(e, indent)
	}
	starts[len(before)] = end
	endOf := func(i int) int { return s.trim(starts[i], starts[i+1], indent) }

	done := 0 // the number of old entries that are written or dropped
	dropUntil := func(i int) {
		for ; done < i; done++ {
			s.copyUntil(starts[done])
			s.next = endOf(done)
		}
	}
	s.copyUntil(starts[0])
	for _, e := range after {
		i, known := index[e.position()]
		if !known || i < done {
			s.emit(e, indent, nil)
			continue
		}
		dropUntil(i)
		done++
		switch was := before[i].value; {
		case e.value == was:
		case canEnter(was, e.value):
			s.collection(was, e.value, endOf(i))
		default:
			s.copyUntil(starts[i])
			s.emit(withCommentOf(was, e), indent, s.lines[starts[i]])
			s.next = endOf(i)
			if was.Value == "" && len(was.Content) == 0 && was.Style&^yaml.FlowStyle == 0 {
				s.next = s.trim(starts[i], s.next, math.MaxInt) // below an empty value, comments at any depth stay
			}
		}
		s.copyUntil(endOf(i))
	}
	dropUntil(len(before))
}

// withCommentOf keeps the comment that followed a value which is replaced.
func withCommentOf(old Node, e entry) entry {
	value := *e.value
	if value.LineComment == "" {
		value.LineComment = old.LineComment
	}
	return entry{e.key, &value}
}

// startOf returns an entry's first line. An item's dash may stand above it.
func (s *splicer) startOf(e entry, indent int) int {
	line := min(e.position().line, len(s.lines)) - 1
	for e.key == nil && line > 0 && (len(s.lines[line]) <= indent || s.lines[line][indent] != '-') {
		line--
	}
	return line
}

// trim returns end, less the blank lines and comments that lead up to whatever
// follows the entry.
func (s *splicer) trim(start, end, indent int) int {
	for ; end > start+1; end-- {
		line := s.lines[end-1]
		text := bytes.TrimLeft(line, " \t\r\n")
		if len(text) > 0 && (text[0] != '#' || len(line)-len(text) > indent) && !isMarker(line, "...") {
			break
		}
	}
	return end
}

func (s *splicer) copyUntil(line int) {
	for ; s.next < line; s.next++ {
		s.out = append(s.out, s.lines[s.next]...)
	}
}

// emit writes one entry. If it replaces a line, it keeps that line's margin,
// where the dash of an enclosing item may stand.
func (s *splicer) emit(e entry, indent int, replaced []byte) {
	// The comments around an entry are outside its lines, and get copied.
	bare := func(n Node) Node {
		c := *n
		c.HeadComment, c.FootComment = "", ""
		return &c
	}
	n := &yaml.Node{Kind: yaml.SequenceNode, Content: []Node{bare(e.value)}}
	if e.key != nil {
		n = Mapping(Pair{bare(e.key), bare(e.value)})
	}
	spaces := bytes.Repeat([]byte(" "), indent)
	margin := spaces
	if len(replaced) > indent {
		margin = replaced[:indent]
	}
	s.write(n, margin, spaces)
}

func (s *splicer) write(n Node, firstMargin, margin []byte) {
	text, err := s.encodings.encode(s.layout, n)
	if err != nil {
		s.err = err
	}
	if len(s.out) > 0 && !bytes.HasSuffix(s.out, []byte("\n")) {
		s.out = append(s.out, s.eol...)
	}
	for line := range bytes.Lines(text) {
		line = bytes.TrimSuffix(line, []byte("\n"))
		if len(line) > 0 {
			s.out = append(append(s.out, firstMargin...), line...)
		}
		s.out, firstMargin = append(s.out, s.eol...), margin
	}
}
