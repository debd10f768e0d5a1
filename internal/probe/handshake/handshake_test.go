package handshake

import (
	"bytes"
	"crypto/tls"
	"testing"

	"github.com/trustbundle/installer/internal/cert/clientfit"
)

func TestFaults(t *testing.T) {
	const dhe = 0x009e
	tests := []struct {
		name           string
		choice         Choice
		refuses, takes clientfit.Client
	}{
		{
			"no secure renegotiation",
			Choice{Version: tls.VersionTLS12, Suite: dhe, DHBits: 2048},
			clientfit.OpenSSL,
			clientfit.Java,
		},
		{
			"a small group",
			Choice{Version: tls.VersionTLS12, Suite: dhe, DHBits: 1024, SecureRenegotiation: true},
			clientfit.OpenSSL,
			clientfit.GnuTLS,
		},
		{
			"TLS 1.0 with RSA key exchange",
			Choice{Version: tls.VersionTLS10, Suite: tls.TLS_RSA_WITH_AES_128_CBC_SHA, SecureRenegotiation: true},
			clientfit.Java, clientfit.OpenSSL,
		},
		{
			"TLS 1.1",
			Choice{Version: tls.VersionTLS11, Suite: tls.TLS_ECDHE_RSA_WITH_AES_128_CBC_SHA},
			clientfit.Java,
			clientfit.GnuTLS,
		},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			if refused, taken := test.choice.Faults(test.refuses), test.choice.Faults(test.takes); len(refused) == 0 || len(taken) > 0 {
				t.Errorf("%s says %q, and %s says %q", test.refuses, refused, test.takes, taken)
			}
		})
	}
}

func FuzzAChainIsNoLargerThanItsAnswer(f *testing.F) {
	f.Add([]byte("\x16\x03\x03\x00\x0f\x0b\x00\x00\x07\x00\x00\x04\x00\x00\x01x\x0e\x00\x00\x00"))
	f.Add([]byte("\x17\x03\x03\x00\x01x"))
	f.Fuzz(func(t *testing.T, data []byte) {
		answer, _ := Read(bytes.NewReader(data), make([]byte, 32))
		if size := len(bytes.Join(answer.Chain, nil)); size > len(data) {
			t.Errorf("%d bytes gave a chain of %d", len(data), size)
		}
	})
}
