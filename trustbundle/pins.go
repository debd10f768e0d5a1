package trustbundle

import (
	"slices"
	"strings"

	"github.com/trustbundle/installer/internal/cert/certfile"
)

// parsePins reads a file of pins, one a line, with # comments.
func parsePins(file File) ([]BundleFingerprint, error) {
	const fix = `write one pin a line, as "trustctl fingerprint" prints it`
	var pins []BundleFingerprint
	number := 0
	for line := range strings.Lines(string(certfile.Text(file.Data))) {
		number++
		text, _, _ := strings.Cut(strings.TrimPrefix(line, "\ufeff"), "#")
		if strings.TrimSpace(text) == "" {
			continue
		}
		pin, err := ParseBundleFingerprint(text)
		if err != nil {
			return nil, &ParseError{Path: file.Name, Line: number, Reason: err.Error(), fix: fix}
		}
		pins = append(pins, pin)
	}
	if len(pins) == 0 {
		return nil, &ParseError{Path: file.Name, Reason: "no fingerprint: the pin file is empty", fix: fix}
	}
	return pins, nil
}

// Verify returns a [*MismatchError] unless the bundle's fingerprint is one of
// pins. No bundle matches an empty list.
func (b Bundle) Verify(pins ...BundleFingerprint) error {
	got := b.Fingerprint()
	if slices.Contains(pins, got) {
		return nil
	}
	return &MismatchError{
		Got: got, Want: slices.Clone(pins),
		pinIsCertificate: slices.ContainsFunc(pins, func(pin BundleFingerprint) bool { return b.contains(Fingerprint(pin)) }),
	}
}
