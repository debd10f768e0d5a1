package yamldoc

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
)

// An Edit says what becomes of one document.
type Edit struct {
	Before []Node // new documents to put before it
	Root   Node   // its own new root; nil removes it, unless it was empty
}

// Write returns the stream with one edit applied to each document. A document
// whose root is the same comes out byte for byte.
func (s *Stream) Write(edits []Edit) ([]byte, error) {
	var out []byte
	if s.hasBOM {
		out = append(out, bom...)
	}
	dropMarker := false
	for i, d := range s.Docs {
		if edits[i].Root == nil && d.Root != nil {
			// The "---" after a first document goes with it.
			dropMarker = dropMarker || i == 0 && !isMarker(d.text, "---")
			continue
		}
		text, err := s.render(d, edits[i].Root)
		if dropMarker {
			text, dropMarker = bytes.TrimPrefix(text, []byte("---\n")), false
		}
		for _, n := range slices.Backward(edits[i].Before) {
			if err == nil {
				text, err = s.prepend(n, text, len(out) <= len(bom))
			}
		}
		if err != nil {
			return nil, fmt.Errorf("document at line %d: %w", d.Line, err)
		}
		out = append(out, text...)
	}
	return out, nil
}

func (s *Stream) prepend(n Node, text []byte, first bool) ([]byte, error) {
	if s.isJSON {
		return slices.Concat(jsonLike(n, text), []byte("\n"), text), nil
	}
	doc, err := Encode(n)
	marker := []byte("---\n")
	switch {
	case isMarker(text, "---"):
		return slices.Concat(marker, doc, text), err
	case bytes.HasPrefix(text, []byte("%")): // directives, with a marker of their own
		return slices.Concat(marker, doc, []byte("...\n"), text), err
	case first:
		return slices.Concat(doc, marker, text), err
	}
	return slices.Concat(marker, doc, marker, text), err
}

func (s *Stream) render(d *Document, root Node) ([]byte, error) {
	if root == d.Root {
		return d.text, nil
	}
	if start := bytes.IndexByte(d.text, '{'); s.isJSON || start >= 0 && !isBlock(d.Root) && json.Valid(d.text[start:]) {
		body := bytes.TrimSpace(d.text[start:])
		return slices.Concat(d.text[:start], jsonLike(root, body), d.text[start+len(body):]), nil
	}
	want := JSON(root)
	root = mendAliases(root, map[Node]bool{})
	// Each way of writing is read back, since YAML has more corners than either
	// the splicer or the emitter knows.
	for _, write := range []func(*splicer, Node, Node){(*splicer).inPlace, (*splicer).afresh} {
		w := newSplicer(d)
		write(w, d.Root, root)
		w.copyUntil(len(w.lines))
		budget := 2 * len(want)
		if back, err := parseYAML(w.out); w.err == nil && err == nil && back != nil && spend(back, &budget, maxDepth+1) && bytes.Equal(JSON(back), want) {
			return w.out, nil
		}
	}
	return nil, errors.New("cannot write it back without changing its meaning; convert it to JSON first")
}

func (s *splicer) inPlace(old, edited Node) {
	if canEnter(old, edited) {
		s.collection(old, edited, len(s.lines))
	} else {
		s.afresh(old, edited)
	}
}

// afresh has the emitter write the whole document, keeping only the lines above it.
func (s *splicer) afresh(old, edited Node) {
	first := min(old.Line, len(s.lines)) - 1
	if s.copyUntil(first); isMarker(s.lines[first], "---") {
		s.out = append(s.out, "---"...)
	}
	root := *edited
	if root.HeadComment = ""; len(root.Content) > 0 && isBlock(&root) {
		key := *root.Content[0]
		key.HeadComment = ""
		root.Content = append([]Node{&key}, root.Content[1:]...)
	}
	s.write(&root, nil, nil)
	// Comments at the very end belong to no node that was written.
	for s.next = s.trim(first, len(s.lines), 0); s.next < len(s.lines); s.next++ {
		if text := bytes.TrimSpace(s.lines[s.next]); len(text) > 0 && !bytes.Contains(s.out, text) || isMarker(text, "...") {
			s.out = append(s.out, s.lines[s.next]...)
		}
	}
}
