package kinds

import (
	"bytes"
	"cmp"
	"encoding/pem"
	"iter"
	"path"
	"strings"

	"golang.org/x/crypto/cryptobyte"
	"golang.org/x/crypto/cryptobyte/asn1"

	"github.com/trustbundle/installer/internal/cert/certfile"
	"github.com/trustbundle/installer/internal/store/truststore"
)

const (
	// noteLineBreak follows the mark where the image's last line had no end. It is stored in
	// users' images, so it never changes.
	noteLineBreak = "# The line break before the first such block was added too.\n"

	beginLine = "-----BEGIN "
)

// A block is a certificate in the text of an image's file.
type block struct {
	Certificate
	// isPlain is false for a certificate with OpenSSL's trust settings.
	isPlain bool
	// start and end are offsets in the text. A block with our comment starts with that comment.
	start, end int
	hasComment bool
	// notes are the comments from ours on.
	notes []byte
}

// blocksIn yields the certificates in the text of a file, and passes over what is damaged. The
// file's resolved name may be a mark.
func blocksIn(text []byte, file string) iter.Seq[block] {
	return func(yield func(block) bool) {
		copies := counter{}
		for offset := 0; ; {
			decoded, rest := pem.Decode(text[offset:])
			if decoded == nil {
				return
			}
			b := block{isPlain: decoded.Type == "CERTIFICATE", end: len(text) - len(rest)}
			b.start = offset + bytes.LastIndex(text[offset:b.end], []byte(beginLine))
			mark, comments := markAtEndOf(text[offset:b.start])
			b.hasComment, b.notes, b.start = mark != truststore.Unmarked, comments, b.start-len(comments)
			offset = b.end

			if der, isCertificate := certificateIn(decoded); isCertificate {
				b.Certificate = copies.next(der, cmp.Or(mark, markInName(file, der)))
				if !yield(b) {
					return
				}
			}
		}
	}
}

func certificateIn(decoded *pem.Block) (der []byte, ok bool) {
	if decoded.Type != "TRUSTED CERTIFICATE" {
		return decoded.Bytes, decoded.Type == "CERTIFICATE"
	}
	withSettings := cryptobyte.String(decoded.Bytes)
	ok = withSettings.ReadASN1Element((*cryptobyte.String)(&der), asn1.SEQUENCE)
	return der, ok
}

// markAtEndOf returns the mark of the certificate that follows some text, and the comments from
// that mark on.
func markAtEndOf(text []byte) (truststore.Mark, []byte) {
	at := bytes.LastIndex(text, []byte(truststore.MarkCommentPrefix))
	for _, mark := range truststore.Marks() {
		if at >= 0 && bytes.HasPrefix(text[at:], []byte(mark.Comment())) && isAllComments(text[at:]) {
			return mark, text[at:]
		}
	}
	return truststore.Unmarked, nil
}

// markInName returns the mark that the name of a file, or an alias, gives a certificate. Debian's
// tool makes its aliases from the names of anchors.
func markInName(name string, der []byte) truststore.Mark {
	name = path.Base(name)
	for _, mark := range truststore.Marks() {
		if strings.Contains(name, truststore.MarkPrefix) && strings.Contains(name, mark.NameOf(der)) {
			return mark
		}
	}
	return truststore.Unmarked
}

func isAllComments(text []byte) bool {
	for line := range bytes.Lines(text) {
		if line[0] != '#' {
			return false
		}
	}
	return true
}

// CertificatesInText returns those in PEM text. The resolved name of the text's file may be a mark.
func CertificatesInText(text []byte, file string) (certificates []Certificate, err error) {
	if bytes.Count(text, []byte(beginLine)) > maxCertificates {
		return nil, errTooMany
	}
	for b := range blocksIn(text, file) {
		certificates = append(certificates, b.Certificate)
	}
	return certificates, nil
}

// HasPrivateKey reports whether PEM text holds one.
func HasPrivateKey(text []byte) bool { return bytes.Contains(text, []byte("PRIVATE KEY-----")) }

// IsText reports whether some data may be PEM.
func IsText(data []byte) bool { return bytes.IndexByte(data, 0) < 0 }

// WithoutCertificates returns PEM text without the certificates that are unwanted. Once the
// last block of ours has gone, so has a line break that we added before it.
func WithoutCertificates(text []byte, file string, isUnwanted func(Certificate) bool) []byte {
	var edited []byte
	var addedLineBreak, endsInOurs, keepsOurs bool
	done := 0
	for b := range blocksIn(text, file) {
		followsLineBreak := bytes.Contains(b.notes, []byte(noteLineBreak))
		if !isUnwanted(b.Certificate) {
			keepsOurs = keepsOurs || followsLineBreak
			continue
		}
		addedLineBreak = addedLineBreak || followsLineBreak
		start, end := b.extent(text, done)
		edited, done = append(edited, text[done:start]...), end
		endsInOurs = end == len(text)
	}
	if done == 0 {
		return text
	}
	edited = append(edited, text[done:]...)
	if addedLineBreak && endsInOurs && !keepsOurs {
		return bytes.TrimSuffix(edited, []byte("\n"))
	}
	return edited
}

// WithCAs returns PEM text with each CA that it lacks after all that it has, and marked.
func WithCAs(text []byte, cas []CA) []byte {
	has := map[Sum]bool{}
	for b := range blocksIn(text, "") {
		has[b.Sum] = has[b.Sum] || b.standsInFor(cas)
	}
	return appendCAs(text, lacking(cas, has))
}

func appendCAs(text []byte, cas []CA) []byte {
	if len(cas) == 0 {
		return text
	}
	var added []byte
	notes := ""
	for _, mark := range []truststore.Mark{cas[0].Mark, truststore.EngineMark} {
		if bytes.Contains(text, []byte(mark.Comment()+noteLineBreak)) {
			notes = noteLineBreak
		}
	}
	if len(text) > 0 && !bytes.HasSuffix(text, []byte("\n")) {
		added, notes = []byte("\n"), noteLineBreak
	}
	for _, ca := range cas {
		added = ca.appendPEM(added, notes)
	}
	return bytes.Join([][]byte{text, added}, nil)
}

// extent returns what goes along with a block, from the offset least on. p11-kit
// writes the certificate's name above each block, and an empty line between two.
func (b block) extent(text []byte, least int) (start, end int) {
	if b.hasComment {
		return b.start, b.end
	}
	start, end = b.start, b.end
	above := bytes.TrimSuffix(text[least:start], []byte("\n"))
	lineStart := bytes.LastIndexByte(above, '\n') + 1
	if line := above[lineStart:]; bytes.HasPrefix(line, []byte("# ")) && !isSeedComment(line) {
		start = least + lineStart
	}
	switch {
	case bytes.HasSuffix(text[least:start], []byte("\n\n")), start == least+1 && text[least] == '\n':
		start--
	case bytes.HasPrefix(text[end:], []byte("\n")):
		end++
	}
	return start, end
}

// PEMOf returns certificates as text with no marks.
func PEMOf(ders [][]byte) (text []byte) {
	for _, der := range ders {
		text = certfile.AppendPEM(text, der)
	}
	return text
}
