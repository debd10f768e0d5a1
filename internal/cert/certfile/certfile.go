// Package certfile turns the bytes of a CA file, in any form that people
// really bring, into DER certificates.
//
// It accounts for every byte: what is neither a certificate nor plainly
// commentary is an [*Error]. That rules out encoding/pem, which skips damaged
// blocks in silence. No error repeats the input, which may be a private key.
package certfile

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"encoding/json"
	"fmt"

	"github.com/trustbundle/installer/internal/cert/keystore"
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
	// Skipped says what else of a structured file is left out.
	Skipped []string
	// FailsChecksum is for a JKS that fits neither the password given nor the customary one.
	FailsChecksum bool
}

// join adds another part of the same file.
func (f *File) join(part File) {
	f.Entries = append(f.Entries, part.Entries...)
	f.Skipped = append(f.Skipped, part.Skipped...)
	f.TextLine = cmp.Or(f.TextLine, part.TextLine)
	f.CommentedOut = cmp.Or(f.CommentedOut, part.CommentedOut)
	f.FailsChecksum = f.FailsChecksum || part.FailsChecksum
	f.NumCommentedOut += part.NumCommentedOut
}

// An Entry is one certificate of a [File].
type Entry struct {
	DER  []byte // has passed [certfields.Parse]
	Line int    // where its block begins; 0 in a binary file
	// NotForServers marks a certificate whose trust settings do not allow TLS servers.
	NotForServers bool
}

// An Error says what is wrong with a file and how to mend it.
type Error struct {
	Line   int // 0 if the file as a whole is at fault
	Reason string
	Fix    string // with [Placeholder] for the file's name
	// Blank is set for a file of nothing but white space and # lines.
	Blank bool
	Kind  Kind
}

// A Kind marks the errors that a caller may know more about.
type Kind int

// The kinds.
const (
	NeedsPassword Kind = iota + 1
	PrivateKey
	Kubernetes // an object that takes a YAML parser to read
)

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

// A Decoder reads the CA files of one run, which share a limit on the work that
// their passwords may cost. The zero Decoder is ready to use.
type Decoder struct {
	// Password is tried on PKCS#12 archives, before the customary ones, and on the
	// checksum of a JKS.
	Password string

	rounds int
}

// Decode reads a CA file. It does not change data, but the entries of a binary
// file share its memory. The error is an [*Error].
func (d *Decoder) Decode(data []byte) (File, error) {
	f, err := d.decode(data, maxWrappings)
	if err != nil {
		return File{}, err
	}
	return f, nil
}

// Decode reads one CA file with a new [Decoder].
func Decode(data []byte) (File, error) { return new(Decoder).Decode(data) }

func (d *Decoder) decode(data []byte, wrappings int) (File, *Error) {
	if err := refuseByMagic(data); err != nil {
		return File{}, err
	}
	switch {
	case keystore.IsJKS(data):
		entries, err := readJKS(data)
		return File{Entries: entries, FailsChecksum: d.failsChecksum(data)}, err
	case looksLikeDER(data):
		entries, err := d.decodeBinary(data)
		return File{Entries: entries}, err
	}
	text := Text(data)
	if err := refuseAddress(text); err != nil {
		return File{}, err
	}
	if wrappings > 0 {
		if inner, ok := unquote(text); ok {
			return d.decodeWrapped(inner, "a quoted string", wrappings)
		}
		if values, ok := unbase64(text); ok {
			return d.decodeValues(values, wrappings)
		}
	}
	if wrappings > 0 && isJSONDocument(text) {
		return outline(text).check(d.readJSON(text, wrappings))
	}
	text = unfold(text)
	if err := refuseTrustSource(text); err != nil {
		return File{}, err
	}
	return outline(text).check(d.scan(text))
}

func (d *Decoder) decodeWrapped(inner []byte, wrapping string, wrappings int) (File, *Error) {
	f, err := d.decode(inner, wrappings-1)
	if err != nil {
		err.Reason = fmt.Sprintf("%s (after decoding the file as %s)", err.Reason, wrapping)
		err.Blank = false
	}
	return f, err
}

// decodeValues reads base64 digits. Padding ends a value, and another may
// follow, as in what kubectl's jsonpath prints for several Secrets.
func (d *Decoder) decodeValues(digits []byte, wrappings int) (File, *Error) {
	var all File
	for len(digits) > 0 {
		var value []byte
		value, digits = cutValue(digits)
		inner, err := base64.StdEncoding.AppendDecode(nil, value)
		if err != nil {
			return File{}, &Error{Reason: "file has bad base64: its length or padding is wrong", Fix: fixCopyAgain}
		}
		f, bad := d.decodeWrapped(inner, "base64", wrappings)
		if bad != nil {
			return File{}, bad
		}
		all.join(f)
	}
	return all, nil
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
		return []byte(unescaped), true
	}
	inner := text[1 : len(text)-1]
	return inner, bytes.IndexByte(inner, text[0]) < 0
}

// unbase64 returns the digits of a text that is base64 from end to end.
func unbase64(text []byte) ([]byte, bool) {
	// Shorter than this, it is more likely a word or two.
	const minLength = 32
	if firstNonBase64(text) >= 0 {
		return nil, false
	}
	digits := appendWithoutSpace(make([]byte, 0, len(text)), text)
	first, _ := cutValue(digits)
	if len(first) < minLength || !wellPadded(first) {
		return nil, false
	}
	return digits, true
}

// cutValue splits base64 digits after the first padding.
func cutValue(digits []byte) (value, rest []byte) {
	i := bytes.IndexByte(digits, '=')
	if i < 0 {
		return digits, nil
	}
	rest = bytes.TrimLeft(digits[i:], "=")
	return digits[:len(digits)-len(rest)], rest
}
