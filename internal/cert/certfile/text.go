package certfile

import (
	"bytes"
	"encoding/binary"
	"unicode"
	"unicode/utf8"
)

// Text returns data as 8-bit text with LF line endings. Only ASCII
// carries meaning in a CA file, so other UTF-16 characters become "?".
func Text(data []byte) []byte {
	if (bytes.IndexByte(data, 0) >= 0 || string(data) == "\xff\xfe") && !containsDER(data) {
		data = narrow(data)
	}
	data = bytes.TrimPrefix(data, []byte("\ufeff"))
	// One terminator from C or DOS is harmless. A run of zeros is lost data.
	if n := len(data) - 1; n > 0 && (data[n] == 0 || data[n] == 0x1a) {
		data = data[:n]
	}
	return replace(replace(data, "\r\n", '\n'), "\r", '\n')
}

// narrow converts the UTF-16 stretches of data. They need not span the file:
// PowerShell's >> appends UTF-16 to whatever was there.
func narrow(data []byte) []byte {
	out := make([]byte, 0, len(data)/2)
	var order binary.ByteOrder
	for len(data) > 0 {
		switch {
		case bytes.HasPrefix(data, []byte{0xff, 0xfe}):
			order, data = binary.LittleEndian, data[2:]
			continue
		case bytes.HasPrefix(data, []byte{0xfe, 0xff}):
			order, data = binary.BigEndian, data[2:]
			continue
		case len(data) < 2 || startsNarrow(data):
			order = nil
		case order == nil:
			order = wideOrder(data)
		}
		if order == nil {
			out, data = append(out, data[0]), data[1:]
			continue
		}
		r := rune(order.Uint16(data))
		data = data[2:]
		switch {
		case r < utf8.RuneSelf:
			out = append(out, byte(r))
		case isSpace(r):
			out = append(out, ' ')
		default:
			out = append(out, '?')
		}
	}
	return out
}

// wideOrder returns the byte order in which data starts with four ASCII
// characters in UTF-16, or nil.
func wideOrder(data []byte) binary.ByteOrder {
	const probe = 8
	if len(data) < probe {
		return nil
	}
	for _, order := range [...]binary.ByteOrder{binary.LittleEndian, binary.BigEndian} {
		i := 0
		for i < probe && isASCIIText(order.Uint16(data[i:])) {
			i += 2
		}
		if i == probe {
			return order
		}
	}
	return nil
}

// startsNarrow reports whether data starts with more ASCII bytes in a row than
// UTF-16 prose has, yet fewer than a BEGIN line has.
func startsNarrow(data []byte) bool {
	const probe = 24
	data = bytes.TrimPrefix(data, []byte("\ufeff"))
	if len(data) < probe {
		return false
	}
	for _, c := range data[:probe] {
		if !isASCIIText(uint16(c)) {
			return false
		}
	}
	return true
}

func isASCIIText(c uint16) bool { return '\t' <= c && c <= '~' }

// unfold gives a text of a single line its line breaks back, so that a #
// comment in it ends where it once did.
func unfold(text []byte) []byte {
	if bytes.IndexByte(bytes.TrimSpace(text), '\n') >= 0 {
		return text
	}
	for _, lineBreak := range [...]string{`\\r\\n`, `\\n`, `\r\n`, `\n`, "\u0085", "\u2028", "\u2029"} {
		text = replace(text, lineBreak, '\n')
	}
	return text
}

// replace is bytes.ReplaceAll, without the copy where there is nothing to replace.
func replace(text []byte, old string, with byte) []byte {
	if !bytes.Contains(text, []byte(old)) {
		return text
	}
	return bytes.ReplaceAll(text, []byte(old), []byte{with})
}

// isSpace includes the invisible characters that editors and web pages leave.
func isSpace(r rune) bool {
	return unicode.IsSpace(r) || r == '\ufeff' || r == '\u2060' || ('\u200b' <= r && r <= '\u200f')
}

// spaceLen returns the length of the white space character that text starts
// with, or 0. A written-out \n, \r or \t counts, and so does Latin-1's
// no-break space.
func spaceLen(text []byte) int {
	if len(text) == 0 {
		return 0
	}
	switch c := text[0]; {
	case c == ' ' || ('\t' <= c && c <= '\r') || c == 0xa0:
		return 1
	case c == '\\':
		n := 1
		if len(text) > 2 && text[1] == '\\' {
			n++
		}
		if len(text) > n && (text[n] == 'n' || text[n] == 'r' || text[n] == 't') {
			return n + 1
		}
	case c >= utf8.RuneSelf:
		if r, n := utf8.DecodeRune(text); isSpace(r) {
			return n
		}
	}
	return 0
}

func trimLeadingSpace(text []byte) []byte {
	for n := spaceLen(text); n > 0; n = spaceLen(text) {
		text = text[n:]
	}
	return text
}

func countLines(text []byte) int { return bytes.Count(text, []byte{'\n'}) }
