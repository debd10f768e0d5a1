package certfile

import (
	"bytes"
	"strings"
)

// A label is the name in a PEM marker, without its white space: a line that
// was folded or flattened may have lost it or gained some.
type label string

const (
	labelCertificate label = "CERTIFICATE"
	labelTrusted     label = "TRUSTEDCERTIFICATE"
)

// readLabel reads the marker that text starts with. It returns the label and
// the marker's length, which is 0 if there is no whole marker.
func readLabel(text []byte, marker string) (label, int) {
	const maxLabel = 80
	rest, ok := bytes.CutPrefix(text, []byte(marker))
	if !ok {
		return "", 0
	}
	raw, _, ok := bytes.Cut(rest[:min(len(rest), maxLabel)], []byte(dashes))
	if !ok {
		return "", 0
	}
	n := len(marker) + len(raw) + len(dashes)
	if string(raw) == " CERTIFICATE" {
		return labelCertificate, n
	}
	return label(appendWithoutSpace(nil, raw)), n
}

// refuse returns nil for the labels that certificates come under, the legacy
// ones of RFC 7468 included, and otherwise says what the block is.
func (l label) refuse() *Error {
	switch l {
	case labelCertificate, labelTrusted, "X509CERTIFICATE", "X.509CERTIFICATE",
		"PKCS7", "CMS", "CERTIFICATECHAIN", "PKCS#7SIGNEDDATA", "PKCS12":
		return nil
	}
	has := func(word string) bool { return strings.Contains(string(l), word) }
	switch {
	case has("PRIVATEKEY"):
		return privateKey()
	case has("REQUEST"):
		return certificateRequest()
	case has("CRL"):
		return revocationList()
	case has("PUBLICKEY"):
		return publicKey()
	case has("PARAMETERS"):
		return notCertificate("key parameters, which come with a private key", fixKeepCertificates)
	default:
		return notCertificate("a PEM block of another kind", fixKeepCertificates)
	}
}
