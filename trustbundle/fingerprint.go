package trustbundle

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"strings"
)

// A Fingerprint names one certificate: it is the SHA-256 of its DER.
type Fingerprint [sha256.Size]byte

// A BundleFingerprint names a set of certificates, and is what a pin holds.
// See [Bundle.Fingerprint].
type BundleFingerprint [sha256.Size]byte

// ParseFingerprint reads a certificate's fingerprint: 64 hexadecimal digits in
// either case, with or without "sha256:", colons, and white space around them.
func ParseFingerprint(s string) (Fingerprint, error) { return parseDigest(s) }

// ParseBundleFingerprint reads a pin, in the forms that [ParseFingerprint] takes.
func ParseBundleFingerprint(s string) (BundleFingerprint, error) { return parseDigest(s) }

// String returns "sha256:" and 64 lower-case hexadecimal digits.
func (f Fingerprint) String() string { return digestPrefix + hex.EncodeToString(f[:]) }

// String returns "sha256:" and 64 lower-case hexadecimal digits.
func (f BundleFingerprint) String() string { return Fingerprint(f).String() }

// MarshalText implements [encoding.TextMarshaler].
func (f Fingerprint) MarshalText() ([]byte, error) { return []byte(f.String()), nil }

// MarshalText implements [encoding.TextMarshaler].
func (f BundleFingerprint) MarshalText() ([]byte, error) { return []byte(f.String()), nil }

// UnmarshalText implements [encoding.TextUnmarshaler].
func (f *Fingerprint) UnmarshalText(text []byte) (err error) {
	*f, err = ParseFingerprint(string(text))
	return err
}

// UnmarshalText implements [encoding.TextUnmarshaler].
func (f *BundleFingerprint) UnmarshalText(text []byte) (err error) {
	*f, err = ParseBundleFingerprint(string(text))
	return err
}

const digestPrefix = "sha256:"

// parseDigest keeps s out of its error: a wrong variable may hold a secret.
func parseDigest(s string) (digest [sha256.Size]byte, err error) {
	digits := strings.TrimPrefix(strings.ToLower(strings.TrimSpace(s)), digestPrefix)
	raw, err := hex.DecodeString(strings.ReplaceAll(digits, ":", ""))
	if err != nil || len(raw) != len(digest) {
		return digest, errors.New(`not a fingerprint: want "sha256:" and 64 hexadecimal digits`)
	}
	return [sha256.Size]byte(raw), nil
}
