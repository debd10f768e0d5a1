package probe_test

import (
	"context"
	"crypto/rand"
	"crypto/rsa"
	"crypto/tls"
	"crypto/x509"
	"io"
	"net"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/trustbundle/installer/internal/probe"
	"github.com/trustbundle/installer/internal/probe/starttls"
	"github.com/trustbundle/installer/internal/test/testca"
)

// listen has handle answer each connection, and returns the address.
func listen(t *testing.T, handle func(net.Conn)) string {
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = listener.Close() })
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			go func() {
				defer conn.Close()
				handle(conn)
			}()
		}
	}()
	return listener.Addr().String()
}

func acceptingClients(r probe.Result) string {
	var names []string
	for _, v := range r.Clients {
		if v.Accepts {
			names = append(names, string(v.Client))
		}
	}
	return strings.Join(names, " ")
}

func TestOldAndOddServers(t *testing.T) {
	const everyClient = "openssl strict-openssl rustls gnutls java"
	ca := testca.Root("Corp")
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	if err != nil {
		t.Fatal(err)
	}
	usual, negative := ca.Leaf().TLS(), ca.LeafWithNegativeSerial().TLS()
	negative.Leaf = ca.Leaf().X509() // The server must not parse it either.
	encrypting := ca.LeafWithKey(key, func(c *x509.Certificate) { c.KeyUsage = x509.KeyUsageKeyEncipherment }).TLS()
	impostor := usual
	impostor.PrivateKey = testca.NewKey()

	tests := []struct {
		name        string
		certificate tls.Certificate
		config      *tls.Config
		wantCode    probe.Code
		wantClients string
	}{
		{"a client certificate in TLS 1.3", usual, &tls.Config{ClientAuth: tls.RequireAnyClientCert}, "", everyClient},
		{
			"a client certificate in TLS 1.2",
			usual,
			&tls.Config{ClientAuth: tls.RequireAnyClientCert, MaxVersion: tls.VersionTLS12},
			"",
			everyClient,
		},
		{"TLS 1.0", usual, &tls.Config{MinVersion: tls.VersionTLS10, MaxVersion: tls.VersionTLS10}, "old-server", "gnutls"},
		{
			"RSA key exchange",
			encrypting,
			&tls.Config{MaxVersion: tls.VersionTLS12, CipherSuites: []uint16{tls.TLS_RSA_WITH_AES_128_GCM_SHA256}},
			"old-server", "openssl strict-openssl gnutls",
		},
		{
			"only CBC",
			usual,
			&tls.Config{MaxVersion: tls.VersionTLS12, CipherSuites: []uint16{tls.TLS_ECDHE_ECDSA_WITH_AES_128_CBC_SHA}},
			"", "openssl strict-openssl gnutls java",
		},
		{"a negative serial in TLS 1.3", negative, &tls.Config{}, "refused-by-go", everyClient},
		{"a negative serial in TLS 1.2", negative, &tls.Config{MaxVersion: tls.VersionTLS12}, "refused-by-go", everyClient},
		{"a server that lacks its key", impostor, &tls.Config{}, "handshake-failed", ""},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			test.config.Certificates = []tls.Certificate{test.certificate}
			addr := listen(t, func(conn net.Conn) { _ = tls.Server(conn, test.config).HandshakeContext(t.Context()) })
			target := probe.Target{Addr: addr, Name: "localhost"}
			r := probe.Server(t.Context(), target, bundleOf(t, ca))
			if codeOf(r) != test.wantCode || r.Verified != (test.wantCode == "") || len(r.Chain) != 2 {
				t.Errorf("got %+v and a chain of %d", r.Problem, len(r.Chain))
			}
			if got := acceptingClients(r); got != test.wantClients {
				t.Errorf("these accept: %q; %+v", got, r.Clients)
			}
			if want := test.config.ClientAuth != tls.NoClientCert; r.AsksForClientCertificate != want {
				t.Errorf("AsksForClientCertificate is %v", !want)
			}
			r = probe.Server(t.Context(), target, bundleOf(t, testca.Root("Other")))
			if codeOf(r) != "unknown-issuer" || acceptingClients(r) != "" {
				t.Errorf("with another CA: %+v", r)
			}
		})
	}
}

func TestStartTLS(t *testing.T) {
	const (
		mysqlGreeting = "\x14\x00\x00\x00\x0a8.0\x00idid12345678\x00"
		ldapRequest   = 31
	)
	// A dialogue has what the server says, and between those how many bytes it awaits.
	type turn struct {
		awaits int
		says   string
	}
	tests := []struct {
		name      string
		protocol  starttls.Protocol
		dialogue  []turn
		wantError string
	}{
		{name: "PostgreSQL", protocol: starttls.Postgres, dialogue: []turn{{8, "S"}}},
		{name: "PostgreSQL without TLS", protocol: starttls.Postgres, dialogue: []turn{{8, "N"}}, wantError: "switched off"},
		{name: "SSH on PostgreSQL's port", protocol: starttls.Postgres, dialogue: []turn{{8, "SSH-2.0"}}, wantError: `"SSH-2.0"`},
		{name: "a letter that PostgreSQL never sends", protocol: starttls.Postgres, dialogue: []turn{{8, "X"}}, wantError: `"X"`},
		{name: "SSH on MySQL's port", protocol: starttls.MySQL, dialogue: []turn{{0, "SSH-2.0"}}, wantError: `"SSH-"`},
		{name: "an empty packet", protocol: starttls.MySQL, dialogue: []turn{{0, "\x00\x00\x00\x00"}}, wantError: "it answered"},
		{
			name:      "a greeting that is cut",
			protocol:  starttls.MySQL,
			dialogue:  []turn{{0, "\x02\x00\x00\x00\x0a8"}},
			wantError: "it answered",
		},
		{
			name:      "MySQL blocks the host",
			protocol:  starttls.MySQL,
			dialogue:  []turn{{0, "\x0a\x00\x00\x00\xff\x69\x04blocked"}},
			wantError: `"blocked"`,
		},
		{name: "IMAP on SMTP's port", protocol: starttls.SMTP, dialogue: []turn{{0, "* OK hi\r\n"}}, wantError: "it answered"},
		{name: "SMTP on IMAP's port", protocol: starttls.IMAP, dialogue: []turn{{0, "220 mail\r\n"}}, wantError: `"220 mail"`},
		{name: "MySQL", protocol: starttls.MySQL, dialogue: []turn{{0, mysqlGreeting + "\x00\x08"}, {36, ""}}},
		{
			name:      "MySQL without TLS",
			protocol:  starttls.MySQL,
			dialogue:  []turn{{0, mysqlGreeting + "\xff\xf7"}},
			wantError: "switched off",
		},
		{
			name:     "SMTP",
			protocol: starttls.SMTP,
			dialogue: []turn{{0, "220-a\r\n220 b\r\n"}, {16, "250-a\r\n250 STARTTLS\r\n"}, {10, "220 go\r\n"}},
		},
		{name: "SMTP with escapes", protocol: starttls.SMTP, dialogue: []turn{{0, "554 \x1b[2J\r\n"}}, wantError: `x1b[2J`},
		{
			name:      "SMTP without an end",
			protocol:  starttls.SMTP,
			dialogue:  []turn{{0, strings.Repeat("220-a\r\n", 20_000)}},
			wantError: "did not start TLS",
		},
		{name: "IMAP", protocol: starttls.IMAP, dialogue: []turn{{0, "* OK hi\r\n"}, {12, "* note\r\na OK go\r\n"}}},
		{
			name:      "IMAP without TLS",
			protocol:  starttls.IMAP,
			dialogue:  []turn{{0, "* OK hi\r\n"}, {12, "a BAD no\r\n"}},
			wantError: "a BAD no",
		},
		{
			name: "Active Directory", protocol: starttls.LDAP,
			dialogue: []turn{{
				ldapRequest,
				"\x30\x84\x00\x00\x00\x10\x02\x01\x01\x78\x84\x00\x00\x00\x07\x0a\x01\x00\x04\x00\x04\x00",
			}},
		},
		{
			name: "LDAP without TLS", protocol: starttls.LDAP,
			dialogue:  []turn{{ldapRequest, "\x30\x0c\x02\x01\x01\x78\x07\x0a\x01\x02\x04\x00\x04\x00"}},
			wantError: "result code 2",
		},
		{name: "silence", protocol: starttls.IMAP, wantError: "timeout"},
	}
	ca := testca.Root("Corp")
	config := &tls.Config{Certificates: []tls.Certificate{ca.Leaf().TLS()}}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			addr := listen(t, func(conn net.Conn) {
				for _, turn := range test.dialogue {
					_, _ = io.CopyN(io.Discard, conn, int64(turn.awaits))
					_, _ = io.WriteString(conn, turn.says)
				}
				_ = tls.Server(conn, config).HandshakeContext(t.Context())
			})
			timeout := time.Minute
			if test.dialogue == nil {
				timeout = 300 * time.Millisecond
			}
			ctx, cancel := context.WithTimeout(t.Context(), timeout)
			defer cancel()
			r := probe.Server(ctx, probe.Target{Addr: addr, Name: "localhost", StartTLS: test.protocol}, bundleOf(t, ca))
			if r.Verified != (test.wantError == "") || !r.Verified && !strings.Contains(r.Problem.Message, test.wantError) {
				t.Errorf("got %+v", r.Problem)
			}
		})
	}
}

// A stallingConn passes on its first bytes, and drops the rest.
type stallingConn struct {
	net.Conn
	left int
}

func (c *stallingConn) Write(p []byte) (int, error) {
	passed := p[:min(len(p), c.left)]
	c.left -= len(passed)
	_, err := c.Conn.Write(passed)
	return len(p), err
}

func TestNoClientAcceptsAHandshakeThatStalls(t *testing.T) {
	ca := testca.Root("Corp")
	certificate := ca.Leaf().TLS()
	config := &tls.Config{Certificates: []tls.Certificate{certificate}, MaxVersion: tls.VersionTLS12}
	const roomForHello = 150
	tests := []struct {
		name string
		// wholeHandshakes is how many the server finishes before it stalls.
		wholeHandshakes int32
	}{
		{name: "Go's own stalls after the chain"},
		{name: "those of the other clients stall", wholeHandshakes: 1},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			var connections atomic.Int32
			addr := listen(t, func(conn net.Conn) {
				if connections.Add(1) > test.wholeHandshakes {
					conn = &stallingConn{Conn: conn, left: len(certificate.Certificate[0]) + roomForHello}
				}
				_ = tls.Server(conn, config).HandshakeContext(t.Context())
			})
			ctx, cancel := context.WithTimeout(t.Context(), time.Second)
			defer cancel()
			r := probe.Server(ctx, probe.Target{Addr: addr, Name: "localhost"}, bundleOf(t, ca))
			if got := acceptingClients(r); got != "" || len(r.Clients) == 0 {
				t.Errorf("these accept: %q; %+v", got, r)
			}
		})
	}
}
