package yamldoc

import (
	"bytes"
	"encoding/json"
	"errors"
	"slices"

	"go.yaml.in/yaml/v3"
)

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
		w := newSplicer(d, &s.encodings)
		write(w, d.Root, root)
		w.copyUntil(len(w.lines))
		if w.err == nil && readsAs(w.out, want) {
			return w.out, nil
		}
	}
	return nil, errMeaning
}

var errMeaning = errors.New("cannot write it back without changing its meaning; convert it to JSON first")

// readsAs reports whether YAML text has the value of the JSON want.
func readsAs(text, want []byte) bool {
	back, err := parseYAML(text)
	limit := 2 * len(want)
	return err == nil && back != nil && expandedSize(back, limit, maxDepth+1) <= limit && bytes.Equal(JSON(back), want)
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
	s.copyUntil(first)
	if isMarker(s.lines[first], "---") {
		s.out = append(s.out, "---"...)
	}
	root := *edited
	root.HeadComment = ""
	if len(root.Content) > 0 && isBlock(&root) {
		key := *root.Content[0]
		key.HeadComment = ""
		root.Content = append([]Node{&key}, root.Content[1:]...)
	}
	var margin []byte
	if old.Kind == yaml.SequenceNode { // an item of a long list
		margin = marginOf(s.lines[first])
	}
	s.write(&root, margin, margin)
	// Comments at the very end belong to no node that was written.
	for s.next = s.trim(first, len(s.lines), 0); s.next < len(s.lines); s.next++ {
		if text := bytes.TrimSpace(s.lines[s.next]); len(text) > 0 && !bytes.Contains(s.out, text) || isMarker(text, "...") {
			s.out = append(s.out, s.lines[s.next]...)
		}
	}
}
