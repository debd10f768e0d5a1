package probe

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/trustbundle/installer/internal/cert/clientfit"
)

// explain names the first thing to mend. verdict is crypto/x509's own error,
// for the causes that have no better words here.
func (e *examination) explain(path []*cert, verdict error) *Problem {
	for _, check := range []func([]*cert) *Problem{e.checkAnchor, e.checkDates, checkGoCanUse, e.checkName} {
		if problem := check(path); problem != nil {
			return problem
		}
	}
	return &Problem{
		invalidChain,
		"the chain reaches the bundle but is not valid: " + verdict.Error(),
		"issue the certificate at fault again",
	}
}

// checkGoCanParse covers all that was sent, since Go's handshake stops at any one of those.
func (e *examination) checkGoCanParse() *Problem {
	for _, c := range e.sent {
		if faults := clientfit.Go.LoadFaults(c.Fields); len(faults) > 0 {
			return &Problem{
				refusedByGo,
				fmt.Sprintf(`the chain is good, but Go cannot parse "%s": %s`, c.Subject, faults),
				"issue it again",
			}
		}
	}
	return nil
}

func checkGoCanUse(path []*cert) *Problem {
	for _, c := range path[1:] {
		switch {
		case c.X509 == nil:
			return &Problem{
				refusedByGo,
				fmt.Sprintf(`the bundle has the issuer "%s", but Go cannot parse it, so Go clients ignore it`, c.Subject),
				`"trustctl inspect" gives the reason; issue that CA again`,
			}
		case c.X509.PublicKey == nil:
			return &Problem{
				refusedByGo,
				fmt.Sprintf(`the issuer "%s" has a kind of key that Go does not support, such as Ed448 or RSA-PSS`, c.Subject),
				"for Go clients, issue that CA again with an RSA, ECDSA or Ed25519 key",
			}
		}
	}
	return nil
}

func (e *examination) checkAnchor(path []*cert) *Problem {
	top := path[len(path)-1]
	if top.isRoot() && top.inBundle {
		return nil
	}
	subject, issuer := top.Subject, top.Issuer
	namesakes := slices.DeleteFunc(slices.Clone(e.trusted), func(c *cert) bool { return !c.Subject.Equal(issuer) })
	switch i := slices.IndexFunc(path, func(c *cert) bool { return c.inBundle }); {
	case i >= 0:
		what := "an intermediate"
		if !path[i].Profile().CA {
			what = "the server's own certificate"
		}
		return &Problem{
			intermediateOnly,
			fmt.Sprintf(`only %s is trusted ("%s"), which Go accepts and OpenSSL does not`, what, path[i].Subject),
			fmt.Sprintf(`add "%s" to the bundle, and what is above it up to the root`, issuer),
		}
	case !top.isRoot() && len(e.issuersOf(top)) > 0:
		return &Problem{
			unknownIssuer,
			fmt.Sprintf(`"%s" and "%s" are in a loop of cross-signatures, which never reaches the bundle`, subject, issuer),
			"add the self-signed root of one of them to the bundle",
		}
	case len(namesakes) > 0:
		return &Problem{
			wrongKey,
			fmt.Sprintf(`the bundle has a CA named "%s", but with another key than the one that signed "%s"`, issuer, subject),
			"the CA was made again, or belongs to another cluster; put the one that the server uses into the bundle",
		}
	case top.isRoot():
		return &Problem{
			unknownIssuer,
			fmt.Sprintf(`the issuer "%s" is not in the bundle`, issuer),
			fmt.Sprintf(`ask whoever runs the server or your proxy for the CA "%s" (sha256:%x), and add that root to the bundle; `+
				"do not take it from this connection", issuer, sha256.Sum256(top.Raw)),
		}
	case e.sentUnusedCA(path):
		return &Problem{
			missingIntermediate,
			fmt.Sprintf(`the server omits an intermediate: "%s", which issued "%s"`, issuer, subject),
			"have the server send the full chain: its own certificate, then each intermediate",
		}
	}
	// A root that the bundle lacks and an intermediate that the server leaves out
	// look the same from here. An issuer's URL is a sign of the second.
	code := unknownIssuer
	fix := fmt.Sprintf(`ask whoever runs the server or your proxy for the CA "%s": `, issuer) +
		"if it is a root, add it to the bundle; if not, the server omits an intermediate and must send the full chain"
	if len(path) == 1 && len(top.X509.IssuingCertificateURL) > 0 {
		code = missingIntermediate
		fix = "the server seems to omit an intermediate (" + top.X509.IssuingCertificateURL[0] + ") " +
			fmt.Sprintf(`and must send the full chain; if "%s" is a root, ask for it and add it to the bundle`, issuer)
	}
	return &Problem{
		code,
		fmt.Sprintf(`the issuer "%s" is not in the bundle, and the server did not send it as an intermediate`, issuer),
		fix,
	}
}

// sentUnusedCA reports whether the server sent a CA that the bundle trusts or
// vouches for, but that the path does not reach: there is a gap below it.
func (e *examination) sentUnusedCA(path []*cert) bool {
	return slices.ContainsFunc(e.sent, func(c *cert) bool {
		return c.Profile().CA && !slices.Contains(path, c) &&
			slices.ContainsFunc(e.trusted, func(t *cert) bool { return t.Subject.Equal(c.Issuer) })
	})
}

func (e *examination) checkDates(path []*cert) *Problem {
	for _, c := range path {
		fix := "renew it on the server"
		if c.inBundle {
			fix = "put its renewal into the bundle"
		}
		switch {
		case e.now.After(c.NotAfter):
			return &Problem{expired, fmt.Sprintf(`"%s" expired on %s`, c.Subject, c.NotAfter.Format(time.RFC3339)), fix}
		case e.now.Before(c.NotBefore):
			return &Problem{
				notYetValid,
				fmt.Sprintf(`"%s" is not valid yet: it starts on %s`, c.Subject, c.NotBefore.Format(time.RFC3339)),
				"check the clocks; this one says " + e.now.UTC().Format(time.RFC3339),
			}
		}
	}
	return nil
}

func (e *examination) checkName(path []*cert) *Problem {
	leaf := path[0].X509
	if e.name == "" || leaf.VerifyHostname(e.name) == nil {
		return nil
	}
	names := slices.Clone(leaf.DNSNames)
	for _, ip := range leaf.IPAddresses {
		names = append(names, ip.String())
	}
	if shown := 5; len(names) > shown {
		names = append(names[:shown], "and more")
	}
	covered := cmp.Or(strings.Join(names, ", "), "no name, since it has no subject alternative name")
	return &Problem{
		NameMismatch,
		fmt.Sprintf("the name %s does not match: the certificate is for %s", e.name, covered),
		"connect by a name that it has, or issue it again with this one",
	}
}
