package certfields

import (
	"bytes"
	"crypto/x509"
	"encoding/hex"
	"fmt"
	"iter"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"golang.org/x/crypto/cryptobyte"
	"golang.org/x/crypto/cryptobyte/asn1"
)

// A Name is a distinguished name: its RDNs without the outer SEQUENCE.
type Name []byte

// The string types that cryptobyte has no name for.
const (
	numericString   asn1.Tag = 18
	universalString asn1.Tag = 28
	bmpString       asn1.Tag = 30
)

const (
	// maxName keeps the work per name small. It is far above any real name, and
	// below the megabyte at which OpenSSL gives up.
	maxName = 64 << 10
	// maxShown keeps a report from growing to many times its input.
	maxShown = 512
)

type attribute struct {
	oid, value cryptobyte.String
	tag        asn1.Tag
}

// readName reads and checks a name. A root has the same one twice, so it takes
// one that is known to be good.
func readName(s *cryptobyte.String, name *Name, good Name) bool {
	var rdns, set cryptobyte.String
	if !s.ReadASN1(&rdns, asn1.SEQUENCE) || len(rdns) > maxName {
		return false
	}
	*name = Name(rdns)
	if bytes.Equal(*name, good) {
		return true
	}
	var a attribute
	for !rdns.Empty() {
		if !rdns.ReadASN1(&set, asn1.SET) || set.Empty() {
			return false
		}
		for !set.Empty() {
			if !readAttribute(&set, &a) || !a.valid() {
				return false
			}
		}
	}
	return true
}

// ReadName reads a name that OpenSSL would take.
func ReadName(s *cryptobyte.String, name *Name) bool { return readName(s, name, nil) }

func readAttribute(set *cryptobyte.String, a *attribute) bool {
	var body cryptobyte.String
	return set.ReadASN1(&body, asn1.SEQUENCE) && ReadOID(&body, &a.oid) && body.ReadAnyASN1(&a.value, &a.tag) && body.Empty()
}

// valid reports whether OpenSSL takes the value: it must be of a type that it
// allows in a name, and text must convert to UTF-8.
func (a *attribute) valid() bool {
	switch a.tag {
	case asn1.PrintableString, asn1.T61String, asn1.IA5String, numericString, asn1.SEQUENCE:
		return true
	case asn1.UTF8String:
		return utf8.Valid(a.value)
	case asn1.BIT_STRING:
		return validBits(a.value)
	default:
		_, ok := a.text()
		return ok
	}
}

// text returns a string value as UTF-8.
func (a *attribute) text() ([]byte, bool) {
	var width int
	switch a.tag {
	case asn1.UTF8String:
		return a.value, true
	case asn1.PrintableString, asn1.T61String, asn1.IA5String, numericString:
		width = 1
	case bmpString:
		width = 2
	case universalString:
		width = 4
	default:
		return nil, false
	}
	text := make([]byte, 0, len(a.value))
	for unit := range slices.Chunk(a.value, width) {
		var r rune
		for _, b := range unit {
			r = r<<8 | rune(b)
		}
		if len(unit) != width || !utf8.ValidRune(r) {
			return nil, false
		}
		text = utf8.AppendRune(text, r)
	}
	return text, true
}

// eachRDN calls f with the attributes of each RDN in turn.
func (n Name) eachRDN(f func([]attribute)) {
	var set cryptobyte.String
	var a attribute
	rdn := make([]attribute, 0, 1)
	for rdns := cryptobyte.String(n); rdns.ReadASN1(&set, asn1.SET); {
		rdn = rdn[:0]
		for readAttribute(&set, &a) {
			rdn = append(rdn, a)
		}
		f(rdn)
	}
}

// Types yields the type of each attribute, as the content of its DER.
func (n Name) Types() iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		var set cryptobyte.String
		var a attribute
		for rdns := cryptobyte.String(n); rdns.ReadASN1(&set, asn1.SET); {
			for readAttribute(&set, &a) {
				if !yield(a.oid) {
					return
				}
			}
		}
	}
}

// Equal reports whether OpenSSL takes the two for the same name.
func (n Name) Equal(other Name) bool {
	return bytes.Equal(n, other) || bytes.Equal(n.Canonical(), other.Canonical())
}

// Canonical returns the form in which OpenSSL compares and hashes names: text
// as UTF8String, trimmed, inner white space collapsed, ASCII in lower case.
func (n Name) Canonical() []byte {
	out := make([]byte, 0, len(n))
	var members []string
	n.eachRDN(func(rdn []attribute) {
		members = members[:0]
		for _, a := range rdn {
			if text, ok := a.text(); ok && a.tag != numericString {
				a.tag, a.value = asn1.UTF8String, foldText(text)
			}
			body := make([]byte, 0, len(a.oid)+len(a.value)+8)
			body = appendDER(appendDER(body, asn1.OBJECT_IDENTIFIER, a.oid), a.tag, a.value)
			members = append(members, string(appendDER(make([]byte, 0, len(body)+4), asn1.SEQUENCE, body)))
		}
		slices.Sort(members)
		out = appendDER(out, asn1.SET, []byte(strings.Join(members, "")))
	})
	return out
}

func appendDER(dst []byte, tag asn1.Tag, content []byte) []byte {
	switch n := len(content); {
	case n < 1<<7:
		dst = append(dst, byte(tag), byte(n))
	case n < 1<<8:
		dst = append(dst, byte(tag), 0x81, byte(n))
	case n < 1<<16:
		dst = append(dst, byte(tag), 0x82, byte(n>>8), byte(n))
	default:
		dst = append(dst, byte(tag), 0x83, byte(n>>16), byte(n>>8), byte(n))
	}
	return append(dst, content...)
}

func foldText(text []byte) []byte {
	folded := make([]byte, 0, len(text))
	gap := false
	for _, c := range text {
		if c == ' ' || '\t' <= c && c <= '\r' {
			gap = len(folded) > 0
			continue
		}
		if gap {
			folded, gap = append(folded, ' '), false
		}
		if 'A' <= c && c <= 'Z' {
			c += 'a' - 'A'
		}
		folded = append(folded, c)
	}
	return folded
}

// String returns the name as RFC 4514 writes it. Characters that do not print
// are escaped, so the result is safe on a terminal. Past maxShown bytes it is
// cut, and ends in "...".
func (n Name) String() string {
	var rdns []string
	n.eachRDN(func(rdn []attribute) {
		members := make([]string, len(rdn))
		for i, a := range rdn {
			value := "#" + hex.EncodeToString(appendDER(nil, a.tag, a.value))
			if text, ok := a.text(); ok {
				value = escapeValue(string(text))
			}
			members[i] = attributeName(a.oid) + "=" + value
		}
		rdns = append(rdns, strings.Join(members, "+"))
	})
	slices.Reverse(rdns)
	name := strings.Join(rdns, ",")
	if len(name) > maxShown {
		return strings.ToValidUTF8(name[:maxShown], "") + "..."
	}
	return name
}

func escapeValue(value string) string {
	out := make([]byte, 0, len(value))
	for i, r := range value {
		if len(out) > maxShown {
			break
		}
		if !strconv.IsPrint(r) {
			for _, b := range []byte(string(r)) {
				out = fmt.Appendf(out, `\%02X`, b)
			}
			continue
		}
		if strings.ContainsRune(`,+"\<>;`, r) || i == 0 && r == '#' || r == ' ' && (i == 0 || i == len(value)-1) {
			out = append(out, '\\')
		}
		out = utf8.AppendRune(out, r)
	}
	return string(out)
}

func attributeName(oid []byte) string {
	switch string(oid) {
	case "\x55\x04\x03":
		return "CN"
	case "\x55\x04\x05":
		return "SERIALNUMBER"
	case "\x55\x04\x06":
		return "C"
	case "\x55\x04\x07":
		return "L"
	case "\x55\x04\x08":
		return "ST"
	case "\x55\x04\x09":
		return "STREET"
	case "\x55\x04\x0a":
		return "O"
	case "\x55\x04\x0b":
		return "OU"
	case "\x55\x04\x11":
		return "POSTALCODE"
	case "\x09\x92\x26\x89\x93\xf2\x2c\x64\x01\x19":
		return "DC"
	case "\x2a\x86\x48\x86\xf7\x0d\x01\x09\x01":
		return "emailAddress"
	}
	return OIDString(oid)
}

// OIDString returns an object identifier in dotted form.
func OIDString(oid []byte) string {
	// Printing a huge arc in decimal takes more than linear time.
	const maxOID = 64
	var dotted x509.OID
	if len(oid) > maxOID || dotted.UnmarshalBinary(oid) != nil {
		return "#" + hex.EncodeToString(oid[:min(len(oid), maxShown)])
	}
	return dotted.String()
}
