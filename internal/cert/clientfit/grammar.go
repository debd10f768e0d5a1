package clientfit

import (
	"bytes"

	"golang.org/x/crypto/cryptobyte"
	"golang.org/x/crypto/cryptobyte/asn1"

	"github.com/trustbundle/installer/internal/cert/certfields"
)

// A rule reads something from the start of DER, and reports whether it is what
// the rule describes.
type rule func(*cryptobyte.String) bool

// matches reports whether der is what the rules describe, in turn, and no more.
func matches(der cryptobyte.String, rules ...rule) bool {
	for _, r := range rules {
		if !r(&der) {
			return false
		}
	}
	return der.Empty()
}

// element is one with this tag and any content.
func element(tag asn1.Tag) rule { return func(s *cryptobyte.String) bool { return s.SkipASN1(tag) } }

// within is an element whose content matches the rules.
func within(tag asn1.Tag, rules ...rule) rule {
	return func(s *cryptobyte.String) bool {
		var content cryptobyte.String
		return s.ReadASN1(&content, tag) && matches(content, rules...)
	}
}

// optional is [within], or nothing.
func optional(tag asn1.Tag, rules ...rule) rule {
	return func(s *cryptobyte.String) bool { return !s.PeekASN1Tag(tag) || within(tag, rules...)(s) }
}

// repeated is r up to the end, which may be no times.
func repeated(r rule) rule {
	return func(s *cryptobyte.String) bool {
		for !s.Empty() {
			if !r(s) {
				return false
			}
		}
		return true
	}
}

// listOf is an element that holds r once or more.
func listOf(tag asn1.Tag, r rule) rule { return within(tag, r, repeated(r)) }

// rest is all that is left, if it passes the test.
func rest(test func([]byte) bool) rule {
	return func(s *cryptobyte.String) bool { return test(*s) && s.Skip(len(*s)) }
}

func anyElement(s *cryptobyte.String) bool {
	return s.ReadAnyASN1(new(cryptobyte.String), new(asn1.Tag))
}
func anyOID(s *cryptobyte.String) bool { return certfields.ReadOID(s, new(cryptobyte.String)) }
func distinguishedName(s *cryptobyte.String) bool {
	return certfields.ReadName(s, new(certfields.Name))
}

func isOID(content []byte) bool {
	return len(content) > 0 && content[0] != 0x80 && content[len(content)-1] < 0x80
}

// isSmallInteger reports whether content is a minimal INTEGER of up to 32 bits.
func isSmallInteger(content []byte) bool {
	padded := len(content) > 1 && (content[0] == 0 && content[1] < 0x80 || content[0] == 0xff && content[1] >= 0x80)
	return len(content) > 0 && len(content) <= 4 && !padded
}

func isBits(content []byte) bool {
	return len(content) > 0 && content[0] <= 7 && (len(content) > 1 || content[0] == 0)
}

func primitive(n asn1.Tag) asn1.Tag   { return n.ContextSpecific() }
func constructed(n asn1.Tag) asn1.Tag { return n.ContextSpecific().Constructed() }

// The kinds of GeneralName.
const (
	nameOther        asn1.Tag = 0xa0
	nameEmail        asn1.Tag = 0x81
	nameDNS          asn1.Tag = 0x82
	nameX400         asn1.Tag = 0xa3
	nameDirectory    asn1.Tag = 0xa4
	nameURI          asn1.Tag = 0x86
	nameIP           asn1.Tag = 0x87
	nameRegisteredID asn1.Tag = 0x88
)

// sameAlgorithm takes absent parameters and NULL for the same.
func sameAlgorithm(a, b certfields.Algorithm) bool {
	parametersAgree := bytes.Equal(a.Parameters, b.Parameters) || hasNoParameters(a) && hasNoParameters(b)
	return bytes.Equal(a.OID, b.OID) && parametersAgree
}

func hasNoParameters(a certfields.Algorithm) bool {
	return len(a.Parameters) == 0 || a.Parameters[0] == byte(asn1.NULL)
}
