package yamldoc

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strconv"
	"strings"
	"sync/atomic"

	"go.yaml.in/yaml/v3"

	"github.com/trustbundle/installer/internal/message/hint"
)

// MaxSize is the most text that becomes one tree, which takes some thirty times
// its memory.
const MaxSize = 32 << 20

const (
	bom      = "\ufeff"
	maxDepth = 500
)

// A Stream is the documents of one file.
type Stream struct {
	name   string
	docs   []Document // not parsed
	isJSON bool
	hasBOM bool
	// expansion is what is left of the size to which aliases may multiply the text.
	expansion atomic.Int64
	encodings encodings
}

// A Document is one document with the text that it came from.
type Document struct {
	Root Node // nil if it is empty
	// Line is the line of the stream on which its text starts. Node lines count
	// from there, and are 0 in JSON.
	Line int
	text []byte
	// sequence has Root as its one item, where the text is an item of a list.
	sequence Node
}

// LineOf returns the line of the stream on which n stands.
func (d *Document) LineOf(n Node) int { return d.Line + max(n.Line, 1) - 1 }

// Parse reads all the YAML documents or JSON values in data. Errors start with name.
func Parse(name string, data []byte) ([]*Document, error) {
	if len(data) > MaxSize {
		return nil, tooLarge(name)
	}
	s, err := Open(name, data)
	if err != nil {
		return nil, err
	}
	var docs []*Document
	for _, unparsed := range s.docs {
		d, err := s.parse(unparsed)
		if err != nil {
			return nil, err
		}
		docs = append(docs, d)
	}
	return docs, nil
}

func tooLarge(place string) error {
	return hint.With(fmt.Errorf("%s: input is too large: the limit for YAML and JSON is 32 MiB", place), "split it")
}

// Open finds the documents in data, and leaves their parsing for later.
func Open(name string, data []byte) (*Stream, error) {
	s := &Stream{name: name, hasBOM: bytes.HasPrefix(data, []byte(bom))}
	data = ToUTF8(data)
	if !bytes.Contains(data, []byte("\n")) {
		data = bytes.ReplaceAll(data, []byte("\r"), []byte("\n"))
	}
	if line := firstInvalidLine(data); line > 0 {
		return nil, hint.With(fmt.Errorf("%s:%d: text is not UTF-8", name, line), "save the file as UTF-8")
	}
	texts := splitJSON(data)
	s.isJSON = texts != nil
	if !s.isJSON {
		texts = splitYAML(data)
	}
	s.expansion.Store(int64(8*len(data) + 4<<20))
	line := 1
	for _, text := range texts {
		s.docs = append(s.docs, Document{Line: line, text: text})
		line += bytes.Count(text, []byte("\n"))
	}
	return s, nil
}

// parse returns a copy of d that has its tree, if the stream's aliases have not
// expanded too far with it.
func (s *Stream) parse(unparsed Document) (*Document, error) {
	d, err := s.parseUnbounded(unparsed)
	if err != nil || d.Root == nil {
		return d, err
	}
	size := expandedSize(d.Root, int(s.expansion.Load()), maxDepth)
	if s.expansion.Add(int64(-size)) < 0 {
		err := fmt.Errorf("%s:%d: the document is nested too deeply, or its aliases expand too far", s.name, d.LineOf(d.Root))
		return nil, hint.With(err, "write out what the aliases stand for")
	}
	return d, nil
}

func (s *Stream) parseUnbounded(d Document) (*Document, error) {
	if len(d.text) > MaxSize {
		return nil, tooLarge(fmt.Sprintf("%s:%d", s.name, d.Line))
	}
	if s.isJSON {
		d.Root = FromJSON(d.text)
		return &d, nil
	}
	var err error
	d.Root, err = parseYAML(d.text)
	if err != nil {
		return nil, syntaxError(s.name, &d, err)
	}
	return &d, nil
}

func parseYAML(text []byte) (Node, error) {
	var doc, extra yaml.Node
	decoder := yaml.NewDecoder(bytes.NewReader(text))
	switch err := decoder.Decode(&doc); {
	case errors.Is(err, io.EOF):
		return nil, nil
	case err != nil:
		return nil, err
	}
	switch err := decoder.Decode(&extra); {
	case err == nil:
		return nil, errors.New("mixed line endings hide the start of a document")
	case !errors.Is(err, io.EOF):
		return nil, err
	case IsNull(doc.Content[0]):
		return nil, nil
	}
	return doc.Content[0], nil
}

var (
	yamlError = regexp.MustCompile(`(?s)^(?:yaml: )?(?:line (\d+): )?(.*)`)
	tabIndent = regexp.MustCompile(`\n *\t`)
)

func syntaxError(name string, d *Document, err error) error {
	parts := yamlError.FindStringSubmatch(err.Error())
	line, _ := strconv.Atoi(parts[1])
	line = max(line, 1)
	cause, fix := parts[2], "check the indentation and the quotes around that line"
	// The parser's words hide the usual causes, and it notices some a line late.
	lines := strings.Split(string(d.text), "\n")
	near := "\n" + strings.Join(lines[min(max(line-2, 0), len(lines)):min(line+1, len(lines))], "\n")
	switch {
	case strings.Contains(near, "\n```"):
		cause, fix = "found a Markdown code fence", "delete the ``` lines"
	case tabIndent.MatchString(near):
		cause, fix = "a line is indented with a tab", "indent with spaces"
	case strings.Contains(near, "\u00a0"):
		cause, fix = "found a no-break space (U+00A0)", "replace it with a plain space"
	case strings.Contains(near, "{{"):
		fix = "if this is a template, render it first"
	}
	return hint.With(fmt.Errorf("%s:%d: invalid YAML: %s", name, d.Line+line-1, cause), fix)
}

// expandedSize returns the size of n with its aliases written out. It returns
// more than limit as soon as that or depth is passed, as it is by a cycle.
func expandedSize(n Node, limit, depth int) int {
	if depth == 0 {
		return max(limit, 0) + 1
	}
	n = resolve(n)
	size := 1 + len(n.Value)
	for _, child := range n.Content {
		if size > limit {
			break
		}
		size += expandedSize(child, limit-size, depth-1)
	}
	return size
}
