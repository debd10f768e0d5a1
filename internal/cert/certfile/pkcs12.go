package certfile

import (
	"bytes"
	"errors"

	"golang.org/x/crypto/cryptobyte"
	"golang.org/x/crypto/cryptobyte/asn1"

	"github.com/trustbundle/installer/internal/cert/certfields"
	"github.com/trustbundle/installer/internal/cert/pbe"
)

const (
	oidData          = oidPKCS7 + "\x01"
	oidEncryptedData = oidPKCS7 + "\x06"
	oidBag           = "\x2a\x86\x48\x86\xf7\x0d\x01\x0c\x0a\x01"
	oidX509          = "\x2a\x86\x48\x86\xf7\x0d\x01\x09\x16\x01"
	oidJavaTrust     = "\x60\x86\x48\x01\x86\xf9\x66\xad\xca\x7b\x01\x01"

	// javaPassword is what Java's tools put on every trust store.
	javaPassword = "changeit"
)

func isPKCS12(object element) bool {
	return bytes.HasPrefix(object.content, []byte("\x02\x01\x03\x30"))
}

func damagedPKCS12() *Error {
	return &Error{Reason: "PKCS#12 archive is damaged or cut off", Fix: "copy it again from its source, as a binary file"}
}

// An archive is a PKCS#12 file (RFC 7292) of which the open parts are read.
type archive struct {
	entries []Entry
	sealed  []sealedPart
	mac     []byte // the content of its MacData, if it has one
	covered []byte // what the MAC is of
}

type sealedPart struct {
	algorithm  certfields.Algorithm
	ciphertext []byte
}

// readPKCS12 tries the password that was given, then none, an empty one and Java's.
func (d *Decoder) readPKCS12(pfx []byte) ([]Entry, *Error) {
	a, err := readArchive(pfx)
	if err != nil {
		return nil, err
	}
	keys := []pbe.Key{{}, {Password: javaPassword}, {Absent: true}}
	if d.Password != "" {
		keys = append([]pbe.Key{{Password: d.Password}}, keys...)
	}
	for _, key := range keys {
		key.Rounds = &d.rounds
		parts, err := a.open(key)
		switch {
		case err == nil:
			return a.finish(parts)
		case !errors.Is(err, pbe.ErrPassword):
			return nil, &Error{Reason: "cannot open the PKCS#12 archive: " + err.Error(), Fix: fixExportPKCS12}
		}
	}
	reason := "PKCS#12 archive needs a password, or is damaged"
	if d.Password != "" {
		reason = "PKCS#12 archive has another password than the one given, or is damaged"
	}
	return nil, &Error{Reason: reason, Fix: "give its password, or " + fixExportPKCS12, Kind: NeedsPassword}
}

// readArchive needs no password, so a private key is named even without one.
func readArchive(pfx []byte) (*archive, *Error) {
	outer := berReader{rest: pfx}
	outer.next(asn1.INTEGER) // version
	info := berReader{rest: outer.next(asn1.SEQUENCE)}
	isData := string(info.next(asn1.OBJECT_IDENTIFIER)) == oidData
	a := &archive{covered: info.wrappedOctets(), mac: outer.optional(asn1.SEQUENCE)}
	whole := berReader{rest: a.covered}
	parts := berReader{rest: whole.next(asn1.SEQUENCE)}
	if !isData || !outer.done() || !info.done() || !whole.done() {
		return nil, damagedPKCS12()
	}
	for len(parts.rest) > 0 {
		if err := a.addPart(parts.next(asn1.SEQUENCE)); err != nil {
			return nil, err
		}
	}
	return a, nil
}

func (a *archive) addPart(contentInfo []byte) *Error {
	info := berReader{rest: contentInfo}
	switch string(info.next(asn1.OBJECT_IDENTIFIER)) {
	case oidData:
		return a.addBags(info.wrappedOctets())
	case oidEncryptedData:
		wrapper := berReader{rest: info.next(constructed(0))}
		data := berReader{rest: wrapper.next(asn1.SEQUENCE)}
		data.next(asn1.INTEGER) // version
		content := berReader{rest: data.next(asn1.SEQUENCE)}
		content.next(asn1.OBJECT_IDENTIFIER)
		var part sealedPart
		named := certfields.ReadAlgorithm((*cryptobyte.String)(&content.rest), &part.algorithm)
		part.ciphertext = content.octets(asn1.Tag(0).ContextSpecific())
		if named && content.done() {
			a.sealed = append(a.sealed, part)
			return nil
		}
	}
	return damagedPKCS12()
}

// open returns the plain text of the sealed parts.
func (a *archive) open(key pbe.Key) ([][]byte, error) {
	if a.mac != nil {
		if err := key.Verify(a.mac, a.covered); err != nil {
			return nil, err
		}
	}
	var parts [][]byte
	for _, part := range a.sealed {
		plain, err := key.Decrypt(part.algorithm, part.ciphertext)
		if err != nil {
			return nil, err
		}
		// With no MAC, one wrong password in 256 gives a good padding.
		if _, rest, ok := readBER(plain); !ok || len(rest) > 0 {
			return nil, pbe.ErrPassword
		}
		parts = append(parts, plain)
	}
	return parts, nil
}

func (a *archive) finish(opened [][]byte) ([]Entry, *Error) {
	for _, bags := range opened {
		if err := a.addBags(bags); err != nil {
			return nil, err
		}
	}
	if len(a.entries) == 0 {
		return nil, emptyKeystore()
	}
	return a.entries, nil
}

func (a *archive) addBags(safeContents []byte) *Error {
	whole := berReader{rest: safeContents}
	bags := berReader{rest: whole.next(asn1.SEQUENCE)}
	if !whole.done() {
		return damagedPKCS12()
	}
	for len(bags.rest) > 0 {
		if err := a.addBag(bags.next(asn1.SEQUENCE)); err != nil {
			return err
		}
	}
	return nil
}

func (a *archive) addBag(safeBag []byte) *Error {
	bag := berReader{rest: safeBag}
	kind := string(bag.next(asn1.OBJECT_IDENTIFIER))
	wrapper := berReader{rest: bag.next(constructed(0))}
	attributes := bag.optional(asn1.SET)
	switch {
	case !bag.done():
		return damagedPKCS12()
	case kind == oidBag+"\x01", kind == oidBag+"\x02", kind == oidBag+"\x05":
		return keyInKeystore("PKCS#12 archive", fixExportPKCS12)
	case kind != oidBag+"\x03":
		return notCertificate("a revocation list or another kind of entry in the PKCS#12 archive", fixExportPKCS12)
	}
	value := berReader{rest: wrapper.next(asn1.SEQUENCE)}
	isX509 := string(value.next(asn1.OBJECT_IDENTIFIER)) == oidX509
	der := value.wrappedOctets()
	allowed, ok := javaAllowsServers(attributes)
	if !isX509 || !ok || !value.done() || !wrapper.done() {
		return damagedPKCS12()
	}
	entries, err := appendCertificate(a.entries, der, 0)
	if err != nil {
		return err
	}
	entries[len(entries)-1].NotForServers = !allowed
	a.entries = entries
	return nil
}

// javaAllowsServers reads the purposes for which Java has marked a certificate
// as trusted. One with no such mark has no limit.
func javaAllowsServers(attributes []byte) (allowed, ok bool) {
	all := berReader{rest: attributes}
	for len(all.rest) > 0 && !all.failed {
		attribute := berReader{rest: all.next(asn1.SEQUENCE)}
		if string(attribute.next(asn1.OBJECT_IDENTIFIER)) == oidJavaTrust {
			return namesServers(attribute.next(asn1.SET))
		}
	}
	return true, !all.failed
}

// Password returns the password in a file: its first line.
func Password(file []byte) string {
	line, _, _ := bytes.Cut(Text(file), []byte("\n"))
	return string(line)
}
