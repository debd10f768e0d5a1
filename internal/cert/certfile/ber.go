package certfile

import "golang.org/x/crypto/cryptobyte/asn1"

// Java and NSS write PKCS#7 and PKCS#12 with indefinite lengths, which
// cryptobyte does not read. Containers go through this file; the certificates
// inside them must still be DER.

// An element is one BER object.
type element struct {
	tag            byte
	whole, content []byte
}

const indefinite = -1

// readBER splits off the first element of data. It keeps a counter instead of
// recursing, so nesting costs no memory.
func readBER(data []byte) (e element, rest []byte, ok bool) {
	start, length, ok := readHeader(data)
	if !ok {
		return element{}, nil, false
	}
	if length != indefinite {
		end := start + length
		return element{data[0], data[:end:end], data[start:end]}, data[end:], true
	}
	end := start
	for open := 1; open > 0; {
		header, length, ok := readHeader(data[end:])
		switch {
		case !ok:
			return element{}, nil, false
		case length == indefinite:
			open, length = open+1, 0
		case data[end] == 0 && length == 0:
			open--
		}
		end += header + length
	}
	return element{data[0], data[:end:end], data[start : end-2]}, data[end:], true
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

// A berReader reads the members of one element and remembers a failure.
type berReader struct {
	rest   []byte
	failed bool
}

func (r *berReader) next(tag asn1.Tag) []byte {
	e, rest, ok := readBER(r.rest)
	if !ok || e.tag != byte(tag) {
		r.failed = true
		return nil
	}
	r.rest = rest
	return e.content
}

func (r *berReader) optional(tag asn1.Tag) []byte {
	if len(r.rest) == 0 || r.rest[0] != byte(tag) {
		return nil
	}
	return r.next(tag)
}

func (r *berReader) done() bool { return !r.failed && len(r.rest) == 0 }

// octets reads a string under tag, which BER may have split into pieces.
func (r *berReader) octets(tag asn1.Tag) []byte {
	if len(r.rest) > 0 && r.rest[0] == byte(tag) {
		return r.next(tag)
	}
	var joined []byte
	pieces := berReader{rest: r.next(tag.Constructed())}
	for len(pieces.rest) > 0 && !pieces.failed {
		joined = append(joined, pieces.next(asn1.OCTET_STRING)...)
	}
	r.failed = r.failed || pieces.failed
	return joined
}

// wrappedOctets reads an OCTET STRING inside an explicit tag 0.
func (r *berReader) wrappedOctets() []byte {
	wrapper := berReader{rest: r.next(constructed(0))}
	content := wrapper.octets(asn1.OCTET_STRING)
	r.failed = r.failed || !wrapper.done()
	return content
}
