package clientfit

import (
	"crypto/rsa"
	"crypto/x509"
	"fmt"
	"slices"
)

// The OIDs of NIST's curves, as DER.
const (
	curveP256 = familyX962Prime + "\x07"
	curveP384 = familySECG + "\x22"
	curveP521 = familySECG + "\x23"
)

// The OIDs of two signature algorithms that Go has no name for.
const (
	oidSHA224WithRSA   = oidPKCS1 + "\x0e"
	oidECDSAWithSHA224 = "\x2a\x86\x48\xce\x3d\x04\x03\x01"
)

// RSAKey returns the key of a certificate, also one that is only for PSS, or nil.
func (l Link) RSAKey() *rsa.PublicKey {
	algorithm, bits := l.Key()
	if oid := string(algorithm.OID); oid != oidRSA && oid != oidPSS {
		return nil
	}
	key, _ := x509.ParsePKCS1PublicKey(bits[1:]) // A malformed key verifies nothing.
	return key
}

// curve returns the OID of an elliptic curve key's curve, or "".
func (l Link) curve() string {
	algorithm, _ := l.Key()
	if string(algorithm.OID) != oidEC {
		return ""
	}
	family, member := splitCurve(algorithm.Parameters)
	return family + string([]byte{member})
}

// The sizes of RSA keys, in bits.
const (
	// OpenSSL wants this much at the security level that Debian and Python set. So does rustls.
	leastModernRSA = 2048
	leastLegacyRSA = 1024
	mostRustlsRSA  = 8192
)

func (k *chainCheck) checkRSASize(bits int) {
	least := leastModernRSA
	if k.among(GnuTLS, Java) {
		least = leastLegacyRSA
	}
	k.refuseIf(bits < least, fmt.Sprintf("has an RSA key of %d bits, under %d", bits, least))
	k.refuseIf(k.client == Rustls && bits > mostRustlsRSA, fmt.Sprintf("has an RSA key of over %d bits", mostRustlsRSA))
}

func (k *chainCheck) checkAlgorithms() {
	if key := k.link.RSAKey(); key != nil {
		k.checkRSASize(key.N.BitLen())
	}

	curve := k.link.curve()
	isOnRareCurve := curve != "" && !slices.Contains([]string{curveP256, curveP384, curveP521}, curve)
	k.refuseIf(k.among(Rustls, Java) && isOnRareCurve, "has a key on another curve than P-256, P-384 and P-521")

	algorithm, _ := k.link.Key()
	isOfRareKind := !slices.Contains([]string{oidRSA, oidEC, oidEd25519}, string(algorithm.OID))
	k.refuseIf(k.client == Rustls && isOfRareKind, "has a kind of key that it lacks, such as Ed448 or RSA-PSS")

	// No client checks the signature of an anchor.
	if !k.isAnchor() && k.link.X509 != nil {
		k.checkSignatureAlgorithm(k.link.X509.SignatureAlgorithm)
	}
}

func (k *chainCheck) checkSignatureAlgorithm(algorithm x509.SignatureAlgorithm) {
	switch algorithm {
	case x509.MD2WithRSA, x509.MD5WithRSA:
		k.refuse("is signed with " + algorithm.String())
	case x509.SHA1WithRSA, x509.ECDSAWithSHA1, x509.DSAWithSHA1:
		k.refuseIf(k.client != Java, "is signed with "+algorithm.String())
	case x509.ECDSAWithSHA512:
		issuer := k.chain[k.at+1]
		k.refuseIf(k.client == Rustls && issuer.curve() != curveP521, "is signed with SHA-512 on a smaller curve than P-521")
	case x509.UnknownSignatureAlgorithm:
		k.refuseIf(k.client == Rustls, "is signed with an algorithm that it lacks")
		oid := string(k.link.OuterAlgorithm.OID)
		usesSHA224 := oid == oidSHA224WithRSA || oid == oidECDSAWithSHA224
		k.refuseIf(k.client == Java && usesSHA224, "is signed with SHA-224, which it refuses under TLS 1.3")
	}
}
