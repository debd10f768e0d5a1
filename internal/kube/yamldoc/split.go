package yamldoc

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

// splitJSON returns nil unless data is JSON objects from end to end.
func splitJSON(data []byte) (texts [][]byte) {
	decoder := json.NewDecoder(bytes.NewReader(data))
	for start := 0; start < len(data); {
		if !bytes.HasPrefix(bytes.TrimSpace(data[start:]), []byte("{")) || decoder.Decode(new(struct{})) != nil {
			return nil
		}
		end := len(data) - len(bytes.TrimLeft(data[decoder.InputOffset():], " \t\r\n"))
		texts, start = append(texts, data[start:end]), end
	}
	return texts
}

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

// toUTF8 converts the UTF-16 that Windows PowerShell writes.
func toUTF8(data []byte) []byte {
	var order binary.ByteOrder
	switch {
	case len(data)%2 != 0:
		return data
	case bytes.HasPrefix(data, []byte{0xff, 0xfe}):
		order = binary.LittleEndian
	case bytes.HasPrefix(data, []byte{0xfe, 0xff}):
		order = binary.BigEndian
	default:
		return data
	}
	units := make([]uint16, 0, len(data)/2)
	for i := 2; i < len(data); i += 2 {
		units = append(units, order.Uint16(data[i:]))
	}
	return []byte(string(utf16.Decode(units)))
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
