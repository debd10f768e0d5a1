package truststore

import (
	"crypto/sha256"
	"encoding/hex"
	"io"
	"iter"

	"github.com/trustbundle/installer/internal/cert/certfile"
)

// A Mark tells a copy of a CA that we have added from one that someone else has. It is a
// comment before the certificate, an alias or a file name. Marks are stored in users' images,
// so they never change.
type Mark uint8

// The marks.
const (
	Unmarked Mark = iota
	// ImageMark is on what was added to an image, to stay there.
	ImageMark
	// ShellMark is on what was added to a copy that only a shell's variables name.
	ShellMark
	// EngineMark is on what a container engine's wrapper has added, for as long as a container runs.
	EngineMark
)

// EngineDir is where a container has the files that the wrapper's variables name.
const EngineDir = "/.trustbundle-engine"

// Marks returns all but [Unmarked].
func Marks() []Mark { return []Mark{ImageMark, ShellMark, EngineMark} }

const (
	// MarkPrefix starts the name of each file and each alias of ours.
	MarkPrefix = "trustbundle-"
	// MarkCommentPrefix starts each mark's comment.
	MarkCommentPrefix = "# Added by trustbundle"
)

// Comment returns the line that stands before a certificate in a text file.
func (m Mark) Comment() string {
	return [...]string{
		Unmarked:   "",
		ImageMark:  MarkCommentPrefix + ".\n",
		ShellMark:  MarkCommentPrefix + ", for a shell.\n",
		EngineMark: MarkCommentPrefix + ", while this container runs.\n",
	}[m]
}

// NameOf returns a certificate's alias, or the name of its file without the extension.
func (m Mark) NameOf(der []byte) string {
	sum := sha256.Sum256(der)
	if m == Unmarked {
		return hex.EncodeToString(sum[:])
	}
	return MarkPrefix + [...]string{ImageMark: "", ShellMark: "shell-", EngineMark: "engine-"}[m] + hex.EncodeToString(sum[:8])
}

// A markedSet has the DER of the certificates that a store marks.
type markedSet map[string]bool

func (m markedSet) appendPEM(text, der []byte) []byte {
	if m[string(der)] {
		text = append(text, ImageMark.Comment()...)
	}
	return certfile.AppendPEM(text, der)
}

func (m markedSet) writePEM(w io.Writer, certificates iter.Seq[[]byte]) error {
	if len(m) == 0 {
		return certfile.WritePEM(w, certificates)
	}
	var text []byte
	for der := range certificates {
		text = m.appendPEM(text, der)
	}
	_, err := w.Write(text)
	return err
}

func (m markedSet) aliasOf(der []byte) string {
	if m[string(der)] {
		return ImageMark.NameOf(der)
	}
	return Unmarked.NameOf(der)
}
