// Package diagnose verifies a server's chain against a bundle and, if that
// fails, finds the cause. crypto/x509 gives the verdict; this package only adds
// OpenSSL's demand for a root, and the explanation.
package diagnose

import (
	"crypto/sha256"
	"crypto/x509"
	"slices"
	"time"

	"github.com/trustbundle/installer/internal/certfields"
	"github.com/trustbundle/installer/trustbundle"
)

// A Result is what "trustctl probe --json" prints.
type Result struct {
	Verified   bool   `json:"verified"`
	ServerName string `json:"serverName,omitempty"`
	// Chain runs from the server's certificate as far as issuers were found.
	Chain         []Link   `json:"chain"`
	MissingIssuer string   `json:"missingIssuer,omitempty"`
	Problem       *Problem `json:"problem,omitempty"`
}

// A Link is one certificate of a chain.
type Link struct {
	Fingerprint trustbundle.Fingerprint `json:"fingerprint"`
	Subject     string                  `json:"subject"`
	NotAfter    time.Time               `json:"notAfter"`
	InBundle    bool                    `json:"inBundle"`
}

// A Problem is why a server is not trusted.
type Problem struct {
	Code    Code   `json:"code"`
	Message string `json:"message"`
	Hint    string `json:"hint"`
}

// A Code is the stable name of a kind of [Problem].
type Code string

const (
	unknownIssuer       Code = "unknown-issuer"
	wrongKey            Code = "wrong-key"
	missingIntermediate Code = "missing-intermediate"
	intermediateOnly    Code = "intermediate-only"
	refusedByGo         Code = "refused-by-go"
	expired             Code = "expired"
	notYetValid         Code = "not-yet-valid"
	nameMismatch        Code = "name-mismatch"
	invalidChain        Code = "invalid-chain"
	notTLS              Code = "not-tls"
	unreachable         Code = "unreachable"
	handshakeFailed     Code = "handshake-failed"
)

// A cert is a certificate from either side. If Go cannot parse one in the
// bundle, it has only its fields.
type cert struct {
	*x509.Certificate
	fields   certfields.Fields
	inBundle bool
}

func (c cert) isRoot() bool { return c.fields.Profile().SelfIssued }

// An examination is one chain against one bundle.
type examination struct {
	sent, trusted []cert
	name          string
	now           time.Time
}

// Chain checks the certificates that a server sends, its own first. With no
// name, none is checked.
func Chain(sent []*x509.Certificate, bundle trustbundle.Bundle, name string, now time.Time) Result {
	e := examination{name: name, now: now}
	inBundle := map[trustbundle.Fingerprint]bool{}
	for c := range bundle.All() {
		parsed, _ := c.X509()
		fields, _ := certfields.Parse(c.DER())
		e.trusted, inBundle[c.Fingerprint()] = append(e.trusted, cert{parsed, fields, true}), true
	}
	for _, c := range sent {
		fields, err := certfields.Parse(c.Raw)
		if err != nil {
			return failure(name, invalidChain, "the server sent a certificate that OpenSSL would refuse: "+err.Error(), "issue it again")
		}
		e.sent = append(e.sent, cert{c, fields, inBundle[sha256.Sum256(c.Raw)]})
	}

	result := Result{ServerName: name}
	path, err := e.verify()
	if result.Verified = err == nil; !result.Verified {
		path = e.climb()
		result.Problem = e.explain(path, err)
		if top := path[len(path)-1]; !top.isRoot() {
			result.MissingIssuer = top.fields.Issuer.String()
		}
	}
	for _, c := range path {
		result.Chain = append(result.Chain, Link{sha256.Sum256(c.Raw), c.fields.Subject.String(), c.NotAfter, c.inBundle})
	}
	return result
}

func failure(name string, code Code, message, fix string) Result {
	return Result{ServerName: name, Chain: []Link{}, Problem: &Problem{code, message, fix}}
}

// candidates returns what could stand in a chain, the bundle's first.
func (e *examination) candidates() []cert {
	return slices.DeleteFunc(slices.Concat(e.trusted, e.sent), func(c cert) bool { return c.Certificate == nil })
}

// verify lets only roots be anchors. Go would stop at any certificate in the
// bundle, but OpenSSL does not.
func (e *examination) verify() ([]cert, error) {
	opts := x509.VerifyOptions{DNSName: e.name, CurrentTime: e.now, Roots: x509.NewCertPool(), Intermediates: x509.NewCertPool()}
	all := e.candidates()
	for _, c := range all {
		if c.inBundle && c.isRoot() {
			opts.Roots.AddCert(c.Certificate)
		} else {
			opts.Intermediates.AddCert(c.Certificate)
		}
	}
	chains, err := e.sent[0].Verify(opts)
	if err != nil {
		return nil, err
	}
	var path []cert
	for _, link := range chains[0] {
		path = append(path, all[slices.IndexFunc(all, func(c cert) bool { return c.Equal(link) })])
	}
	return path, nil
}

// climb follows names and signatures upwards, overlooking every other flaw, so
// that there is a chain to show and to find fault with.
func (e *examination) climb() []cert {
	const maxLength = 16
	all, path := e.candidates(), []cert{e.sent[0]}
	for top := path[0]; !top.isRoot() && len(path) < maxLength; top = path[len(path)-1] {
		issuers := slices.DeleteFunc(slices.Clone(all), func(c cert) bool {
			return !c.fields.Subject.Equal(top.fields.Issuer) ||
				slices.ContainsFunc(path, func(below cert) bool { return below.Equal(c.Certificate) }) ||
				c.CheckSignature(top.SignatureAlgorithm, top.RawTBSCertificate, top.Signature) != nil
		})
		if len(issuers) == 0 {
			break
		}
		path = append(path, issuers[max(0, slices.IndexFunc(issuers, func(c cert) bool { return c.fields.ValidAt(e.now) }))])
	}
	return path
}
