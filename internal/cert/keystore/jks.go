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
	jksMagic = "\xfe\xed\xfe\xed"
	// jksVersion is the one that Java has written since 1.2.
	jksVersion = 2

	tagKey         = 1
	tagCertificate = 2
	dateSize       = 8
)

type jks struct {
	password string
	entries  []jksEntry
}

type jksEntry struct {
	// Entry has no DER if this is a key.
	Entry
	// raw is nil for an entry that was added.
	raw []byte
}

// NewJKS returns an empty keystore with the usual password.
func NewJKS() Keystore { return &jks{password: Password} }

func openJKS(data []byte) (Keystore, error) {
	s := cryptobyte.String(data)
	var version, count uint32
	if !s.Skip(len(jksMagic)) || !s.ReadUint32(&version) || version != jksVersion || !s.ReadUint32(&count) {
		return nil, ErrFormat
	}
	store := new(jks)
	for range count {
		entry, ok := readJKSEntry(&s)
		if !ok {
			return nil, ErrFormat
		}
		store.entries = append(store.entries, entry)
	}
	for _, store.password = range []string{Password, ""} {
		if FitsJKS(data, store.password) {
			return store, nil
		}
	}
	return nil, ErrPassword
}

func readJKSEntry(s *cryptobyte.String) (entry jksEntry, ok bool) {
	start := *s
	var tag uint32
	var alias cryptobyte.String
	if !s.ReadUint32(&tag) || !s.ReadUint16LengthPrefixed(&alias) || !s.Skip(dateSize) {
		return entry, false
	}
	switch tag {
	case tagCertificate:
		ok = readJKSCertificate(s, &entry.DER)
	case tagKey:
		ok = skipJKSKey(s)
	}
	entry.Alias, entry.raw = string(alias), start[:len(start)-len(*s)]
	return entry, ok
}

func readJKSCertificate(s *cryptobyte.String, der *[]byte) bool {
	var format cryptobyte.String
	var size uint32
	return s.ReadUint16LengthPrefixed(&format) && s.ReadUint32(&size) && s.ReadBytes(der, int(size))
}

func skipJKSKey(s *cryptobyte.String) bool {
	var keySize, chainLength uint32
	if !s.ReadUint32(&keySize) || !s.Skip(int(keySize)) || !s.ReadUint32(&chainLength) {
		return false
	}
	for range chainLength {
		if !readJKSCertificate(s, new([]byte)) {
			return false
		}
	}
	return true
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

func (s *jks) Entries() (entries []Entry) {
	for _, e := range s.entries {
		if e.DER != nil {
			entries = append(entries, e.Entry)
		}
	}
	return entries
}

func (s *jks) Remove(drop func(Entry) bool) {
	s.entries = slices.DeleteFunc(s.entries, func(e jksEntry) bool { return e.DER != nil && drop(e.Entry) })
}

func (s *jks) Add(entries ...Entry) {
	for _, e := range entries {
		s.entries = append(s.entries, jksEntry{Entry: e})
	}
}

func (s *jks) Encode() ([]byte, error) {
	const roomForFields = 64
	prefix := checksumPrefix(s.password)
	size := len(prefix) + roomForFields
	for _, e := range s.entries {
		size += max(len(e.raw), len(e.Alias)+len(e.DER)+roomForFields)
	}

	data := append(slices.Grow(prefix, size), jksMagic...)
	data = binary.BigEndian.AppendUint32(data, jksVersion)
	data = binary.BigEndian.AppendUint32(data, uint32(len(s.entries)))
	for _, e := range s.entries {
		data = e.appendTo(data)
	}
	sum, err := fips.SHA1(data)
	return append(data[len(prefix):], sum[:]...), err
}

// appendTo gives a new entry the date 1970, so that the same entries give the same bytes.
func (e jksEntry) appendTo(data []byte) []byte {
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
