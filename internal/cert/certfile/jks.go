package certfile

import (
	"bytes"
	"crypto/sha1"

	"golang.org/x/crypto/cryptobyte"

	"github.com/trustbundle/installer/internal/cert/keystore"
)

func isJKS(data []byte) bool {
	const jks, jceks = "\xfe\xed\xfe\xed", "\xce\xce\xce\xce"
	return bytes.HasPrefix(data, []byte(jks)) || bytes.HasPrefix(data, []byte(jceks))
}

// failsChecksum needs a password, since a JKS that has another one looks the same as a damaged one.
func (d *Decoder) failsChecksum(jks []byte) bool {
	return d.Password != "" && !keystore.FitsJKS(jks, d.Password) && !keystore.FitsJKS(jks, keystore.Password)
}

// readJKS reads a Java keystore. As in Java, that needs no password, which
// guards only the checksum at the end; a pin does that job better.
func readJKS(data cryptobyte.String) ([]Entry, *Error) {
	const (
		privateKeyEntry, certificateEntry, secretKeyEntry = 1, 2, 3
		magicSize, dateSize                               = 4, 8
	)
	damaged := &Error{Reason: "Java keystore (JKS) is damaged or cut off", Fix: "copy it again from its source, as a binary file"}
	var version, count uint32
	if !data.Skip(magicSize) || !data.ReadUint32(&version) || version != 1 && version != 2 || !data.ReadUint32(&count) {
		return nil, damaged
	}
	var entries []Entry
	for range count {
		var tag, size uint32
		var alias, format cryptobyte.String
		var der []byte
		if !data.ReadUint32(&tag) || !data.ReadUint16LengthPrefixed(&alias) || !data.Skip(dateSize) {
			return nil, damaged
		}
		if tag == privateKeyEntry || tag == secretKeyEntry {
			return nil, keyInKeystore(
				"Java keystore (JKS)",
				"export the one that you trust: keytool -exportcert -rfc -alias ALIAS -keystore <file> -file ca.pem",
			)
		}
		if tag != certificateEntry || version == 2 && !data.ReadUint16LengthPrefixed(&format) ||
			!data.ReadUint32(&size) || !data.ReadBytes(&der, int(size)) {
			return nil, damaged
		}
		var err *Error
		entries, err = appendCertificate(entries, der, 0)
		if err != nil {
			return nil, err
		}
	}
	switch {
	case len(data) != sha1.Size:
		return nil, damaged
	case len(entries) == 0:
		return nil, emptyKeystore()
	}
	return entries, nil
}
