package printable_test

import (
	"encoding/json"
	"strconv"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/trustbundle/installer/internal/message/printable"
)

func FuzzPrintable(f *testing.F) {
	for _, seed := range []string{"plain é", "\x1b[2J\r\n", "\x7f\u009b\u202e\U000e0001", "\xff", `\x1b"`} {
		f.Add(seed)
	}
	hidden := func(r rune) bool { return !strconv.IsPrint(r) }
	f.Fuzz(func(t *testing.T, s string) {
		if got := printable.String(s); strings.ContainsFunc(got, hidden) || !utf8.ValidString(got) || printable.String(got) != got {
			t.Errorf("String(%q) = %q", s, got)
		}
		var line strings.Builder
		var back string
		if printable.JSON(&line, s) != nil || json.Unmarshal([]byte(line.String()), &back) != nil ||
			utf8.ValidString(s) && back != s || strings.ContainsFunc(strings.TrimSuffix(line.String(), "\n"), hidden) {
			t.Errorf("JSON(%q) = %q", s, line.String())
		}
	})
}

func TestShellWord(t *testing.T) {
	for in, want := range map[string]string{"a/b.pem": "a/b.pem", "a $(b).pem": "'a $(b).pem'", "it's": `'it'\''s'`, "": "''"} {
		if got := printable.ShellWord(in); got != want {
			t.Errorf("ShellWord(%q) = %s, want %s", in, got, want)
		}
	}
}
