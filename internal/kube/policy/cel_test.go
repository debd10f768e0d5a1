package policy

import "testing"

// The API server judges the whole policy in the end-to-end tests.
func TestTextStaysText(t *testing.T) {
	for text, want := range map[string]string{
		`/tls`:       `"/tls"`,
		`{"a":"\"}`:  `r'{"a":"\"}'`,
		`"it's" + x`: `"\"it's\" + x"`,
		"\"a\nb":     `"\"a\nb"`,
	} {
		if got := celString(text); got != want {
			t.Errorf("%q becomes %s, want %s", text, got, want)
		}
	}
}
