package yamldoc

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
)

// A JSONSplitter cuts a stream of JSON objects and Lists into single objects. It only
// matches brackets, and leaves the checking of each piece to encoding/json. A
// json.Decoder that did the cutting as well would go over every byte twice more.
type JSONSplitter struct {
	// Line is how far it has read.
	Line int
	// NextPage is the token for the next page of the last list, or "".
	NextPage string

	in *bufio.Reader
	// offset counts the bytes read, and valueEnd is the offset at which the last value ended.
	offset, valueEnd int
	scratch          []byte
}

// A JSONObject is a document that is no List, or an item of one.
type JSONObject struct {
	// Data lacks the white space, which is most of what kubectl prints.
	Data []byte
	// ImpliedKind is the one that its List gives it, or "".
	ImpliedKind string
	Line        int

	// item is where it stands in the stream, if it is an item.
	item span
}

var errObjectTooLarge = errors.New("an object is too large: the limit is 32 MiB")

// NewJSONSplitter returns one that reads from in.
func NewJSONSplitter(in *bufio.Reader) *JSONSplitter { return &JSONSplitter{in: in, Line: 1} }

// Each calls yield for every object, to the end of the stream.
func (s *JSONSplitter) Each(yield func(JSONObject)) error {
	for {
		_, err := s.peek()
		if errors.Is(err, io.ErrUnexpectedEOF) {
			return nil
		}
		if err != nil {
			return err
		}
		if err := s.document(yield); err != nil {
			return err
		}
	}
}

// splitJSON returns nil unless data is JSON objects from end to end.
func splitJSON(data []byte) (texts [][]byte) {
	s := NewJSONSplitter(bufio.NewReader(bytes.NewReader(data)))
	for s.offset < len(data) {
		start := s.offset
		if s.document(func(JSONObject) {}) != nil {
			return nil
		}
		_, _ = s.peek() // The white space after a document belongs to it.
		text := data[start:s.offset]
		if !json.Valid(text) {
			return nil
		}
		texts = append(texts, text)
	}
	return texts
}

// splitJSONItems finds the items of the array under the key "items" of valid JSON.
func splitJSONItems(text []byte) (spans []span) {
	_ = NewJSONSplitter(bufio.NewReader(bytes.NewReader(text))).Each(func(o JSONObject) {
		if o.item != (span{}) {
			spans = append(spans, o.item)
		}
	})
	return spans
}

// document yields one object, or its items if it has those.
func (s *JSONSplitter) document(yield func(JSONObject)) error {
	line, isList := s.Line, false
	var members []byte
	var kind string
	err := s.collection('{', '}', func() error {
		key, err := s.value()
		if err != nil {
			return err
		}
		if err := s.expect(':'); err != nil {
			return err
		}
		if next, _ := s.peek(); next == '[' && string(key) == `"items"` {
			isList = true
			return s.items(strings.TrimSuffix(kind, "List"), yield)
		}
		value, err := s.value()
		if string(key) == `"kind"` {
			_ = json.Unmarshal(value, &kind) // Decoding the object reports a bad one.
		}
		if string(key) == `"metadata"` && bytes.Contains(value, []byte(`"continue"`)) {
			var metadata struct{ Continue string }
			_ = json.Unmarshal(value, &metadata) // Decoding an object reports what is wrong with it.
			s.NextPage = metadata.Continue
		}
		if members = fmt.Appendf(members, ",%s:%s", key, value); len(members) > MaxSize {
			return errObjectTooLarge
		}
		return err
	})
	if err == nil && !isList {
		yield(JSONObject{Data: fmt.Appendf(nil, "{%s}", bytes.TrimPrefix(members, []byte(","))), Line: line})
	}
	return err
}

func (s *JSONSplitter) items(kind string, yield func(JSONObject)) error {
	return s.collection('[', ']', func() error {
		_, _ = s.peek() // This reaches the item's start. Reading its value reports a failure.
		line, start := s.Line, s.offset
		data, err := s.value()
		if err == nil {
			yield(JSONObject{Data: data, ImpliedKind: kind, Line: line, item: span{start, s.valueEnd}})
		}
		return err
	})
}

// collection calls member for each one between two brackets.
func (s *JSONSplitter) collection(opening, closing byte, member func() error) error {
	for separator := opening; ; separator = ',' {
		if err := s.expect(separator); err != nil {
			return err
		}
		if next, _ := s.peek(); next != closing || separator != opening {
			if err := member(); err != nil {
				return err
			}
		}
		if next, _ := s.peek(); next == closing {
			return s.expect(closing)
		}
	}
}

// peek returns the next byte that is not white space, and leaves it unread.
func (s *JSONSplitter) peek() (byte, error) {
	for {
		window, err := s.window()
		if err != nil {
			return 0, err
		}
		switch window[0] {
		case '\n':
			s.Line++
		case ' ', '\t', '\r':
		default:
			return window[0], nil
		}
		s.skip(1)
	}
}

func (s *JSONSplitter) expect(want byte) error {
	got, err := s.peek()
	if err != nil {
		return err
	}
	if got != want {
		return fmt.Errorf("invalid JSON: found %q, want %q", got, want)
	}
	s.skip(1)
	return nil
}

// skip passes over bytes of the window.
func (s *JSONSplitter) skip(n int) {
	_, _ = s.in.Discard(n)
	s.offset += n
}

// window returns some unread bytes, which stay unread.
func (s *JSONSplitter) window() ([]byte, error) {
	_, err := s.in.Peek(1)
	if errors.Is(err, io.EOF) {
		err = io.ErrUnexpectedEOF
	}
	if err != nil {
		return nil, err
	}
	return s.in.Peek(s.in.Buffered())
}

// value returns all up to the next separator that is outside strings and brackets.
func (s *JSONSplitter) value() ([]byte, error) {
	out, depth, inString, escaped := s.scratch[:0], 0, false, false
	for len(out) <= MaxSize {
		window, err := s.window()
		if err != nil {
			return nil, err
		}
		for i, b := range window {
			switch {
			case inString:
				inString, escaped = escaped || b != '"', !escaped && b == '\\'
			case b == ' ', b == '\t', b == '\r':
				continue
			case b == '\n':
				s.Line++
				continue
			case b == '"':
				inString = true
			case b == '{', b == '[':
				depth++
			case depth == 0 && (b == ',' || b == ':' || b == '}' || b == ']'):
				s.skip(i)
				s.scratch = out
				return bytes.Clone(out), nil
			case b == '}', b == ']':
				depth--
			}
			out, s.valueEnd = append(out, b), s.offset+i+1
		}
		s.skip(len(window))
	}
	return nil, errObjectTooLarge
}
