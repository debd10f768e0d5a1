// Package keystore adds trusted certificates to a Java keystore, JKS or PKCS#12,
// and takes them out again. Every other entry keeps its bytes and its place, which
// no library that decodes and encodes a whole store can promise.
package keystore

import (
	"bytes"
	"encoding/binary"
	"errors"
	"unicode/utf16"
)

// Password is the one that Java's tools put on every trust store. It guards nothing.
const Password = "changeit"

// The ways in which a keystore cannot be opened.
var (
	ErrPassword = errors.New("the keystore has an unknown password, or is damaged")
	ErrFormat   = errors.New("it is no JKS or PKCS#12 keystore, or is damaged")
)

// An Entry is a trusted certificate in a keystore.
type Entry struct {
	// Alias is in ASCII, if the entry is to be added.
	Alias string
	DER   []byte
}

// A Keystore is one that is being edited.
type Keystore interface {
	// Entries returns its trusted certificates, and none of its keys.
	Entries() []Entry
	// Remove takes out the trusted certificates for which drop is true.
	Remove(drop func(Entry) bool)
	// Add puts trusted certificates after all that it has.
	Add(entries ...Entry)
	// Encode returns its bytes, under the password that it had.
	Encode() ([]byte, error)
}

// Open reads a keystore that has no password, an empty one, or [Password].
func Open(data []byte) (Keystore, error) {
	if bytes.HasPrefix(data, []byte(jksMagic)) {
		return openJKS(data)
	}
	return openPKCS12(data)
}

// toUTF16 returns text as Java holds it, with the high byte first.
func toUTF16(text string) (encoded []byte) {
	for _, unit := range utf16.Encode([]rune(text)) {
		encoded = binary.BigEndian.AppendUint16(encoded, unit)
	}
	return encoded
}
