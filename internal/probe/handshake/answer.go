package handshake

import (
	"bytes"
	"crypto/tls"
	"encoding/binary"
	"errors"
	"io"
	"math/big"

	"golang.org/x/crypto/cryptobyte"
)

// An Answer is what a server has said to a hello. Nothing in it is authenticated.
type Answer struct {
	Choice
	// Chain is the DER of its certificates.
	Chain [][]byte
	// AsksForCertificate is whether it wants one from the client.
	AsksForCertificate bool
}

// ErrRefused reports that the server has answered with an alert.
var ErrRefused = errors.New("the server has refused the hello")

var errMalformed = errors.New("the server's answer is not well-formed TLS")

// Read reads a server's first messages. For TLS 1.3 it needs the server's handshake
// secret. With an error it still returns what came before.
func Read(r io.Reader, secret []byte) (Answer, error) {
	const mostBytes = 512 << 10
	r = io.LimitReader(r, mostBytes)
	var a Answer
	var pending []byte
	var sequence uint64
	for {
		header, content, err := readRecord(r)
		if err != nil {
			return a, err
		}
		kind := header[0]
		if kind == recordEncrypted {
			kind, content = decrypt(a.Suite, secret, sequence, header, content)
			sequence++
		}
		switch kind {
		case recordAlert:
			const warning = 1 // Old servers warn of a name that they do not know, and go on.
			if !bytes.HasPrefix(content, []byte{warning}) {
				return a, ErrRefused
			}
		case recordEncrypted:
			return a, errMalformed
		case recordHandshake:
			var isDone bool
			pending, isDone, err = a.takeMessages(append(pending, content...))
			if isDone || err != nil {
				return a, err
			}
		}
	}
}

func readRecord(r io.Reader) (header, content []byte, err error) {
	const headerSize, majorVersion = 5, 3
	header = make([]byte, headerSize)
	if _, err := io.ReadFull(r, header); err != nil {
		return nil, nil, err
	}
	if header[1] != majorVersion {
		return nil, nil, errMalformed
	}
	content = make([]byte, binary.BigEndian.Uint16(header[3:]))
	_, err = io.ReadFull(r, content)
	return header, content, err
}

// takeMessages returns what is left after the messages that are whole.
func (a *Answer) takeMessages(data cryptobyte.String) (rest []byte, isDone bool, err error) {
	for {
		rest = data
		var kind uint8
		var body cryptobyte.String
		if !data.ReadUint8(&kind) || !data.ReadUint24LengthPrefixed(&body) {
			return rest, false, nil
		}
		isWellFormed := true
		switch kind {
		case messageServerHello:
			isWellFormed = a.readHello(body)
		case messageCertificate:
			isWellFormed = a.readChain(body)
			isDone = a.Version == tls.VersionTLS13
		case messageKeyExchange:
			var prime cryptobyte.String
			if a.UsesDHE() && body.ReadUint16LengthPrefixed(&prime) {
				a.DHBits = new(big.Int).SetBytes(prime).BitLen()
			}
		case messageCertificateRequest:
			a.AsksForCertificate = true
		case messageHelloDone:
			isDone = true
		}
		if !isWellFormed {
			return nil, false, errMalformed
		}
		if isDone {
			return nil, true, nil
		}
	}
}

func (a *Answer) readHello(body cryptobyte.String) bool {
	var session, extensions cryptobyte.String
	hasStart := body.ReadUint16(&a.Version) && body.Skip(randomSize) && body.ReadUint8LengthPrefixed(&session)
	if !hasStart || !body.ReadUint16(&a.Suite) || !body.Skip(1) {
		return false
	}
	if !body.Empty() && !body.ReadUint16LengthPrefixed(&extensions) {
		return false
	}
	for !extensions.Empty() {
		var extension uint16
		var content cryptobyte.String
		if !extensions.ReadUint16(&extension) || !extensions.ReadUint16LengthPrefixed(&content) {
			return false
		}
		switch extension {
		case extensionVersions:
			content.ReadUint16(&a.Version)
		case extensionRenegotiation:
			a.SecureRenegotiation = true
		}
	}
	return true
}

func (a *Answer) readChain(body cryptobyte.String) bool {
	isTLS13 := a.Version == tls.VersionTLS13
	var list, der, skipped cryptobyte.String
	if isTLS13 && !body.ReadUint8LengthPrefixed(&skipped) || !body.ReadUint24LengthPrefixed(&list) {
		return false
	}
	for !list.Empty() {
		if !list.ReadUint24LengthPrefixed(&der) || isTLS13 && !list.ReadUint16LengthPrefixed(&skipped) {
			return false
		}
		a.Chain = append(a.Chain, der)
	}
	return true
}
