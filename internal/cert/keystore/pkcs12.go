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

	"github.com/trustbundle/installer/internal/cert/ber"
	"github.com/trustbundle/installer/internal/cert/certfields"
	"github.com/trustbundle/installer/internal/cert/pbe"
)

const (
	oidData          = "\x2a\x86\x48\x86\xf7\x0d\x01\x07\x01"
	oidEncryptedData = "\x2a\x86\x48\x86\xf7\x0d\x01\x07\x06"
	oidBag           = "\x2a\x86\x48\x86\xf7\x0d\x01\x0c\x0a\x01"
	oidKeyBag        = oidBag + "\x01"
	oidSealedKeyBag  = oidBag + "\x02"
	oidCertBag       = oidBag + "\x03"
	oidSecretBag     = oidBag + "\x05"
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

// A PKCS12 is an archive in that format.
type PKCS12 struct {
	parts []part
	// macData is the content of its MacData, or nil if it has no password. It is the MAC of covered.
	macData, covered []byte
	key              pbe.Key
}

type part struct {
	// raw is nil once the bags have changed.
	raw []byte
	// A part that has ciphertext has no bags until the archive is unlocked.
	algorithm  certfields.Algorithm
	ciphertext []byte
	isSealed   bool
	bags       []Item
}

// ReadPKCS12 reads the parts that are in the clear, which needs no password. Along with
// [ErrFormat] it returns the items up to the fault.
func ReadPKCS12(data []byte) (*PKCS12, error) {
	outer := ber.Reader{Rest: data}
	file := outer.Enter(asn1.SEQUENCE)
	version := file.Next(asn1.INTEGER)
	info := file.Enter(asn1.SEQUENCE)
	isData := string(info.Next(asn1.OBJECT_IDENTIFIER)) == oidData
	s := &PKCS12{covered: info.WrappedOctets(), macData: file.Optional(asn1.SEQUENCE)}
	whole := ber.Reader{Rest: s.covered}
	parts := whole.Enter(asn1.SEQUENCE)
	isWhole := outer.Done() && file.Done() && info.Done() && whole.Done()
	if string(version) != pkcs12Version || !isData || !isWhole {
		return s, ErrFormat
	}
	for len(parts.Rest) > 0 {
		p, ok := readPart(parts.NextElement(asn1.SEQUENCE))
		s.parts = append(s.parts, p)
		if !ok {
			return s, ErrFormat
		}
	}
	return s, nil
}

func readPart(contentInfo ber.Element) (p part, ok bool) {
	p.raw = contentInfo.Whole
	info := ber.Reader{Rest: contentInfo.Content}
	switch string(info.Next(asn1.OBJECT_IDENTIFIER)) {
	case oidData:
		p.bags, ok = readBags(info.WrappedOctets())
	case oidEncryptedData:
		encrypted := info.Enter(tagExplicit).Enter(asn1.SEQUENCE)
		encrypted.Next(asn1.INTEGER) // This is its version.
		content := encrypted.Enter(asn1.SEQUENCE)
		content.Next(asn1.OBJECT_IDENTIFIER)
		hasAlgorithm := certfields.ReadAlgorithm((*cryptobyte.String)(&content.Rest), &p.algorithm)
		p.ciphertext, p.isSealed = content.Octets(tagImplicit), true
		ok = hasAlgorithm && content.Done()
	}
	return p, ok
}

func readBags(safeContents []byte) (items []Item, ok bool) {
	whole := ber.Reader{Rest: safeContents}
	bags := whole.Enter(asn1.SEQUENCE)
	if !whole.Done() {
		return nil, false
	}
	for len(bags.Rest) > 0 {
		item, ok := readBag(bags.NextElement(asn1.SEQUENCE))
		if !ok {
			return items, false
		}
		items = append(items, item)
	}
	return items, true
}

func readBag(safeBag ber.Element) (item Item, ok bool) {
	bag := ber.Reader{Rest: safeBag.Content}
	kind := string(bag.Next(asn1.OBJECT_IDENTIFIER))
	wrapper := bag.Enter(tagExplicit)
	attributes := ber.Reader{Rest: bag.Optional(asn1.SET)}
	switch kind {
	case oidKeyBag, oidSealedKeyBag, oidSecretBag:
		return Item{Kind: Key, raw: safeBag.Whole}, bag.Done()
	case oidCertBag:
	default:
		return Item{Kind: Other, raw: safeBag.Whole}, bag.Done()
	}

	value := wrapper.Enter(asn1.SEQUENCE)
	isX509 := string(value.Next(asn1.OBJECT_IDENTIFIER)) == oidX509
	item = Item{Kind: Certificate, Entry: Entry{DER: value.WrappedOctets()}, raw: safeBag.Whole}
	for len(attributes.Rest) > 0 && !attributes.Failed {
		attribute := attributes.Enter(asn1.SEQUENCE)
		switch string(attribute.Next(asn1.OBJECT_IDENTIFIER)) {
		case oidJavaTrust:
			item.Kind, item.Purposes = TrustedCertificate, append([]byte{}, attribute.Next(asn1.SET)...)
		case oidFriendlyName:
			name := attribute.Enter(asn1.SET).Next(tagBMPString)
			item.Alias = string(bytes.ReplaceAll(name, []byte{0}, nil)) // This is right for ASCII.
		}
	}
	return item, isX509 && bag.Done() && wrapper.Done() && value.Done() && attributes.Done()
}

// Unlock reads the other parts. It tries the password, then an empty one, Java's and
// none, and fails with [pbe.ErrPassword] if each is wrong. rounds counts the hashing done.
func (s *PKCS12) Unlock(password string, rounds *int) (err error) {
	keys := []pbe.Key{{}, {Password: Password}, {Absent: true}}
	if password != "" {
		keys = slices.Insert(keys, 0, pbe.Key{Password: password})
	}
	for _, s.key = range keys {
		s.key.Rounds = rounds
		if err = s.tryKey(); !errors.Is(err, pbe.ErrPassword) {
			break
		}
	}
	return err
}

func (s *PKCS12) tryKey() error {
	if s.macData != nil {
		if err := s.key.Verify(s.macData, s.covered); err != nil {
			return err
		}
	}
	for i, p := range s.parts {
		if !p.isSealed {
			continue
		}
		plain, err := s.key.Decrypt(p.algorithm, p.ciphertext)
		if err != nil {
			return err
		}
		// With no MAC, one wrong password in 256 gives a good padding.
		if _, rest, ok := ber.Read(plain); !ok || len(rest) > 0 {
			return pbe.ErrPassword
		}
		var ok bool
		if s.parts[i].bags, ok = readBags(plain); !ok {
			return ErrFormat
		}
	}
	return nil
}

// Items returns all that has been read of it.
func (s *PKCS12) Items() (items []Item) {
	for _, p := range s.parts {
		items = append(items, p.bags...)
	}
	return items
}

// Entries implements [Keystore].
func (s *PKCS12) Entries() []Entry { return trustedIn(s.Items()) }

// Remove implements [Keystore]. It writes a part in the clear if that loses some of its
// bags. A key among the rest has an encryption of its own.
func (s *PKCS12) Remove(drop func(Entry) bool) {
	var parts []part
	for _, p := range s.parts {
		kept := withoutTrusted(p.bags, drop)
		switch {
		case len(kept) == len(p.bags):
			parts = append(parts, p)
		case len(kept) > 0:
			parts = append(parts, part{bags: kept})
		}
	}
	s.parts = parts
}

// Add implements [Keystore].
func (s *PKCS12) Add(entries ...Entry) {
	if len(entries) == 0 {
		return
	}
	var p part
	for _, e := range entries {
		name := sequence(oid(oidFriendlyName), element(asn1.SET, element(tagBMPString, toUTF16(e.Alias))))
		trust := sequence(oid(oidJavaTrust), element(asn1.SET, oid(oidAnyPurpose)))
		raw := sequence(oid(oidCertBag), element(tagExplicit, wrapped(oidX509, e.DER)), element(asn1.SET, trust, name))
		p.bags = append(p.bags, Item{Entry: e, raw: raw})
	}
	s.parts = append(s.parts, p)
}

// Encode implements [Keystore].
func (s *PKCS12) Encode() ([]byte, error) {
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

// wrapped returns a SEQUENCE of an identifier and the octets that it describes.
func wrapped(kind string, octets []byte) []byte {
	return sequence(oid(kind), element(tagExplicit, element(asn1.OCTET_STRING, octets)))
}
