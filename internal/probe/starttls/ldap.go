package starttls

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
)

// The tags of LDAP's messages, from RFC 4511.
const (
	tagInteger          = 0x02
	tagEnumerated       = 0x0a
	tagSequence         = 0x30
	tagExtendedRequest  = 0x77
	tagExtendedResponse = 0x78
	tagRequestName      = 0x80
)

func startLDAP(r *bufio.Reader, w io.Writer) error {
	const startTLS = "1.3.6.1.4.1.1466.20037"
	element := func(tag byte, content string) string { return string([]byte{tag, byte(len(content))}) + content }
	request := element(tagSequence, element(tagInteger, "\x01")+element(tagExtendedRequest, element(tagRequestName, startTLS)))
	if _, err := io.WriteString(w, request); err != nil {
		return err
	}

	message, err := readElement(r, tagSequence)
	if err != nil {
		return err
	}
	if _, err := readElement(message, tagInteger); err != nil {
		return err
	}
	response, err := readElement(message, tagExtendedResponse)
	if err != nil {
		return err
	}
	result, err := readElement(response, tagEnumerated)
	if err != nil {
		return err
	}
	if code, err := result.ReadByte(); err != nil || code != 0 {
		return fmt.Errorf("it refused with LDAP's result code %d", code)
	}
	return nil
}

type byteReader interface {
	io.Reader
	io.ByteReader
}

// readElement returns the content of one in BER. Active Directory writes lengths in a long
// form that a reader of DER refuses.
func readElement(r byteReader, tag byte) (*bytes.Buffer, error) {
	const longForm, mostLengthBytes = 0x80, 4
	var header [2]byte
	if _, err := io.ReadFull(r, header[:]); err != nil {
		return nil, err
	}
	if header[0] != tag || header[1] > longForm+mostLengthBytes {
		return nil, unexpected(header[:])
	}
	size := int64(header[1])
	if size >= longForm {
		size = 0
		for range header[1] - longForm {
			next, err := r.ReadByte()
			if err != nil {
				return nil, err
			}
			size = size<<8 | int64(next)
		}
	}
	content := new(bytes.Buffer)
	_, err := io.CopyN(content, r, size)
	return content, err
}
