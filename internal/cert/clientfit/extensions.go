package clientfit

import (
	"slices"

	"golang.org/x/crypto/cryptobyte"

	"github.com/trustbundle/installer/internal/cert/certfields"
)

// The extensions that certfields has no name for.
const (
	oidKeyUsagePeriod    = "\x55\x1d\x10"
	oidPolicies          = "\x55\x1d\x20"
	oidPolicyMappings    = "\x55\x1d\x21"
	oidPolicyConstraints = "\x55\x1d\x24"
	oidFreshestCRL       = "\x55\x1d\x2e"
	oidInhibitAnyPolicy  = "\x55\x1d\x36"
	oidAuthorityAccess   = "\x2b\x06\x01\x05\x05\x07\x01\x01"
	oidSubjectAccess     = "\x2b\x06\x01\x05\x05\x07\x01\x0b"
	oidNetscapeType      = "\x60\x86\x48\x01\x86\xf8\x42\x01\x01"
)

// extensionName returns RFC 5280's name for an extension, or its identifier.
func extensionName(oid []byte) string {
	for _, known := range [...]struct{ oid, name string }{
		{certfields.OIDSubjectKeyID, "subjectKeyIdentifier"},
		{certfields.OIDKeyUsage, "keyUsage"},
		{certfields.OIDSubjectAltName, "subjectAltName"},
		{certfields.OIDIssuerAltName, "issuerAltName"},
		{certfields.OIDBasicConstraints, "basicConstraints"},
		{certfields.OIDNameConstraints, "nameConstraints"},
		{certfields.OIDCRLPoints, "cRLDistributionPoints"},
		{certfields.OIDAuthorityKeyID, "authorityKeyIdentifier"},
		{certfields.OIDExtendedKeyUsage, "extKeyUsage"},
		{oidKeyUsagePeriod, "privateKeyUsagePeriod"},
		{oidPolicies, "certificatePolicies"},
		{oidPolicyMappings, "policyMappings"},
		{oidPolicyConstraints, "policyConstraints"},
		{oidFreshestCRL, "freshestCRL"},
		{oidInhibitAnyPolicy, "inhibitAnyPolicy"},
		{oidAuthorityAccess, "authorityInfoAccess"},
		{oidSubjectAccess, "subjectInfoAccess"},
	} {
		if known.oid == string(oid) {
			return known.name
		}
	}
	return certfields.OIDString(oid)
}

func anyExtension(cryptobyte.String) bool { return true }

// repeatsExtension reports whether two extensions are of one type that counts.
func repeatsExtension(f certfields.Fields, counts func(oid cryptobyte.String) bool) bool {
	types := make([]string, 0, 8)
	for e := range f.Extensions() {
		if counts(e.OID) {
			types = append(types, string(e.OID))
		}
	}
	slices.Sort(types)
	return len(slices.Compact(types)) < len(types)
}
