package kinds

// This file has the stores in binary formats that never gain a CA.

import (
	"encoding/binary"
	"errors"
	"slices"

	"github.com/trustbundle/installer/internal/store/truststore"
)

var errNSS = errors.New("it is an NSS database, which only certutil changes")

// An NSSDatabase is where Firefox, Chromium and some older programs keep a user's CAs.
type NSSDatabase struct{}

// Read implements [Format].
func (NSSDatabase) Read(files Files, store string) (Content, error) {
	data, _ := files.Read(store) // We have never written one, so it need not be read to be ruled out.
	return Content{Certificates: inFile(certificatesInBinary(data), "", bySomeoneElse)}, errNSS
}

// Edit implements [Format].
func (NSSDatabase) Edit(Files, string, Edit) ([]Write, error) { return nil, errNSS }

// A FirmwareList is a row of UEFI signature lists, which p11-kit writes with one certificate each.
type FirmwareList struct{}

// Read implements [Format].
func (FirmwareList) Read(files Files, store string) (Content, error) {
	data, err := files.Read(store)
	return Content{Certificates: certificatesInBinary(data)}, err
}

// Edit implements [Format].
func (FirmwareList) Edit(files Files, store string, edit Edit) ([]Write, error) {
	const sizeOffset, headerSize = 16, 28
	if edit.IsEmpty() {
		return nil, nil
	}
	rest, err := files.Read(store)
	if err != nil {
		return nil, err
	}
	var kept []byte
	copies := counter{}
	for len(rest) >= headerSize {
		size := int(binary.LittleEndian.Uint32(rest[sizeOffset:]))
		if size < headerSize || size > len(rest) {
			break
		}
		inList := certificatesInBinary(rest[:size])
		if len(inList) != 1 || !edit.Unwanted[copies.next(inList[0].DER, truststore.Unmarked).Copy] {
			kept = append(kept, rest[:size]...)
		}
		rest = rest[size:]
	}
	return []Write{putFile(store, slices.Concat(kept, rest))}, nil
}
