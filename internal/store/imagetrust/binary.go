package imagetrust

// This file has the stores that we never add to, and how to see the certificates in them.

import (
	"bytes"
	"encoding/binary"
	"errors"
	"slices"

	"golang.org/x/crypto/cryptobyte"
	"golang.org/x/crypto/cryptobyte/asn1"

	"github.com/trustbundle/installer/internal/cert/certfields"
)

// entriesInBinary finds the certificates that stand as DER in data of any format.
func entriesInBinary(data []byte) (entries []entry) {
	const longSequence = "\x30\x82"
	for at := bytes.Index(data, []byte(longSequence)); at >= 0; at = bytes.Index(data, []byte(longSequence)) {
		var der cryptobyte.String
		rest := cryptobyte.String(data[at:])
		data = data[at+len(longSequence):]
		if !rest.ReadASN1Element(&der, asn1.SEQUENCE) {
			continue
		}
		if _, err := certfields.Parse(der); err == nil {
			entries, data = append(entries, entryOf(der, false)), rest
		}
	}
	return entries
}

var errNSS = errors.New("it is an NSS database, which only certutil changes")

// An nssDatabase is where Firefox, Chromium and some older programs keep a user's CAs.
type nssDatabase struct{}

func (nssDatabase) read(t *tree, p *place) ([]entry, error) {
	data, _ := t.read(p.path) // We have never written one, so it need not be read to be ruled out.
	return entriesInBinary(data), errNSS
}

func (nssDatabase) update(*tree, change) error { return errNSS }

// A firmwareList is a row of UEFI signature lists, which p11-kit writes with one certificate each.
type firmwareList struct{}

func (firmwareList) read(t *tree, p *place) ([]entry, error) {
	data, err := t.read(p.path)
	return entriesInBinary(data), err
}

func (firmwareList) update(t *tree, c change) error {
	const sizeOffset, headerSize = 16, 28
	if !c.isNeeded() {
		return nil
	}
	rest, err := t.read(c.path)
	if err != nil {
		return err
	}
	var kept []byte
	for len(rest) >= headerSize {
		size := int(binary.LittleEndian.Uint32(rest[sizeOffset:]))
		if size < headerSize || size > len(rest) {
			break
		}
		if entries := entriesInBinary(rest[:size]); len(entries) != 1 || !c.drops(entries[0]) {
			kept = append(kept, rest[:size]...)
		}
		rest = rest[size:]
	}
	return t.write(c.path, slices.Concat(kept, rest))
}
