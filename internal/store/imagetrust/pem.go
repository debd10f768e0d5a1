package imagetrust

import (
	"bytes"
	"encoding/pem"

	"golang.org/x/crypto/cryptobyte"
	"golang.org/x/crypto/cryptobyte/asn1"

	"github.com/trustbundle/installer/internal/cert/certfile"
)

// These comments are stored in users' images, so they never change.
const (
	// mark stands before each certificate that we add to a text file.
	mark = "# Added by trustbundle.\n"
	// noteLineBreak follows the mark where the image's last line had no end.
	noteLineBreak = "# The line break before the first such block was added too.\n"
	// noteHad follows the mark in an anchor, with the path of a store.
	noteHad = "# The image had it already in "

	// These stand around the roots that an image with none is given. The first is
	// for a file that was missing, and the second for one that was there.
	seedStartInNewFile = "# Made by trustbundle, since the image had no roots.\n"
	seedStart          = "# Filled by trustbundle, since the image had no roots.\n"
	seedEnd            = "# End of the roots from trustbundle.\n"

	beginLine = "-----BEGIN "
)

// A block is a certificate in the text of an image's file.
type block struct {
	der []byte
	// isPlain is false for one with OpenSSL's trust settings.
	isPlain  bool
	isMarked bool
	// start and end are offsets in the text. A marked block starts with its mark.
	start, end int
	// notes are the comments between the mark and the certificate.
	notes []byte
}

// blocksIn passes over what is damaged, since the text is not ours to judge.
func blocksIn(text []byte) (blocks []block) {
	for offset := 0; ; {
		decoded, rest := pem.Decode(text[offset:])
		if decoded == nil {
			return blocks
		}
		b := block{der: decoded.Bytes, isPlain: decoded.Type == "CERTIFICATE", end: len(text) - len(rest)}
		b.start = offset + bytes.LastIndex(text[offset:b.end], []byte(beginLine))
		before := text[offset:b.start]
		if at := bytes.LastIndex(before, []byte(mark)); at >= 0 && isAllComments(before[at:]) {
			b.isMarked, b.notes, b.start = true, before[at+len(mark):], offset+at
		}
		offset = b.end

		withSettings := cryptobyte.String(decoded.Bytes)
		isTrusted := decoded.Type == "TRUSTED CERTIFICATE" && withSettings.ReadASN1Element((*cryptobyte.String)(&b.der), asn1.SEQUENCE)
		if b.isPlain || isTrusted {
			blocks = append(blocks, b)
		}
	}
}

func (b block) entry() entry { return entryOf(b.der, b.isMarked) }

func entriesIn(text []byte) (entries []entry) {
	for _, b := range blocksIn(text) {
		entries = append(entries, b.entry())
	}
	return entries
}

func isAllComments(text []byte) bool {
	for line := range bytes.Lines(text) {
		if line[0] != '#' {
			return false
		}
	}
	return true
}

func appendMarked(text []byte, notes string, der []byte) []byte {
	return certfile.AppendPEM(append(append(text, mark...), notes...), der)
}

func isText(data []byte) bool { return bytes.IndexByte(data, 0) < 0 }

// editBundle returns text without the blocks that are to go, and with each wanted CA
// that it lacks after all that it has.
func editBundle(text []byte, wanted []entry, drops func(entry) bool) []byte {
	var kept []entry
	var addedLineBreak, endsInOurs, keepsOurs bool
	edited := make([]byte, 0, len(text)+len(wanted)<<11)
	done := 0
	for _, b := range blocksIn(text) {
		addedLineBreak = addedLineBreak || bytes.Contains(b.notes, []byte(noteLineBreak))
		if e := b.entry(); !drops(e) {
			kept, keepsOurs = append(kept, e), keepsOurs || b.isMarked
			continue
		}
		start, end := b.extent(text, done)
		edited, done = append(edited, text[done:start]...), end
		endsInOurs = end == len(text)
	}
	edited = append(edited, text[done:]...)
	if addedLineBreak && endsInOurs && !keepsOurs {
		edited, addedLineBreak = bytes.TrimSuffix(edited, []byte("\n")), false
	}

	for _, e := range without(wanted, kept) {
		if len(edited) > 0 && !bytes.HasSuffix(edited, []byte("\n")) {
			edited, addedLineBreak = append(edited, '\n'), true
		}
		notes := ""
		if addedLineBreak {
			notes = noteLineBreak
		}
		edited = appendMarked(edited, notes, e.der)
	}
	return edited
}

// extent returns what goes along with a block, from the offset least on. p11-kit
// writes the certificate's name above each block, and an empty line between two.
func (b block) extent(text []byte, least int) (start, end int) {
	if b.isMarked {
		return b.start, b.end
	}
	start, end = b.start, b.end
	above := bytes.TrimSuffix(text[least:start], []byte("\n"))
	lineStart := bytes.LastIndexByte(above, '\n') + 1
	if bytes.HasPrefix(above[lineStart:], []byte("# ")) {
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

// withoutSeed returns what follows the roots that we have given an image.
func withoutSeed(text []byte) []byte {
	isSeeded := bytes.HasPrefix(text, []byte(seedStartInNewFile)) || bytes.HasPrefix(text, []byte(seedStart))
	if _, rest, hasEnd := bytes.Cut(text, []byte(seedEnd)); isSeeded && hasEnd {
		return rest
	}
	return text
}
