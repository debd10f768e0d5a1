package certfile

import (
	"bytes"
	"encoding/json"
	"slices"
)

func isJSONDocument(text []byte) bool {
	text = bytes.TrimSpace(text)
	return len(text) > 0 && (text[0] == '{' || text[0] == '[') && json.Valid(text)
}

// A jsonReader takes the certificates out of the strings of a JSON document.
type jsonReader struct {
	*Decoder
	wrappings int

	tokens *json.Decoder
	text   []byte // not yet counted into line
	offset int64
	line   int

	file     File
	metadata []Entry // those that stand under a key "metadata"
}

func (d *Decoder) readJSON(text []byte, wrappings int) (File, *Error) {
	if f, isKeySet, err := readKeySet(text); isKeySet {
		return f, err
	}
	r := jsonReader{Decoder: d, wrappings: wrappings, tokens: json.NewDecoder(bytes.NewReader(text)), text: text, line: 1}
	r.tokens.UseNumber()
	if err := r.value(nil); err != nil {
		return File{}, err
	}
	if err := checkMetadata(r.metadata, r.file.Entries); err != nil {
		return File{}, err
	}
	if len(r.file.Entries) == 0 {
		return File{}, &Error{Reason: "no certificate: no string of the JSON holds PEM", Fix: fixGiveCertificates}
	}
	return r.file, nil
}

// value reads one value, which stands under the keys in path. The document is
// valid, which also bounds its depth.
func (r *jsonReader) value(path []string) *Error {
	token, _ := r.tokens.Token()
	switch t := token.(type) {
	case string:
		return r.str(t, path)
	case bool:
		if len(path) > 0 && withdrawsTrust(path[len(path)-1], t) {
			return markedUntrusted().at(r.currentLine())
		}
	case json.Delim:
		for r.tokens.More() {
			if err := r.member(path, t == '{'); err != nil {
				return err
			}
		}
		_, _ = r.tokens.Token() // the closing bracket
	}
	return nil
}

func (r *jsonReader) member(path []string, hasKey bool) *Error {
	if !hasKey {
		return r.value(path)
	}
	token, _ := r.tokens.Token()
	key, _ := token.(string)
	path = append(path, key)
	if err := r.str(key, path); err != nil {
		return err
	}
	return r.value(path)
}

func (r *jsonReader) str(s string, path []string) *Error {
	const shortest = len(endMarker)
	if len(s) < shortest {
		return nil
	}
	text, line := []byte(s), r.currentLine()
	// Under a key, base64 may be anything, such as a client's own certificate.
	if !bytes.Contains(text, []byte(beginMarker)) && (len(path) > 0 || !startsEncodedDER(text)) {
		if err := checkCommentary(text); err != nil {
			return err.at(line)
		}
		return nil
	}
	f, err := r.decode(text, r.wrappings-1)
	if err != nil && !err.Blank {
		return err.at(line)
	}
	for i := range f.Entries {
		f.Entries[i].Line = line
	}
	if f.TextLine > 0 {
		f.TextLine = line
	}
	if f.CommentedOut > 0 {
		f.CommentedOut = line
	}
	if slices.Contains(path, "metadata") {
		r.metadata = append(r.metadata, f.Entries...)
	} else {
		r.file.join(f)
	}
	return nil
}

func (r *jsonReader) currentLine() int {
	n := r.tokens.InputOffset() - r.offset
	r.line += countLines(r.text[:n])
	r.text, r.offset = r.text[n:], r.offset+n
	return r.line
}
