package trustctl

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/trustbundle/installer/internal/cert/clientfit"
	"github.com/trustbundle/installer/internal/message/hint"
	"github.com/trustbundle/installer/internal/message/printable"
	"github.com/trustbundle/installer/internal/probe"
)

func (a *app) printProbe(r probe.Result, f probeFlags) error {
	if r.Problem != nil {
		r.Problem.Hint += f.flagsFor(r.Problem.Code)
	}
	if a.json {
		if err := printable.JSON(a.out, r); err != nil {
			return err
		}
	} else {
		a.drawChain(r)
		a.listVerdicts(r.Clients)
		if r.AsksForClientCertificate {
			a.line(plain, "the server asked for a client certificate; none was sent, and it may refuse a client without one")
		}
	}
	if r.Problem != nil {
		return hint.With(fmt.Errorf("not trusted (%s): %s", r.Problem.Code, r.Problem.Message), r.Problem.Hint)
	}
	for _, v := range r.Clients {
		if !v.Accepts && slices.Contains(f.clients, string(v.Client)) {
			return hint.With(
				fmt.Errorf("not trusted by %s: %s", v.Client, strings.Join(v.Reasons, "; ")),
				"mend the server, issue the certificate at fault again, or leave it out of the bundle",
			)
		}
	}
	return nil
}

// flagsFor names the flags that may help with a problem.
func (f probeFlags) flagsFor(code probe.Code) string {
	switch {
	case code == probe.NameMismatch:
		return " (--server-name)"
	case code == probe.Unreachable && !f.quic:
		return ", so try --quic"
	case code == probe.NotTLS && f.startTLS == "":
		return " (--starttls)"
	case code == probe.HandshakeFailed:
		return " (--alpn, --server-name, --chain)"
	}
	return ""
}

func (a *app) listVerdicts(verdicts []probe.Verdict) {
	for _, v := range verdicts {
		name := "  " + cell(string(v.Client), len(clientfit.StrictOpenSSL)) + "  "
		switch {
		case !v.Accepts:
			a.line(yellow, name+"refuses: "+strings.Join(v.Reasons, "; "))
		case v.Unchecked:
			a.line(plain, name+"accepts, if a signature is right that Go cannot check")
		default:
			a.line(plain, name+"accepts")
		}
	}
}

func (a *app) drawChain(r probe.Result) {
	branch := func(depth int) string {
		if depth == 0 {
			return ""
		}
		return strings.Repeat("   ", depth-1) + "└─ "
	}
	for depth, link := range r.Chain {
		from := "from the server"
		if link.InBundle {
			from = "in the bundle"
		}
		a.line(plain, fmt.Sprintf("%s%s  (%s, %s, expires %s)", branch(depth), link.Subject, from,
			shortFingerprint(link.Fingerprint), link.NotAfter.Format(time.DateOnly)))
	}
	if r.MissingIssuer != "" {
		a.line(red, branch(len(r.Chain))+r.MissingIssuer+"  (not found)")
	}
	switch {
	case r.Verified && r.ServerName == "":
		a.line(green, "trusted; no name was checked (see --server-name)")
	case r.Verified:
		a.line(green, "trusted for "+r.ServerName)
	}
}
