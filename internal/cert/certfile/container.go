package certfile

import (
	"bytes"

	"golang.org/x/crypto/cryptobyte"
	"golang.org/x/crypto/cryptobyte/asn1"

	"github.com/trustbundle/installer/internal/cert/ber"
	"github.com/trustbundle/installer/internal/cert/certfields"
)

// Object identifiers, as the content of their DER.
const (
	oidPKCS7      = "\x2a\x86\x48\x86\xf7\x0d\x01\x07"
	oidSignedData = oidPKCS7 + "\x02"
	oidServerAuth = "\x2b\x06\x01\x05\x05\x07\x03\x01"
	oidAnyPurpose = "\x55\x1d\x25\x00"
)

// looksLikeDER tells a SEQUENCE from text that starts with the digit 0, which
// is the same byte.
func looksLikeDER(data []byte) bool {
	if len(data) < 3 || data[0] != byte(asn1.SEQUENCE) {
		return false
	}
	if length := data[1]; length >= 0x80 {
		return length <= 0x84
	}
	return data[1] != 0 && (data[2] == 0x02 || data[2] == 0x06 || len(data) > 4 && data[2] == 0x30 && data[4] < '\t')
}

// containsDER reports whether data holds the start of a name attribute, which
// every certificate has and no text does.
func containsDER(data []byte) bool { return bytes.Contains(data, []byte("\x06\x03\x55\x04")) }

// decodeBinary reads DER certificates, PKCS#7 and PKCS#12, one after the other.
func (d *Decoder) decodeBinary(data []byte) ([]Entry, *Error) {
	var entries []Entry
	for len(data) > 0 {
		if len(entries) > 0 && !looksLikeDER(data) {
			return nil, &Error{
				Reason: "other data follows the DER certificate",
				Fix:    "convert each file to PEM before joining them: openssl x509 -inform DER -in ca.der",
			}
		}
		object, rest, ok := ber.Read(data)
		if !ok {
			return nil, cutOffDER()
		}
		var err *Error
		entries, err = d.appendObject(entries, object, 0)
		if err != nil {
			return nil, err
		}
		data = bytes.TrimLeft(rest, " \t\r\n")
	}
	return entries, nil
}

func cutOffDER() *Error {
	return &Error{Reason: "certificate is cut off or damaged: its DER is shorter than it says", Fix: fixCopyAgain}
}

// appendBlock reads the content of a PEM block. The content decides what it
// is, since AD CS labels PKCS#7 as CERTIFICATE.
func (d *Decoder) appendBlock(entries []Entry, name label, der []byte, line int) ([]Entry, *Error) {
	if len(der) == 0 {
		return nil, &Error{Reason: "block is empty", Fix: fixCopyAgain}
	}
	if der[0] != byte(asn1.SEQUENCE) {
		if err := refuseByMagic(der); err != nil {
			return nil, err
		}
		return nil, &Error{Reason: "block is not a certificate: its content is not DER", Fix: fixCopyAgain}
	}
	object, rest, ok := ber.Read(der)
	if !ok {
		return nil, cutOffDER()
	}
	entries, err := d.appendObject(entries, object, line)
	if err != nil || len(rest) == 0 {
		return entries, err
	}
	if name != labelTrusted || isPKCS7(object) || isPKCS12(object) {
		// These may be trust settings under the wrong label, and ignoring them
		// could trust a CA that they reject.
		return nil, &Error{Reason: "block has extra data after the certificate", Fix: fixCopyAgain}
	}
	allowed, ok := allowsServers(rest)
	if !ok {
		return nil, &Error{Reason: "TRUSTED CERTIFICATE has damaged trust settings", Fix: fixCopyAgain}
	}
	entries[len(entries)-1].NotForServers = !allowed
	return entries, nil
}

func (d *Decoder) appendObject(entries []Entry, object ber.Element, line int) ([]Entry, *Error) {
	switch {
	case isPKCS7(object):
		return appendPKCS7(entries, object.Content, line)
	case isPKCS12(object):
		more, err := d.readPKCS12(object.Whole)
		for i := range more {
			more[i].Line = line
		}
		return append(entries, more...), err
	}
	return appendCertificate(entries, object.Whole, line)
}

func appendCertificate(entries []Entry, der []byte, line int) ([]Entry, *Error) {
	if _, err := certfields.Parse(der); err != nil {
		if named := refuseByShape(der); named != nil {
			return nil, named
		}
		return nil, &Error{Reason: "DER is not a certificate: " + err.Error(), Fix: fixCopyAgain}
	}
	return append(entries, Entry{DER: der, Line: line}), nil
}

// allowsServers reads OpenSSL's trust settings. A rejection wins, and a list
// of trusted purposes excludes every purpose that it does not name.
func allowsServers(der cryptobyte.String) (allowed, ok bool) {
	var settings, trusted, rejected cryptobyte.String
	var hasTrusted bool
	ok = der.ReadASN1(&settings, asn1.SEQUENCE) && der.Empty() &&
		settings.ReadOptionalASN1(&trusted, &hasTrusted, asn1.SEQUENCE) &&
		settings.ReadOptionalASN1(&rejected, nil, ber.Constructed(0)) &&
		settings.SkipOptionalASN1(asn1.UTF8String) && // alias
		settings.SkipOptionalASN1(asn1.OCTET_STRING) && // key id
		settings.SkipOptionalASN1(ber.Constructed(1)) && settings.Empty()
	isTrusted, trustedOK := namesServers(trusted)
	isRejected, rejectedOK := namesServers(rejected)
	return !isRejected && (isTrusted || !hasTrusted), ok && trustedOK && rejectedOK
}

func namesServers(purposes cryptobyte.String) (found, ok bool) {
	for !purposes.Empty() {
		var oid cryptobyte.String
		if !certfields.ReadOID(&purposes, &oid) {
			return false, false
		}
		found = found || string(oid) == oidServerAuth || string(oid) == oidAnyPurpose
	}
	return found, true
}
