package clientfit_test

import (
	"crypto/x509"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/trustbundle/installer/internal/cert/certfields"
	"github.com/trustbundle/installer/internal/cert/clientfit"
	"github.com/trustbundle/installer/internal/test/testca"
)

func pathLength(limit int) testca.Option {
	return func(c *x509.Certificate) { c.MaxPathLen, c.MaxPathLenZero = limit, limit == 0 }
}

func linksOf(t *testing.T, chain []*testca.Cert) (links []clientfit.Link) {
	t.Helper()
	for _, c := range chain {
		fields, err := certfields.Parse(c.DER)
		if err != nil {
			t.Fatal(err)
		}
		parsed, err := x509.ParseCertificate(c.DER)
		if err != nil {
			t.Fatal(err)
		}
		links = append(links, clientfit.Link{Fields: fields, X509: parsed})
	}
	return links
}

// The real clients judge these rules in the end-to-end tests.
func TestWhoRefusesAChain(t *testing.T) {
	const gnutls, java, openssl, rustls = clientfit.GnuTLS, clientfit.Java, clientfit.OpenSSL, clientfit.Rustls
	everyone := []clientfit.Client{gnutls, java, openssl, rustls}
	root := testca.Root("Root")
	under := func(issuers ...*testca.Cert) []*testca.Cert {
		return append([]*testca.Cert{issuers[0].Leaf()}, issuers...)
	}
	last, lastRoot := root.Intermediate("Last", pathLength(0)), testca.Root("Last Root", pathLength(0))
	expired := testca.Valid(-2*testca.Day, -testca.Day)
	elsewhere := func(c *x509.Certificate) { c.PermittedDNSDomains = []string{"example.com"} }
	forClients := func(c *x509.Certificate) { c.ExtKeyUsage = []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth} }

	tests := []struct {
		name       string
		chain      []*testca.Cert
		wantRefuse []clientfit.Client
		wantReason string
	}{
		{name: "a sound chain", chain: under(root.Intermediate("Issuing"), root)},
		{name: "a path of the greatest length", chain: under(last, root)},
		{
			name:       "a path that is too long for an intermediate",
			chain:      under(last.Intermediate("One More"), last, root),
			wantRefuse: everyone,
			wantReason: "allows fewer CAs below it",
		},
		{
			name:       "a path that is too long for the root",
			chain:      under(lastRoot.Intermediate("One More"), lastRoot),
			wantRefuse: []clientfit.Client{gnutls, openssl},
			wantReason: "allows fewer CAs below it",
		},
		{
			name:       "a self-issued certificate, which RFC 5280 does not count",
			chain:      under(last.Intermediate("Last"), last, root),
			wantRefuse: []clientfit.Client{gnutls, rustls},
			wantReason: "allows fewer CAs below it",
		},
		{
			name:       "an expired leaf",
			chain:      []*testca.Cert{root.Leaf(expired), root},
			wantRefuse: everyone,
			wantReason: "has expired",
		},
		{
			name:       "an expired root",
			chain:      under(testca.Root("Old", expired)),
			wantRefuse: []clientfit.Client{gnutls, openssl},
			wantReason: "has expired",
		},
		{name: "an issuer that is no CA", chain: under(root.Leaf(), root), wantRefuse: everyone, wantReason: "is not a CA"},
		{
			name:       "a name outside the constraints",
			chain:      under(root.Intermediate("Narrow", elsewhere), root),
			wantRefuse: everyone,
			wantReason: "name constraints",
		},
		{
			name:       "a leaf for clients",
			chain:      []*testca.Cert{root.Leaf(forClients), root},
			wantRefuse: everyone,
			wantReason: "without serverAuth",
		},
		{
			name:       "a leaf for another name",
			chain:      []*testca.Cert{root.Leaf(func(c *x509.Certificate) { c.DNSNames = []string{"other"} }), root},
			wantRefuse: everyone,
			wantReason: "is not for the name localhost",
		},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			for _, client := range everyone {
				faults := client.ChainFaults(linksOf(t, test.chain), "localhost", time.Now())
				wantRefusal := slices.Contains(test.wantRefuse, client)
				if wantRefusal && !strings.Contains(faults.String(), test.wantReason) {
					t.Errorf("%s says %q, want %q", client, faults, test.wantReason)
				}
				if !wantRefusal && len(faults) > 0 {
					t.Errorf("%s refuses it: %s", client, faults)
				}
			}
		})
	}
}
