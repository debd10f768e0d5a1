// Package printable keeps text from a certificate, a file name or a user from
// acting on the terminal, log or shell that receives it.
package printable

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

// String returns s with control characters, invisible characters and invalid
// UTF-8 written as Go escapes. Applying it twice changes nothing more.
func String(s string) string {
	var b strings.Builder
	b.Grow(len(s))
	for len(s) > 0 {
		r, n := utf8.DecodeRuneInString(s)
		if strconv.IsPrint(r) && (r != utf8.RuneError || n > 1) {
			b.WriteString(s[:n])
		} else {
			quoted := strconv.Quote(s[:n])
			b.WriteString(quoted[1 : len(quoted)-1])
		}
		s = s[n:]
	}
	return b.String()
}

// ShellWord returns s as one word of a command that a user may paste.
func ShellWord(s string) string {
	const plain = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+./:@"
	if s != "" && strings.Trim(s, plain) == "" {
		return s
	}
	return "'" + strings.ReplaceAll(String(s), "'", `'\''`) + "'"
}

// JSON writes v as one line of JSON. Beyond what encoding/json escapes, it
// escapes DEL, the C1 controls and invisible characters.
func JSON[T any](w io.Writer, v T) error {
	enc := json.NewEncoder(jsonEscaper{w})
	enc.SetEscapeHTML(false)
	return enc.Encode(v)
}

// JSONValue returns what [JSON] writes, without the newline, as a piece of a
// longer line. It is for types that always encode.
func JSONValue[T any](v T) []byte {
	var text bytes.Buffer
	_ = JSON(&text, v)
	return bytes.TrimSuffix(text.Bytes(), []byte("\n"))
}

// jsonEscaper relies on json.Encoder writing a whole value at a time, so that
// no rune is split between two writes.
type jsonEscaper struct{ w io.Writer }

func (e jsonEscaper) Write(p []byte) (int, error) {
	hidden := func(r rune) bool { return r != '\n' && !strconv.IsPrint(r) }
	var escaped []byte
	rest := p
	for i := bytes.IndexFunc(rest, hidden); i >= 0; i = bytes.IndexFunc(rest, hidden) {
		r, n := utf8.DecodeRune(rest[i:])
		escaped = append(escaped, rest[:i]...)
		for _, unit := range utf16.AppendRune(nil, r) {
			escaped = fmt.Appendf(escaped, `\u%04x`, unit)
		}
		rest = rest[i+n:]
	}
	if escaped != nil {
		rest = append(escaped, rest...)
	}
	if _, err := e.w.Write(rest); err != nil {
		return 0, err
	}
	return len(p), nil
}

// Count returns n and a noun that takes an "s" in the plural.
func Count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return strconv.Itoa(n) + " " + noun
}

// List passes put a line for each of the first ten items, and a count of the rest.
func List[T any](items []T, format func(T) string, put func(string)) {
	const maxLines = 10
	for _, item := range items[:min(len(items), maxLines)] {
		put(format(item))
	}
	if more := len(items) - maxLines; more > 0 {
		put(fmt.Sprintf("... and %d more", more))
	}
}

// PathWord is [ShellWord] for a path, which must not be taken for an option.
func PathWord(path string) string {
	if strings.HasPrefix(path, "-") {
		path = "./" + path
	}
	return ShellWord(path)
}
