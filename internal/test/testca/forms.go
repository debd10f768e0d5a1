package testca

import (
	"bytes"
	"crypto"
	"crypto/rand"
	"crypto/sha256"
	"crypto/x509"
	"encoding/asn1"
	"encoding/binary"
	"math/big"
	"slices"
	"time"
	"unicode/utf16"

	"golang.org/x/crypto/cryptobyte"
	tags "golang.org/x/crypto/cryptobyte/asn1"
)

// TLV returns one DER element.
func TLV(tag byte, content ...[]byte) []byte {
	var b cryptobyte.Builder
	b.AddASN1(tags.Tag(tag), func(b *cryptobyte.Builder) { b.AddBytes(slices.Concat(content...)) })
	return b.BytesOrPanic()
}

// OID returns an encoded object identifier.
func OID(arcs ...int) []byte { return must(asn1.Marshal(asn1.ObjectIdentifier(arcs))) }

// Members splits a DER element into those that it is made of.
func Members(der []byte) (members [][]byte) {
	var outer asn1.RawValue
	must(asn1.Unmarshal(der, &outer))
	for rest := outer.Bytes; len(rest) > 0; {
		var member asn1.RawValue
		rest = must(asn1.Unmarshal(rest, &member))
		members = append(members, member.FullBytes)
	}
	return members
}

// Edit returns a root with the members of its TBSCertificate changed, signed
// again. It makes what crypto/x509 refuses to.
func (c *Cert) Edit(edit func(tbs [][]byte) [][]byte) *Cert {
	parts := Members(c.DER)
	tbs := TLV(0x30, edit(Members(parts[0]))...)
	digest := sha256.Sum256(tbs)
	signature := must(c.Key.Sign(rand.Reader, digest[:], crypto.SHA256))
	return &Cert{DER: TLV(0x30, tbs, parts[1], TLV(0x03, []byte{0}, signature)), Key: c.Key, template: c.template}
}

// NegativeSerial returns the root with a serial number that Go refuses.
func (c *Cert) NegativeSerial() *Cert {
	return c.Edit(func(tbs [][]byte) [][]byte {
		tbs[1] = TLV(0x02, []byte{0xee, 0x2b})
		return tbs
	})
}

// Named returns the root with these RDNs as its subject and issuer.
func (c *Cert) Named(rdns ...[]byte) *Cert {
	return c.Edit(func(tbs [][]byte) [][]byte {
		tbs[3], tbs[5] = TLV(0x30, rdns...), TLV(0x30, rdns...)
		return tbs
	})
}

// CN returns an RDN with a common name of the given string type.
func CN(tag byte, value string) []byte {
	return TLV(0x31, TLV(0x30, OID(2, 5, 4, 3), TLV(tag, []byte(value))))
}

// Without returns the root without the extension 2.5.29.arc.
func (c *Cert) Without(arc int) *Cert {
	return c.Edit(func(tbs [][]byte) [][]byte {
		extensions := slices.DeleteFunc(Members(Members(tbs[7])[0]), func(e []byte) bool {
			return bytes.Equal(Members(e)[0], OID(2, 5, 29, arc))
		})
		tbs[7] = TLV(0xa3, TLV(0x30, extensions...))
		return tbs
	})
}

// PKCS7 returns a certificates-only PKCS#7 file in DER.
func PKCS7(certs ...*Cert) []byte {
	var ders [][]byte
	for _, c := range certs {
		ders = append(ders, c.DER)
	}
	content := TLV(0x30, OID(1, 2, 840, 113549, 1, 7, 1))
	signed := TLV(0x30, TLV(0x02, []byte{1}), TLV(0x31), content, TLV(0xa0, ders...), TLV(0x31))
	return TLV(0x30, OID(1, 2, 840, 113549, 1, 7, 2), TLV(0xa0, signed))
}

// ServerAuth returns the purpose of TLS servers, for [Cert.Trusted].
func ServerAuth() []byte { return OID(1, 3, 6, 1, 5, 5, 7, 3, 1) }

// Email returns the purpose of S/MIME, for [Cert.Trusted].
func Email() []byte { return OID(1, 3, 6, 1, 5, 5, 7, 3, 4) }

// Trusted returns a TRUSTED CERTIFICATE block. A nil list is left out.
func (c *Cert) Trusted(trust, reject []byte) string {
	if trust != nil {
		trust = TLV(0x30, trust)
	}
	if reject != nil {
		reject = TLV(0xa0, reject)
	}
	return Block("TRUSTED CERTIFICATE", slices.Concat(c.DER, TLV(0x30, trust, reject, TLV(0x0c, []byte("alias")))))
}

// CSR returns a certificate request for c's key, in DER.
func (c *Cert) CSR() []byte {
	return must(x509.CreateCertificateRequest(rand.Reader, &x509.CertificateRequest{Subject: c.template.Subject}, c.Key))
}

// CRL returns an empty revocation list from c, in DER.
func (c *Cert) CRL() []byte {
	list := &x509.RevocationList{Number: big.NewInt(1), ThisUpdate: time.Now(), NextUpdate: time.Now().Add(Day)}
	return must(x509.CreateRevocationList(rand.Reader, list, c.template, c.Key))
}

// UTF16 encodes text, with a byte order mark only if text starts with one.
func UTF16(order binary.AppendByteOrder, text string) string {
	var out []byte
	for _, unit := range utf16.Encode([]rune(text)) {
		out = order.AppendUint16(out, unit)
	}
	return string(out)
}
