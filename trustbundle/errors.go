package trustbundle

import (
	"errors"
	"fmt"
)

// ErrPassword is the cause of a [*ParseError] about a PKCS#12 archive that no
// password opens.
var ErrPassword = errors.New("a password is needed")

// A ParseError reports input that is malformed or is not what it should be.
// Nothing in it repeats key material from the input.
type ParseError struct {
	Path   string // "" for [Parse]
	Line   int    // counted from 1; 0 if the file as a whole is at fault
	Reason string

	fix           string
	blank         bool // the input holds nothing but white space and # lines
	needsPassword bool
}

func (e *ParseError) Error() string {
	if place := (origin{e.Path, e.Line}).String(); place != "" {
		return place + ": " + e.Reason
	}
	return e.Reason
}

// Is reports whether the error is about [ErrPassword].
func (e *ParseError) Is(target error) bool { return e.needsPassword && target == ErrPassword }

// Hint says how to mend the input.
func (e *ParseError) Hint() string { return e.fix }

// A MismatchError reports private CAs that match no pin.
type MismatchError struct {
	Got  BundleFingerprint
	Want []BundleFingerprint

	pinIsCertificate bool
}

func (e *MismatchError) Error() string {
	const shown = 2
	msg := fmt.Sprintf("trust bundle fingerprint mismatch: got %s", e.Got)
	for i, want := range e.Want {
		switch i {
		case 0:
			msg += ", want " + want.String()
		case shown:
			return fmt.Sprintf("%s or %d more", msg, len(e.Want)-shown)
		default:
			msg += " or " + want.String()
		}
	}
	return msg
}

// Hint says what to check.
func (e *MismatchError) Hint() string {
	if e.pinIsCertificate {
		return `the pin is one certificate's SHA-256, not the bundle's; compute the bundle's with "trustctl fingerprint"`
	}
	return `if the CAs were changed on purpose, pin what "trustctl fingerprint" prints for a copy that you trust`
}
