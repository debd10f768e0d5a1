package clientfit

import (
	"bytes"
	"crypto/x509"
	"net"
	"slices"
	"strings"

	"golang.org/x/crypto/cryptobyte"
	"golang.org/x/crypto/cryptobyte/asn1"

	"github.com/trustbundle/installer/internal/cert/certfields"
)

func (k *chainCheck) checkName(name string) {
	if name == "" || k.link.X509 == nil {
		return
	}
	c := *k.link.X509
	// All but rustls still fall back on the common name.
	hasNames := len(c.DNSNames) > 0 || k.client == GnuTLS && len(c.IPAddresses) > 0
	if !hasNames && k.client != Rustls {
		c.DNSNames = []string{c.Subject.CommonName}
	}
	k.refuseIf(c.VerifyHostname(name) != nil, "is not for the name "+name)
}

func (k *chainCheck) checkNameConstraints() {
	ca, leaf := k.link.X509, k.chain[0]
	isIgnored := k.client == Java && k.isAnchor()
	if ca == nil || leaf.X509 == nil || isIgnored {
		return
	}
	k.refuseIf(!allowsHosts(ca, leaf.X509), "has name constraints that rule out a name of the server")

	permitted, excluded := directoryConstraints(k.link.Fields)
	switch {
	case len(permitted)+len(excluded) == 0, k.client == GnuTLS:
	case k.client == Rustls:
		k.refuse("has a directoryName constraint, which it does not support")
	default:
		for _, below := range k.chain[:k.at] {
			inside := func(tree certfields.Name) bool { return bytes.HasPrefix(below.Subject.Canonical(), tree.Canonical()) }
			isRuledOut := len(below.Subject) > 0 && !allows(permitted, excluded, inside)
			k.refuseIf(isRuledOut, `has a directoryName constraint that rules out "`+below.Subject.String()+`"`)
		}
	}
}

// allows reports whether a name passes some constraints, given a test of whether it is inside one.
func allows[T any](permitted, excluded []T, inside func(T) bool) bool {
	isPermitted := len(permitted) == 0 || slices.ContainsFunc(permitted, inside)
	return isPermitted && !slices.ContainsFunc(excluded, inside)
}

func allowsHosts(ca, leaf *x509.Certificate) bool {
	for _, name := range leaf.DNSNames {
		inside := func(domain string) bool {
			name, domain := strings.ToLower(name), strings.ToLower(domain)
			return domain == "" || name == domain || strings.HasSuffix(name, "."+strings.TrimPrefix(domain, "."))
		}
		if !allows(ca.PermittedDNSDomains, ca.ExcludedDNSDomains, inside) {
			return false
		}
	}
	for _, address := range leaf.IPAddresses {
		inside := func(network *net.IPNet) bool { return network.Contains(address) }
		if !allows(ca.PermittedIPRanges, ca.ExcludedIPRanges, inside) {
			return false
		}
	}
	return true
}

// The tags in a name constraints extension, from RFC 5280.
const (
	tagPermittedSubtrees asn1.Tag = 0
	tagExcludedSubtrees  asn1.Tag = 1
	tagDirectoryName     asn1.Tag = 4
)

// directoryConstraints reads the ones that crypto/x509 passes over.
func directoryConstraints(f certfields.Fields) (permitted, excluded []certfields.Name) {
	for e := range f.Extensions() {
		var body cryptobyte.String
		if string(e.OID) == certfields.OIDNameConstraints && e.Value.ReadASN1(&body, asn1.SEQUENCE) {
			permitted = readDirectories(&body, tagPermittedSubtrees)
			excluded = readDirectories(&body, tagExcludedSubtrees)
		}
	}
	return permitted, excluded
}

func readDirectories(s *cryptobyte.String, field asn1.Tag) (names []certfields.Name) {
	var trees, tree, base cryptobyte.String
	s.ReadOptionalASN1(&trees, nil, field.Constructed().ContextSpecific())
	for trees.ReadASN1(&tree, asn1.SEQUENCE) {
		var name certfields.Name
		if tree.ReadASN1(&base, tagDirectoryName.Constructed().ContextSpecific()) && certfields.ReadName(&base, &name) {
			names = append(names, name)
		}
	}
	return names
}
