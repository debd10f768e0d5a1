package certfile

import (
	"bytes"
	"encoding/base64"
)

const (
	dashes      = "-----"
	beginMarker = dashes + "BEGIN"
	endMarker   = dashes + "END"
)

// A scanner walks PEM text once, front to back.
type scanner struct {
	*Decoder
	rest []byte // text not yet read
	line int    // the line on which rest starts
	// out collects the DER of every block, so that the file costs one allocation.
	out    []byte
	bodies bodyDecoder
	prose  proseChecker
	file   File
}

func (d *Decoder) scan(text []byte) (File, *Error) {
	s := scanner{Decoder: d, rest: text, line: 1, out: make([]byte, 0, base64.StdEncoding.DecodedLen(len(text)))}
	for {
		s.advance(len(s.rest) - len(trimLeadingSpace(s.rest)))
		var err *Error
		switch {
		case len(s.rest) == 0:
			return s.finish()
		case bytes.HasPrefix(s.rest, []byte(beginMarker)):
			err = s.block()
		case s.rest[0] == '#':
			err = s.comment()
		default:
			err = s.text()
		}
		if err != nil {
			return File{}, err
		}
	}
}

func (s *scanner) advance(n int) {
	if n > 0 {
		s.line += countLines(s.rest[:n])
		s.rest = s.rest[n:]
	}
}

func (s *scanner) finish() (File, *Error) {
	switch f := s.file; {
	case len(f.Entries) > 0:
		return f, nil
	case f.TextLine > 0:
		return File{}, &Error{Line: f.TextLine, Reason: "no certificate: the file holds only other text", Fix: fixGiveCertificates}
	case f.NumCommentedOut > 0:
		return File{}, &Error{
			Line: f.CommentedOut, Reason: "no certificate: every one is commented out",
			Fix: "remove the # from each line of a certificate to trust it", Blank: true,
		}
	default:
		return File{}, &Error{
			Reason: "no certificate: the file is empty, or holds only # lines",
			Fix:    fixGiveCertificates,
			Blank:  true,
		}
	}
}

// block reads from a BEGIN marker through its END marker.
func (s *scanner) block() *Error {
	start := s.line
	name, n := readLabel(s.rest, beginMarker)
	if n == 0 {
		return (&Error{Reason: "BEGIN line is damaged or cut off", Fix: fixCopyAgain}).at(start)
	}
	if err := name.refuse(); err != nil {
		return err.at(start)
	}
	if err := s.prose.block(); err != nil {
		return err.at(start)
	}
	s.advance(n)

	size := bytes.Index(s.rest, []byte(dashes))
	if size < 0 {
		return noEndLine().at(start)
	}
	endName, n := readLabel(s.rest[size:], endMarker)
	if n == 0 {
		return noEndLine().at(start)
	}
	der, err := s.bodies.decode(s.rest[:size])
	if err != nil {
		return err.at(s.line + err.Line)
	}
	s.advance(size)
	if endName != name {
		return (&Error{Reason: "END line does not match the BEGIN line", Fix: fixCopyAgain}).at(s.line)
	}
	s.advance(n)

	s.out = append(s.out, der...)
	der = s.out[len(s.out)-len(der) : len(s.out) : len(s.out)]
	s.file.Entries, err = s.appendBlock(s.file.Entries, name, der, start)
	if err != nil {
		return err.at(start)
	}
	return nil
}

// comment reads from a # to the end of its line.
func (s *scanner) comment() *Error {
	line, _, _ := bytes.Cut(s.rest, []byte{'\n'})
	opens, err := s.prose.comment(line)
	if err != nil {
		return err.at(s.line)
	}
	if opens {
		s.file.NumCommentedOut++
		if s.file.CommentedOut == 0 {
			s.file.CommentedOut = s.line
		}
	}
	s.rest = s.rest[len(line):]
	return nil
}

// text reads commentary up to the end of its line or the next block.
func (s *scanner) text() *Error {
	n := 0
	for n < len(s.rest) && s.rest[n] != '\n' && (s.rest[n] != '-' || !bytes.HasPrefix(s.rest[n:], []byte(beginMarker))) {
		n++
	}
	if err := s.prose.text(s.rest, n); err != nil {
		return err.at(s.line)
	}
	// Quotes around a block are what is left of a string, not commentary.
	if s.file.TextLine == 0 && len(bytes.Trim(s.rest[:n], `"' `)) > 0 {
		s.file.TextLine = s.line
	}
	s.rest = s.rest[n:]
	return nil
}
