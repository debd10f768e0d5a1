package fips

import (
	"crypto/x509"
	"strings"
)

// CheckSignature checks a certificate's signature with the key of signer. One that the
// setting forbids gives [x509.ErrUnsupportedAlgorithm], since it may well be right.
func CheckSignature(c, signer *x509.Certificate) error {
	usesSHA1 := c.SignatureAlgorithm == x509.SHA1WithRSA || c.SignatureAlgorithm == x509.ECDSAWithSHA1 ||
		c.SignatureAlgorithm == x509.DSAWithSHA1
	if usesSHA1 && Enforced() {
		return x509.ErrUnsupportedAlgorithm
	}
	err := signer.CheckSignature(c.SignatureAlgorithm, c.RawTBSCertificate, c.Signature)
	// Go has no error value for a key that it forbids, such as RSA under 2048 bits.
	if err != nil && strings.Contains(err.Error(), "FIPS 140-only") {
		return x509.ErrUnsupportedAlgorithm
	}
	return err
}
