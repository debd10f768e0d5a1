package testca

import (
	"bytes"
	"encoding/asn1"
	"fmt"
	"math/big"
	"slices"
)

// The places of a TBSCertificate's members.
const (
	atVersion    = 0
	atAlgorithm  = 2
	atValidity   = 4
	atKey        = 6
	atExtensions = 7
)

func sequence(members ...[]byte) []byte { return TLV(0x30, members...) }

// OddRoots returns some hundreds of roots that OpenSSL loads and that other
// clients may not, by name.
func OddRoots() map[string]*Cert {
	roots := map[string]*Cert{
		"negative serial": Root("negative serial").NegativeSerial(),
		"no key usage":    Root("no key usage", usage(0)),
	}
	for name, change := range oddShapes() {
		roots[name] = Root(name).Edit(change)
	}
	for name, key := range oddKeys() {
		roots[name] = Root(name).Edit(replacing(atKey, key))
	}
	markings := map[string][]byte{
		"":                   nil,
		", critical":         TLV(0x01, []byte{0xff}),
		", loosely critical": TLV(0x01, []byte{1}),
	}
	for name, e := range oddExtensions() {
		for marking, flag := range markings {
			roots[name+marking] = Root(name + marking).Edit(adding(sequence(e.oid, flag, TLV(0x04, e.value))))
		}
	}
	return roots
}

// A change edits the members of a TBSCertificate.
type change = func(tbs [][]byte) [][]byte

func replacing(at int, member []byte) change {
	return func(tbs [][]byte) [][]byte { return slices.Replace(tbs, at, at+1, member) }
}

func adding(extension []byte) change {
	return func(tbs [][]byte) [][]byte {
		extensions := Members(Members(tbs[atExtensions])[0])
		tbs[atExtensions] = TLV(0xa3, sequence(append(extensions, extension)...))
		return tbs
	}
}

func oddShapes() map[string]change {
	uniqueID := TLV(0x82, []byte{0, 1})
	shapes := map[string]change{
		"two signature algorithms":          replacing(atAlgorithm, sequence(OID(1, 2, 840, 10045, 4, 3, 3))),
		"a NULL in one signature algorithm": replacing(atAlgorithm, sequence(OID(1, 2, 840, 10045, 4, 3, 2), TLV(0x05))),

		"version 1":                  func(tbs [][]byte) [][]byte { return tbs[1:atExtensions] },
		"version 1 with a unique id": func(tbs [][]byte) [][]byte { return append(tbs[1:atExtensions], uniqueID) },
		"unique id":                  func(tbs [][]byte) [][]byte { return slices.Insert(tbs, atExtensions, uniqueID) },
		"compressed point": func(tbs [][]byte) [][]byte {
			key := Members(tbs[atKey])
			point := key[1][3:]
			x, isOdd := point[1:33], point[64]&1
			tbs[atKey] = sequence(key[0], TLV(0x03, []byte{0, 2 + isOdd}, x))
			return tbs
		},
	}
	for version := range byte(2) {
		spelled := TLV(0xa0, TLV(0x02, []byte{version}))
		shapes[fmt.Sprintf("version %d with extensions", version+1)] = replacing(atVersion, spelled)
		shapes[fmt.Sprintf("version %d spelled out", version+1)] = func(tbs [][]byte) [][]byte {
			return append([][]byte{spelled}, tbs[1:atExtensions]...)
		}
	}
	start, end := text(0x17, "200101000000Z"), text(0x17, "450101000000Z")
	for _, date := range []string{"20450101000000Z", "20450101000000.5Z", "20450101000000+0100", "99991231235959Z"} {
		shapes["valid until "+date] = replacing(atValidity, sequence(start, text(0x18, date)))
	}
	shapes["valid from 20200101000000-0100"] = replacing(atValidity, sequence(text(0x18, "20200101000000-0100"), end))
	return shapes
}

func text(tag byte, s string) []byte { return TLV(tag, []byte(s)) }

// oddNumber returns an INTEGER of so many bits.
func oddNumber(bits int) []byte {
	return must(asn1.Marshal(new(big.Int).SetBit(big.NewInt(1), bits-1, 1)))
}

// oddKeys returns the DER of public keys.
func oddKeys() map[string][]byte {
	publicKey := func(algorithm, key []byte) []byte { return sequence(algorithm, TLV(0x03, []byte{0}, key)) }
	null, number := TLV(0x05), oddNumber(1024)
	rsa, pss, mgf1 := OID(1, 2, 840, 113549, 1, 1, 1), OID(1, 2, 840, 113549, 1, 1, 10), OID(1, 2, 840, 113549, 1, 1, 8)
	dsa, dh := OID(1, 2, 840, 10040, 4, 1), OID(1, 2, 840, 113549, 1, 3, 1)
	rsaKey := sequence(oddNumber(2048), oddNumber(17))
	pssWith := func(digest []byte) []byte {
		return sequence(pss, sequence(TLV(0xa0, sequence(digest)), TLV(0xa1, sequence(mgf1, sequence(digest)))))
	}
	keys := map[string][]byte{
		"RSA, exponent 1":        publicKey(sequence(rsa, null), sequence(oddNumber(2048), oddNumber(1))),
		"RSA, exponent too long": publicKey(sequence(rsa, null), sequence(number, oddNumber(2048))),
		"RSA, exponent too high": publicKey(sequence(rsa, null), sequence(number, number)),
		"RSA, a third number":    publicKey(sequence(rsa, null), sequence(number, oddNumber(17), number)),
		"RSA, bytes after it":    publicKey(sequence(rsa, null), slices.Concat(rsaKey, null)),
		"RSA, with parameters":   publicKey(sequence(rsa, sequence(number)), rsaKey),
		"RSA-PSS":                publicKey(sequence(pss), rsaKey),
		"RSA-PSS with SHA-1":     publicKey(pssWith(OID(1, 3, 14, 3, 2, 26)), rsaKey),
		"RSA-PSS with SHA-256":   publicKey(pssWith(OID(2, 16, 840, 1, 101, 3, 4, 2, 1)), rsaKey),
		"RSA-PSS with SHAKE128":  publicKey(pssWith(OID(2, 16, 840, 1, 101, 3, 4, 2, 11)), rsaKey),
		"RSA-PSS with MD5":       publicKey(pssWith(OID(1, 2, 840, 113549, 2, 5)), rsaKey),

		"DSA":                   publicKey(sequence(dsa, sequence(number, oddNumber(160), number)), number),
		"DSA, no group":         publicKey(sequence(dsa), number),
		"DSA, part of a group":  publicKey(sequence(dsa, sequence(number)), number),
		"DSA, no number":        publicKey(sequence(dsa), null),
		"DH":                    publicKey(sequence(dh, sequence(number, oddNumber(2))), number),
		"DH, no group":          publicKey(sequence(dh), number),
		"DH, no number":         publicKey(sequence(dh, sequence(number, oddNumber(2))), null),
		"P-256, half a point":   publicKey(sequence(OID(1, 2, 840, 10045, 2, 1), OID(1, 2, 840, 10045, 3, 1, 7)), filled(33)),
		"a key of a new family": publicKey(sequence(OID(1, 2, 3, 4)), number),
	}
	for _, bits := range []int{384, 512, 1023, 4096, 16384, 16392} {
		for _, exponentBits := range []int{2, 17, 70} {
			name := fmt.Sprintf("RSA %d, exponent of %d bits", bits, exponentBits)
			keys[name] = publicKey(sequence(rsa, null), sequence(oddNumber(bits), oddNumber(exponentBits)))
		}
	}
	curves := []struct {
		name       string
		arc, bytes int
	}{{"X25519", 110, 32}, {"X448", 111, 56}, {"Ed25519", 112, 32}, {"Ed448", 113, 57}}
	for _, curve := range curves {
		oid := OID(1, 3, 101, curve.arc)
		keys[curve.name] = publicKey(sequence(oid), filled(curve.bytes))
		keys[curve.name+", a byte short"] = publicKey(sequence(oid), filled(curve.bytes-1))
		keys[curve.name+", with parameters"] = publicKey(sequence(oid, sequence(number)), filled(curve.bytes))
	}
	return keys
}

// filled returns bytes that start as an uncompressed point does.
func filled(size int) []byte { return bytes.Repeat([]byte{4}, size) }

type extension struct{ oid, value []byte }

func oddExtensions() map[string]extension {
	policy := OID(1, 2, 3)
	all := map[string]extension{
		"policies":           {OID(2, 5, 29, 32), sequence(sequence(policy))},
		"policy mappings":    {OID(2, 5, 29, 33), sequence(sequence(policy, privateOID()))},
		"policy constraints": {OID(2, 5, 29, 36), sequence(TLV(0x80, []byte{0}))},
		"inhibit any policy": {OID(2, 5, 29, 54), TLV(0x02, []byte{0})},
		"key usage twice":    {OID(2, 5, 29, 15), TLV(0x03, []byte{1, 6})},
		"purposes":           {OID(2, 5, 29, 37), sequence(ServerAuth(), privateOID())},
		"private":            {privateOID(), TLV(0x05)},
		"70 kB":              {privateOID(), TLV(0x04, make([]byte, 70_000))},
		"a huge arc":         {TLV(0x06, []byte{0x69}, bytes.Repeat([]byte{0x83}, 17), []byte{1}), TLV(0x05)},
		"a long identifier":  {TLV(0x06, []byte{0x2a}, bytes.Repeat([]byte{100}, 40)), TLV(0x05)},
	}
	caIssuers := OID(1, 3, 6, 1, 5, 5, 7, 48, 2)
	for name, general := range oddNames() {
		all["subject name, "+name] = extension{OID(2, 5, 29, 17), sequence(general)}
		all["issuer name, "+name] = extension{OID(2, 5, 29, 18), sequence(general)}
		all["name constraint, "+name] = extension{OID(2, 5, 29, 30), sequence(TLV(0xa0, sequence(general)))}
		all["CRL point, "+name] = extension{OID(2, 5, 29, 31), sequence(sequence(TLV(0xa0, TLV(0xa0, general))))}
		all["issuer access, "+name] = extension{OID(1, 3, 6, 1, 5, 5, 7, 1, 1), sequence(sequence(caIssuers, general))}
	}
	// Java judges a URI alike wherever it stands, so one place is enough for these.
	for _, uri := range []string{
		":a", "1a:b", "a_b:c", "a:", "a://", "a:b#c d", "a:[b]", "a:%4", "a:%zz", "a:%41", "a://b/[c]", "a://b./", "a://b_c./",
		"a://[::1]", "a://[::1]:80/", "a://[::1]x", "a://[::1]:x", "a://[1.2.3.4]", "a://[::1", "a://b[::1]",
	} {
		all["subject name, the URI "+uri] = extension{OID(2, 5, 29, 17), sequence(text(0x86, uri))}
	}
	return all
}

func privateOID() []byte { return OID(1, 3, 6, 1, 4, 1, 99999, 1) }

// oddNames returns the DER of GeneralNames.
func oddNames() map[string][]byte {
	return map[string][]byte{
		"a host":          text(0x82, "corp.example"),
		"a domain":        text(0x82, ".corp.example"),
		"a wildcard":      text(0x82, "*.corp.example"),
		"an underscore":   text(0x82, "a_b.example"),
		"a space":         text(0x82, "a b"),
		"no host":         text(0x82, ""),
		"an address":      text(0x81, "ca@corp.example"),
		"a mail domain":   text(0x81, ".corp.example"),
		"no address":      text(0x81, ""),
		"a URL":           text(0x86, "http://corp.example/ca"),
		"a SPIFFE id":     text(0x86, "spiffe://corp.example"),
		"a bare URI":      text(0x86, "corp.example"),
		"an LDAP URL":     text(0x86, "ldap:///CN=Corp CA,DC=corp"),
		"a share":         text(0x86, `\\server\ca.crt`),
		"an IPv4 address": TLV(0x87, []byte{10, 0, 0, 1}),
		"an IPv6 address": TLV(0x87, filled(16)),
		"a network":       TLV(0x87, []byte{10, 0, 0, 0, 255, 0, 0, 0}),
		"a directory":     TLV(0xa4, sequence(CN(0x0c, "Corp"))),
		"another name":    TLV(0xa0, privateOID(), TLV(0xa0, text(0x0c, "x"))),
		"an x400 name":    TLV(0xa3, sequence()),
		"an id":           TLV(0x88, []byte{0x2a, 3}),
	}
}
