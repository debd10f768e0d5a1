package installcmd

import (
	"fmt"
	"os"
	"strings"

	"github.com/trustbundle/installer/trustbundle"
)

// distrustList is a repeatable [pflag.Value] of files, and of fingerprints. The wiring gives a Pod's step
// each certificate of a file as its identity.
type distrustList struct {
	identities []trustbundle.Identity
	files      []string
}

// Set takes anything for a file that is not meant as a fingerprint, so that a mistake in either
// gets the error for that.
func (l *distrustList) Set(s string) error {
	var identity trustbundle.Identity
	err := identity.UnmarshalText([]byte(s))
	if err == nil {
		l.identities = append(l.identities, identity)
		return nil
	}
	_, statErr := os.Stat(s)
	if looksLikePath := strings.ContainsAny(s, "./"); statErr != nil && !looksLikePath {
		return fmt.Errorf("it is no file, and %w", err)
	}
	l.files = append(l.files, s)
	return nil
}

func (l *distrustList) String() string { return "" }
func (l *distrustList) Type() string   { return "certificate" }

// clientList is a repeatable [pflag.Value].
type clientList []trustbundle.Client

func (l *clientList) Set(s string) error {
	var c trustbundle.Client
	err := c.UnmarshalText([]byte(s))
	*l = append(*l, c)
	return err
}

func (l *clientList) String() string { return "" }
func (l *clientList) Type() string   { return "client" }
