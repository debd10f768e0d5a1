package certfile

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"slices"
)

func isBase64Digit(c byte) bool {
	return 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z' || '/' <= c && c <= '9' || c == '+'
}

// firstNonBase64 returns the offset of the first byte that is neither base64
// nor white space, or -1.
func firstNonBase64(text []byte) int {
	for i := 0; i < len(text); {
		if isBase64Digit(text[i]) || text[i] == '=' {
			i++
		} else if n := spaceLen(text[i:]); n > 0 {
			i += n
		} else {
			return i
		}
	}
	return -1
}

// appendWithoutSpace appends text without its white space.
func appendWithoutSpace(dst, text []byte) []byte {
	for text = trimLeadingSpace(text); len(text) > 0; text = trimLeadingSpace(text[1:]) {
		dst = append(dst, text[0])
	}
	return dst
}

// wellPadded reports whether a string of base64 digits and "=" will decode.
func wellPadded(digits []byte) bool {
	unpadded := bytes.TrimRight(digits, "=")
	return len(digits)%4 == 0 && len(digits)-len(unpadded) <= 2 && bytes.IndexByte(unpadded, '=') < 0
}

// A bodyDecoder decodes the bodies of PEM blocks, reusing its buffers.
type bodyDecoder struct{ digits, der []byte }

// decode returns the bytes that body encodes, valid until the next call. An
// error's line is counted from 0, the line on which body starts.
func (d *bodyDecoder) decode(body []byte) ([]byte, *Error) {
	// Clean PEM needs only its line breaks taken out, and the standard decoder
	// is twice as fast without them.
	d.digits = slices.Grow(d.digits[:0], len(body))
	for rest := body; len(rest) > 0; {
		var line []byte
		line, rest, _ = bytes.Cut(rest, []byte{'\n'})
		d.digits = append(d.digits, line...)
	}
	if d.decodeDigits() {
		return d.der, nil
	}

	if i := firstNonBase64(body); i >= 0 {
		return nil, badCharacter(body[i:]).at(countLines(body[:i]))
	}
	d.digits = appendWithoutSpace(d.digits[:0], body)
	if !d.decodeDigits() {
		return nil, &Error{Reason: "certificate has bad base64: its length or padding is wrong", Fix: fixCopyAgain}
	}
	return d.der, nil
}

func (d *bodyDecoder) decodeDigits() bool {
	size := base64.StdEncoding.DecodedLen(len(d.digits))
	d.der = slices.Grow(d.der[:0], size)[:size]
	n, err := base64.StdEncoding.Decode(d.der, d.digits)
	d.der = d.der[:n]
	return err == nil
}

// badCharacter explains the byte that rest starts with. Naming it gives no key
// away, since it is not base64.
func badCharacter(rest []byte) *Error {
	switch c := rest[0]; {
	case c == '#':
		return unclearComment("a line inside the block is commented out")
	case c == '>':
		return quotedMail()
	case hasTemplate(rest):
		return unrenderedTemplate()
	case '!' <= c && c <= '~':
		return &Error{Reason: fmt.Sprintf("certificate has bad base64: %q does not belong in it", c), Fix: fixCopyAgain}
	default:
		return &Error{Reason: fmt.Sprintf("certificate has bad base64: byte 0x%02x does not belong in it", c), Fix: fixCopyAgain}
	}
}
