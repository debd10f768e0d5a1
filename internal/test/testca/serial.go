package testca

import (
	"bytes"
	"crypto"
	"crypto/rand"
	"crypto/sha256"
	"crypto/x509"
	"math/big"
)

// LeafWithNegativeSerial returns a leaf that Go refuses to make or parse. c must have a P-256 key.
func (c *Cert) LeafWithNegativeSerial() *Cert {
	const serial = 0x7e57ab1e
	leaf := c.Leaf(func(template *x509.Certificate) { template.SerialNumber = big.NewInt(serial) })
	signed := bytes.Clone(leaf.template.RawTBSCertificate)
	signed[bytes.Index(signed, big.NewInt(serial).Bytes())] |= 0x80
	digest := sha256.Sum256(signed)
	signature := must(c.Key.Sign(rand.Reader, digest[:], crypto.SHA256))
	ecdsaWithSHA256 := TLV(0x30, OID(1, 2, 840, 10045, 4, 3, 2))
	leaf.DER = TLV(0x30, signed, ecdsaWithSHA256, TLV(0x03, []byte{0}, signature))
	return leaf
}
