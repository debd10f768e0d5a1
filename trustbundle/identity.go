package trustbundle

import (
	"encoding/hex"
	"strings"

	"github.com/trustbundle/installer/internal/cert/distrust"
)

// An Identity stands for a certificate, and for every other with its subject and its key. A CA that was
// issued again or cross-signed vouches for the same servers, so that is what a retirement must cover.
type Identity struct {
	Fingerprint Fingerprint
	// SubjectAndKey is a hash of those. If it is zero, the Identity stands for only the one certificate.
	SubjectAndKey Fingerprint
}

// Identity returns that of the certificate.
func (c Certificate) Identity() Identity {
	return Identity{Fingerprint: c.fingerprint, SubjectAndKey: distrust.SubjectAndKeyOf(c.der)}
}

// Covers reports whether id stands for the certificate of another Identity.
func (id Identity) Covers(other Identity) bool {
	return id.Fingerprint == other.Fingerprint || id.SubjectAndKey != (Fingerprint{}) && id.SubjectAndKey == other.SubjectAndKey
}

// String returns the fingerprint, and after a "+" the other hash, if there is one.
func (id Identity) String() string {
	if id.SubjectAndKey == (Fingerprint{}) {
		return id.Fingerprint.String()
	}
	return id.Fingerprint.String() + "+" + hex.EncodeToString(id.SubjectAndKey[:])
}

// MarshalText implements [encoding.TextMarshaler].
func (id Identity) MarshalText() ([]byte, error) { return []byte(id.String()), nil }

// UnmarshalText implements [encoding.TextUnmarshaler]. It also takes a fingerprint alone.
func (id *Identity) UnmarshalText(text []byte) (err error) {
	fingerprint, subjectAndKey, hasBoth := strings.Cut(string(text), "+")
	*id = Identity{}
	id.Fingerprint, err = ParseFingerprint(fingerprint)
	if err == nil && hasBoth {
		id.SubjectAndKey, err = ParseFingerprint(subjectAndKey)
	}
	return err
}
