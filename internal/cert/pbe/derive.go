package pbe

import (
	"bytes"
	"crypto/pbkdf2"
	"crypto/sha1"
	"crypto/sha256"
	"crypto/sha512"
	"encoding/binary"
	"hash"
	"slices"
	"unicode/utf16"

	"golang.org/x/crypto/cryptobyte"
	"golang.org/x/crypto/cryptobyte/asn1"

	"github.com/trustbundle/installer/internal/cert/certfields"
	"github.com/trustbundle/installer/internal/cert/fips"
)

// MaxRounds bounds the hashing for all archives and passwords of a run, to a few
// seconds. Tools write 2,048 to 600,000 iterations.
const MaxRounds = 10_000_000

type hashFunc = func() hash.Hash

// hashOf returns the hash of a digest's or an HMAC's identifier, or nil.
func hashOf(oid []byte) hashFunc {
	const sha2, hmacWith = "\x60\x86\x48\x01\x65\x03\x04\x02", "\x2a\x86\x48\x86\xf7\x0d\x02"
	switch string(oid) {
	case "\x2b\x0e\x03\x02\x1a", hmacWith + "\x07":
		return sha1.New
	case sha2 + "\x04", hmacWith + "\x08":
		return sha256.New224
	case sha2 + "\x01", hmacWith + "\x09":
		return sha256.New
	case sha2 + "\x02", hmacWith + "\x0a":
		return sha512.New384
	case sha2 + "\x03", hmacWith + "\x0b":
		return sha512.New
	}
	return nil
}

// charge counts the work for size bytes of key, before it is done.
func (k Key) charge(iterations, size int, h hash.Hash) error {
	blocks := (size + h.Size() - 1) / h.Size()
	switch {
	case iterations < 1:
		return ErrUnsupported
	case iterations > (MaxRounds-*k.Rounds)/blocks:
		return ErrTooCostly
	}
	*k.Rounds += iterations * blocks
	return checkApproved(h)
}

// checkApproved refuses a hash that would panic. Each legacy cipher of PKCS#12's
// own derives its key with one.
func checkApproved(h hash.Hash) error {
	if fips.Enforced() && h.Size() == sha1.Size {
		return fips.ErrForbidden
	}
	return nil
}

// pbkdf2 derives size bytes, unless the parameters name another length.
func (k Key) pbkdf2(algorithm certfields.Algorithm, size int) ([]byte, error) {
	const minSize, maxSize = 16, 64
	var parameters cryptobyte.String
	var salt []byte
	var iterations int
	whole := cryptobyte.String(algorithm.Parameters)
	if string(algorithm.OID) != oidPBKDF2 || !whole.ReadASN1(&parameters, asn1.SEQUENCE) ||
		!parameters.ReadASN1Bytes(&salt, asn1.OCTET_STRING) || !parameters.ReadASN1Integer(&iterations) ||
		parameters.PeekASN1Tag(asn1.INTEGER) && !parameters.ReadASN1Integer(&size) {
		return nil, ErrUnsupported
	}
	newHash := sha1.New
	if !parameters.Empty() {
		var function certfields.Algorithm
		certfields.ReadAlgorithm(&parameters, &function)
		newHash = hashOf(function.OID)
	}
	if newHash == nil || size < minSize || size > maxSize {
		return nil, ErrUnsupported
	}
	if err := k.charge(iterations, size, newHash()); err != nil {
		return nil, err
	}
	return pbkdf2.Key(newHash, k.Password, salt, iterations, size)
}

// A purpose keeps apart the keys that come from one password.
type purpose byte

const (
	forKey purpose = 1 + iota
	forIV
	forMAC
)

// derive is the function of RFC 7292, appendix B.2.
func (k Key) derive(newHash hashFunc, p purpose, salt []byte, iterations, size int) ([]byte, error) {
	h := newHash()
	if err := k.charge(iterations, size, h); err != nil {
		return nil, err
	}
	width := h.BlockSize()
	input := slices.Concat(fill(salt, width), fill(k.bmpPassword(), width))
	var key, digest []byte
	for len(key) < size {
		h.Reset()
		h.Write(bytes.Repeat([]byte{byte(p)}, width))
		h.Write(input)
		digest = h.Sum(digest[:0])
		for range iterations - 1 {
			h.Reset()
			h.Write(digest)
			digest = h.Sum(digest[:0])
		}
		key = append(key, digest...)

		// Each block of the input grows by the digest and 1, as a big-endian number.
		addend := fill(digest, width)
		for block := range slices.Chunk(input, width) {
			carry := 1
			for i := width - 1; i >= 0; i-- {
				carry += int(block[i]) + int(addend[i])
				block[i], carry = byte(carry), carry>>8
			}
		}
	}
	return key[:size], nil
}

// fill repeats data up to a multiple of width.
func fill(data []byte, width int) []byte {
	filled := make([]byte, (len(data)+width-1)/width*width)
	for i := range filled {
		filled[i] = data[i%len(data)]
	}
	return filled
}

func (k Key) bmpPassword() []byte {
	if k.Absent {
		return nil
	}
	var encoded []byte
	for _, unit := range utf16.Encode([]rune(k.Password + "\x00")) {
		encoded = binary.BigEndian.AppendUint16(encoded, unit)
	}
	return encoded
}
