package certfile

import (
	"bytes"

	"golang.org/x/crypto/cryptobyte/asn1"
)

func isPKCS7(object element) bool {
	return len(object.content) > 2 && object.content[0] == byte(asn1.OBJECT_IDENTIFIER) &&
		bytes.HasPrefix(object.content[2:], []byte(oidPKCS7))
}

// appendPKCS7 reads the certificates of a ContentInfo (RFC 2315) that serves
// only to carry them.
func appendPKCS7(entries []Entry, contentInfo []byte, line int) ([]Entry, *Error) {
	const fixPrint = "list its certificates and keep the CAs: openssl pkcs7 -print_certs -in <file> (add -inform DER for a binary file)"
	damaged := &Error{Reason: "PKCS#7 data is damaged", Fix: fixCopyAgain}

	info := berReader{rest: contentInfo}
	if string(info.next(asn1.OBJECT_IDENTIFIER)) != oidSignedData {
		return nil, notCertificate("a PKCS#7 message", "give a certificates-only PKCS#7 file (.p7b), or PEM")
	}
	wrapper := berReader{rest: info.next(constructed(0))}
	signed := berReader{rest: wrapper.next(asn1.SEQUENCE)}
	signed.next(asn1.INTEGER)  // version
	signed.next(asn1.SET)      // digest algorithms
	signed.next(asn1.SEQUENCE) // content
	certificates := signed.optional(constructed(0))
	crls := signed.optional(constructed(1))
	signers := signed.next(asn1.SET)
	switch {
	case !info.done() || !wrapper.done() || !signed.done():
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
		certificate, rest, ok := readBER(certificates)
		if !ok {
			return nil, damaged
		}
		var err *Error
		entries, err = appendCertificate(entries, certificate.whole, line)
		if err != nil {
			return nil, err
		}
		certificates = rest
	}
	return entries, nil
}
