// Package testca makes certificates for tests. Its functions panic where they
// fail, which only a mistake in a test can cause.
package testca

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"strings"
	"time"
)

// A Cert is a certificate with its key.
type Cert struct {
	DER      []byte
	Key      crypto.Signer
	template *x509.Certificate
}

// An Option changes a certificate before it is signed.
type Option func(*x509.Certificate)

// Valid sets the validity period, relative to now.
func Valid(from, to time.Duration) Option {
	return func(c *x509.Certificate) { c.NotBefore, c.NotAfter = time.Now().Add(from), time.Now().Add(to) }
}

// Day is for use with [Valid].
const Day = 24 * time.Hour

// Root returns a self-signed CA that every client accepts.
func Root(name string, opts ...Option) *Cert { return RootWithKey(name, NewKey(), opts...) }

// RootWithKey is [Root] for a given key.
func RootWithKey(name string, key crypto.Signer, opts ...Option) *Cert {
	return sign(caTemplate(name), key, nil, opts)
}

// Intermediate returns a CA signed by c.
func (c *Cert) Intermediate(name string, opts ...Option) *Cert {
	return sign(caTemplate(name), NewKey(), c, opts)
}

// CrossSign returns a CA with the name and the key of other, signed by c.
func (c *Cert) CrossSign(other *Cert) *Cert {
	return sign(caTemplate(other.template.Subject.CommonName), other.Key, c, nil)
}

// Leaf returns a server certificate for localhost and 127.0.0.1, signed by c.
func (c *Cert) Leaf(opts ...Option) *Cert { return c.LeafWithKey(NewKey(), opts...) }

// LeafWithKey is [Cert.Leaf] for a given key.
func (c *Cert) LeafWithKey(key crypto.Signer, opts ...Option) *Cert {
	return sign(&x509.Certificate{
		Subject:               pkix.Name{CommonName: "localhost"},
		DNSNames:              []string{"localhost"},
		IPAddresses:           []net.IP{net.IPv4(127, 0, 0, 1)},
		KeyUsage:              x509.KeyUsageDigitalSignature,
		ExtKeyUsage:           []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
		BasicConstraintsValid: true,
	}, key, c, opts)
}

// NewKey returns a P-256 key.
func NewKey() crypto.Signer { return must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader)) }

func caTemplate(name string) *x509.Certificate {
	return &x509.Certificate{
		Subject:               pkix.Name{CommonName: name},
		KeyUsage:              x509.KeyUsageCertSign | x509.KeyUsageCRLSign,
		BasicConstraintsValid: true,
		IsCA:                  true,
	}
}

func sign(template *x509.Certificate, key crypto.Signer, issuer *Cert, opts []Option) *Cert {
	Valid(-Day, 365*Day)(template)
	for _, opt := range opts {
		opt(template)
	}
	parent, signer := template, key
	if issuer != nil {
		parent, signer = issuer.template, issuer.Key
	}
	c := &Cert{DER: must(x509.CreateCertificate(rand.Reader, template, parent, key.Public(), signer)), Key: key, template: template}
	if parsed, err := x509.ParseCertificate(c.DER); err == nil {
		c.template = parsed // for the key id that was filled in
	}
	return c
}

// PEM returns the certificate as a CERTIFICATE block.
func (c *Cert) PEM() string { return Block("CERTIFICATE", c.DER) }

// PEM returns certificates as one file.
func PEM(all ...*Cert) string {
	var text strings.Builder
	for _, c := range all {
		text.WriteString(c.PEM())
	}
	return text.String()
}

// KeyPEM returns the private key as a PKCS#8 block.
func (c *Cert) KeyPEM() string { return Block("PRIVATE KEY", must(x509.MarshalPKCS8PrivateKey(c.Key))) }

// TLS returns the certificate for a server that sends chain after it.
func (c *Cert) TLS(chain ...*Cert) tls.Certificate {
	t := tls.Certificate{Certificate: [][]byte{c.DER}, PrivateKey: c.Key}
	for _, next := range chain {
		t.Certificate = append(t.Certificate, next.DER)
	}
	return t
}

// Block returns der as a PEM block.
func Block(label string, der []byte) string {
	return string(pem.EncodeToMemory(&pem.Block{Type: label, Bytes: der}))
}

func must[T any](v T, err error) T {
	if err != nil {
		panic("testca: " + err.Error())
	}
	return v
}
