package certfile

import (
	"bytes"
	"encoding/base64"
)

// A proseChecker makes sure that the text between blocks is only commentary:
// that skipping it loses no certificate, and that it does not call the next
// block into question.
type proseChecker struct {
	commentedBegin bool      // the last # line held a BEGIN marker
	closer         string    // what would end the /* or <!-- comment that is open
	bare           base64Run // lines in a row of nothing but base64
	marks          markReader
}

// comment checks a # line, and reports whether it opens a certificate that is
// commented out.
func (p *proseChecker) comment(line []byte) (opens bool, err *Error) {
	if bytes.IndexByte(line, 0) >= 0 {
		return false, binaryData()
	}
	*p = proseChecker{closer: p.closer}
	i := bytes.Index(line, []byte(beginMarker))
	if i < 0 {
		return false, nil
	}
	for rest := line[i:]; len(rest) > 0; rest = rest[1:] {
		if startsEncodedDER(rest) {
			return false, unclearComment("one # line holds a whole block")
		}
	}
	name, n := readLabel(line[i:], beginMarker)
	p.commentedBegin = n > 0 && len(trimLeadingSpace(line[i+n:])) == 0
	return p.commentedBegin && name.refuse() == nil, nil
}

// text checks rest[:n], which runs to the end of a line or to a BEGIN marker.
func (p *proseChecker) text(rest []byte, n int) *Error {
	line := bytes.TrimSpace(rest[:n])
	atEOF := n == len(rest)
	if err := refuseByLine(line); err != nil {
		return err
	}
	if err := p.marks.line(line); err != nil {
		return err
	}
	p.trackBlockComment(line)
	if !atEOF && rest[n] != '\n' {
		if err := checkBeforeBegin(line); err != nil {
			return err
		}
	}
	switch {
	case p.holdsData(rest, n):
		return p.strayData(line)
	case bytes.Contains(line, []byte(endMarker)):
		return &Error{Reason: "END line has no BEGIN line", Fix: fixCopyAgain}
	case bytes.Contains(line, []byte("-BEGIN ")) || bytes.Contains(line, []byte("CERTIFICATE-")):
		return &Error{Reason: "BEGIN or END line is damaged", Fix: fixMarkers}
	case len(line) > 0 && bytes.HasPrefix([]byte(beginMarker), line) && (atEOF || len(line) > len(dashes)):
		return &Error{Reason: "BEGIN line is cut off", Fix: fixCutOff}
	}
	return nil
}

// checkCommentary checks a string of a document that holds no BEGIN marker.
func checkCommentary(text []byte) *Error {
	var p proseChecker
	for line := range bytes.Lines(text) {
		line = bytes.TrimSpace(line)
		if err := refuseByLine(line); err != nil {
			return err
		}
		if p.holdsData(line, len(line)) || bytes.Contains(line, []byte(endMarker)) {
			return p.strayData(line)
		}
	}
	return nil
}

func (p *proseChecker) trackBlockComment(line []byte) {
	switch {
	case bytes.HasPrefix(line, []byte("/*")):
		p.closer = "*/"
	case bytes.HasPrefix(line, []byte("<!--")):
		p.closer = "-->"
	}
	if p.closer != "" && bytes.Contains(line, []byte(p.closer)) {
		p.closer = ""
	}
}

// block checks that a block may begin here, and starts afresh for what follows it.
func (p *proseChecker) block() *Error {
	if p.closer != "" {
		return unclearComment("it stands inside a comment that only " + p.closer + " would end")
	}
	*p = proseChecker{}
	return nil
}

// checkBeforeBegin checks the text that shares a line with a BEGIN marker.
func checkBeforeBegin(prefix []byte) *Error {
	if bytes.HasPrefix(prefix, []byte("//")) || bytes.HasPrefix(prefix, []byte(";")) {
		return unclearComment("the BEGIN line is commented out with something other than #")
	}
	if bytes.IndexByte(prefix, '#') >= 0 {
		return unclearComment("a # stands before the BEGIN marker")
	}
	return nil
}

func (p *proseChecker) strayData(line []byte) *Error {
	switch {
	case p.commentedBegin:
		return unclearComment("the BEGIN line is commented out but the data is not")
	case bytes.HasPrefix(line, []byte(">")):
		return quotedMail()
	default:
		return &Error{Reason: "base64 certificate data has no BEGIN line, or a damaged one", Fix: fixMarkers}
	}
}

// holdsData reports whether the line rest[:n] holds base64 that may be a
// certificate or a piece of one. Digests and URLs, which are common in
// commentary, are shorter, or hexadecimal, or share their line with words.
func (p *proseChecker) holdsData(rest []byte, n int) bool {
	const (
		minWord      = 100 // anywhere in a line
		minBareLine  = 16  // alone on its line
		minBareLines = 60  // such lines in a row, together
	)
	var word base64Run
	for i, c := range rest[:n] {
		if !isBase64Digit(c) {
			word = base64Run{}
			continue
		}
		afterEscape := word.length == 1 && i >= 2 && rest[i-2] == '\\'
		if (word.length == 0 || afterEscape) && startsEncodedDER(rest[i:]) {
			return true
		}
		word.add(c)
		if word.reaches(minWord) {
			return true
		}
	}
	line := bytes.TrimRight(rest[:n], " \t=")
	if len(line) < minBareLine || bytes.ContainsFunc(line, func(r rune) bool { return r > 'z' || !isBase64Digit(byte(r)) }) {
		p.bare = base64Run{}
		return false
	}
	for _, c := range line {
		p.bare.add(c)
	}
	return p.bare.reaches(minBareLines)
}

// A base64Run measures a run of base64 digits.
type base64Run struct {
	length       int
	lower, upper bool
}

func (r *base64Run) add(c byte) {
	r.length++
	r.lower = r.lower || 'a' <= c && c <= 'z'
	r.upper = r.upper || 'A' <= c && c <= 'Z'
}

// reaches reports whether the run is that long and in both cases, which
// hexadecimal is not.
func (r *base64Run) reaches(length int) bool {
	return r.length >= length && r.lower && r.upper
}

// startsEncodedDER reports whether text starts with the base64 of a large DER
// object or of PEM, at whatever line width.
func startsEncodedDER(text []byte) bool {
	if text[0] != 'M' && text[0] != 'L' {
		return false
	}
	var digits [8]byte
	text = text[:min(len(text), 256)]
	for i := range digits {
		text = trimLeadingSpace(text)
		if len(text) == 0 || !isBase64Digit(text[0]) {
			return false
		}
		digits[i], text = text[0], text[1:]
	}
	var head [6]byte
	if _, err := base64.StdEncoding.Decode(head[:], digits[:]); err != nil {
		return false
	}
	opensObject := func(tag byte) bool { return tag == 0x30 || tag == 0x02 || tag == 0x06 }
	return string(head[:]) == dashes+"B" ||
		head[0] == 0x30 && (head[1] == 0x82 && opensObject(head[4]) || head[1] == 0x81 && opensObject(head[3]))
}
