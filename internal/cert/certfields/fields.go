// Package certfields reads the fields and names of a certificate, as leniently
// as OpenSSL does.
package certfields

import (
	"errors"
	"time"

	"golang.org/x/crypto/cryptobyte"
	"golang.org/x/crypto/cryptobyte/asn1"
)

// Fields are the parts of a certificate that this module looks at. The slices
// point into the certificate's DER.
type Fields struct {
	Raw                 []byte // the whole certificate
	Version             int
	Issuer, Subject     Name
	NotBefore, NotAfter time.Time
	PublicKey           []byte // the whole SubjectPublicKeyInfo

	// These say how it is encoded, which decides whether some clients load it.
	HasVersionField, HasUniqueID, HasExtensions bool
	InnerAlgorithm, OuterAlgorithm              Algorithm // of the signature, which names it twice
	RawNotBefore, RawNotAfter                   []byte    // the text of the times
	Signature                                   []byte    // the content of its BIT STRING

	extensions cryptobyte.String
}

// An Algorithm is an AlgorithmIdentifier.
type Algorithm struct {
	OID        []byte // the content of its DER
	Parameters []byte // a whole DER element, or empty
}

// Key returns the algorithm of the public key, and the content of its BIT STRING.
func (f Fields) Key() (algorithm Algorithm, bits []byte) {
	var info cryptobyte.String
	whole := cryptobyte.String(f.PublicKey)
	whole.ReadASN1(&info, asn1.SEQUENCE) // Parse has checked these steps
	ReadAlgorithm(&info, &algorithm)
	info.ReadASN1Bytes(&bits, asn1.BIT_STRING)
	return algorithm, bits
}

// ValidAt reports whether t is within the validity period.
func (f Fields) ValidAt(t time.Time) bool { return !t.Before(f.NotBefore) && !t.After(f.NotAfter) }

// Parse checks that der is one certificate that OpenSSL can load, since
// OpenSSL refuses a whole file over one that it cannot. Unlike crypto/x509 it
// accepts the legacy roots that real stores ship, and it allocates nothing.
func Parse(der []byte) (Fields, error) {
	f := Fields{Raw: der}
	var certificate, tbs, validity cryptobyte.String
	input := cryptobyte.String(der)
	var part string
	switch {
	case !input.ReadASN1(&certificate, asn1.SEQUENCE) || !input.Empty() || !certificate.ReadASN1(&tbs, asn1.SEQUENCE):
		part = "outer structure"
	case !f.readVersion(&tbs):
		part = "version"
	case !skipInteger(&tbs):
		part = "serial number"
	case !ReadAlgorithm(&tbs, &f.InnerAlgorithm) || !ReadAlgorithm(&certificate, &f.OuterAlgorithm):
		part = "signature algorithm"
	case !readName(&tbs, &f.Issuer, nil):
		part = "issuer name"
	case !tbs.ReadASN1(&validity, asn1.SEQUENCE) || !readTime(&validity, &f.NotBefore, &f.RawNotBefore) ||
		!readTime(&validity, &f.NotAfter, &f.RawNotAfter) || !validity.Empty():
		part = "validity period"
	case !readName(&tbs, &f.Subject, f.Issuer):
		part = "subject name"
	case !readPublicKey(&tbs, &f.PublicKey):
		part = "public key"
	case !f.readUniqueID(&tbs, 1) || !f.readUniqueID(&tbs, 2):
		part = "unique identifier"
	case !f.readExtensions(&tbs) || !tbs.Empty():
		part = "extension list"
	case !certificate.ReadASN1Bytes(&f.Signature, asn1.BIT_STRING) || !validBits(f.Signature) || !certificate.Empty():
		part = "signature"
	default:
		return f, nil
	}
	return Fields{}, errors.New("its " + part + " is malformed")
}

func (f *Fields) readVersion(s *cryptobyte.String) bool {
	f.Version = 1
	f.HasVersionField = s.PeekASN1Tag(constructed(0))
	if !f.HasVersionField {
		return true
	}
	var wrapper, value cryptobyte.String
	if !s.ReadASN1(&wrapper, constructed(0)) || !wrapper.ReadASN1(&value, asn1.INTEGER) || !wrapper.Empty() || len(value) != 1 {
		return false
	}
	f.Version += int(value[0])
	return f.Version <= 3
}

func constructed(n asn1.Tag) asn1.Tag { return n.Constructed().ContextSpecific() }

func skipInteger(s *cryptobyte.String) bool {
	var n cryptobyte.String
	if !s.ReadASN1(&n, asn1.INTEGER) || len(n) == 0 {
		return false
	}
	padded := len(n) > 1 && (n[0] == 0 && n[1] < 0x80 || n[0] == 0xff && n[1] >= 0x80)
	return !padded
}

// ReadOID reads the content of a well-formed OBJECT IDENTIFIER.
func ReadOID(s, oid *cryptobyte.String) bool {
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

// ReadAlgorithm reads an AlgorithmIdentifier.
func ReadAlgorithm(s *cryptobyte.String, a *Algorithm) bool {
	var algorithm, oid, parameters cryptobyte.String
	if !s.ReadASN1(&algorithm, asn1.SEQUENCE) || !ReadOID(&algorithm, &oid) {
		return false
	}
	*a = Algorithm{OID: oid, Parameters: algorithm}
	ok := true
	switch {
	case algorithm.PeekASN1Tag(asn1.NULL):
		ok = algorithm.ReadASN1(&parameters, asn1.NULL) && parameters.Empty()
	case algorithm.PeekASN1Tag(asn1.OBJECT_IDENTIFIER):
		ok = ReadOID(&algorithm, &parameters)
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

func (f *Fields) readUniqueID(s *cryptobyte.String, n asn1.Tag) bool {
	if !s.PeekASN1Tag(n.ContextSpecific()) {
		return true
	}
	f.HasUniqueID = true
	return skipBits(s, n.ContextSpecific())
}

func readPublicKey(s *cryptobyte.String, whole *[]byte) bool {
	var info cryptobyte.String
	before := *s
	if !s.ReadASN1(&info, asn1.SEQUENCE) {
		return false
	}
	*whole = before[:len(before)-len(*s)]
	return ReadAlgorithm(&info, new(Algorithm)) && skipBits(&info, asn1.BIT_STRING) && info.Empty()
}

// readTime takes the forms that old certificates use besides RFC 5280's: no
// seconds, fractions of one, and offsets from UTC.
func readTime(s *cryptobyte.String, t *time.Time, raw *[]byte) bool {
	var text cryptobyte.String
	var tag asn1.Tag
	if !s.ReadAnyASN1(&text, &tag) || len(text) == 0 {
		return false
	}
	*raw = text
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
		rfc3339 := [...]byte{
			d[0], d[1], d[2], d[3], '-', d[4], d[5], '-', d[6], d[7], 'T',
			d[8], d[9], ':', d[10], d[11], ':', d[12], d[13], 'Z',
		}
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
