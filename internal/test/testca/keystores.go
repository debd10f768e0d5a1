package testca

import (
	"bytes"
	"crypto/x509"
	"fmt"
	"time"

	"github.com/pavlo-v-chernykh/keystore-go/v4"
	"software.sslmate.com/src/go-pkcs12"
)

// X509 returns the certificate as Go parses it.
func (c *Cert) X509() *x509.Certificate { return must(x509.ParseCertificate(c.DER)) }

// JKS returns a Java keystore with a password that no one will guess.
func JKS(certs ...*Cert) string {
	store := keystore.New(keystore.WithOrderedAliases())
	for i, c := range certs {
		entry := keystore.TrustedCertificateEntry{
			CreationTime: time.Now(),
			Certificate:  keystore.Certificate{Type: "X.509", Content: c.DER},
		}
		must(0, store.SetTrustedCertificateEntry(fmt.Sprint(i), entry))
	}
	var out bytes.Buffer
	must(0, store.Store(&out, []byte("a keystore's password")))
	return out.String()
}

// PKCS12 returns a trust store, as Java would write it with that protection.
func PKCS12(encoder *pkcs12.Encoder, password string, certs ...*Cert) string {
	var parsed []*x509.Certificate
	for _, c := range certs {
		parsed = append(parsed, &x509.Certificate{Raw: c.DER})
	}
	return string(must(encoder.EncodeTrustStore(parsed, password)))
}
