package keystore

// A PKCS#12 file (RFC 7292) is a list of parts and a MAC of that list. Each part is
// a list of bags, in the clear or encrypted. New entries go into a part of their
// own, in the clear, so that no other part has to be written again.

import (
	"bytes"
	"errors"
	"slices"

	"golang.org/x/crypto/cryptobyte"
	"golang.org/x/crypto/cryptobyte/asn1"

	"github.com/trustbundle/installer/internal/cert/certfields"
	"github.com/trustbundle/installer/internal/cert/pbe"
)

const (
	oidData          = "\x2a\x86\x48\x86\xf7\x0d\x01\x07\x01"
	oidEncryptedData = "\x2a\x86\x48\x86\xf7\x0d\x01\x07\x06"
	oidCertBag       = "\x2a\x86\x48\x86\xf7\x0d\x01\x0c\x0a\x01\x03"
	oidX509          = "\x2a\x86\x48\x86\xf7\x0d\x01\x09\x16\x01"
	oidFriendlyName  = "\x2a\x86\x48\x86\xf7\x0d\x01\x09\x14"
	// Java trusts only a certificate that has this attribute, whose value lists purposes.
	oidJavaTrust  = "\x60\x86\x48\x01\x86\xf9\x66\xad\xca\x7b\x01\x01"
	oidAnyPurpose = "\x55\x1d\x25\x00"

	pkcs12Version = "\x03"

	tagBMPString asn1.Tag = 30
	tagImplicit  asn1.Tag = 0x80 // [0], primitive
	tagExplicit  asn1.Tag = 0xa0 // [0], constructed
)

type pkcs12 struct {
	parts []part
	// macData is the content of its MacData, or nil if it has no password.
	macData cryptobyte.String
	key     pbe.Key
}

type part struct {
	// raw is nil once the bags have changed.
	raw  []byte
	bags []bag
}

type bag struct {
	// Entry has no DER unless this is a trusted certificate.
	Entry
	raw []byte
}

func openPKCS12(data cryptobyte.String) (Keystore, error) {
	var file, version, info, macData cryptobyte.String
	ok := data.ReadASN1(&file, asn1.SEQUENCE) && data.Empty() &&
		file.ReadASN1(&version, asn1.INTEGER) && string(version) == pkcs12Version &&
		file.ReadASN1(&info, asn1.SEQUENCE) && file.ReadOptionalASN1(&macData, nil, asn1.SEQUENCE)
	if !ok {
		return nil, ErrFormat
	}
	parts, ok := readWrapped(info, oidData)
	if !ok {
		return nil, ErrFormat
	}

	rounds := 0
	for _, key := range []pbe.Key{{Password: Password}, {}, {Absent: true}} {
		key.Rounds = &rounds
		store := &pkcs12{macData: macData, key: key}
		if err := store.readParts(parts); !errors.Is(err, pbe.ErrPassword) {
			return store, err
		}
	}
	return nil, ErrPassword
}

// readWrapped reads an OID and the octets that follow it.
func readWrapped(s cryptobyte.String, wantOID string) (octets cryptobyte.String, ok bool) {
	var oid, wrapper cryptobyte.String
	ok = s.ReadASN1(&oid, asn1.OBJECT_IDENTIFIER) && string(oid) == wantOID &&
		s.ReadASN1(&wrapper, tagExplicit) && wrapper.ReadASN1(&octets, asn1.OCTET_STRING)
	return octets, ok
}

// elementsOf returns the members of a SEQUENCE of SEQUENCEs, each with its header.
func elementsOf(s cryptobyte.String) (elements []cryptobyte.String, ok bool) {
	var list cryptobyte.String
	if !s.ReadASN1(&list, asn1.SEQUENCE) || !s.Empty() {
		return nil, false
	}
	for !list.Empty() {
		var element cryptobyte.String
		if !list.ReadASN1Element(&element, asn1.SEQUENCE) {
			return nil, false
		}
		elements = append(elements, element)
	}
	return elements, true
}

// contentOf takes the header off one of those members.
func contentOf(element cryptobyte.String) (content cryptobyte.String) {
	element.ReadASN1(&content, asn1.SEQUENCE)
	return content
}

func (s *pkcs12) readParts(list cryptobyte.String) error {
	if s.macData != nil {
		if err := s.key.Verify(s.macData, list); err != nil {
			return err
		}
	}
	parts, ok := elementsOf(list)
	if !ok {
		return ErrFormat
	}
	for _, raw := range parts {
		plain, err := s.plainText(contentOf(raw))
		if err != nil {
			return err
		}
		bags, ok := elementsOf(plain)
		if !ok {
			return pbe.ErrPassword // A wrong one gives a good padding now and then.
		}
		p := part{raw: raw}
		for _, b := range bags {
			p.bags = append(p.bags, bag{Entry: readBag(contentOf(b)), raw: b})
		}
		s.parts = append(s.parts, p)
	}
	return nil
}

func (s *pkcs12) plainText(info cryptobyte.String) ([]byte, error) {
	if plain, isClear := readWrapped(info, oidData); isClear {
		return plain, nil
	}
	var oid, wrapper, encrypted, content, ciphertext cryptobyte.String
	var algorithm certfields.Algorithm
	ok := info.ReadASN1(&oid, asn1.OBJECT_IDENTIFIER) && string(oid) == oidEncryptedData &&
		info.ReadASN1(&wrapper, tagExplicit) && wrapper.ReadASN1(&encrypted, asn1.SEQUENCE) &&
		encrypted.SkipASN1(asn1.INTEGER) && encrypted.ReadASN1(&content, asn1.SEQUENCE) &&
		content.SkipASN1(asn1.OBJECT_IDENTIFIER) && certfields.ReadAlgorithm(&content, &algorithm) &&
		content.ReadASN1(&ciphertext, tagImplicit)
	if !ok {
		return nil, ErrFormat
	}
	return s.key.Decrypt(algorithm, ciphertext)
}

// readBag returns the zero Entry for anything but a trusted certificate.
func readBag(s cryptobyte.String) Entry {
	var oid, wrapper, value, attributes cryptobyte.String
	isCertificate := s.ReadASN1(&oid, asn1.OBJECT_IDENTIFIER) && string(oid) == oidCertBag &&
		s.ReadASN1(&wrapper, tagExplicit) && wrapper.ReadASN1(&value, asn1.SEQUENCE) && s.ReadASN1(&attributes, asn1.SET)
	if !isCertificate {
		return Entry{}
	}
	var entry Entry
	var attribute, values, name cryptobyte.String
	for attributes.ReadASN1(&attribute, asn1.SEQUENCE) && attribute.ReadASN1(&oid, asn1.OBJECT_IDENTIFIER) {
		switch string(oid) {
		case oidJavaTrust:
			entry.DER, _ = readWrapped(value, oidX509)
		case oidFriendlyName:
			if attribute.ReadASN1(&values, asn1.SET) && values.ReadASN1(&name, tagBMPString) {
				entry.Alias = string(bytes.ReplaceAll(name, []byte{0}, nil)) // This is right for ASCII.
			}
		}
	}
	return entry
}

func (s *pkcs12) Entries() (entries []Entry) {
	for _, p := range s.parts {
		for _, b := range p.bags {
			if b.DER != nil {
				entries = append(entries, b.Entry)
			}
		}
	}
	return entries
}

// Remove writes a part in the clear if it loses some of its bags. A key among the
// rest has an encryption of its own.
func (s *pkcs12) Remove(drop func(Entry) bool) {
	var parts []part
	for _, p := range s.parts {
		kept := slices.DeleteFunc(slices.Clone(p.bags), func(b bag) bool { return b.DER != nil && drop(b.Entry) })
		switch {
		case len(kept) == len(p.bags):
			parts = append(parts, p)
		case len(kept) > 0:
			parts = append(parts, part{bags: kept})
		}
	}
	s.parts = parts
}

func (s *pkcs12) Add(entries ...Entry) {
	if len(entries) == 0 {
		return
	}
	var p part
	for _, e := range entries {
		name := sequence(oid(oidFriendlyName), element(asn1.SET, element(tagBMPString, toUTF16(e.Alias))))
		trust := sequence(oid(oidJavaTrust), element(asn1.SET, oid(oidAnyPurpose)))
		raw := sequence(oid(oidCertBag), element(tagExplicit, wrapped(oidX509, e.DER)), element(asn1.SET, trust, name))
		p.bags = append(p.bags, bag{Entry: e, raw: raw})
	}
	s.parts = append(s.parts, p)
}

func (s *pkcs12) Encode() ([]byte, error) {
	var parts [][]byte
	for _, p := range s.parts {
		parts = append(parts, p.encode())
	}
	list := sequence(parts...)
	fields := [][]byte{element(asn1.INTEGER, []byte(pkcs12Version)), wrapped(oidData, list)}
	if s.macData != nil {
		macData, err := s.key.Sign(s.macData, list)
		if err != nil {
			return nil, err
		}
		fields = append(fields, sequence(macData))
	}
	return sequence(fields...), nil
}

func (p part) encode() []byte {
	if p.raw != nil {
		return p.raw
	}
	var bags [][]byte
	for _, b := range p.bags {
		bags = append(bags, b.raw)
	}
	return wrapped(oidData, sequence(bags...))
}

func element(tag asn1.Tag, contents ...[]byte) []byte {
	var b cryptobyte.Builder
	b.AddASN1(tag, func(b *cryptobyte.Builder) {
		for _, content := range contents {
			b.AddBytes(content)
		}
	})
	return b.BytesOrPanic() // Only a tag above 30 or 4 GiB of content could fail.
}

func sequence(contents ...[]byte) []byte { return element(asn1.SEQUENCE, contents...) }
func oid(encoded string) []byte          { return element(asn1.OBJECT_IDENTIFIER, []byte(encoded)) }

// wrapped is the inverse of [readWrapped], with the header around it.
func wrapped(kind string, octets []byte) []byte {
	return sequence(oid(kind), element(tagExplicit, element(asn1.OCTET_STRING, octets)))
}
