package clientfit

import (
	"crypto/x509"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/trustbundle/installer/internal/cert/certfields"
)

// A Link is a certificate of a chain. If Go cannot parse it, X509 is nil, and the
// rules about purposes and name constraints pass it by.
type Link struct {
	certfields.Fields
	X509 *x509.Certificate
	// Encrypts is set for a server's key that is used for RSA key exchange, and does not sign.
	Encrypts bool
}

func (l Link) isSelfIssued() bool { return l.Subject.Equal(l.Issuer) }

// NeedsRoot reports whether the client trusts a chain only if it ends in a
// self-issued certificate. The others stop at any CA of the bundle.
func (c Client) NeedsRoot() bool { return c.isOpenSSL() }

func (c Client) isOpenSSL() bool { return c == OpenSSL || c == StrictOpenSSL }

// ChainFaults says why the client refuses a chain that runs from a server's
// certificate to a trusted one, each signed by the next. With no name, none is
// checked. It is not for Go, which can speak for itself.
func (c Client) ChainFaults(chain []Link, name string, now time.Time) Faults {
	trustsOnlyTheLeaf := len(chain) == 1 && !chain[0].isSelfIssued()
	if trustsOnlyTheLeaf && (c == GnuTLS || c == Rustls) {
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
	if most := c.longestChain(); len(chain) > most {
		k.faults.add(fmt.Sprintf("the chain has %d certificates, and it takes %d", len(chain), most))
	}
	return k.faults
}

// longestChain returns the most certificates that the client takes, the anchor included.
func (c Client) longestChain() int {
	switch c {
	case Rustls:
		return 8
	case Java:
		return 11
	case GnuTLS:
		return 17
	}
	return math.MaxInt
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

func (k *chainCheck) refuse(reason string) {
	k.faults.add(`"` + k.link.Subject.String() + `" ` + reason)
}

func (k *chainCheck) refuseIf(broken bool, reason string) {
	if broken {
		k.refuse(reason)
	}
}

func (k *chainCheck) among(clients ...Client) bool { return slices.Contains(clients, k.client) }

func (k *chainCheck) isAnchor() bool { return k.at == len(k.chain)-1 }

// onlyLendsItsKey reports whether the client takes little from this certificate
// but its name and its key. Java treats every anchor so, and rustls every anchor
// that is not the server's own certificate.
func (k *chainCheck) onlyLendsItsKey() bool {
	if !k.isAnchor() {
		return false
	}
	isLeaf := k.at == 0
	return k.client == Java || k.client == Rustls && !isLeaf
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
			k.refuse("cannot be read: " + fault)
		}
		return
	}
	for e := range k.link.Extensions() {
		if e.Critical && !isCommonExtension(e.OID) {
			k.refuse("has a critical extension that is not known, " + extensionName(e.OID))
		}
	}
}

func isCommonExtension(oid []byte) bool {
	switch string(oid) {
	case oidPolicies, oidPolicyMappings, oidPolicyConstraints, oidInhibitAnyPolicy, oidNetscapeType:
		return true
	}
	return rustlsKnows(oid)
}

func (k *chainCheck) checkLeaf() {
	profile := k.link.Profile()
	k.refuseIf(k.client == Rustls && k.isCA(), "is a CA, and so cannot be a server's certificate")
	looksSelfSigned := len(k.chain) > 1 && profile.SelfIssued
	k.refuseIf(k.client.isOpenSSL() && looksSelfSigned, "has the subject of its CA and no key ids, so it is taken for self-signed")
	if k.link.X509 == nil || k.onlyLendsItsKey() {
		return
	}
	takesAnyPurpose := k.among(GnuTLS, Java)
	k.checkPurposes(takesAnyPurpose)

	const usagesForTLS = x509.KeyUsageDigitalSignature | x509.KeyUsageKeyEncipherment | x509.KeyUsageKeyAgreement
	k.refuseIf(k.client.isOpenSSL() && k.rulesOut(usagesForTLS), "has a key usage that rules out TLS")
	if k.link.Encrypts {
		k.refuseIf(k.among(GnuTLS, Java) && k.rulesOut(x509.KeyUsageKeyEncipherment), "has a key usage without keyEncipherment")
	} else {
		k.refuseIf(k.among(GnuTLS, Java) && k.rulesOut(x509.KeyUsageDigitalSignature), "has a key usage without digitalSignature")
	}
}

// rulesOut reports whether the certificate lists its key's usages, and none of these.
func (k *chainCheck) rulesOut(usages x509.KeyUsage) bool {
	return k.link.Profile().HasKeyUsage && k.link.X509.KeyUsage&usages == 0
}

// isCA goes by the basic constraints alone.
func (k *chainCheck) isCA() bool {
	if k.link.X509 == nil {
		return k.link.Profile().CA
	}
	return k.link.X509.IsCA
}

func (k *chainCheck) checkPurposes(takesAnyPurpose bool) {
	c := k.link.X509
	isUnrestricted := len(c.ExtKeyUsage) == 0 && len(c.UnknownExtKeyUsage) == 0
	isForServers := slices.Contains(c.ExtKeyUsage, x509.ExtKeyUsageServerAuth)
	isForAnything := slices.Contains(c.ExtKeyUsage, x509.ExtKeyUsageAny)
	isAllowed := isUnrestricted || isForServers || takesAnyPurpose && isForAnything
	k.refuseIf(!isAllowed, "has an extended key usage without serverAuth")
}

func (k *chainCheck) checkIssuer() {
	if k.client == Rustls && k.isAnchor() {
		return
	}
	k.refuseIf(!k.isCA() && !k.passesAsOldRoot(), "is not a CA")
	if k.link.X509 == nil {
		return
	}
	k.refuseIf(k.client != Rustls && k.rulesOut(x509.KeyUsageCertSign), "has a key usage without keyCertSign")
	ignoresPurposes := k.client == Java || k.client == GnuTLS && k.isAnchor()
	if !ignoresPurposes {
		k.checkPurposes(false)
	}
	if !k.onlyLendsItsKey() {
		k.checkPathLength()
	}
}

// passesAsOldRoot reports whether the client excuses an anchor for having no basic constraints.
func (k *chainCheck) passesAsOldRoot() bool {
	if !k.isAnchor() {
		return false
	}
	c := k.link.X509
	hasOnlyKeyUsage := c != nil && !c.BasicConstraintsValid && k.link.Profile().HasKeyUsage
	return k.link.Version == 1 || hasOnlyKeyUsage && k.client != Java
}

func (k *chainCheck) checkPathLength() {
	c := k.link.X509
	hasLimit := c.MaxPathLen > 0 || c.MaxPathLenZero
	casBelow := k.chain[1:k.at]
	// RFC 5280 does not count a CA's certificate for its own next key. Two clients do.
	if !k.among(GnuTLS, Rustls) {
		casBelow = slices.DeleteFunc(slices.Clone(casBelow), Link.isSelfIssued)
	}
	k.refuseIf(hasLimit && len(casBelow) > c.MaxPathLen, "allows fewer CAs below it than there are")
}

func (k *chainCheck) checkStrictly() {
	isLeaf := k.at == 0
	if isLeaf {
		lacksKeyID := k.link.Version == 3 && len(k.link.Profile().AuthorityKeyID) == 0
		k.refuseIf(lacksKeyID, "has no authority key identifier")
	}
	switch c := k.link.X509; {
	case !isLeaf, c != nil && c.IsCA:
		faults := StrictCAFaults(k.link.Fields)
		k.refuseIf(len(faults) > 0, "is too lax: "+faults.String())
	case c != nil:
		k.refuseIf(c.KeyUsage&x509.KeyUsageCertSign != 0, "is no CA, but has the key usage keyCertSign")
	}
}
