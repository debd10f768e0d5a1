package yamldoc

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"

	"github.com/trustbundle/installer/internal/hint"
)

// MaxSize is the most that [Parse] reads. A tree takes some thirty times the
// memory of its text.
const MaxSize = 32 << 20

const (
	bom      = "\ufeff"
	maxDepth = 500
)

// A Stream is the documents of one file.
type Stream struct {
	Docs   []*Document
	isJSON bool
	hasBOM bool
}

// A Document is one document with the text that it came from.
type Document struct {
	Root Node // nil if it is empty
	// Line is the line of the stream on which its text starts. Node lines count
	// from there, and are 0 in JSON.
	Line int
	text []byte
}

// LineOf returns the line of the stream on which n stands.
func (d *Document) LineOf(n Node) int { return d.Line + max(n.Line, 1) - 1 }

// Parse reads a stream of YAML documents or JSON values. Errors start with name.
func Parse(name string, data []byte) (*Stream, error) {
	if len(data) > MaxSize {
		return nil, hint.With(fmt.Errorf("%s: input is too large: the limit for YAML and JSON is 32 MiB", name), "split it")
	}
	data = toUTF8(data)
	s := new(Stream)
	data, s.hasBOM = bytes.CutPrefix(data, []byte(bom))
	if !bytes.Contains(data, []byte("\n")) {
		data = bytes.ReplaceAll(data, []byte("\r"), []byte("\n"))
	}
	if line := firstInvalidLine(data); line > 0 {
		return nil, hint.With(fmt.Errorf("%s:%d: text is not UTF-8", name, line), "save the file as UTF-8")
	}
	texts := splitJSON(data)
	if s.isJSON = texts != nil; !s.isJSON {
		texts = splitYAML(data)
	}
	// Aliases may multiply the text, but only by so much.
	budget, line := 8*len(data)+4<<20, 1
	for _, text := range texts {
		d := &Document{Line: line, text: text}
		line += bytes.Count(text, []byte("\n"))
		var err error
		if s.isJSON {
			d.Root = FromJSON(text)
		} else if d.Root, err = parseYAML(text); err != nil {
			return nil, syntaxError(name, d, err)
		}
		if d.Root != nil && !spend(d.Root, &budget, maxDepth) {
			err := fmt.Errorf("%s:%d: the document is nested too deeply, or its aliases expand too far", name, d.LineOf(d.Root))
			return nil, hint.With(err, "write out what the aliases stand for")
		}
		s.Docs = append(s.Docs, d)
	}
	return s, nil
}

func parseYAML(text []byte) (Node, error) {
	var doc, extra yaml.Node
	decoder := yaml.NewDecoder(bytes.NewReader(text))
	if err := decoder.Decode(&doc); errors.Is(err, io.EOF) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	if err := decoder.Decode(&extra); err == nil {
		return nil, errors.New("mixed line endings hide the start of a document")
	} else if !errors.Is(err, io.EOF) {
		return nil, err
	}
	if IsNull(doc.Content[0]) {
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

// spend charges n, with its aliases expanded, to budget. A cycle runs into depth.
func spend(n Node, budget *int, depth int) bool {
	n = resolve(n)
	if *budget -= 1 + len(n.Value); *budget < 0 || depth == 0 {
		return false
	}
	for _, child := range n.Content {
		if !spend(child, budget, depth-1) {
			return false
		}
	}
	return true
}

// splitJSON returns nil unless data is JSON objects from end to end.
func splitJSON(data []byte) (texts [][]byte) {
	decoder := json.NewDecoder(bytes.NewReader(data))
	for start := 0; start < len(data); {
		var value json.RawMessage
		if !bytes.HasPrefix(bytes.TrimSpace(data[start:]), []byte("{")) || decoder.Decode(&value) != nil {
			return nil
		}
		end := len(data) - len(bytes.TrimLeft(data[decoder.InputOffset():], " \t\r\n"))
		texts, start = append(texts, data[start:end]), end
	}
	return texts
}

// splitYAML cuts before each "---" and after each "...". At the start of a line
// those are markers everywhere, even inside a scalar.
func splitYAML(data []byte) (texts [][]byte) {
	start, at, inDirectives := 0, 0, false
	cut := func() {
		if at > start {
			texts, start = append(texts, data[start:at]), at
		}
	}
	for line := range bytes.Lines(data) {
		if isMarker(line, "---") {
			if !inDirectives {
				cut()
			}
			inDirectives = false
		}
		inDirectives = inDirectives || bytes.HasPrefix(line, []byte("%YAML ")) || bytes.HasPrefix(line, []byte("%TAG "))
		if at += len(line); isMarker(line, "...") {
			cut()
		}
	}
	cut()
	return texts
}

func isMarker(line []byte, marker string) bool {
	rest, ok := bytes.CutPrefix(line, []byte(marker))
	return ok && (len(rest) == 0 || strings.IndexByte(" \t\r\n", rest[0]) >= 0)
}

// toUTF8 converts the UTF-16 that Windows PowerShell writes.
func toUTF8(data []byte) []byte {
	var order binary.ByteOrder
	switch {
	case len(data)%2 != 0:
		return data
	case bytes.HasPrefix(data, []byte{0xff, 0xfe}):
		order = binary.LittleEndian
	case bytes.HasPrefix(data, []byte{0xfe, 0xff}):
		order = binary.BigEndian
	default:
		return data
	}
	units := make([]uint16, 0, len(data)/2)
	for i := 2; i < len(data); i += 2 {
		units = append(units, order.Uint16(data[i:]))
	}
	return []byte(string(utf16.Decode(units)))
}

func firstInvalidLine(data []byte) int {
	number := 0
	for line := range bytes.Lines(data) {
		if number++; !utf8.Valid(line) {
			return number
		}
	}
	return 0
}
