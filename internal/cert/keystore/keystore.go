// Package keystore reads Java's keystores, JKS and PKCS#12, and adds and takes out
// trusted certificates. Every other entry keeps its bytes and its place, which no
// library that decodes and encodes a whole store can promise.
package keystore

import (
	"bytes"
	"encoding/binary"
	"errors"
	"slices"
	"unicode/utf16"

	"github.com/trustbundle/installer/internal/cert/pbe"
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

// An Item is anything that a keystore holds.
type Item struct {
	// Entry has no DER unless this is a certificate.
	Entry
	Kind Kind
	// Purposes are the identifiers of those for which Java trusts it, or nil for no limit.
	Purposes []byte

	// raw is its encoding, or nil if that is still to be made.
	raw []byte
}

// A Kind is a kind of [Item].
type Kind int

// The kinds. Java trusts only the first.
const (
	TrustedCertificate Kind = iota
	Certificate
	Key
	Other
)

func trustedIn(items []Item) (entries []Entry) {
	for _, item := range items {
		if item.Kind == TrustedCertificate {
			entries = append(entries, item.Entry)
		}
	}
	return entries
}

func withoutTrusted(items []Item, drop func(Entry) bool) []Item {
	return slices.DeleteFunc(slices.Clone(items), func(item Item) bool { return item.Kind == TrustedCertificate && drop(item.Entry) })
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

// Open reads a keystore that has the given password, no password, an empty one, or [Password].
// rounds counts the hashing that is done, which ends at [pbe.MaxRounds].
func Open(data []byte, password string, rounds *int) (Keystore, error) {
	if IsJKS(data) {
		return openJKS(data, password)
	}
	archive, err := ReadPKCS12(data)
	if err == nil {
		err = archive.Unlock(password, rounds)
	}
	if errors.Is(err, pbe.ErrPassword) {
		err = ErrPassword
	}
	return archive, err
}

// StartsAsPKCS12 reports whether data starts with a sequence, the version 3 and another sequence.
func StartsAsPKCS12(data []byte) bool {
	const sequence, longForm, afterHeader = 0x30, 0x80, "\x02\x01\x03\x30"
	if len(data) < 2 || data[0] != sequence || data[1] < longForm {
		return false
	}
	headerSize := 2 + int(data[1]-longForm)
	return len(data) > headerSize && bytes.HasPrefix(data[headerSize:], []byte(afterHeader))
}

// toUTF16 returns text as Java holds it, with the high byte first.
func toUTF16(text string) (encoded []byte) {
	for _, unit := range utf16.Encode([]rune(text)) {
		encoded = binary.BigEndian.AppendUint16(encoded, unit)
	}
	return encoded
}
