package clientfit

import (
	"bytes"

	"golang.org/x/crypto/cryptobyte"
	"golang.org/x/crypto/cryptobyte/asn1"

	"github.com/trustbundle/installer/internal/cert/certfields"
)

func gnutlsLoadFaults(f certfields.Fields) Faults {
	const hugeArc = "it has an object identifier with an arc of more than 64 bits"
	var faults Faults
	faults.addIf(
		!isPlainTime(f.RawNotBefore) || !isPlainTime(f.RawNotAfter),
		"a date of it has an offset or a fraction of a second",
	)
	faults.addIf(f.Version < 3 && f.HasExtensions, earlyExtensions)
	faults.addIf(f.Version == 1 && f.HasUniqueID, earlyUniqueID)
	faults.addIf(!sameAlgorithm(f.InnerAlgorithm, f.OuterAlgorithm), differingAlgorithms)
	faults.addIf(repeatsExtension(f, anyExtension), repeatedExtension)

	key, _ := f.Key()
	faults.addIf(hasHugeArc(key.OID) || hasHugeArc(f.OuterAlgorithm.OID), hugeArc)
	for _, name := range [...]certfields.Name{f.Subject, f.Issuer} {
		for oid := range name.Types() {
			faults.addIf(hasHugeArc(oid), hugeArc)
		}
	}
	for e := range f.Extensions() {
		faults.addIf(hasHugeArc(e.OID), hugeArc)
		faults.addIf(isOverlong(e.OID), "it has an extension with an identifier of 128 characters or more")
		isNames := string(e.OID) == certfields.OIDSubjectAltName || string(e.OID) == certfields.OIDIssuerAltName
		if isNames && !matches(e.Value, within(asn1.SEQUENCE, repeated(gnutlsName))) {
			faults.add("its " + extensionName(e.OID) + " has a name that GnuTLS cannot read, such as an X.400 address or an empty one")
		}
	}
	return faults
}

// isPlainTime reports whether a time is digits and a "Z".
func isPlainTime(text []byte) bool { return !bytes.ContainsAny(text, ".,+-") }

func hasHugeArc(oid []byte) bool {
	var arc uint64
	for _, b := range oid {
		if arc>>(64-7) != 0 {
			return true
		}
		arc = arc<<7 | uint64(b&0x7f)
		if b < 0x80 {
			arc = 0
		}
	}
	return false
}

// isOverlong reports whether the dotted form overflows GnuTLS's buffer for it.
func isOverlong(oid []byte) bool {
	const buffer, mostPerByte = 128, 4
	return len(oid)*mostPerByte >= buffer && len(certfields.OIDString(oid)) >= buffer
}

func gnutlsName(s *cryptobyte.String) bool {
	var name, oid cryptobyte.String
	var tag asn1.Tag
	if !s.ReadAnyASN1(&name, &tag) {
		return false
	}
	switch tag {
	case nameEmail, nameDNS, nameURI, nameIP:
		return len(name) > 0
	case nameOther:
		return certfields.ReadOID(&name, &oid) && !hasHugeArc(oid) && matches(name, within(constructed(0), anyElement))
	case nameDirectory:
		return matches(name, distinguishedName)
	case nameRegisteredID:
		return isOID(name) && !hasHugeArc(name)
	}
	return false
}
