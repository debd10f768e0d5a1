package trustctl

// This file owns all output. Results go to stdout, and remarks and errors to
// stderr. Text is escaped before it is coloured, and colour is only for a
// terminal. As in the installer, a failure's last line is the error itself.

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"runtime"
	"strings"

	"github.com/trustbundle/installer/internal/message/printable"
)

// width is that of tables and of wrapped text.
const width = 100

type colour string

const (
	plain  colour = ""
	bold   colour = "1"
	red    colour = "31"
	green  colour = "32"
	yellow colour = "33"
)

type terminal struct {
	out      *bufio.Writer // keeps its first error for Flush
	err      io.Writer
	coloured bool
	// watched is whether a person is likely to be reading stderr.
	watched bool
}

func newTerminal() terminal {
	// The older Windows console prints escape sequences as they are.
	understands := os.Getenv("TERM") != "dumb" && (runtime.GOOS != "windows" || os.Getenv("WT_SESSION") != "")
	return terminal{
		out: bufio.NewWriter(os.Stdout), err: os.Stderr, watched: isTerminal(os.Stderr),
		coloured: isTerminal(os.Stdout) && understands && os.Getenv("NO_COLOR") == "",
	}
}

func isTerminal(f *os.File) bool {
	info, err := f.Stat()
	return err == nil && info.Mode()&os.ModeCharDevice != 0
}

func (t terminal) line(c colour, text string) {
	text = printable.String(text)
	if t.coloured && c != plain {
		text = "\x1b[" + string(c) + "m" + text + "\x1b[0m"
	}
	_, _ = t.out.WriteString(text + "\n")
}

// wrapped prints text within the width, indenting the lines after the first.
func (t terminal) wrapped(c colour, text string) {
	line := ""
	for word := range strings.FieldsSeq(printable.String(text)) {
		if line != "" && columns(line)+columns(word) > width {
			t.line(c, strings.TrimSuffix(line, " "))
			line = "  "
		}
		line += word + " "
	}
	t.line(c, strings.TrimSuffix(line, " "))
}

// document prints a manifest or values as they are.
func (t terminal) document(text []byte) { _, _ = t.out.Write(text) }

func (t terminal) remark(text string) { _, _ = io.WriteString(t.err, printable.String(text)+"\n") }

// progress keeps a count on one line of a terminal, and clears that line at the end.
func (t terminal) progress(done, total int) {
	if !t.watched {
		return
	}
	text := fmt.Sprintf("dry runs: %d of %d", done, total)
	if done == total {
		text = strings.Repeat(" ", len(text))
	}
	_, _ = io.WriteString(t.err, text+"\r")
}

func (t terminal) failure(err error) {
	if err == nil {
		return
	}
	if fix := fixFor(err); fix != "" {
		t.remark("hint: " + fix)
	}
	t.remark("error: " + messageOf(err))
}

// columns returns at least the width of s on a terminal.
func columns(s string) (n int) {
	const firstWide = 0x1100
	for _, r := range s {
		n++
		if r >= firstWide {
			n++
		}
	}
	return n
}

// cell pads or cuts s to n columns.
func cell(s string, n int) string {
	if columns(s) > n {
		runes := []rune(s)
		runes = runes[:min(len(runes), n)]
		for columns(string(runes)) > n-len("...") {
			runes = runes[:len(runes)-1]
		}
		s = string(runes) + "..."
	}
	return s + strings.Repeat(" ", n-columns(s))
}
