package certfile

import (
	"bytes"

	"golang.org/x/crypto/cryptobyte/asn1"

	"github.com/trustbundle/installer/internal/cert/ber"
)

func isPKCS7(object ber.Element) bool {
	return len(object.Content) > 2 && object.Content[0] == byte(asn1.OBJECT_IDENTIFIER) &&
		bytes.HasPrefix(object.Content[2:], []byte(oidPKCS7))
}

// appendPKCS7 reads the certificates of a ContentInfo (RFC 2315) that serves
// only to carry them.
func appendPKCS7(entries []Entry, contentInfo []byte, line int) ([]Entry, *Error) {
	const fixPrint = "list its certificates and keep the CAs: openssl pkcs7 -print_certs -in <file> (add -inform DER for a binary file)"
	damaged := &Error{Reason: "PKCS#7 data is damaged", Fix: fixCopyAgain}

	info := ber.Reader{Rest: contentInfo}
	if string(info.Next(asn1.OBJECT_IDENTIFIER)) != oidSignedData {
		return nil, notCertificate("a PKCS#7 message", "give a certificates-only PKCS#7 file (.p7b), or PEM")
	}
	wrapper := ber.Reader{Rest: info.Next(ber.Constructed(0))}
	signed := ber.Reader{Rest: wrapper.Next(asn1.SEQUENCE)}
	signed.Next(asn1.INTEGER)  // version
	signed.Next(asn1.SET)      // digest algorithms
	signed.Next(asn1.SEQUENCE) // content
	certificates := signed.Optional(ber.Constructed(0))
	crls := signed.Optional(ber.Constructed(1))
	signers := signed.Next(asn1.SET)
	switch {
	case !info.Done() || !wrapper.Done() || !signed.Done():
		return nil, damaged
	case len(crls) > 0:
		return nil, &Error{
			Reason: "PKCS#7 data holds a certificate revocation list (CRL), which a bundle cannot carry",
			Fix:    fixPrint,
		}
	case len(signers) > 0:
		// Its certificates are the sender's, not a choice of what to trust.
		return nil, notCertificate("a signed PKCS#7 message", fixPrint)
	case len(certificates) == 0:
		return nil, &Error{Reason: "PKCS#7 data holds no certificate", Fix: "export it again with the CA's certificate in it"}
	}
	for len(certificates) > 0 {
		certificate, rest, ok := ber.Read(certificates)
		if !ok {
			return nil, damaged
		}
		var err *Error
		entries, err = appendCertificate(entries, certificate.Whole, line)
		if err != nil {
			return nil, err
		}
		certificates = rest
	}
	return entries, nil
}
