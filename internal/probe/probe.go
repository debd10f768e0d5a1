// Package probe verifies a server's chain against a bundle and, if that
// fails, finds the cause. crypto/x509 gives the verdict, with OpenSSL's demand for
// a root added. What other clients would say is worked out beside it.
package probe

import (
	"bytes"
	"crypto/sha256"
	"crypto/x509"
	"slices"
	"time"

	"github.com/trustbundle/installer/internal/cert/certfields"
	"github.com/trustbundle/installer/internal/cert/clientfit"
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
	// Clients is empty if no chain was seen.
	Clients []Verdict `json:"clients,omitempty"`
	// AsksForClientCertificate is whether the server did. The verdicts are on its side alone.
	AsksForClientCertificate bool `json:"asksForClientCertificate,omitempty"`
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

func (p *Problem) Error() string { return p.Message }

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
	invalidChain        Code = "invalid-chain"
	oldServer           Code = "old-server"
	startTLSFailed      Code = "starttls-failed"
)

// The codes for which a caller may have more to suggest.
const (
	NameMismatch    Code = "name-mismatch"
	NotTLS          Code = "not-tls"
	Unreachable     Code = "unreachable"
	ProxyFailed     Code = "proxy-failed"
	HandshakeFailed Code = "handshake-failed"
)

// A cert is a certificate from either side, or from both.
type cert struct {
	clientfit.Link
	inBundle bool
}

func (c *cert) isRoot() bool { return c.Profile().SelfIssued }

// An examination is one chain against one bundle.
type examination struct {
	sent, trusted []*cert
	all           []*cert // each once, the bundle's first
	name          string
	now           time.Time

	issuers    map[*cert][]*cert
	signatures int // checked so far
}

// Chain checks the certificates that a server sends, its own first. With no
// name, none is checked.
func Chain(sent []*x509.Certificate, bundle trustbundle.Bundle, name string, now time.Time) Result {
	e, problem := examine(sent, bundle, name, now)
	if problem != nil {
		return failure(name, problem)
	}
	return e.result()
}

func (e *examination) result() Result {
	anchored, deadEnd := e.walk()
	path, err := e.verify()
	result := Result{ServerName: e.name, Verified: err == nil}
	if !result.Verified {
		path = e.pathToShow(anchored, deadEnd)
		result.Problem = e.explain(path, err)
		if top := path[len(path)-1]; !top.isRoot() && len(e.issuersOf(top)) == 0 {
			result.MissingIssuer = top.Issuer.String()
		}
	}
	if problem := e.checkGoCanParse(); problem != nil && result.Verified {
		result.Verified, result.Problem = false, problem
	}
	for _, c := range path {
		result.Chain = append(result.Chain, Link{sha256.Sum256(c.Raw), c.Subject.String(), c.NotAfter, c.inBundle})
	}
	for _, client := range OtherClients() {
		result.Clients = append(result.Clients, e.verdictOf(client, anchored))
	}
	return result
}

func examine(sent []*x509.Certificate, bundle trustbundle.Bundle, name string, now time.Time) (*examination, *Problem) {
	e := &examination{name: name, now: now, issuers: map[*cert][]*cert{}}
	for c := range bundle.All() {
		parsed, _ := c.X509()                  // nil stands for that
		fields, _ := certfields.Parse(c.DER()) // it passed when it was decoded
		e.trusted = append(e.trusted, &cert{clientfit.Link{Fields: fields, X509: parsed}, true})
	}
	e.all = slices.Clone(e.trusted)
	for _, c := range sent {
		fields, err := certfields.Parse(c.Raw)
		if err != nil {
			return nil, &Problem{
				invalidChain,
				"the server sent a certificate that OpenSSL would refuse: " + err.Error(),
				"issue it again",
			}
		}
		if e.find(c) == nil {
			e.all = append(e.all, &cert{Link: clientfit.Link{Fields: fields}})
		}
		e.find(c).X509 = c // The bundle's copy has none if its serial number is negative.
		e.sent = append(e.sent, e.find(c))
	}
	return e, nil
}

func (e *examination) find(wanted *x509.Certificate) *cert {
	for _, c := range e.all {
		if bytes.Equal(c.Raw, wanted.Raw) {
			return c
		}
	}
	return nil
}

func failure(name string, problem *Problem) Result {
	return Result{ServerName: name, Chain: []Link{}, Problem: problem}
}

// verify lets only roots be anchors. Go would stop at any certificate in the
// bundle, but OpenSSL does not.
func (e *examination) verify() ([]*cert, error) {
	opts := x509.VerifyOptions{DNSName: e.name, CurrentTime: e.now, Roots: x509.NewCertPool(), Intermediates: x509.NewCertPool()}
	for _, c := range e.all {
		switch {
		case c.X509 == nil:
		case c.inBundle && c.isRoot():
			opts.Roots.AddCert(c.X509)
		default:
			opts.Intermediates.AddCert(c.X509)
		}
	}
	chains, err := e.sent[0].X509.Verify(opts)
	if err != nil {
		return nil, err
	}
	var path []*cert
	for _, link := range chains[0] {
		path = append(path, e.find(link))
	}
	return path, nil
}
