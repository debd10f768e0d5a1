package testca

import (
	"bytes"
	"crypto/x509"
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
	roots := map[string]*Cert{}
	add := func(name string, edit func(tbs [][]byte) [][]byte) { roots[name] = Root(name).Edit(edit) }
	replace := func(name string, at int, member []byte) {
		add(name, func(tbs [][]byte) [][]byte { return slices.Replace(tbs, at, at+1, member) })
	}
	for name, e := range oddExtensions() {
		for marking, flag := range map[string][]byte{"": nil, ", critical": TLV(0x01, []byte{0xff}), ", loosely critical": TLV(0x01, []byte{1})} {
			add(name+marking, func(tbs [][]byte) [][]byte {
				tbs[atExtensions] = TLV(
					0xa3,
					sequence(append(Members(Members(tbs[atExtensions])[0]), sequence(e.oid, flag, TLV(0x04, e.value)))...),
				)
				return tbs
			})
		}
	}
	for _, text := range []string{"20450101000000Z", "20450101000000.5Z", "20450101000000+0100", "99991231235959Z"} {
		replace("valid until "+text, atValidity, sequence(TLV(0x17, []byte("200101000000Z")), TLV(0x18, []byte(text))))
	}
	for _, bits := range []uint{384, 512, 1023, 4096, 16384, 16392} {
		for _, exponentBits := range []uint{2, 17, 70} {
			odd := func(bits uint) []byte { return must(asn1.Marshal(new(big.Int).SetBit(big.NewInt(1), int(bits-1), 1))) }
			key := TLV(0x03, []byte{0}, sequence(odd(bits), odd(exponentBits)))
			replace(
				fmt.Sprintf("RSA %d, exponent of %d bits", bits, exponentBits),
				atKey,
				sequence(sequence(OID(1, 2, 840, 113549, 1, 1, 1), TLV(0x05)), key),
			)
		}
	}
	add("compressed point", func(tbs [][]byte) [][]byte {
		key := Members(tbs[atKey])
		point := key[1][3:]
		tbs[atKey] = sequence(key[0], TLV(0x03, []byte{0, 2 + point[64]&1}, point[1:33]))
		return tbs
	})
	replace("two signature algorithms", atAlgorithm, sequence(OID(1, 2, 840, 10045, 4, 3, 3)))
	replace("a NULL in one signature algorithm", atAlgorithm, sequence(OID(1, 2, 840, 10045, 4, 3, 2), TLV(0x05)))
	for version := range byte(2) {
		spelled := TLV(0xa0, TLV(0x02, []byte{version}))
		replace(fmt.Sprintf("version %d with extensions", version+1), atVersion, spelled)
		add(
			fmt.Sprintf("version %d spelled out", version+1),
			func(tbs [][]byte) [][]byte { return append([][]byte{spelled}, tbs[1:atExtensions]...) },
		)
	}
	add("version 1", func(tbs [][]byte) [][]byte { return tbs[1:atExtensions] })
	add("unique id", func(tbs [][]byte) [][]byte { return slices.Insert(tbs, atExtensions, TLV(0x82, []byte{0, 1})) })
	roots["negative serial"] = Root("negative serial").NegativeSerial()
	roots["no key usage"] = Root("no key usage", func(c *x509.Certificate) { c.KeyUsage = 0 })
	return roots
}

type extension struct{ oid, value []byte }

func oddExtensions() map[string]extension {
	policy, private := OID(1, 2, 3), OID(1, 3, 6, 1, 4, 1, 99999, 1)
	all := map[string]extension{
		"policies":           {OID(2, 5, 29, 32), sequence(sequence(policy))},
		"policy mappings":    {OID(2, 5, 29, 33), sequence(sequence(policy, private))},
		"policy constraints": {OID(2, 5, 29, 36), sequence(TLV(0x80, []byte{0}))},
		"inhibit any policy": {OID(2, 5, 29, 54), TLV(0x02, []byte{0})},
		"key usage twice":    {OID(2, 5, 29, 15), TLV(0x03, []byte{1, 6})},
		"purposes":           {OID(2, 5, 29, 37), sequence(ServerAuth(), private)},
		"private":            {private, TLV(0x05)},
		"70 kB":              {private, TLV(0x04, make([]byte, 70_000))},
		"a huge arc":         {TLV(0x06, []byte{0x69}, bytes.Repeat([]byte{0x83}, 17), []byte{1}), TLV(0x05)},
	}
	text := func(tag byte, s string) []byte { return TLV(tag, []byte(s)) }
	for name, general := range map[string][]byte{
		"a host": text(0x82, "corp.example"), "a domain": text(0x82, ".corp.example"), "a wildcard": text(0x82, "*.corp.example"),
		"an underscore": text(0x82, "a_b.example"), "a space": text(0x82, "a b"), "no host": text(0x82, ""),
		"an address": text(0x81, "ca@corp.example"), "a mail domain": text(0x81, ".corp.example"), "no address": text(0x81, ""),
		"a URL": text(0x86, "http://corp.example/ca"), "a SPIFFE id": text(0x86, "spiffe://corp.example"), "a bare URI": text(0x86, "corp.example"),
		"an LDAP URL": text(0x86, "ldap:///CN=Corp CA,DC=corp"), "a share": text(0x86, `\\server\ca.crt`),
		"a network": TLV(0x87, []byte{10, 0, 0, 0, 255, 0, 0, 0}), "a directory": TLV(0xa4, sequence(CN(0x0c, "Corp"))),
		"another name": TLV(0xa0, private, TLV(0xa0, text(0x0c, "x"))), "an x400 name": TLV(0xa3, sequence()), "an id": TLV(0x88, []byte{0x2a, 3}),
	} {
		all["subject name, "+name] = extension{OID(2, 5, 29, 17), sequence(general)}
		all["issuer name, "+name] = extension{OID(2, 5, 29, 18), sequence(general)}
		all["name constraint, "+name] = extension{OID(2, 5, 29, 30), sequence(TLV(0xa0, sequence(general)))}
		all["CRL point, "+name] = extension{OID(2, 5, 29, 31), sequence(sequence(TLV(0xa0, TLV(0xa0, general))))}
		all["issuer access, "+name] = extension{
			OID(1, 3, 6, 1, 5, 5, 7, 1, 1),
			sequence(sequence(OID(1, 3, 6, 1, 5, 5, 7, 48, 2), general)),
		}
	}
	return all
}
