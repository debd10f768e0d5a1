package testca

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
	"fmt"
	"maps"
	"net"
	"slices"
)

// A Chain is what a server for localhost sends, and what its client trusts.
type Chain struct{ Sent, Trusted []*Cert }

func sending(sent ...*Cert) Chain { return Chain{Sent: sent} }

func (c Chain) trusting(trusted ...*Cert) Chain { return Chain{Sent: c.Sent, Trusted: trusted} }

// OddChains returns over a hundred chains on which clients may disagree, by name.
func OddChains() map[string]Chain {
	chains := map[string]Chain{}
	place := func(oddities map[string]Option, places ...string) {
		for name, option := range oddities {
			for _, where := range places {
				options := map[string][]Option{where: {option}}
				root := Root("Root", options["root"]...)
				issuing := root.Intermediate("Issuing", options["intermediate"]...)
				chains[where+" "+name] = sending(issuing.Leaf(options["leaf"]...), issuing).trusting(root)
			}
		}
	}
	place(odditiesOfAnyCertificate(), "root", "intermediate", "leaf")
	place(odditiesOfCAs(), "root", "intermediate")
	place(odditiesOfLeaves(), "leaf")
	maps.Copy(chains, chainsWithOddKeys())
	maps.Copy(chains, chainsOfOddShapes())
	maps.Copy(chains, chainsWithOddSubjects())
	maps.Copy(chains, longChains())
	return chains
}

func odditiesOfAnyCertificate() map[string]Option {
	return map[string]Option{
		"plain":                      func(*x509.Certificate) {},
		"expired":                    expired(),
		"not yet valid":              Valid(Day, 9*Day),
		"for any purpose":            purposes(x509.ExtKeyUsageAny),
		"for clients":                purposes(x509.ExtKeyUsageClientAuth),
		"for servers and clients":    purposes(x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth),
		"without purposes":           purposes(),
		"without key usage":          usage(0),
		"only for non-repudiation":   usage(x509.KeyUsageContentCommitment),
		"with an unknown critical":   extra(pkix.Extension{Id: []int{1, 2, 3, 4}, Critical: true, Value: asn1.NullBytes}),
		"with critical policies":     criticalPolicies(),
		"without basic constraints":  func(c *x509.Certificate) { c.BasicConstraintsValid, c.IsCA = false, false },
		"signed with SHA-1":          signedWith(x509.ECDSAWithSHA1),
		"signed with SHA-384":        signedWith(x509.ECDSAWithSHA384),
		"signed with SHA-512":        signedWith(x509.ECDSAWithSHA512),
		"with an organization added": inCorp,
		"for an unknown purpose": func(c *x509.Certificate) {
			c.ExtKeyUsage, c.UnknownExtKeyUsage = nil, []asn1.ObjectIdentifier{{1, 2, 3, 4}}
		},
	}
}

func odditiesOfCAs() map[string]Option {
	loopback := &net.IPNet{IP: net.IP{127, 0, 0, 0}, Mask: net.CIDRMask(8, 32)}
	notCritical := pkix.Extension{Id: []int{2, 5, 29, 19}, Value: sequence(TLV(0x01, []byte{0xff}))}
	return map[string]Option{
		"with lax constraints":   extra(notCritical),
		"that is no CA":          noCA,
		"with path length 0":     lastCA,
		"with path length 1":     func(c *x509.Certificate) { c.MaxPathLen = 1 },
		"permitting another":     func(c *x509.Certificate) { c.PermittedDNSDomains = []string{"corp.example"} },
		"excluding the name":     func(c *x509.Certificate) { c.ExcludedDNSDomains = []string{"localhost"} },
		"excluding the address":  func(c *x509.Certificate) { c.ExcludedIPRanges = []*net.IPNet{loopback} },
		"with another directory": permittingOnly("Other"),
		"permitting the name": func(c *x509.Certificate) {
			c.PermittedDNSDomains, c.PermittedDNSDomainsCritical = []string{"localhost"}, true
		},
	}
}

func odditiesOfLeaves() map[string]Option {
	return map[string]Option{
		"for another name":      func(c *x509.Certificate) { c.DNSNames = []string{"other.example"} },
		"with only a CN":        func(c *x509.Certificate) { c.DNSNames, c.IPAddresses = nil, nil },
		"with a CN and address": func(c *x509.Certificate) { c.DNSNames = nil },
		"with no subject":       func(c *x509.Certificate) { c.Subject = pkix.Name{} },
		"that is a CA":          func(c *x509.Certificate) { c.IsCA, c.KeyUsage = true, c.KeyUsage|x509.KeyUsageCertSign },
		"that may sign":         usage(x509.KeyUsageDigitalSignature | x509.KeyUsageCertSign),
		"for key encipherment":  usage(x509.KeyUsageKeyEncipherment),
		"for key agreement":     usage(x509.KeyUsageKeyAgreement),
	}
}

// NewRSAKey returns an RSA key.
func NewRSAKey(bits int) crypto.Signer { return must(rsa.GenerateKey(rand.Reader, bits)) }

func chainsWithOddKeys() map[string]Chain {
	onCurve := func(c elliptic.Curve) crypto.Signer { return must(ecdsa.GenerateKey(c, rand.Reader)) }
	_, ed25519Key, err := ed25519.GenerateKey(rand.Reader)
	must(0, err)
	keys := map[string]crypto.Signer{
		"RSA-1024": NewRSAKey(1024),
		"RSA-2048": NewRSAKey(2048),
		"Ed25519":  ed25519Key,
		"P-224":    onCurve(elliptic.P224()),
		"P-384":    onCurve(elliptic.P384()),
		"P-521":    onCurve(elliptic.P521()),
	}
	chains := map[string]Chain{}
	root := Root("Root")
	for name, key := range keys {
		odd := RootWithKey("Root", key)
		chains["root with "+name] = sending(odd.Leaf()).trusting(odd)
		chains["leaf with "+name] = sending(root.LeafWithKey(key)).trusting(root)
	}
	delete(chains, "leaf with P-224") // Go cannot serve with it.
	return chains
}

func chainsOfOddShapes() map[string]Chain {
	root, other := Root("Root"), Root("Other")
	issuing := root.Intermediate("Issuing")
	leaf := issuing.Leaf()
	lapsed := RootWithKey("Root", root.Key, expired())
	ping, pong := Root("Ping"), Root("Pong")

	serves := func(c *x509.Certificate) {
		c.DNSNames, c.KeyUsage = []string{"localhost"}, c.KeyUsage|x509.KeyUsageDigitalSignature
	}
	selfSignedCA := Root("localhost", serves)
	selfSigned := Root("localhost", serves, usage(x509.KeyUsageDigitalSignature), noCA)

	// A CA that moves to a new key issues a certificate to itself.
	last := root.Intermediate("Last", lastCA)
	rolled := last.Intermediate("Last", func(c *x509.Certificate) { c.AuthorityKeyId = last.X509().SubjectKeyId })

	lastButOne := root.Intermediate("Last But One", func(c *x509.Certificate) { c.MaxPathLen = 1 })
	second := lastButOne.Intermediate("Second")
	third := second.Intermediate("Third")

	return map[string]Chain{
		"self-issued at path length 0": sending(rolled.Leaf(), rolled, last).trusting(root),
		"two CAs at path length 1":     sending(third.Leaf(), third, second, lastButOne).trusting(root),
		"self-signed CA":               sending(selfSignedCA).trusting(selfSignedCA),
		"self-signed leaf":             sending(selfSigned).trusting(selfSigned),
		"only the leaf trusted":        sending(leaf, issuing).trusting(leaf),
		"only the intermediate":        sending(leaf, issuing).trusting(issuing),
		"intermediate not sent":        sending(leaf).trusting(root),
		"intermediate in the bundle":   sending(leaf).trusting(root, issuing),
		"root sent too, unordered":     sending(leaf, root, issuing).trusting(root),
		"unknown root":                 sending(leaf, issuing, root).trusting(other),
		"another key":                  sending(leaf, issuing).trusting(Root("Root")),
		"renewal only sent":            sending(root.Leaf(), root).trusting(lapsed),
		"expired and renewed":          sending(root.Leaf()).trusting(lapsed, root),
		"cross-signed":                 sending(leaf, issuing, other.CrossSign(root)).trusting(other),
		"loop":                         sending(ping.Leaf(), pong.CrossSign(ping), ping.CrossSign(pong)).trusting(root),
		"a bundle that stops rustls":   sending(root.Leaf()).trusting(root, Root("Odd", criticalPolicies())),
	}
}

func chainsWithOddSubjects() map[string]Chain {
	root := Root("Root")
	namesake := func(c *x509.Certificate) { c.Subject.CommonName = "Root" }
	withIDs := func(c *x509.Certificate) { c.SubjectKeyId, c.AuthorityKeyId = []byte{1}, root.X509().SubjectKeyId }
	// Go gives a key id only to a CA, so what this one signs has no authority key id.
	withoutID := RootWithKey("Root", root.Key, noCA)
	onlyCorp := Root("Root", permittingOnly("Corp"))
	return map[string]Chain{
		"the CA's subject, no ids":   sending(root.Leaf(namesake)).trusting(root),
		"the CA's subject, with ids": sending(root.Leaf(namesake, withIDs)).trusting(root),
		"no authority key id":        sending(withoutID.Leaf()).trusting(root),
		"within the directory":       sending(onlyCorp.Leaf(inCorp)).trusting(onlyCorp),
	}
}

// longChains stand on both sides of each client's limit.
func longChains() map[string]Chain {
	root := Root("Root")
	long := func(intermediates int, ofLeaf ...Option) Chain {
		sent := []*Cert{root.Intermediate("CA 0")}
		for i := 1; i < intermediates; i++ {
			sent = slices.Insert(sent, 0, sent[0].Intermediate(fmt.Sprint("CA ", i)))
		}
		sent = slices.Insert(sent, 0, sent[0].Leaf(ofLeaf...))
		return sending(sent...).trusting(root)
	}
	chains := map[string]Chain{"20 intermediates, expired": long(20, expired())}
	for _, intermediates := range []int{5, 6, 7, 9, 10, 15, 16, 20} {
		chains[fmt.Sprint(intermediates, " intermediates")] = long(intermediates)
	}
	return chains
}

func noCA(c *x509.Certificate)   { c.IsCA = false }
func lastCA(c *x509.Certificate) { c.MaxPathLenZero = true }
func inCorp(c *x509.Certificate) { c.Subject.Organization = []string{"Corp"} }

func expired() Option { return Valid(-9*Day, -Day) }

func usage(u x509.KeyUsage) Option { return func(c *x509.Certificate) { c.KeyUsage = u } }

func purposes(p ...x509.ExtKeyUsage) Option { return func(c *x509.Certificate) { c.ExtKeyUsage = p } }

func signedWith(algorithm x509.SignatureAlgorithm) Option {
	return func(c *x509.Certificate) { c.SignatureAlgorithm = algorithm }
}

func extra(e pkix.Extension) Option {
	return func(c *x509.Certificate) { c.ExtraExtensions = append(c.ExtraExtensions, e) }
}

func criticalPolicies() Option {
	return extra(pkix.Extension{Id: []int{2, 5, 29, 32}, Critical: true, Value: sequence(sequence(OID(1, 2, 3)))})
}

// permittingOnly is a name constraint on subjects: they must start with an organization.
func permittingOnly(organization string) Option {
	name := must(asn1.Marshal(pkix.Name{Organization: []string{organization}}.ToRDNSequence()))
	permitted := TLV(0xa0, sequence(TLV(0xa4, name)))
	return extra(pkix.Extension{Id: []int{2, 5, 29, 30}, Critical: true, Value: sequence(permitted)})
}
