package probe

import (
	"bytes"
	"crypto/x509"

	"golang.org/x/crypto/cryptobyte"
	"golang.org/x/crypto/cryptobyte/asn1"
)

// ParseSent parses a server's certificate. Unlike crypto/x509 it takes a negative
// serial number, as every other client does.
func ParseSent(der []byte) (*x509.Certificate, error) {
	c, refusal := x509.ParseCertificate(der)
	if refusal == nil {
		return c, nil
	}
	mended := bytes.Clone(der)
	var whole, signed, serial cryptobyte.String
	input := cryptobyte.String(mended)
	hasSerial := input.ReadASN1(&whole, asn1.SEQUENCE) && whole.ReadASN1(&signed, asn1.SEQUENCE) &&
		signed.SkipOptionalASN1(asn1.Tag(0).Constructed().ContextSpecific()) && signed.ReadASN1(&serial, asn1.INTEGER)
	if !hasSerial || len(serial) == 0 {
		return nil, refusal
	}
	serial[0] = 1
	c, err := x509.ParseCertificate(mended)
	if err != nil {
		return nil, refusal
	}
	copy(mended, der) // The raw fields of c point into it, and the signature is over the original.
	return c, nil
}
