package e2e

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/asn1"
	"encoding/pem"
	"fmt"
	"maps"
	"net"
	"slices"
	"strings"

	"github.com/trustbundle/installer/internal/testca"
)

// A chainCase is what a server for localhost sends, and what its client trusts.
type chainCase struct{ sent, trusted []*testca.Cert }

func certs(all ...*testca.Cert) []*testca.Cert { return all }

func rsaKey(bits int) crypto.Signer { return must(rsa.GenerateKey(rand.Reader, bits)) }

func extension(critical bool, value []byte, arcs ...int) testca.Option {
	return func(c *x509.Certificate) {
		c.ExtraExtensions = append(c.ExtraExtensions, pkix.Extension{Id: arcs, Critical: critical, Value: value})
	}
}

// directoryConstraint permits only subjects that start with an organization.
func directoryConstraint(organization string) testca.Option {
	name := must(asn1.Marshal(pkix.Name{Organization: []string{organization}}.ToRDNSequence()))
	return extension(true, testca.TLV(0x30, testca.TLV(0xa0, testca.TLV(0x30, testca.TLV(0xa4, name)))), 2, 5, 29, 30)
}

// opensslChain has OpenSSL make a root with a key that Go cannot, and a leaf under it.
func opensslChain(sh shell, digest string, newKey ...string) chainCase {
	key := testca.NewKey()
	sh.Write("leaf.key", (&testca.Cert{Key: key}).KeyPEM())
	root := sh.Run(slices.Concat([]string{"openssl", "req", "-x509", "-noenc", "-subj", "/CN=Root", "-keyout", "root.key", "-addext", "keyUsage=critical,keyCertSign", "-newkey"}, newKey)...)
	leaf := sh.Run(append([]string{"openssl", "req", "-x509", "-key", "leaf.key", "-subj", "/CN=localhost", "-CA", sh.Write("root.pem", root), "-CAkey", "root.key",
		"-addext", "basicConstraints=critical,CA:FALSE", "-addext", "subjectAltName=DNS:localhost"}, strings.Fields(digest)...)...)
	der := func(text string) []byte { block, _ := pem.Decode([]byte(text)); return block.Bytes }
	return chainCase{certs(&testca.Cert{DER: der(leaf), Key: key}), certs(&testca.Cert{DER: der(root)})}
}

// chainCases puts each oddity at each place in a chain, and adds odd shapes.
func chainCases(sh shell) map[string]chainCase {
	type cert = x509.Certificate
	const day = testca.Day
	usage := func(u x509.KeyUsage) testca.Option { return func(c *cert) { c.KeyUsage = u } }
	purposes := func(p ...x509.ExtKeyUsage) testca.Option { return func(c *cert) { c.ExtKeyUsage = p } }
	policy := testca.TLV(0x30, testca.TLV(0x30, testca.OID(1, 2, 3)))
	cases := map[string]chainCase{}
	place := func(name, where string, option testca.Option) {
		options := map[string][]testca.Option{where: {option}}
		root := testca.Root("Root", options["root"]...)
		issuing := root.Intermediate("Issuing", options["intermediate"]...)
		cases[where+" "+name] = chainCase{certs(issuing.Leaf(options["leaf"]...), issuing), certs(root)}
	}
	for name, option := range map[string]testca.Option{
		"plain":                      func(*cert) {},
		"expired":                    testca.Valid(-9*day, -day),
		"not yet valid":              testca.Valid(day, 9*day),
		"for any purpose":            purposes(x509.ExtKeyUsageAny),
		"for clients":                purposes(x509.ExtKeyUsageClientAuth),
		"for servers and clients":    purposes(x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth),
		"without purposes":           purposes(),
		"without key usage":          usage(0),
		"only for non-repudiation":   usage(x509.KeyUsageContentCommitment),
		"with an unknown critical":   extension(true, []byte{5, 0}, 1, 2, 3, 4),
		"with critical policies":     extension(true, policy, 2, 5, 29, 32),
		"without basic constraints":  func(c *cert) { c.BasicConstraintsValid, c.IsCA = false, false },
		"signed with SHA-1":          func(c *cert) { c.SignatureAlgorithm = x509.ECDSAWithSHA1 },
		"signed with SHA-384":        func(c *cert) { c.SignatureAlgorithm = x509.ECDSAWithSHA384 },
		"signed with SHA-512":        func(c *cert) { c.SignatureAlgorithm = x509.ECDSAWithSHA512 },
		"with an organization added": func(c *cert) { c.Subject.Organization = []string{"Corp"} },
	} {
		for _, where := range []string{"root", "intermediate", "leaf"} {
			place(name, where, option)
		}
	}
	for name, option := range map[string]testca.Option{
		"with lax constraints": extension(false, testca.TLV(0x30, testca.TLV(0x01, []byte{0xff})), 2, 5, 29, 19),
		"that is no CA":        func(c *cert) { c.IsCA = false },
		"with path length 0":   func(c *cert) { c.MaxPathLenZero = true },
		"permitting the name":  func(c *cert) { c.PermittedDNSDomains, c.PermittedDNSDomainsCritical = []string{"localhost"}, true },
		"permitting another":   func(c *cert) { c.PermittedDNSDomains = []string{"corp.example"} },
		"excluding the name":   func(c *cert) { c.ExcludedDNSDomains = []string{"localhost"} },
		"excluding the address": func(c *cert) {
			c.ExcludedIPRanges = []*net.IPNet{{IP: net.IP{127, 0, 0, 0}, Mask: net.CIDRMask(8, 32)}}
		},
		"with another directory": directoryConstraint("Other"),
	} {
		place(name, "root", option)
		place(name, "intermediate", option)
	}
	for name, option := range map[string]testca.Option{
		"for another name":      func(c *cert) { c.DNSNames = []string{"other.example"} },
		"with only a CN":        func(c *cert) { c.DNSNames, c.IPAddresses = nil, nil },
		"with a CN and address": func(c *cert) { c.DNSNames = nil },
		"with no subject":       func(c *cert) { c.Subject = pkix.Name{} },
		"that is a CA":          func(c *cert) { c.IsCA, c.KeyUsage = true, c.KeyUsage|x509.KeyUsageCertSign },
		"that may sign":         usage(x509.KeyUsageDigitalSignature | x509.KeyUsageCertSign),
		"for key encipherment":  usage(x509.KeyUsageKeyEncipherment),
		"for key agreement":     usage(x509.KeyUsageKeyAgreement),
	} {
		place(name, "leaf", option)
	}

	_, ed25519Key, _ := ed25519.GenerateKey(nil)
	curve := func(c elliptic.Curve) crypto.Signer { return must(ecdsa.GenerateKey(c, rand.Reader)) }
	root := testca.Root("Root")
	issuing := root.Intermediate("Issuing")
	for name, key := range map[string]crypto.Signer{
		"RSA-1024": rsaKey(1024), "RSA-2048": rsaKey(2048), "Ed25519": ed25519Key,
		"P-224": curve(elliptic.P224()), "P-384": curve(elliptic.P384()), "P-521": curve(elliptic.P521()),
	} {
		odd := testca.RootWithKey("Root", key)
		cases["root with "+name] = chainCase{certs(odd.Leaf()), certs(odd)}
		if name != "P-224" { // Go cannot serve with it
			cases["leaf with "+name] = chainCase{certs(root.LeafWithKey(key)), certs(root)}
		}
	}
	cases["root with Ed448"] = opensslChain(sh, "", "ed448")
	cases["root with RSA-PSS"] = opensslChain(sh, "", "rsa-pss", "-pkeyopt", "rsa_keygen_bits:2048")
	cases["leaf signed with PSS"] = opensslChain(sh, "-sigopt rsa_padding_mode:pss -sigopt rsa_pss_saltlen:digest", "rsa:2048")
	cases["leaf signed with MD5"] = opensslChain(sh, "-md5", "rsa:2048")
	cases["leaf signed with ECDSA and SHA-224"] = opensslChain(sh, "-sha224", "ec", "-pkeyopt", "ec_paramgen_curve:P-256")
	cases["leaf signed with SHA-224"] = opensslChain(sh, "-sha224", "rsa:2048")

	serves := func(c *cert) {
		c.DNSNames, c.KeyUsage = []string{"localhost"}, c.KeyUsage|x509.KeyUsageDigitalSignature
	}
	selfSignedCA := testca.Root("localhost", serves)
	selfSigned := testca.Root("localhost", serves, usage(x509.KeyUsageDigitalSignature), func(c *cert) { c.IsCA = false })
	leaf, other := issuing.Leaf(), testca.Root("Other")
	lapsed := testca.RootWithKey("Root", root.Key, testca.Valid(-9*day, -day))
	namesake := func(c *cert) { c.Subject.CommonName = "Root" }
	inCorp := testca.Root("Root", directoryConstraint("Corp"))
	ping, pong := testca.Root("Ping"), testca.Root("Pong")
	long := func(n int, options ...testca.Option) []*testca.Cert {
		chain := certs(root.Intermediate("CA 0"))
		for i := 1; i < n; i++ {
			chain = slices.Insert(chain, 0, chain[0].Intermediate(fmt.Sprint("CA ", i)))
		}
		return slices.Insert(chain, 0, chain[0].Leaf(options...))
	}
	// A CA that moves to a new key issues a certificate to itself.
	last := root.Intermediate("Last", func(c *cert) { c.MaxPathLenZero = true })
	rolled := last.Intermediate("Last", func(c *cert) { c.AuthorityKeyId = last.X509().SubjectKeyId })
	maps.Copy(cases, map[string]chainCase{
		"self-issued at path length 0": {certs(rolled.Leaf(), rolled, last), certs(root)},
		"self-signed CA":               {certs(selfSignedCA), certs(selfSignedCA)},
		"self-signed leaf":             {certs(selfSigned), certs(selfSigned)},
		"only the leaf trusted":        {certs(leaf, issuing), certs(leaf)},
		"only the intermediate":        {certs(leaf, issuing), certs(issuing)},
		"intermediate not sent":        {certs(leaf), certs(root)},
		"intermediate in the bundle":   {certs(leaf), certs(root, issuing)},
		"root sent too, unordered":     {certs(leaf, root, issuing), certs(root)},
		"unknown root":                 {certs(leaf, issuing, root), certs(other)},
		"another key":                  {certs(leaf, issuing), certs(testca.Root("Root"))},
		"renewal only sent":            {certs(root.Leaf(), root), certs(lapsed)},
		"expired and renewed":          {certs(root.Leaf()), certs(lapsed, root)},
		"cross-signed":                 {certs(leaf, issuing, other.CrossSign(root)), certs(other)},
		"loop":                         {certs(ping.Leaf(), pong.CrossSign(ping), ping.CrossSign(pong)), certs(root)},
		"the CA's subject, no ids":     {certs(root.Leaf(namesake)), certs(root)},
		"the CA's subject, with ids":   {certs(root.Leaf(namesake, func(c *cert) { c.SubjectKeyId, c.AuthorityKeyId = []byte{1}, root.X509().SubjectKeyId })), certs(root)},
		"no authority key id":          {certs(testca.RootWithKey("Root", root.Key, func(c *cert) { c.IsCA = false }).Leaf()), certs(root)},
		"within the directory":         {certs(inCorp.Leaf(func(c *cert) { c.Subject.Organization = []string{"Corp"} })), certs(inCorp)},
		"a bundle that stops rustls":   {certs(root.Leaf()), certs(root, testca.Root("Odd", extension(true, policy, 2, 5, 29, 32)))},
		"5 intermediates":              {long(5), certs(root)},
		"6 intermediates":              {long(6), certs(root)},
		"7 intermediates":              {long(7), certs(root)},
		"9 intermediates":              {long(9), certs(root)},
		"10 intermediates":             {long(10), certs(root)},
		"15 intermediates":             {long(15), certs(root)},
		"16 intermediates":             {long(16), certs(root)},
		"20 intermediates":             {long(20), certs(root)},
		"20 intermediates, expired":    {long(20, testca.Valid(-9*day, -day)), certs(root)},
	})
	return cases
}
