package keystore

import (
	"bytes"
	"crypto/sha1"
	"encoding/binary"
	"slices"

	"golang.org/x/crypto/cryptobyte"

	"github.com/trustbundle/installer/internal/cert/fips"
)

const (
	jksMagic   = "\xfe\xed\xfe\xed"
	jceksMagic = "\xce\xce\xce\xce"
	// jksVersion is the one that Java has written since 1.2.
	jksVersion = 2

	tagKey         = 1
	tagCertificate = 2
	tagSecretKey   = 3
	dateSize       = 8
)

// A JKS is a keystore in Java's own format.
type JKS struct {
	version  uint32
	password string
	items    []Item
}

// NewJKS returns an empty keystore with the usual password.
func NewJKS() Keystore { return &JKS{version: jksVersion, password: Password} }

// IsJKS reports whether data starts as JKS does, or its variant JCEKS.
func IsJKS(data []byte) bool {
	return bytes.HasPrefix(data, []byte(jksMagic)) || bytes.HasPrefix(data, []byte(jceksMagic))
}

// ReadJKS needs no password, and does not check the checksum. Along with [ErrFormat] it
// returns the items up to the fault.
func ReadJKS(data cryptobyte.String) (*JKS, error) {
	store := new(JKS)
	var count uint32
	hasHeader := data.Skip(len(jksMagic)) && data.ReadUint32(&store.version) && data.ReadUint32(&count)
	if !hasHeader || store.version != 1 && store.version != jksVersion {
		return store, ErrFormat
	}
	for range count {
		if !store.readItem(&data) {
			return store, ErrFormat
		}
	}
	if len(data) != sha1.Size {
		return store, ErrFormat
	}
	return store, nil
}

func (s *JKS) readItem(data *cryptobyte.String) (ok bool) {
	start := *data
	var tag uint32
	var alias cryptobyte.String
	if !data.ReadUint32(&tag) || !data.ReadUint16LengthPrefixed(&alias) || !data.Skip(dateSize) {
		return false
	}
	item := Item{Entry: Entry{Alias: string(alias)}}
	switch {
	case tag == tagKey:
		item.Kind, ok = Key, s.skipKey(data)
	case tag == tagSecretKey:
		item.Kind = Key // It is a Java object, whose end only Java can find.
	case tag == tagCertificate && s.readCertificate(data, &item.DER):
		item.Kind, ok = TrustedCertificate, true
	default:
		return false
	}
	item.raw = start[:len(start)-len(*data)]
	s.items = append(s.items, item)
	return ok
}

func (s *JKS) readCertificate(data *cryptobyte.String, der *[]byte) bool {
	var format cryptobyte.String
	var size uint32
	if s.version == jksVersion && !data.ReadUint16LengthPrefixed(&format) {
		return false
	}
	return data.ReadUint32(&size) && data.ReadBytes(der, int(size))
}

func (s *JKS) skipKey(data *cryptobyte.String) bool {
	var keySize, chainLength uint32
	if !data.ReadUint32(&keySize) || !data.Skip(int(keySize)) || !data.ReadUint32(&chainLength) {
		return false
	}
	for range chainLength {
		if !s.readCertificate(data, new([]byte)) {
			return false
		}
	}
	return true
}

// openJKS refuses the forms that [JKS.Encode] does not write.
func openJKS(data []byte, password string) (Keystore, error) {
	store, err := ReadJKS(data)
	if err != nil || store.version != jksVersion || !bytes.HasPrefix(data, []byte(jksMagic)) {
		return nil, ErrFormat
	}
	for _, store.password = range []string{Password, password, ""} {
		if FitsJKS(data, store.password) {
			return store, nil
		}
	}
	return nil, ErrPassword
}

// FitsJKS reports whether the checksum at the end of a JKS file is right for a password.
func FitsJKS(data []byte, password string) bool {
	if len(data) < sha1.Size {
		return false
	}
	body, stored := data[:len(data)-sha1.Size], data[len(data)-sha1.Size:]
	sum, err := fips.SHA1(append(checksumPrefix(password), body...))
	return err == nil && bytes.Equal(sum[:], stored)
}

// checksumPrefix returns what Java hashes before a keystore's bytes.
func checksumPrefix(password string) []byte { return append(toUTF16(password), "Mighty Aphrodite"...) }

// Items returns all that it holds.
func (s *JKS) Items() []Item { return s.items }

// Entries implements [Keystore].
func (s *JKS) Entries() []Entry { return trustedIn(s.items) }

// Remove implements [Keystore].
func (s *JKS) Remove(drop func(Entry) bool) { s.items = withoutTrusted(s.items, drop) }

// Add implements [Keystore].
func (s *JKS) Add(entries ...Entry) {
	for _, e := range entries {
		s.items = append(s.items, Item{Entry: e})
	}
}

// Encode implements [Keystore].
func (s *JKS) Encode() ([]byte, error) {
	const roomForFields = 64
	prefix := checksumPrefix(s.password)
	size := len(prefix) + roomForFields
	for _, e := range s.items {
		size += max(len(e.raw), len(e.Alias)+len(e.DER)+roomForFields)
	}

	data := append(slices.Grow(prefix, size), jksMagic...)
	data = binary.BigEndian.AppendUint32(data, jksVersion)
	data = binary.BigEndian.AppendUint32(data, uint32(len(s.items)))
	for _, e := range s.items {
		data = appendJKSItem(data, e)
	}
	sum, err := fips.SHA1(data)
	return append(data[len(prefix):], sum[:]...), err
}

// appendJKSItem gives a new entry the date 1970, so that the same entries give the same bytes.
func appendJKSItem(data []byte, e Item) []byte {
	if e.raw != nil {
		return append(data, e.raw...)
	}
	const format = "X.509"
	data = binary.BigEndian.AppendUint32(data, tagCertificate)
	data = append(binary.BigEndian.AppendUint16(data, uint16(len(e.Alias))), e.Alias...)
	data = append(data, make([]byte, dateSize)...)
	data = append(binary.BigEndian.AppendUint16(data, uint16(len(format))), format...)
	return append(binary.BigEndian.AppendUint32(data, uint32(len(e.DER))), e.DER...)
}
