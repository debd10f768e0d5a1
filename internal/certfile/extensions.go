package certfile

import (
	"bytes"

	"golang.org/x/crypto/cryptobyte"
	"golang.org/x/crypto/cryptobyte/asn1"
)

const (
	oidSubjectKeyID     = "\x55\x1d\x0e"
	oidKeyUsage         = "\x55\x1d\x0f"
	oidBasicConstraints = "\x55\x1d\x13"
	oidAuthorityKeyID   = "\x55\x1d\x23"
)

type extension struct {
	oid, value cryptobyte.String
	critical   bool
}

func readExtensions(s, list *cryptobyte.String) bool {
	if !s.PeekASN1Tag(constructed(3)) {
		return true
	}
	var wrapper cryptobyte.String
	if !s.ReadASN1(&wrapper, constructed(3)) || !wrapper.ReadASN1(list, asn1.SEQUENCE) || !wrapper.Empty() {
		return false
	}
	var e extension
	for rest := *list; !rest.Empty(); {
		if !readExtension(&rest, &e) {
			return false
		}
	}
	return true
}

func readExtension(s *cryptobyte.String, e *extension) bool {
	var body cryptobyte.String
	return s.ReadASN1(&body, asn1.SEQUENCE) && readOID(&body, &e.oid) && readFlag(&body, &e.critical) &&
		body.ReadASN1(&e.value, asn1.OCTET_STRING) && body.Empty()
}

// readFlag reads a BOOLEAN that defaults to false. Like OpenSSL, it takes any
// byte but zero for true.
func readFlag(s *cryptobyte.String, flag *bool) bool {
	var value cryptobyte.String
	var present bool
	ok := s.ReadOptionalASN1(&value, &present, asn1.BOOLEAN) && (!present || len(value) == 1)
	*flag = ok && present && value[0] != 0
	return ok
}

// RepeatsExtension reports whether two extensions are of one type.
func (f Fields) RepeatsExtension() bool {
	seen := map[string]bool{}
	var e extension
	for rest := f.extensions; readExtension(&rest, &e); seen[string(e.oid)] = true {
		if seen[string(e.oid)] {
			return true
		}
	}
	return false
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
	var e extension
	for rest := f.extensions; readExtension(&rest, &e); {
		var body cryptobyte.String
		switch string(e.oid) {
		case oidBasicConstraints:
			p.CriticalConstraints = e.value.ReadASN1(&body, asn1.SEQUENCE) && readFlag(&body, &p.CA) && e.critical
		case oidKeyUsage:
			p.HasKeyUsage = true
			maySign = e.value.ReadASN1(&body, asn1.BIT_STRING) && len(body) > 1 && body[1]&keyCertSign != 0
		case oidSubjectKeyID:
			e.value.ReadASN1Bytes(&p.KeyID, asn1.OCTET_STRING)
		case oidAuthorityKeyID:
			if e.value.ReadASN1(&body, asn1.SEQUENCE) && body.PeekASN1Tag(asn1.Tag(0).ContextSpecific()) {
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
