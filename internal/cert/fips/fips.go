// Package fips deals with GODEBUG=fips140=only, under which Go's SHA-1 and its
// legacy ciphers panic.
package fips

import "errors"

// ErrForbidden reports something that cannot be done under that setting.
var ErrForbidden = errors.New("it needs SHA-1 or a legacy cipher, which GODEBUG=fips140=only forbids")
