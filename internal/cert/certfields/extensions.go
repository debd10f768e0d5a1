package certfields

import (
	"bytes"
	"iter"

	"golang.org/x/crypto/cryptobyte"
	"golang.org/x/crypto/cryptobyte/asn1"
)

// The types of extension that this module looks into, as the content of their DER.
const (
	OIDSubjectKeyID     = "\x55\x1d\x0e"
	OIDKeyUsage         = "\x55\x1d\x0f"
	OIDSubjectAltName   = "\x55\x1d\x11"
	OIDIssuerAltName    = "\x55\x1d\x12"
	OIDBasicConstraints = "\x55\x1d\x13"
	OIDNameConstraints  = "\x55\x1d\x1e"
	OIDCRLPoints        = "\x55\x1d\x1f"
	OIDAuthorityKeyID   = "\x55\x1d\x23"
	OIDExtendedKeyUsage = "\x55\x1d\x25"
)

// An Extension is one extension of a certificate. Its value is not checked.
type Extension struct {
	OID, Value cryptobyte.String
	Critical   bool
	// LooseFlag is set if Critical is written as a BOOLEAN that is not DER.
	LooseFlag bool
}

// Extensions yields the extensions in their order.
func (f Fields) Extensions() iter.Seq[Extension] {
	return func(yield func(Extension) bool) {
		var e Extension
		for rest := f.extensions; readExtension(&rest, &e); {
			if !yield(e) {
				return
			}
		}
	}
}

func (f *Fields) readExtensions(s *cryptobyte.String) bool {
	f.HasExtensions = s.PeekASN1Tag(constructed(3))
	if !f.HasExtensions {
		return true
	}
	var wrapper cryptobyte.String
	if !s.ReadASN1(&wrapper, constructed(3)) || !wrapper.ReadASN1(&f.extensions, asn1.SEQUENCE) || !wrapper.Empty() {
		return false
	}
	var e Extension
	for rest := f.extensions; !rest.Empty(); {
		if !readExtension(&rest, &e) {
			return false
		}
	}
	return true
}

func readExtension(s *cryptobyte.String, e *Extension) bool {
	var body cryptobyte.String
	var flag byte
	ok := s.ReadASN1(&body, asn1.SEQUENCE) && ReadOID(&body, &e.OID) && readFlag(&body, &flag) &&
		body.ReadASN1(&e.Value, asn1.OCTET_STRING) && body.Empty()
	e.Critical, e.LooseFlag = flag != 0, flag != 0 && flag != 0xff
	return ok
}

// readFlag reads the byte of a BOOLEAN that may be absent. OpenSSL takes any but
// zero for true.
func readFlag(s *cryptobyte.String, flag *byte) bool {
	if !s.PeekASN1Tag(asn1.BOOLEAN) {
		return true
	}
	var value cryptobyte.String
	return s.ReadASN1(&value, asn1.BOOLEAN) && len(value) == 1 && value.ReadUint8(flag)
}

// A Profile is what a certificate's extensions say about its place in a chain.
type Profile struct {
	// CA is whether clients let it sign certificates.
	CA bool
	// SelfIssued is whether it names itself as its issuer, by name and key id.
	SelfIssued bool

	HasKeyUsage, CriticalConstraints bool
	KeyID, AuthorityKeyID            []byte
}

// Profile reads the extensions. One that is malformed says nothing.
func (f Fields) Profile() Profile {
	const keyCertSign = 0x04
	var p Profile
	maySign := true
	for e := range f.Extensions() {
		var body cryptobyte.String
		switch string(e.OID) {
		case OIDBasicConstraints:
			var isCA byte
			wellFormed := e.Value.ReadASN1(&body, asn1.SEQUENCE) && readFlag(&body, &isCA)
			p.CA, p.CriticalConstraints = isCA != 0, wellFormed && e.Critical
		case OIDKeyUsage:
			p.HasKeyUsage = true
			maySign = e.Value.ReadASN1(&body, asn1.BIT_STRING) && len(body) > 1 && body[1]&keyCertSign != 0
		case OIDSubjectKeyID:
			e.Value.ReadASN1Bytes(&p.KeyID, asn1.OCTET_STRING)
		case OIDAuthorityKeyID:
			if e.Value.ReadASN1(&body, asn1.SEQUENCE) && body.PeekASN1Tag(asn1.Tag(0).ContextSpecific()) {
				body.ReadASN1Bytes(&p.AuthorityKeyID, asn1.Tag(0).ContextSpecific())
			}
		}
	}
	p.SelfIssued = f.Subject.Equal(f.Issuer) &&
		(len(p.KeyID) == 0 || len(p.AuthorityKeyID) == 0 || bytes.Equal(p.KeyID, p.AuthorityKeyID))
	// Version 1 has no extensions, and clients take such a root for a CA.
	p.CA = p.CA && maySign || f.Version == 1 && p.SelfIssued
	return p
}
