package clientfit

import (
	"bytes"

	"golang.org/x/crypto/cryptobyte"
	"golang.org/x/crypto/cryptobyte/asn1"

	"github.com/trustbundle/installer/internal/cert/certfields"
)

// Algorithms of keys and signatures.
const (
	oidPKCS1   = "\x2a\x86\x48\x86\xf7\x0d\x01\x01"
	oidRSA     = oidPKCS1 + "\x01"
	oidMGF1    = oidPKCS1 + "\x08"
	oidPSS     = oidPKCS1 + "\x0a"
	oidX500RSA = "\x55\x08\x01\x01"
	oidEC      = "\x2a\x86\x48\xce\x3d\x02\x01"
	oidDSA     = "\x2a\x86\x48\xce\x38\x04\x01"
	oidDH      = "\x2a\x86\x48\x86\xf7\x0d\x01\x03\x01"
	oidX942DH  = "\x2a\x86\x48\xce\x3e\x02\x01"
	oidX25519  = "\x2b\x65\x6e"
	oidX448    = "\x2b\x65\x6f"
	oidEd25519 = "\x2b\x65\x70"
	oidEd448   = "\x2b\x65\x71"
	oidSHA1    = "\x2b\x0e\x03\x02\x1a"
	// Each of these families is followed by one byte for the member.
	familyDigests   = "\x60\x86\x48\x01\x65\x03\x04\x02"
	familyX962Prime = "\x2a\x86\x48\xce\x3d\x03\x01"
	familyX962Char2 = "\x2a\x86\x48\xce\x3d\x03\x00"
	familySECG      = "\x2b\x81\x04\x00"
	familyBrainpool = "\x2b\x24\x03\x03\x02\x08\x01\x01"
)

const (
	unknownCurve = "its key is on a curve that Java does not know by name"
	malformedKey = "its key is malformed"
)

// javaKeyFault returns "" for a key that Java reads. It leaves the key of an
// algorithm that it does not know unread.
func javaKeyFault(algorithm certfields.Algorithm, bitString []byte) string {
	unusedBits, key := bitString[0], bitString[1:]
	integer := within(asn1.INTEGER, rest(func(content []byte) bool { return len(content) > 0 }))
	wellFormed := unusedBits == 0
	switch string(algorithm.OID) {
	case oidRSA, oidX500RSA, oidPSS:
		if !javaReadsParameters(algorithm) || string(algorithm.OID) != oidPSS && !hasNoParameters(algorithm) {
			return "its RSA key has parameters that Java lacks"
		}
		if wellFormed {
			return javaRSAFault(key)
		}
	case oidEC:
		size := javaCurveSize(algorithm.Parameters)
		switch {
		case size == 0:
			return unknownCurve
		case len(key) > 0 && key[0] != 4:
			return "its key is a compressed point"
		}
		wellFormed = wellFormed && len(key) == 1+2*size
	case oidDSA:
		hasGroup := matches(algorithm.Parameters, within(asn1.SEQUENCE, integer, integer, integer))
		wellFormed = wellFormed && matches(key, integer) && (hasNoParameters(algorithm) || hasGroup)
	case oidDH, oidX942DH:
		length := optional(asn1.INTEGER, rest(isSmallInteger))
		hasGroup := matches(algorithm.Parameters, within(asn1.SEQUENCE, integer, integer, length))
		wellFormed = wellFormed && matches(key, integer) && hasGroup
	case oidX25519, oidEd25519:
		wellFormed = wellFormed && len(key) == 32 && hasNoParameters(algorithm)
	case oidX448:
		wellFormed = wellFormed && len(key) == 56 && hasNoParameters(algorithm)
	case oidEd448:
		wellFormed = wellFormed && len(key) == 57 && hasNoParameters(algorithm)
	default:
		return ""
	}
	if !wellFormed {
		return malformedKey
	}
	return ""
}

func javaRSAFault(key cryptobyte.String) string {
	var numbers cryptobyte.String
	var modulus, exponent []byte
	if !key.ReadASN1(&numbers, asn1.SEQUENCE) || !key.Empty() || !numbers.ReadASN1Bytes(&modulus, asn1.INTEGER) ||
		!numbers.ReadASN1Bytes(&exponent, asn1.INTEGER) || !numbers.Empty() {
		return malformedKey
	}
	// Java reads both as unsigned, and rounds the size up to whole bytes.
	modulus, exponent = bytes.TrimLeft(modulus, "\x00"), bytes.TrimLeft(exponent, "\x00")
	switch size := 8 * len(modulus); {
	case size < 512 || size > 16384:
		return "its RSA key has under 512 or over 16,384 bits"
	case len(exponent) == 0, len(exponent) == 1 && exponent[0] < 3, size > 3072 && len(exponent) > 8,
		len(exponent) > len(modulus), len(exponent) == len(modulus) && bytes.Compare(exponent, modulus) >= 0:
		return "its RSA key has an exponent that is too small or too large"
	}
	return ""
}

// javaReadsParameters checks those of RSA-PSS, the one signature algorithm that has any.
func javaReadsParameters(a certfields.Algorithm) bool {
	if hasNoParameters(a) {
		return true
	}
	if string(a.OID) != oidPSS {
		return false
	}
	is := func(want string) rule { return rest(func(content []byte) bool { return string(content) == want }) }
	digest := within(asn1.SEQUENCE, within(asn1.OBJECT_IDENTIFIER, rest(javaKnowsDigest)), optional(asn1.NULL))
	saltLength := rest(func(content []byte) bool { return isSmallInteger(content) && content[0] < 0x80 })
	return matches(a.Parameters, within(asn1.SEQUENCE,
		optional(constructed(0), digest),
		optional(constructed(1), within(asn1.SEQUENCE, within(asn1.OBJECT_IDENTIFIER, is(oidMGF1)), digest)),
		optional(constructed(2), within(asn1.INTEGER, saltLength)),
		optional(constructed(3), within(asn1.INTEGER, is("\x01"))),
	))
}

func javaKnowsDigest(oid []byte) bool {
	const lastSHA3 = 10
	member, isSHA := bytes.CutPrefix(oid, []byte(familyDigests))
	return string(oid) == oidSHA1 || isSHA && len(member) == 1 && 1 <= member[0] && member[0] <= lastSHA3
}

func splitCurve(parameters cryptobyte.String) (family string, member byte) {
	var oid cryptobyte.String
	if !certfields.ReadOID(&parameters, &oid) {
		return "", 0
	}
	return string(oid[:len(oid)-1]), oid[len(oid)-1]
}

// javaCurveSize returns the bytes of a coordinate on a named curve that Java
// knows, or 0.
func javaCurveSize(parameters []byte) int {
	var fieldBits []int
	family, member := splitCurve(parameters)
	switch family {
	case familyX962Prime:
		fieldBits = []int{1: 192, 192, 192, 239, 239, 239, 256}
	case familyX962Char2:
		fieldBits = []int{5: 191, 191, 191, 11: 239, 239, 239, 18: 359, 20: 431}
	case familyBrainpool: // but not the twisted ones between them
		fieldBits = []int{1: 160, 3: 192, 5: 224, 7: 256, 9: 320, 11: 384, 13: 512}
	case familySECG:
		fieldBits = []int{
			1: 163, 163, 239, 113, 113, 112, 112, 160, 160, 256, 15: 163, 283, 283,
			22: 131, 131, 193, 193, 233, 233, 128, 128, 160, 192, 224, 224, 384, 521, 409, 409, 571, 571,
		}
	}
	if int(member) >= len(fieldBits) {
		return 0
	}
	return (fieldBits[member] + 7) / 8
}
