package probe

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"strings"
	"time"

	"github.com/trustbundle/installer/internal/cert/clientfit"
	"github.com/trustbundle/installer/internal/probe/handshake"
	"github.com/trustbundle/installer/trustbundle"
)

// A session is all that a server has shown.
type session struct {
	// answer is the one to Go, or else to the widest offer.
	answer handshake.Answer
	goErr  error
	// goStalled is whether Go's handshake did not end before the timeout.
	goStalled bool
	// others has the answer to each other client, unless the server has TLS 1.3.
	others map[clientfit.Client]handshake.Answer
	// stalled has the clients whose own handshake did not end before the timeout.
	stalled map[clientfit.Client]bool
}

func isTimeout(err error) bool {
	var failure net.Error
	return errors.As(err, &failure) && failure.Timeout()
}

// hasStalled reports whether a handshake has failed because the time is up. A connection
// notices a deadline a moment before the context does.
func hasStalled(ctx context.Context, err error) bool {
	deadline, hasDeadline := ctx.Deadline()
	isOver := ctx.Err() != nil || hasDeadline && !time.Now().Before(deadline)
	return err != nil && (isTimeout(err) || isOver)
}

func (t Target) greet(ctx context.Context, roots *x509.CertPool, offer handshake.Offer) (handshake.Answer, error) {
	conn, err := t.dial(ctx, roots)
	if err != nil {
		return handshake.Answer{}, err
	}
	defer conn.Close()
	return handshake.Greet(conn, offer, t.Name, t.ALPN)
}

func (t Target) greetAsOthers(ctx context.Context, roots *x509.CertPool, s *session) {
	if len(s.answer.Chain) == 0 {
		s.answer, _ = t.greet(ctx, roots, handshake.WidestOffer()) // Without a chain, Go's error is reported.
	}
	if len(s.answer.Chain) == 0 {
		return
	}
	s.others, s.stalled = map[clientfit.Client]handshake.Answer{}, map[clientfit.Client]bool{}
	for _, client := range OtherClients() {
		answer, err := t.greet(ctx, roots, handshake.OfferOf(client))
		if errors.As(err, new(*Problem)) {
			answer = s.answer // The server takes no more connections, so its first answer must do.
		}
		s.stalled[client] = hasStalled(ctx, err)
		s.others[client] = answer
	}
}

func (s session) judge(t Target, bundle trustbundle.Bundle) Result {
	e, problem := examineDER(s.answer.Chain, bundle, t.Name)
	if problem != nil {
		return failure(t.Name, problem)
	}
	result := e.result()
	result.AsksForClientCertificate = s.answer.AsksForCertificate
	if s.goErr != nil && result.Problem == nil {
		result.Verified, result.Problem = false, s.whyGoStops(t)
	}
	for i, verdict := range result.Clients {
		result.Clients[i] = s.verdictOf(verdict, t, bundle)
	}
	return result
}

// verdictOf adds the handshake to a client's verdict on the chain that Go was sent.
func (s session) verdictOf(v Verdict, t Target, bundle trustbundle.Bundle) Verdict {
	var faults clientfit.Faults
	answer, wasGreeted := s.others[v.Client]
	switch {
	case s.stalled[v.Client], s.goStalled:
		faults = clientfit.Faults{"the handshake stalled"}
	case wasGreeted && len(answer.Chain) == 0:
		faults = s.answer.Faults(v.Client)
		if len(faults) == 0 {
			faults = clientfit.Faults{handshake.NoCommonSuite}
		}
	case wasGreeted:
		// A server with several chains chooses by the client's offer.
		if e, problem := examineDER(answer.Chain, bundle, t.Name); problem == nil {
			e.sent[0].Encrypts = answer.UsesRSAExchange()
			anchored, _ := e.walk()
			v = e.verdictOf(v.Client, anchored)
		}
		faults = answer.Faults(v.Client)
	}
	if s.goErr != nil && strings.Contains(s.goErr.Error(), "invalid signature by the server") {
		faults = append(faults, "the server does not have its certificate's key")
	}
	v.Reasons = append(v.Reasons, faults...)
	v.Accepts = len(v.Reasons) == 0
	return v
}

// whyGoStops is for a server whose chain is good.
func (s session) whyGoStops(t Target) *Problem {
	var cause string
	switch {
	case s.goStalled:
		return &Problem{
			HandshakeFailed, fmt.Sprintf("the chain is good, but the handshake with %s stalled until the timeout", t.Addr),
			"check the server, and any proxy or firewall on the way",
		}
	case !t.QUIC && s.answer.Version < tls.VersionTLS12:
		cause = "only " + tls.VersionName(s.answer.Version)
	case s.answer.UsesRSAExchange():
		cause = "only RSA key exchange"
	case s.answer.UsesDHE():
		cause = "no key exchange with elliptic curves"
	default:
		problem := t.explain(s.goErr)
		return &Problem{HandshakeFailed, "the chain is good, but " + problem.Message, problem.Hint}
	}
	return &Problem{
		oldServer, fmt.Sprintf("the chain is good, but %s has %s, which Go refuses", t.Addr, cause),
		"give the server TLS 1.2 with ECDHE, or TLS 1.3",
	}
}

func examineDER(chain [][]byte, bundle trustbundle.Bundle, name string) (*examination, *Problem) {
	var sent []*x509.Certificate
	for i, der := range chain {
		c, err := ParseSent(der)
		if err != nil {
			return nil, &Problem{
				refusedByGo,
				fmt.Sprintf("Go cannot parse the server's certificate %d: %v", i+1, err),
				"issue it again",
			}
		}
		sent = append(sent, c)
	}
	return examine(sent, bundle, name, time.Now())
}
