package handshake

import (
	"bytes"
	"crypto/aes"
	"crypto/cipher"
	"crypto/hkdf"
	"crypto/sha256"
	"crypto/sha512"
	"crypto/subtle"
	"crypto/tls"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"strings"

	"golang.org/x/crypto/chacha20poly1305"
)

// SecretIn returns the server's handshake secret from a [tls.Config.KeyLogWriter]'s text, or nil.
func SecretIn(keyLog string) (secret []byte) {
	for line := range strings.Lines(keyLog) {
		if fields := strings.Fields(line); len(fields) == 3 && fields[0] == "SERVER_HANDSHAKE_TRAFFIC_SECRET" {
			secret, _ = hex.DecodeString(fields[2]) // crypto/tls has written it.
		}
	}
	return secret
}

// decrypt opens a record of TLS 1.3, as RFC 8446 says in sections 5.2 and 7.3. The kind
// stays recordEncrypted if it cannot.
func decrypt(suite uint16, secret []byte, sequence uint64, header, sealed []byte) (kind byte, content []byte) {
	aead, nonce, err := keysFor(suite, secret)
	if err != nil {
		return recordEncrypted, nil
	}
	counter := binary.BigEndian.AppendUint64(nil, sequence)
	end := nonce[len(nonce)-len(counter):]
	subtle.XORBytes(end, end, counter)
	padded, err := aead.Open(nil, nonce, sealed, header)
	content = bytes.TrimRight(padded, "\x00")
	if err != nil || len(content) == 0 {
		return recordEncrypted, nil
	}
	return content[len(content)-1], content[:len(content)-1]
}

func keysFor(suite uint16, secret []byte) (aead cipher.AEAD, nonce []byte, err error) {
	newHash, keySize := sha256.New, 32
	switch suite {
	case tls.TLS_AES_128_GCM_SHA256:
		keySize = 16
	case tls.TLS_AES_256_GCM_SHA384:
		newHash = sha512.New384
	}
	expand := func(label string, size int) ([]byte, error) {
		label = "tls13 " + label
		return hkdf.Expand(newHash, secret, fmt.Sprintf("\x00%c%c%s\x00", size, len(label), label), size)
	}
	key, keyErr := expand("key", keySize)
	nonce, nonceErr := expand("iv", chacha20poly1305.NonceSize)
	if err := errors.Join(keyErr, nonceErr); err != nil {
		return nil, nil, err
	}
	if suite == tls.TLS_CHACHA20_POLY1305_SHA256 {
		aead, err = chacha20poly1305.New(key)
		return aead, nonce, err
	}
	block, err := aes.NewCipher(key)
	if err != nil {
		return nil, nil, err
	}
	aead, err = cipher.NewGCM(block)
	return aead, nonce, err
}
