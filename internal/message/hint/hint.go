// Package hint carries a suggested fix along with an error, so that the error
// text stays one short line and a command can print the fix apart from it.
package hint

import "errors"

type hinted struct {
	error
	fix string
}

func (h hinted) Hint() string  { return h.fix }
func (h hinted) Unwrap() error { return h.error }

// With returns err with a fix attached.
func With(err error, fix string) error { return hinted{err, fix} }

// Of returns the outermost fix in err's chain, or "". Any error with a
// Hint method counts.
func Of(err error) string {
	var h interface{ Hint() string }
	if errors.As(err, &h) {
		return h.Hint()
	}
	return ""
}
