package kinds

// This file sees certificates in a file of any format: where one stands as DER, and where it
// stands as base64, however that is wrapped, indented or quoted. Both searches are linear.

import (
	"bytes"
	"encoding/base64"
	"iter"
	"slices"

	"github.com/trustbundle/installer/internal/cert/certfields"
	"github.com/trustbundle/installer/internal/store/truststore"
)

const (
	tagSequence = 0x30
	// A length of one or two bytes follows one of these.
	oneByteLength, twoByteLength = 0x81, 0x82

	// headSize is how much of its DER shows that a certificate starts.
	headSize = 12
	// StartSize is the most bytes that [MayHoldCertificate] needs to see of one.
	StartSize = 64
)

// sizeOfCertificate returns the size of the certificate that some DER starts with, or 0. A
// certificate is a sequence that starts with a shorter one, which starts with a version or a
// serial number.
func sizeOfCertificate(head []byte) int {
	const tagVersion, tagInteger = 0xa0, 0x02
	outerSize, rest := readSequenceHeader(head)
	innerSize, rest := readSequenceHeader(rest)
	if innerSize == 0 || innerSize >= outerSize || len(rest) == 0 || rest[0] != tagVersion && rest[0] != tagInteger {
		return 0
	}
	return outerSize
}

// readSequenceHeader returns the whole size of a sequence, and the data after its header.
func readSequenceHeader(data []byte) (size int, rest []byte) {
	switch {
	case len(data) < 4 || data[0] != tagSequence || data[1] > twoByteLength:
		return 0, nil
	case data[1] == twoByteLength:
		return 4 + int(data[2])<<8 + int(data[3]), data[4:]
	case data[1] == oneByteLength:
		return 3 + int(data[2]), data[3:]
	}
	return 2 + int(data[1]), data[2:]
}

// A finding is what looks like a certificate. Its DER is nil if the data ends before it does.
type finding struct{ der []byte }

// findingsAsDER looks for the length's first byte, since that is rarer than the tag before it.
func findingsAsDER(data []byte) iter.Seq[finding] {
	return func(yield func(finding) bool) {
		for _, lengthByte := range []byte{twoByteLength, oneByteLength} {
			for at := 1; at < len(data); at++ {
				skipped := bytes.IndexByte(data[at:], lengthByte)
				if skipped < 0 {
					break
				}
				at += skipped
				start := data[at-1:]
				size := sizeOfCertificate(start)
				if size == 0 {
					continue
				}
				var found finding
				if size <= len(start) && isCertificate(start[:size]) {
					found.der, at = start[:size], at+size-1
				}
				if !yield(found) {
					return
				}
			}
		}
	}
}

func isCertificate(der []byte) bool {
	_, err := certfields.Parse(der)
	return err == nil
}

func findingsAsBase64(data []byte) iter.Seq[finding] {
	return func(yield func(finding) bool) {
		for rest := data; ; {
			at := bytes.Index(rest, []byte("MI")) // Each certificate starts so.
			if at < 0 {
				return
			}
			head, _ := decodeWrapped(rest[at:min(len(rest), at+StartSize)], headSize)
			size := sizeOfCertificate(head)
			if size == 0 {
				rest = rest[at+1:]
				continue
			}
			der, used := decodeWrapped(rest[at:], size)
			rest = rest[at+used:]
			if !yield(finding{der}) {
				return
			}
		}
	}
}

// decodeWrapped decodes size bytes of base64, and says how much of the text it has used. It
// passes over white space, and over the escapes for that in a quoted string.
func decodeWrapped(text []byte, size int) (data []byte, used int) {
	needed := base64.RawStdEncoding.EncodedLen(size)
	var digits []byte
	for ; used < len(text) && len(digits) < needed; used++ {
		c := text[used]
		isEscape := c == '\\' && used+1 < len(text)
		switch {
		case c >= 'A' && c <= 'Z', c >= 'a' && c <= 'z', c >= '0' && c <= '9', c == '+', c == '/':
			digits = append(digits, c)
		case isEscape && (text[used+1] == 'n' || text[used+1] == 'r' || text[used+1] == 't'):
			used++
		case !isEscape && c != ' ' && c != '\n' && c != '\r' && c != '\t':
			return nil, used
		}
	}
	data, err := base64.RawStdEncoding.AppendDecode(nil, digits)
	if err != nil || len(data) != size {
		return nil, used
	}
	return data, used
}

func certificatesAmong(findings iter.Seq[finding]) (certificates []Certificate) {
	copies := counter{}
	for found := range findings {
		if found.der != nil {
			certificates = append(certificates, copies.next(found.der, truststore.Unmarked))
		}
		if len(certificates) > maxCertificates {
			break
		}
	}
	return certificates
}

func certificatesInBinary(data []byte) []Certificate { return certificatesAmong(findingsAsDER(data)) }

// MayHoldCertificate reports whether a certificate seems to start in a part of a file.
func MayHoldCertificate(part []byte) bool {
	for range findingsAsBase64(part) {
		return true
	}
	for range findingsAsDER(part) {
		return true
	}
	return false
}

// CertificatesInAnyFormat returns the ones that show in a file. It sees into nothing that is
// compressed or encrypted.
func CertificatesInAnyFormat(data []byte) []Certificate {
	return slices.Concat(certificatesAmong(findingsAsBase64(data)), certificatesInBinary(data))
}

// An UnknownFile shows certificates, but is in no format that can be edited.
type UnknownFile struct{}

// Read implements [Format].
func (UnknownFile) Read(files Files, store string) (Content, error) {
	data, err := files.Read(store)
	return Content{Certificates: inFile(CertificatesInAnyFormat(data), "", bySomeoneElse)}, err
}

// Edit implements [Format].
func (UnknownFile) Edit(_ Files, _ string, edit Edit) ([]Write, error) {
	if edit.IsEmpty() {
		return nil, nil
	}
	return nil, errNotPEM
}
