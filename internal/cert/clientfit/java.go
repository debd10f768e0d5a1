package clientfit

import (
	"time"

	"golang.org/x/crypto/cryptobyte"
	"golang.org/x/crypto/cryptobyte/asn1"

	"github.com/trustbundle/installer/internal/cert/certfields"
)

func javaLoadFaults(f certfields.Fields) Faults {
	const maxOID = 4096
	var faults Faults
	faults.addIf(len(f.Issuer) == 0 || len(f.Subject) == 0, "its subject or issuer is empty")
	faults.addIf(repeatsExtension(f, anyExtension), repeatedExtension)
	faults.addIf(f.Version < 3 && f.HasExtensions, earlyExtensions)
	faults.addIf(f.Version == 1 && f.HasUniqueID, earlyUniqueID)
	faults.addIf(!sameAlgorithm(f.InnerAlgorithm, f.OuterAlgorithm), differingAlgorithms)
	faults.addIf(!javaReadsParameters(f.OuterAlgorithm), "its signature algorithm has parameters that Java lacks")
	faults.addIf(!javaReadsTime(f.RawNotBefore) || !javaReadsTime(f.RawNotAfter), "a date of it is in a form that Java cannot read")
	if reason := javaKeyFault(f.Key()); reason != "" {
		faults.add(reason)
	}
	for e := range f.Extensions() {
		faults.addIf(len(e.OID) > maxOID, "it has an extension with an overlong identifier")
		// Java sets aside an extension that it cannot parse, unless it is critical.
		if e.Critical && !javaReadsExtension(e) {
			faults.add("its critical extension " + extensionName(e.OID) + " has a name or a value that Java cannot parse")
		}
	}
	return faults
}

// javaReadsTime takes what certfields has read, but for an offset of a day.
func javaReadsTime(text []byte) bool {
	const offset = len("+hhmm")
	sign, hours := text[len(text)-offset], string(text[len(text)-offset+1:][:2])
	return sign != '+' && sign != '-' || hours < "24" && text[len(text)-2] < '6'
}

func javaReadsExtension(e certfields.Extension) bool {
	switch string(e.OID) {
	case certfields.OIDBasicConstraints:
		isFlag := func(content []byte) bool { return len(content) == 1 }
		return matches(
			e.Value,
			within(asn1.SEQUENCE, optional(asn1.BOOLEAN, rest(isFlag)), optional(asn1.INTEGER, rest(isSmallInteger))),
		)
	case certfields.OIDKeyUsage, oidNetscapeType:
		return matches(e.Value, within(asn1.BIT_STRING, rest(isBits)))
	}
	grammar := javaGrammar(string(e.OID))
	return grammar == nil || matches(e.Value, grammar)
}

// javaGrammar returns what Java demands of the extensions that are rarely
// critical, or nil for one that it does not parse.
func javaGrammar(oid string) rule {
	const sequence = asn1.SEQUENCE
	number := rest(isSmallInteger)
	anything := rest(func([]byte) bool { return true })
	switch oid {
	case certfields.OIDSubjectKeyID:
		return element(asn1.OCTET_STRING)
	case certfields.OIDAuthorityKeyID:
		serial := rest(func(content []byte) bool { return len(content) > 0 })
		return within(
			sequence,
			optional(primitive(0), anything),
			optional(constructed(1), javaName, repeated(javaName)),
			optional(primitive(2), serial),
		)
	case certfields.OIDSubjectAltName, certfields.OIDIssuerAltName:
		return listOf(sequence, javaName)
	case certfields.OIDNameConstraints:
		subtrees := repeated(within(sequence, javaConstraint, optional(primitive(0), number), optional(primitive(1), number)))
		return within(sequence, optional(constructed(0), subtrees), optional(constructed(1), subtrees))
	case certfields.OIDExtendedKeyUsage:
		return within(sequence, repeated(anyOID))
	case certfields.OIDCRLPoints, oidFreshestCRL:
		return within(sequence, repeated(javaDistributionPoint))
	case oidAuthorityAccess, oidSubjectAccess:
		return within(sequence, repeated(within(sequence, anyOID, javaName)))
	case oidPolicies:
		qualifier := within(sequence, anyOID, anyElement)
		return within(sequence, repeated(within(sequence, anyOID, optional(sequence, qualifier, repeated(qualifier)))))
	case oidPolicyMappings:
		return within(sequence, repeated(within(sequence, anyOID, anyOID)))
	case oidPolicyConstraints:
		return within(sequence, optional(primitive(0), number), optional(primitive(1), number))
	case oidInhibitAnyPolicy:
		return within(asn1.INTEGER, rest(func(content []byte) bool { return isSmallInteger(content) && content[0] < 0x80 }))
	case oidKeyUsagePeriod:
		date := rest(isGeneralizedTime)
		return within(sequence, optional(primitive(0), date), optional(primitive(1), date))
	case "\x55\x1d\x14", "\x55\x1d\x15", "\x55\x1d\x1b", "\x55\x1d\x1c", "\x55\x1d\x1d":
		// These belong in a CRL, and have no well-formed use in a certificate.
		return func(*cryptobyte.String) bool { return false }
	}
	return nil
}

func isGeneralizedTime(text []byte) bool {
	_, err := time.Parse("20060102150405Z", string(text))
	return err == nil
}

func javaDistributionPoint(s *cryptobyte.String) bool {
	var point cryptobyte.String
	if !s.ReadASN1(&point, asn1.SEQUENCE) {
		return false
	}
	place := func(s *cryptobyte.String) bool {
		if s.PeekASN1Tag(constructed(1)) { // relative to the issuer's name
			return listOf(constructed(1), within(asn1.SEQUENCE, anyOID, anyElement))(s)
		}
		return listOf(constructed(0), javaName)(s)
	}
	hasPlace := point.PeekASN1Tag(constructed(0))
	if !optional(constructed(0), place)(&point) || !optional(primitive(1), rest(isBits))(&point) {
		return false
	}
	return hasPlace && point.Empty() || matches(point, listOf(constructed(2), javaName))
}
