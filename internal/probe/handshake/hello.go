// Package handshake looks into the start of a TLS connection, for the servers with which
// crypto/tls does not get far. It knows what other clients offer and what they refuse.
// It never finishes a handshake, and protects nothing.
package handshake

import (
	"crypto/rand"
	"crypto/tls"
	"io"
	"net"

	"golang.org/x/crypto/cryptobyte"
)

// The numbers of records, messages and extensions in the TLS registries.
const (
	recordAlert     = 21
	recordHandshake = 22
	recordEncrypted = 23

	messageClientHello        = 1
	messageServerHello        = 2
	messageCertificate        = 11
	messageKeyExchange        = 12
	messageCertificateRequest = 13
	messageHelloDone          = 14

	extensionServerName     = 0
	extensionGroups         = 10
	extensionPointFormats   = 11
	extensionSignatures     = 13
	extensionALPN           = 16
	extensionExtendedSecret = 23
	extensionVersions       = 43
	extensionRenegotiation  = 0xff01

	randomSize = 32
)

// Greet makes an offer of TLS 1.2 or older, and returns as much of the answer as there was.
func Greet(conn io.ReadWriter, offer Offer, serverName string, alpn []string) (Answer, error) {
	hello, err := offer.hello(serverName, alpn)
	if err != nil {
		return Answer{}, err
	}
	if _, err := conn.Write(hello); err != nil {
		return Answer{}, err
	}
	return Read(conn, nil)
}

func (o Offer) hello(serverName string, alpn []string) ([]byte, error) {
	var b cryptobyte.Builder
	b.AddUint8(recordHandshake)
	b.AddUint16(tls.VersionTLS10)
	b.AddUint16LengthPrefixed(func(b *cryptobyte.Builder) {
		b.AddUint8(messageClientHello)
		b.AddUint24LengthPrefixed(func(b *cryptobyte.Builder) {
			random := make([]byte, randomSize)
			rand.Read(random)
			b.AddUint16(tls.VersionTLS12)
			b.AddBytes(random)
			b.AddUint8(0) // It resumes no session.
			b.AddUint16LengthPrefixed(numbers(o.Suites))
			onlyZero(b) // It offers no compression.
			b.AddUint16LengthPrefixed(func(b *cryptobyte.Builder) { o.addExtensions(b, serverName, alpn) })
		})
	})
	return b.Bytes()
}

func (o Offer) addExtensions(b *cryptobyte.Builder, serverName string, alpn []string) {
	add := func(extension uint16, content cryptobyte.BuilderContinuation) {
		b.AddUint16(extension)
		b.AddUint16LengthPrefixed(content)
	}
	addList := func(extension uint16, items cryptobyte.BuilderContinuation) {
		add(extension, func(b *cryptobyte.Builder) { b.AddUint16LengthPrefixed(items) })
	}
	if serverName != "" && net.ParseIP(serverName) == nil {
		addList(extensionServerName, func(b *cryptobyte.Builder) {
			b.AddUint8(0) // It is a host name.
			b.AddUint16LengthPrefixed(text(serverName))
		})
	}
	if len(alpn) > 0 {
		addList(extensionALPN, func(b *cryptobyte.Builder) {
			for _, protocol := range alpn {
				b.AddUint8LengthPrefixed(text(protocol))
			}
		})
	}
	add(extensionExtendedSecret, text(""))
	add(extensionRenegotiation, func(b *cryptobyte.Builder) { b.AddUint8LengthPrefixed(text("")) })
	add(extensionPointFormats, onlyZero)
	addList(extensionGroups, numbers(o.Groups))
	addList(extensionSignatures, numbers(o.Signatures))
}

func numbers(all []uint16) cryptobyte.BuilderContinuation {
	return func(b *cryptobyte.Builder) {
		for _, n := range all {
			b.AddUint16(n)
		}
	}
}

func text(s string) cryptobyte.BuilderContinuation {
	return func(b *cryptobyte.Builder) { b.AddBytes([]byte(s)) }
}

// onlyZero adds a list whose one item is 0.
func onlyZero(b *cryptobyte.Builder) { b.AddUint8LengthPrefixed(text("\x00")) }
