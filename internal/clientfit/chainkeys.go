package clientfit

import (
	"crypto/rsa"
	"crypto/x509"
	"fmt"
	"slices"
)

const (
	curveP256 = familyX962Prime + "\x07"
	curveP384 = familySECG + "\x22"
	curveP521 = familySECG + "\x23"
)

// RSAKey returns the key of a certificate, also one that is only for PSS, or nil.
func (l Link) RSAKey() *rsa.PublicKey {
	algorithm, bits := l.Key()
	if oid := string(algorithm.OID); oid != oidRSA && oid != oidPSS {
		return nil
	}
	key, _ := x509.ParsePKCS1PublicKey(bits[1:]) // a malformed key verifies nothing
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

func (k *chainCheck) checkAlgorithms() {
	if key := k.link.RSAKey(); key != nil {
		least := 2048 // for OpenSSL, at the security level that Debian and Python set
		if k.among(GnuTLS, Java) {
			least = 1024
		}
		k.refuseIf(key.N.BitLen() < least, fmt.Sprintf("has an RSA key of %d bits, under %d", key.N.BitLen(), least))
		k.refuseIf(k.client == Rustls && key.N.BitLen() > 8192, "has an RSA key of over 8192 bits")
	}
	algorithm, _ := k.link.Key()
	curve := k.link.curve()
	k.refuseIf(k.among(Rustls, Java) && curve != "" && !slices.Contains([]string{curveP256, curveP384, curveP521}, curve), "has a key on another curve than P-256, P-384 and P-521")
	k.refuseIf(k.client == Rustls && !slices.Contains([]string{oidRSA, oidEC, oidEd25519}, string(algorithm.OID)), "has a kind of key that it lacks, such as Ed448 or RSA-PSS")
	if !k.isAnchor() && k.link.X509 != nil {
		k.checkSignatureAlgorithm(k.link.X509.SignatureAlgorithm)
	}
}

func (k *chainCheck) checkSignatureAlgorithm(algorithm x509.SignatureAlgorithm) {
	switch algorithm {
	case x509.MD2WithRSA, x509.MD5WithRSA:
		k.refuseIf(true, "is signed with "+algorithm.String())
	case x509.SHA1WithRSA, x509.ECDSAWithSHA1, x509.DSAWithSHA1:
		k.refuseIf(k.client != Java, "is signed with "+algorithm.String())
	case x509.ECDSAWithSHA512:
		k.refuseIf(k.client == Rustls && k.chain[k.at+1].curve() != curveP521, "is signed with SHA-512 on a smaller curve than P-521")
	case x509.UnknownSignatureAlgorithm:
		k.refuseIf(k.client == Rustls, "is signed with an algorithm that it lacks")
	}
}
