package audit

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/trustbundle/installer/internal/kube/yamldoc"
)

// A splitter cuts a stream of JSON objects and Lists into single objects, without
// their white space, which is most of what kubectl prints. It only matches
// brackets: encoding/json checks each piece, but a json.Decoder that did the
// cutting as well would go over every byte twice more.
type splitter struct {
	in      *bufio.Reader
	line    int
	scratch []byte
	// next is the token for the next page of the last list, or "".
	next string
}

type rawObject struct {
	data        []byte
	impliedKind string
	line        int
}

// each calls yield for every object, to the end of the stream.
func (s *splitter) each(yield func(rawObject)) error {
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

// document yields one object, or its items if it has those.
func (s *splitter) document(yield func(rawObject)) error {
	whole, isList := rawObject{line: s.line}, false
	var members [][]byte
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
			_ = json.Unmarshal(value, &kind) // decoding the object reports a bad one
		}
		if string(key) == `"metadata"` && bytes.Contains(value, []byte(`"continue"`)) {
			var metadata struct{ Continue string }
			_ = json.Unmarshal(value, &metadata) // Decoding an object reports what is wrong with it.
			s.next = metadata.Continue
		}
		members = append(members, append(append(key, ':'), value...))
		return err
	})
	if err == nil && !isList {
		whole.data = fmt.Appendf(nil, "{%s}", bytes.Join(members, []byte(",")))
		yield(whole)
	}
	return err
}

func (s *splitter) items(kind string, yield func(rawObject)) error {
	return s.collection('[', ']', func() error {
		_, _ = s.peek() // to reach the item's line; value reports a failure
		line := s.line
		data, err := s.value()
		if err == nil {
			yield(rawObject{data, kind, line})
		}
		return err
	})
}

// collection calls member for each one between two brackets.
func (s *splitter) collection(opening, closing byte, member func() error) error {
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
func (s *splitter) peek() (byte, error) {
	for {
		window, err := s.window()
		if err != nil {
			return 0, err
		}
		switch window[0] {
		case '\n':
			s.line++
		case ' ', '\t', '\r':
		default:
			return window[0], nil
		}
		_, _ = s.in.Discard(1)
	}
}

func (s *splitter) expect(want byte) error {
	got, err := s.peek()
	if err != nil {
		return err
	}
	if got != want {
		return fmt.Errorf("invalid JSON: found %q, want %q", got, want)
	}
	_, err = s.in.Discard(1)
	return err
}

// window returns some unread bytes, which stay unread.
func (s *splitter) window() ([]byte, error) {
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
func (s *splitter) value() ([]byte, error) {
	out, depth, inString, escaped := s.scratch[:0], 0, false, false
	for len(out) <= yamldoc.MaxSize {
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
				s.line++
				continue
			case b == '"':
				inString = true
			case b == '{', b == '[':
				depth++
			case depth == 0 && (b == ',' || b == ':' || b == '}' || b == ']'):
				_, _ = s.in.Discard(i)
				s.scratch = out
				return bytes.Clone(out), nil
			case b == '}', b == ']':
				depth--
			}
			out = append(out, b)
		}
		_, _ = s.in.Discard(len(window))
	}
	return nil, errors.New("an object is too large: the limit is 32 MiB")
}
