package yamldoc

import (
	"bytes"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// splitYAML cuts before each "---" and after each "...". At the start of a line
// those are markers everywhere, even inside a scalar.
func splitYAML(data []byte) (texts [][]byte) {
	start, at, inDirectives := 0, 0, false
	cut := func() {
		if at > start {
			texts, start = append(texts, data[start:at]), at
		}
	}
	for line := range bytes.Lines(data) {
		if isMarker(line, "---") {
			if !inDirectives {
				cut()
			}
			inDirectives = false
		}
		inDirectives = inDirectives || bytes.HasPrefix(line, []byte("%YAML ")) || bytes.HasPrefix(line, []byte("%TAG "))
		at += len(line)
		if isMarker(line, "...") {
			cut()
		}
	}
	cut()
	return texts
}

func isMarker(line []byte, marker string) bool {
	rest, ok := bytes.CutPrefix(line, []byte(marker))
	return ok && (len(rest) == 0 || strings.IndexByte(" \t\r\n", rest[0]) >= 0)
}

// ToUTF8 heeds a byte order mark, such as Windows PowerShell writes, and takes it off.
func ToUTF8(data []byte) []byte {
	text, _, _ := transform.Bytes(unicode.BOMOverride(transform.Nop), data) // Neither decoder fails.
	return text
}

func firstInvalidLine(data []byte) int {
	number := 0
	for line := range bytes.Lines(data) {
		number++
		if !utf8.Valid(line) {
			return number
		}
	}
	return 0
}
