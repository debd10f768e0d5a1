// Package starttls asks a server that begins in plain text to go on in TLS.
package starttls

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net/textproto"
	"slices"
	"strings"
)

// A Protocol is one that can start TLS.
type Protocol string

// The protocols.
const (
	Postgres Protocol = "postgres"
	MySQL    Protocol = "mysql"
	SMTP     Protocol = "smtp"
	IMAP     Protocol = "imap"
	LDAP     Protocol = "ldap"
)

// Protocols returns them all.
func Protocols() []Protocol { return []Protocol{Postgres, MySQL, SMTP, IMAP, LDAP} }

var errNoTLS = errors.New("it has TLS switched off")

// Start returns once the server waits for a TLS hello.
func (p Protocol) Start(conn io.ReadWriter) error {
	const mostBytes = 64 << 10
	r := bufio.NewReader(io.LimitReader(conn, mostBytes))
	switch p {
	case Postgres:
		return startPostgres(r, conn)
	case MySQL:
		return startMySQL(r, conn)
	case SMTP:
		return startSMTP(textproto.NewReader(r), conn)
	case IMAP:
		return startIMAP(textproto.NewReader(r), conn)
	}
	return startLDAP(r, conn)
}

// unexpected quotes the start of what a server has said.
func unexpected[Text string | []byte](text Text) error {
	return fmt.Errorf("it answered %.120q", text)
}

func startPostgres(r *bufio.Reader, w io.Writer) error {
	const size, sslRequest = 8, 80877103
	if err := binary.Write(w, binary.BigEndian, []uint32{size, sslRequest}); err != nil {
		return err
	}
	answer, err := r.ReadByte()
	switch {
	case err != nil:
		return err
	case answer == 'N':
		return errNoTLS
	case answer != 'S' || r.Buffered() > 0:
		rest, _ := r.Peek(r.Buffered())
		return unexpected(append([]byte{answer}, rest...))
	}
	return nil
}

func startMySQL(r *bufio.Reader, w io.Writer) error {
	const (
		protocolVersion = 10
		errorPacket     = 0xff

		capabilityProtocol41 = 0x0200
		capabilitySSL        = 0x0800
		capabilitySecure     = 0x8000
	)
	// A packet starts with its size in three bytes, and its number, which is 0 for the greeting.
	var size uint32
	if err := binary.Read(r, binary.LittleEndian, &size); err != nil {
		return err
	}
	if size == 0 || size >= 1<<16 {
		return unexpected(binary.LittleEndian.AppendUint32(nil, size))
	}
	greeting := make([]byte, size)
	if _, err := io.ReadFull(r, greeting); err != nil {
		return err
	}
	// The capabilities follow the version's text, the connection's number, a challenge and a filler.
	at := slices.Index(greeting, 0) + 1 + 4 + 8 + 1
	switch {
	case greeting[0] == errorPacket:
		return unexpected(greeting[min(3, size):])
	case greeting[0] != protocolVersion || at+2 > len(greeting):
		return unexpected(greeting)
	case binary.LittleEndian.Uint16(greeting[at:])&capabilitySSL == 0:
		return errNoTLS
	}

	const payloadSize, second, largestPacket, utf8 = 32, 1 << 24, 1 << 24, 33
	request := [1 + payloadSize/4]uint32{
		payloadSize | second,
		capabilityProtocol41 | capabilitySSL | capabilitySecure,
		largestPacket,
		utf8,
	}
	return binary.Write(w, binary.LittleEndian, request)
}

func startSMTP(r *textproto.Reader, w io.Writer) error {
	const ready, ok = 220, 250
	for _, step := range []struct {
		command string
		code    int
	}{{"", ready}, {"EHLO localhost\r\n", ok}, {"STARTTLS\r\n", ready}} {
		if _, err := io.WriteString(w, step.command); err != nil {
			return err
		}
		_, _, err := r.ReadResponse(step.code)
		if errors.As(err, new(*textproto.Error)) || errors.As(err, new(textproto.ProtocolError)) {
			return unexpected(err.Error())
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func startIMAP(r *textproto.Reader, w io.Writer) error {
	line, err := r.ReadLine()
	if err != nil {
		return err
	}
	if !strings.HasPrefix(strings.ToUpper(line), "* OK") {
		return unexpected(line)
	}
	if _, err := io.WriteString(w, "a STARTTLS\r\n"); err != nil {
		return err
	}
	for strings.HasPrefix(line, "* ") {
		if line, err = r.ReadLine(); err != nil {
			return err
		}
	}
	if !strings.HasPrefix(strings.ToUpper(line), "A OK") {
		return unexpected(line)
	}
	return nil
}
