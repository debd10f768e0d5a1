package clientfit

import (
	"bytes"

	"golang.org/x/crypto/cryptobyte"
	"golang.org/x/crypto/cryptobyte/asn1"

	"github.com/trustbundle/installer/internal/cert/certfields"
)

func rustlsLoadFaults(f certfields.Fields) Faults {
	const maxSize = 4 + 0xfffe // a header, and the longest content that it reads
	var faults Faults
	faults.addIf(len(f.Raw) > maxSize, "it is larger than 64 KiB")
	faults.addIf(f.HasUniqueID, "it has a unique identifier")
	faults.addIf(f.Signature[0] != 0, "its signature is not a whole number of bytes")
	if f.Version < 3 {
		faults.addIf(f.Version == 2, "it is of version 2")
		faults.addIf(f.Version == 1 && f.HasVersionField, "it spells out version 1")
		faults.addIf(f.HasExtensions, earlyExtensions)
		return faults
	}
	inner, outer := f.InnerAlgorithm, f.OuterAlgorithm
	algorithmsAgree := bytes.Equal(inner.OID, outer.OID) && bytes.Equal(inner.Parameters, outer.Parameters)
	faults.addIf(!algorithmsAgree, differingAlgorithms)

	faults.addIf(repeatsExtension(f, rustlsKnows), repeatedExtension)
	for e := range f.Extensions() {
		faults.addIf(e.LooseFlag, "it marks an extension critical with a BOOLEAN that is not DER")
		switch {
		case !rustlsKnows(e.OID):
			if e.Critical {
				faults.add("it has a critical extension that rustls does not know, " + extensionName(e.OID))
			}
		case string(e.OID) != certfields.OIDKeyUsage && !matches(e.Value, element(asn1.SEQUENCE)):
			faults.add("its extension " + extensionName(e.OID) + " is malformed")
		}
	}
	return faults
}

func rustlsKnows(oid cryptobyte.String) bool {
	switch string(oid) {
	case certfields.OIDKeyUsage, certfields.OIDSubjectAltName, certfields.OIDBasicConstraints,
		certfields.OIDNameConstraints, certfields.OIDCRLPoints, certfields.OIDExtendedKeyUsage:
		return true
	}
	return false
}
