package trustctl

import (
	"fmt"
	"os"
	"strings"

	"github.com/trustbundle/installer/trustbundle"
)

// distrustFlag is a repeatable [pflag.Value] of files, and of bare fingerprints.
type distrustFlag struct {
	files []string
	sums  []trustbundle.Fingerprint
}

// Set takes anything for a file that is not meant as a fingerprint, so that a mistake in either
// gets the error for that.
func (d *distrustFlag) Set(s string) error {
	sum, err := trustbundle.ParseFingerprint(s)
	if err == nil {
		d.sums = append(d.sums, sum)
		return nil
	}
	_, statErr := os.Stat(s)
	if looksLikePath := s == "-" || strings.ContainsAny(s, "./"); statErr != nil && !looksLikePath {
		return fmt.Errorf("it is no file, and %w", err)
	}
	d.files = append(d.files, s)
	return nil
}

func (d *distrustFlag) String() string { return "" }
func (d *distrustFlag) Type() string   { return "certificate" }

// loadDistrusted returns each certificate of the flag's files, whatever a file's own settings say of it.
func (a *app) loadDistrusted(d distrustFlag) (identities []trustbundle.Identity, err error) {
	if len(d.files) == 0 {
		return nil, nil
	}
	loaded, err := a.load(trustbundle.Loader{AllowLeaves: true}, d.files...)
	for c := range loaded.Bundle.All() {
		identities = append(identities, c.Identity())
	}
	for _, dropped := range loaded.Dropped {
		identities = append(identities, trustbundle.Identity{Fingerprint: dropped.Fingerprint})
	}
	return identities, err
}
