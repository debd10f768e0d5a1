// Package ber reads the looser encoding of ASN.1 that containers of certificates have.
// Java and NSS write PKCS#7 and PKCS#12 with indefinite lengths, which cryptobyte does
// not read. The certificates inside them must still be DER.
package ber

import "golang.org/x/crypto/cryptobyte/asn1"

// An Element is one BER object.
type Element struct {
	Tag            byte
	Whole, Content []byte
}

const indefinite = -1

// Read splits off the first element of data. It keeps a counter instead of
// recursing, so nesting costs no memory.
func Read(data []byte) (e Element, rest []byte, ok bool) {
	start, length, ok := readHeader(data)
	if !ok {
		return Element{}, nil, false
	}
	if length != indefinite {
		end := start + length
		return Element{data[0], data[:end:end], data[start:end]}, data[end:], true
	}
	end := start
	for open := 1; open > 0; {
		header, length, ok := readHeader(data[end:])
		switch {
		case !ok:
			return Element{}, nil, false
		case length == indefinite:
			open, length = open+1, 0
		case data[end] == 0 && length == 0:
			open--
		}
		end += header + length
	}
	return Element{data[0], data[:end:end], data[start : end-2]}, data[end:], true
}

// readHeader returns the size of the header that data starts with, and the
// length of the content, which fits in data.
func readHeader(data []byte) (size, length int, ok bool) {
	const highTagNumber, longForm = 0x1f, 0x80
	if len(data) < 2 || data[0]&highTagNumber == highTagNumber {
		return 0, 0, false
	}
	if data[1] < longForm {
		return 2, int(data[1]), int(data[1]) <= len(data)-2
	}
	size = 2 + int(data[1]-longForm)
	if size == 2 {
		return size, indefinite, true
	}
	if size > 6 || size > len(data) {
		return 0, 0, false
	}
	var n int64
	for _, b := range data[2:size] {
		n = n<<8 | int64(b)
	}
	return size, int(n), n <= int64(len(data)-size)
}

// A Reader reads the members of one Element and remembers a failure.
type Reader struct {
	Rest   []byte
	Failed bool
}

// Next returns the content of the next member, which must have the tag.
func (r *Reader) Next(tag asn1.Tag) []byte { return r.NextElement(tag).Content }

// Enter returns a Reader for the members of the next member.
func (r *Reader) Enter(tag asn1.Tag) *Reader {
	content := r.Next(tag)
	return &Reader{Rest: content, Failed: r.Failed}
}

// NextElement is [Reader.Next] for a caller that also needs the header.
func (r *Reader) NextElement(tag asn1.Tag) Element {
	e, rest, ok := Read(r.Rest)
	if !ok || e.Tag != byte(tag) {
		r.Failed = true
		return Element{}
	}
	r.Rest = rest
	return e
}

// Optional is [Reader.Next] for a member that may be absent.
func (r *Reader) Optional(tag asn1.Tag) []byte {
	if len(r.Rest) == 0 || r.Rest[0] != byte(tag) {
		return nil
	}
	return r.Next(tag)
}

// Done reports whether every member has been read, with no failure.
func (r *Reader) Done() bool { return !r.Failed && len(r.Rest) == 0 }

// Octets reads a string under tag, which BER may have split into pieces.
func (r *Reader) Octets(tag asn1.Tag) []byte {
	if len(r.Rest) > 0 && r.Rest[0] == byte(tag) {
		return r.Next(tag)
	}
	var joined []byte
	pieces := Reader{Rest: r.Next(tag.Constructed())}
	for len(pieces.Rest) > 0 && !pieces.Failed {
		joined = append(joined, pieces.Next(asn1.OCTET_STRING)...)
	}
	r.Failed = r.Failed || pieces.Failed
	return joined
}

// WrappedOctets reads an OCTET STRING inside an explicit tag 0.
func (r *Reader) WrappedOctets() []byte {
	wrapper := Reader{Rest: r.Next(Constructed(0))}
	content := wrapper.Octets(asn1.OCTET_STRING)
	r.Failed = r.Failed || !wrapper.Done()
	return content
}

// Constructed returns the tag [n] of a member that has members of its own.
func Constructed(n asn1.Tag) asn1.Tag { return n.Constructed().ContextSpecific() }
