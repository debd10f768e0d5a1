package yamldoc

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"slices"
)

// An Output is what becomes of some streams, part by part.
type Output struct {
	asJSON bool
	parts  []Part
	texts  [][]byte // nil for a part that is removed
}

// NewOutput returns an Output in the form that the streams came in, or with
// asJSON, as one line of JSON for each document.
func NewOutput(asJSON bool, streams ...*Stream) *Output {
	o := &Output{asJSON: asJSON}
	for _, s := range streams {
		o.parts = append(o.parts, s.Parts()...)
	}
	o.texts = make([][]byte, len(o.parts))
	return o
}

// Parts returns the parts of all the streams. Each must pass [Part.Parse], and then
// be given to [Output.Keep] or [Output.Edit]. Different parts may be given concurrently.
func (o *Output) Parts() []Part { return o.parts }

// Keep leaves part i as it is.
func (o *Output) Keep(i int) error {
	if o.asJSON {
		return o.Edit(i, func(root Node) []Node { return []Node{root} })
	}
	o.texts[i] = o.parts[i].source.text
	return nil
}

// Edit sets what becomes of part i. The function returns its new root, after any new
// objects to put before it, or nothing to remove it. A root that is the same comes
// out byte for byte.
func (o *Output) Edit(i int, edit func(root Node) []Node) error {
	part := o.parts[i]
	d, err := part.asItem(part.stream.parseUnbounded(part.source)) // Parse has counted its aliases.
	if err != nil {
		return err
	}
	text, err := o.render(i, d, edit(d.Root))
	if err != nil {
		return fmt.Errorf("%s: document at line %d: %w", o.parts[i].Name(), d.Line, err)
	}
	if cap(text) > len(text)+len(text)/8 && !bytes.Equal(text, d.text) {
		text = bytes.Clone(text) // it is held until the end
	}
	o.texts[i] = text
	return nil
}

func (o *Output) render(i int, d *Document, nodes []Node) ([]byte, error) {
	part := o.parts[i]
	switch {
	case len(nodes) == 0, o.asJSON && d.Root == nil:
		return nil, nil
	case o.asJSON:
		return joinNodes(nodes, JSON, o.gap(part)), nil
	case d.sequence != nil:
		return part.stream.render(&Document{Root: d.sequence, text: d.text}, WithItems(d.sequence, nodes))
	case part.list != nil:
		item := func(n Node) []byte {
			if n == d.Root {
				return d.text
			}
			return jsonLike(n, d.text)
		}
		return joinNodes(nodes, item, part.list.gap), nil
	}
	text, err := part.stream.render(d, nodes[len(nodes)-1])
	for j := len(nodes) - 2; j >= 0 && err == nil; j-- {
		text, err = part.stream.prepend(nodes[j], text, d.Line == 1)
	}
	return text, err
}

func joinNodes(nodes []Node, encode func(Node) []byte, gap []byte) []byte {
	texts := make([][]byte, len(nodes))
	for i, n := range nodes {
		texts[i] = encode(n)
	}
	return bytes.Join(texts, gap)
}

// gap returns what stands between two objects in the place of one part.
func (o *Output) gap(part Part) []byte {
	switch {
	case !o.asJSON:
		return part.list.gap
	case part.list != nil:
		return []byte(",")
	}
	return []byte("\n")
}

// Join writes all the parts as one stream.
func (o *Output) Join(w io.Writer) error {
	j := joiner{out: bufio.NewWriter(w), mixed: slices.ContainsFunc(o.parts, func(p Part) bool { return !p.stream.isJSON })}
	if len(o.parts) > 0 && o.parts[0].stream.hasBOM && !o.asJSON {
		_, _ = j.out.WriteString(bom)
	}
	for start := 0; start < len(o.parts); {
		part, end := o.parts[start], start+1
		for part.list != nil && end < len(o.parts) && o.parts[end].list == part.list {
			end++
		}
		pieces := o.pieces(part, o.texts[start:end])
		if o.asJSON {
			j.line(pieces)
		} else {
			j.document(part, pieces)
		}
		start = end
	}
	return j.out.Flush()
}

// pieces returns the text of one document, given that of its parts.
func (o *Output) pieces(part Part, texts [][]byte) [][]byte {
	texts = slices.DeleteFunc(slices.Clone(texts), func(text []byte) bool { return text == nil })
	if part.list == nil {
		return texts
	}
	head, tail := part.list.head, part.list.tail
	if o.asJSON {
		const mark = `"\u0000"`
		outline := JSON(Set(part.list.root, []string{"items"}, FromJSON([]byte("["+mark+"]"))))
		head, tail, _ = bytes.Cut(outline, []byte(mark))
	}
	pieces := [][]byte{head}
	for i, text := range texts {
		if i > 0 {
			pieces = append(pieces, o.gap(part))
		}
		pieces = append(pieces, text)
	}
	return append(pieces, tail)
}

// A joiner writes documents, with the markers that they need between them.
type joiner struct {
	out   *bufio.Writer // keeps its first error for Flush
	mixed bool          // not everything is JSON

	stream     *Stream // of the last document written
	midLine    bool
	dropMarker bool
}

func (j *joiner) write(pieces ...[]byte) {
	for _, piece := range pieces {
		if len(piece) > 0 {
			_, _ = j.out.Write(piece)
			j.midLine = piece[len(piece)-1] != '\n'
		}
	}
}

func (j *joiner) line(pieces [][]byte) {
	j.write(pieces...)
	j.endLine()
}

func (j *joiner) endLine() {
	if j.midLine {
		j.write([]byte("\n"))
	}
}

func (j *joiner) document(part Part, pieces [][]byte) {
	if len(pieces) == 0 {
		// The "---" after a first document goes with it.
		j.dropMarker = j.dropMarker || j.stream == nil && !isMarker(part.source.text, "---")
		return
	}
	if j.dropMarker {
		pieces[0], j.dropMarker = bytes.TrimPrefix(pieces[0], []byte("---\n")), false
	}
	newFile := j.stream != nil && j.stream != part.stream
	switch {
	case j.stream == nil:
	case newFile && bytes.HasPrefix(pieces[0], []byte("%")):
		j.endLine()
		j.write([]byte("...\n"))
	case j.mixed && (newFile || part.stream.isJSON) && !isMarker(pieces[0], "---"):
		j.endLine()
		j.write([]byte("---\n"))
	case newFile:
		j.endLine()
	}
	j.stream = part.stream
	j.write(pieces...)
}
