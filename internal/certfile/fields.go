package certfile

import (
	"errors"
	"time"

	"golang.org/x/crypto/cryptobyte"
	"golang.org/x/crypto/cryptobyte/asn1"
)

// Fields are the parts of a certificate that this module looks at. The slices
// point into the certificate's DER.
type Fields struct {
	Version             int
	Issuer, Subject     Name
	NotBefore, NotAfter time.Time
	PublicKey           []byte // the whole SubjectPublicKeyInfo
	extensions          cryptobyte.String
}

// ValidAt reports whether t is within the validity period.
func (f Fields) ValidAt(t time.Time) bool { return !t.Before(f.NotBefore) && !t.After(f.NotAfter) }

// ParseFields checks that der is one certificate that OpenSSL can load, since
// OpenSSL refuses a whole file over one that it cannot. Unlike crypto/x509 it
// accepts the legacy roots that real stores ship, and it allocates nothing.
func ParseFields(der []byte) (Fields, error) {
	var f Fields
	var certificate, tbs, validity cryptobyte.String
	input := cryptobyte.String(der)
	var part string
	switch {
	case !input.ReadASN1(&certificate, asn1.SEQUENCE) || !input.Empty() || !certificate.ReadASN1(&tbs, asn1.SEQUENCE):
		part = "outer structure"
	case !readVersion(&tbs, &f.Version):
		part = "version"
	case !skipInteger(&tbs):
		part = "serial number"
	case !skipAlgorithm(&tbs) || !skipAlgorithm(&certificate):
		part = "signature algorithm"
	case !readName(&tbs, &f.Issuer, nil):
		part = "issuer name"
	case !tbs.ReadASN1(&validity, asn1.SEQUENCE) || !readTime(&validity, &f.NotBefore) ||
		!readTime(&validity, &f.NotAfter) || !validity.Empty():
		part = "validity period"
	case !readName(&tbs, &f.Subject, f.Issuer):
		part = "subject name"
	case !readPublicKey(&tbs, &f.PublicKey):
		part = "public key"
	case !skipUniqueID(&tbs, 1) || !skipUniqueID(&tbs, 2):
		part = "unique identifier"
	case !readExtensions(&tbs, &f.extensions) || !tbs.Empty():
		part = "extension list"
	case !skipBits(&certificate, asn1.BIT_STRING) || !certificate.Empty():
		part = "signature"
	default:
		return f, nil
	}
	return Fields{}, errors.New("its " + part + " is malformed")
}

func readVersion(s *cryptobyte.String, version *int) bool {
	var wrapper, value cryptobyte.String
	*version = 1
	if !s.PeekASN1Tag(constructed(0)) {
		return true
	}
	if !s.ReadASN1(&wrapper, constructed(0)) || !wrapper.ReadASN1(&value, asn1.INTEGER) || !wrapper.Empty() || len(value) != 1 {
		return false
	}
	*version += int(value[0])
	return *version <= 3
}

func skipInteger(s *cryptobyte.String) bool {
	var n cryptobyte.String
	if !s.ReadASN1(&n, asn1.INTEGER) || len(n) == 0 {
		return false
	}
	padded := len(n) > 1 && (n[0] == 0 && n[1] < 0x80 || n[0] == 0xff && n[1] >= 0x80)
	return !padded
}

func readOID(s, oid *cryptobyte.String) bool {
	if !s.ReadASN1(oid, asn1.OBJECT_IDENTIFIER) || len(*oid) == 0 {
		return false
	}
	atArcStart := true
	for _, b := range *oid {
		if atArcStart && b == 0x80 {
			return false
		}
		atArcStart = b < 0x80
	}
	return atArcStart
}

func skipAlgorithm(s *cryptobyte.String) bool {
	var algorithm, oid, parameters cryptobyte.String
	if !s.ReadASN1(&algorithm, asn1.SEQUENCE) || !readOID(&algorithm, &oid) {
		return false
	}
	ok := true
	switch {
	case algorithm.PeekASN1Tag(asn1.NULL):
		ok = algorithm.ReadASN1(&parameters, asn1.NULL) && parameters.Empty()
	case algorithm.PeekASN1Tag(asn1.OBJECT_IDENTIFIER):
		ok = readOID(&algorithm, &parameters)
	case algorithm.PeekASN1Tag(asn1.SEQUENCE):
		ok = algorithm.SkipASN1(asn1.SEQUENCE)
	}
	return ok && algorithm.Empty()
}

func skipBits(s *cryptobyte.String, tag asn1.Tag) bool {
	var bits cryptobyte.String
	return s.ReadASN1(&bits, tag) && validBits(bits)
}

func validBits(bits []byte) bool {
	return len(bits) > 0 && bits[0] <= 7 && (len(bits) > 1 || bits[0] == 0)
}

func skipUniqueID(s *cryptobyte.String, n asn1.Tag) bool {
	return !s.PeekASN1Tag(n.ContextSpecific()) || skipBits(s, n.ContextSpecific())
}

func readPublicKey(s *cryptobyte.String, whole *[]byte) bool {
	var info cryptobyte.String
	before := *s
	if !s.ReadASN1(&info, asn1.SEQUENCE) {
		return false
	}
	*whole = before[:len(before)-len(*s)]
	return skipAlgorithm(&info) && skipBits(&info, asn1.BIT_STRING) && info.Empty()
}

// readTime takes the forms that old certificates use besides RFC 5280's: no
// seconds, fractions of one, and offsets from UTC.
func readTime(s *cryptobyte.String, t *time.Time) bool {
	var text cryptobyte.String
	var tag asn1.Tag
	if !s.ReadAnyASN1(&text, &tag) || len(text) == 0 {
		return false
	}
	var buf [32]byte
	full := buf[:0]
	switch {
	case tag == asn1.UTCTime && text[0] >= '5':
		full = append(full, "19"...)
	case tag == asn1.UTCTime:
		full = append(full, "20"...)
	case tag != asn1.GeneralizedTime:
		return false
	}
	full = append(full, text...)
	if d := full; len(d) == len("20060102150405Z") && d[14] == 'Z' {
		// Respelled, it takes the time package's fast path, which allocates nothing.
		rfc3339 := [...]byte{d[0], d[1], d[2], d[3], '-', d[4], d[5], '-', d[6], d[7], 'T', d[8], d[9], ':', d[10], d[11], ':', d[12], d[13], 'Z'}
		return t.UnmarshalText(rfc3339[:]) == nil
	}
	for _, layout := range [...]string{"20060102150405Z0700", "200601021504Z0700"} {
		if parsed, err := time.Parse(layout, string(full)); err == nil {
			*t = parsed.UTC()
			return true
		}
	}
	return false
}
