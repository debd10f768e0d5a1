package clientfit

import (
	"crypto/x509"
	"fmt"
	"slices"
	"time"

	"github.com/trustbundle/installer/internal/certfields"
)

// A Link is a certificate of a chain. If Go cannot parse it, X509 is nil, and the
// rules about purposes and name constraints pass it by.
type Link struct {
	certfields.Fields
	X509 *x509.Certificate
}

// NeedsRoot reports whether the client trusts a chain only if it ends in a
// self-issued certificate. The others stop at any CA of the bundle.
func (c Client) NeedsRoot() bool { return c.isOpenSSL() }

func (c Client) isOpenSSL() bool { return c == OpenSSL || c == StrictOpenSSL }

// ChainFaults says why the client refuses a chain that runs from a server's
// certificate to a trusted one, each signed by the next. With no name, none is
// checked. It is not for Go, which can speak for itself.
func (c Client) ChainFaults(chain []Link, name string, now time.Time) Faults {
	if len(chain) == 1 && (c == GnuTLS || c == Rustls) && !chain[0].Subject.Equal(chain[0].Issuer) {
		return Faults{"only the server's own certificate is trusted, and not its issuer"}
	}
	k := chainCheck{client: c, chain: chain, now: now}
	for i, link := range chain {
		k.at, k.link = i, link
		k.checkDates()
		k.checkAlgorithms()
		k.checkExtensions()
		if i == 0 {
			k.checkLeaf()
			k.checkName(name)
		} else {
			k.checkIssuer()
			k.checkNameConstraints()
		}
		if c == StrictOpenSSL && len(chain) > 1 {
			k.checkStrictly()
		}
	}
	// These are the most certificates that each takes, the anchor included.
	if most := map[Client]int{Rustls: 8, Java: 11, GnuTLS: 17}[c]; most > 0 && len(chain) > most {
		k.faults.add(fmt.Sprintf("the chain has %d certificates, and it takes %d", len(chain), most))
	}
	return k.faults
}

// A chainCheck goes up one chain for one client.
type chainCheck struct {
	client Client
	chain  []Link
	now    time.Time
	at     int
	link   Link // chain[at]
	faults Faults
}

func (k *chainCheck) refuseIf(broken bool, reason string) {
	if broken {
		k.faults.add(`"` + k.link.Subject.String() + `" ` + reason)
	}
}

func (k *chainCheck) among(clients ...Client) bool { return slices.Contains(clients, k.client) }

func (k *chainCheck) isAnchor() bool { return k.at == len(k.chain)-1 }

// onlyLendsItsKey reports whether the client takes little from this certificate
// but its name and its key, as two of them do from an anchor.
func (k *chainCheck) onlyLendsItsKey() bool {
	return k.isAnchor() && (k.client == Java || k.client == Rustls && k.at > 0)
}

func (k *chainCheck) checkDates() {
	if !k.onlyLendsItsKey() {
		k.refuseIf(k.now.After(k.link.NotAfter), "has expired")
		k.refuseIf(k.now.Before(k.link.NotBefore), "is not valid yet")
	}
}

func (k *chainCheck) checkExtensions() {
	if k.onlyLendsItsKey() {
		return
	}
	if k.client == Rustls {
		k.refuseIf(k.link.Version < 3, "is not of version 3")
		for _, fault := range rustlsLoadFaults(k.link.Fields) {
			k.refuseIf(true, "cannot be read: "+fault)
		}
		return
	}
	for e := range k.link.Extensions() {
		if e.Critical && !isCommonExtension(e.OID) {
			k.refuseIf(true, "has a critical extension that is not known, "+extensionName(e.OID))
		}
	}
}

func isCommonExtension(oid []byte) bool {
	return rustlsKnows(oid) || slices.Contains([]string{oidPolicies, oidPolicyMappings, oidPolicyConstraints, oidInhibitAnyPolicy, oidNetscapeType}, string(oid))
}

func (k *chainCheck) checkLeaf() {
	profile := k.link.Profile()
	k.refuseIf(k.client == Rustls && k.isCA(), "is a CA, and so cannot be a server's certificate")
	k.refuseIf(k.client.isOpenSSL() && len(k.chain) > 1 && profile.SelfIssued, "has the subject of its CA and no key ids, so it is taken for self-signed")
	if k.link.X509 == nil || k.onlyLendsItsKey() {
		return
	}
	k.checkPurposes(k.among(GnuTLS, Java))
	usage := k.link.X509.KeyUsage
	const forTLS = x509.KeyUsageDigitalSignature | x509.KeyUsageKeyEncipherment | x509.KeyUsageKeyAgreement
	k.refuseIf(k.client.isOpenSSL() && profile.HasKeyUsage && usage&forTLS == 0, "has a key usage that rules out TLS")
	k.refuseIf(k.among(GnuTLS, Java) && profile.HasKeyUsage && usage&x509.KeyUsageDigitalSignature == 0, "has a key usage without digitalSignature")
}

// isCA goes by the basic constraints alone.
func (k *chainCheck) isCA() bool {
	if k.link.X509 == nil {
		return k.link.Profile().CA
	}
	return k.link.X509.IsCA
}

func (k *chainCheck) checkPurposes(anyWillDo bool) {
	c := k.link.X509
	allowed := len(c.ExtKeyUsage)+len(c.UnknownExtKeyUsage) == 0 || slices.Contains(c.ExtKeyUsage, x509.ExtKeyUsageServerAuth) ||
		anyWillDo && slices.Contains(c.ExtKeyUsage, x509.ExtKeyUsageAny)
	k.refuseIf(!allowed, "has an extended key usage without serverAuth")
}

func (k *chainCheck) checkIssuer() {
	c, profile := k.link.X509, k.link.Profile()
	if k.client == Rustls && k.isAnchor() {
		return
	}
	// Old roots have no basic constraints.
	excused := k.isAnchor() && (k.link.Version == 1 || c != nil && !c.BasicConstraintsValid && k.client != Java && profile.HasKeyUsage)
	k.refuseIf(!k.isCA() && !excused, "is not a CA")
	if c == nil {
		return
	}
	k.refuseIf(k.client != Rustls && profile.HasKeyUsage && c.KeyUsage&x509.KeyUsageCertSign == 0, "has a key usage without keyCertSign")
	if k.client != Java && (k.client != GnuTLS || !k.isAnchor()) {
		k.checkPurposes(false)
	}
	hasLimit := c.MaxPathLen > 0 || c.MaxPathLenZero
	k.refuseIf(hasLimit && k.at-1 > c.MaxPathLen && !k.onlyLendsItsKey(), "allows fewer CAs below it than there are")
}

func (k *chainCheck) checkStrictly() {
	if k.at > 0 {
		faults := StrictCAFaults(k.link.Fields)
		k.refuseIf(len(faults) > 0, "is too lax: "+faults.String())
		return
	}
	k.refuseIf(k.link.Version == 3 && len(k.link.Profile().AuthorityKeyID) == 0, "has no authority key identifier")
	if c := k.link.X509; c != nil && c.IsCA {
		faults := StrictCAFaults(k.link.Fields)
		k.refuseIf(len(faults) > 0, "is too lax: "+faults.String())
	} else if c != nil {
		k.refuseIf(c.KeyUsage&x509.KeyUsageCertSign != 0, "is no CA, but has the key usage keyCertSign")
	}
}
