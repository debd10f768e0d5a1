// Package certfile turns the bytes of a CA file, in any form that people
// really bring, into DER certificates.
//
// It accounts for every byte: what is neither a certificate nor plainly
// commentary is an [*Error]. That rules out encoding/pem, which skips damaged
// blocks in silence. No error repeats the input, which may be a private key.
package certfile

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"fmt"
)

// A File is what a CA file holds.
type File struct {
	// Entries are the certificates in the order of the file, repeats included.
	Entries []Entry
	// TextLine is the first line of commentary that is not a # line, or 0.
	TextLine int
	// CommentedOut is the first line of a certificate with # before every
	// line, or 0, and NumCommentedOut is how many such certificates there are.
	CommentedOut, NumCommentedOut int
}

// An Entry is one certificate of a [File].
type Entry struct {
	DER  []byte // has passed [certfields.Parse]
	Line int    // where its block begins; 0 in a binary file
	// NotForServers marks a TRUSTED CERTIFICATE whose settings do not allow
	// TLS servers.
	NotForServers bool
}

// An Error says what is wrong with a file and how to mend it.
type Error struct {
	Line   int // 0 if the file as a whole is at fault
	Reason string
	Fix    string // with [Placeholder] for the file's name
	// Blank is set for a file of nothing but white space and # lines.
	Blank bool
}

// Placeholder stands for the file's name in [Error.Fix].
const Placeholder = "<file>"

func (e *Error) Error() string { return e.Reason }

func (e *Error) at(line int) *Error {
	e.Line = line
	return e
}

// maxWrappings bounds the layers of quoting and base64 around a file. A
// Secret's value encoded once too often and printed as JSON has three.
const maxWrappings = 4

// Decode reads a CA file. It takes ownership of data and decodes in place,
// because touching fresh memory is the largest cost of a short-lived process.
// The error is an [*Error].
func Decode(data []byte) (File, error) {
	f, err := decode(data, maxWrappings)
	if err != nil {
		return File{}, err
	}
	return f, nil
}

func decode(data []byte, wrappings int) (File, *Error) {
	if err := refuseByMagic(data); err != nil {
		return File{}, err
	}
	if looksLikeDER(data) {
		entries, err := decodeBinary(data)
		return File{Entries: entries}, err
	}
	text := Text(data)
	if wrappings == 0 {
		return scan(text)
	}
	if inner, ok := unquote(text); ok {
		return decodeWrapped(inner, "a quoted string", wrappings)
	}
	if inner, ok := unbase64(text); ok {
		return decodeWrapped(inner, "base64", wrappings)
	}
	return scan(unfold(text))
}

func decodeWrapped(inner []byte, wrapping string, wrappings int) (File, *Error) {
	f, err := decode(inner, wrappings-1)
	if err != nil {
		err.Reason = fmt.Sprintf("%s (after decoding the file as %s)", err.Reason, wrapping)
		err.Blank = false
	}
	return f, err
}

// unquote takes off the quotes that JSON, a shell or a .env file put around
// the whole text.
func unquote(text []byte) ([]byte, bool) {
	text = bytes.TrimSpace(text)
	if len(text) < 2 || text[0] != text[len(text)-1] || (text[0] != '"' && text[0] != '\'') {
		return nil, false
	}
	var unescaped string
	if json.Unmarshal(text, &unescaped) == nil {
		return append(text[:0], unescaped...), true
	}
	inner := text[1 : len(text)-1]
	return inner, bytes.IndexByte(inner, text[0]) < 0
}

// unbase64 decodes text that is base64 from end to end.
func unbase64(text []byte) ([]byte, bool) {
	// Shorter than this, it is more likely a word or two.
	const minLength = 32
	if firstNonBase64(text) >= 0 {
		return nil, false
	}
	digits := appendWithoutSpace(make([]byte, 0, len(text)), text)
	if len(digits) < minLength || !wellPadded(digits) {
		return nil, false
	}
	n, err := base64.StdEncoding.Decode(text, digits)
	return text[:n], err == nil
}
