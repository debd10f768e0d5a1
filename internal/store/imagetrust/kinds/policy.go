package kinds

// This file has what the browsers' policies share.

import (
	"bytes"
	"errors"
	"fmt"

	"github.com/trustbundle/installer/internal/store/imagetrust/rootfs"
)

const (
	// maxPolicyValues bounds the values in the policies of one browser, and so their depth too.
	// The parser takes a frame of the stack for each level, and a few hundred bytes for each value.
	maxPolicyValues = 10_000
	maxPolicySize   = 2 << 20
)

var (
	errNotJSON        = errors.New("cannot be read as JSON")
	errPolicyTooLarge = fmt.Errorf("%w: its policies have more than %d values or %d MiB",
		rootfs.ErrOverBudget, maxPolicyValues, maxPolicySize>>20)
)

// A policyMeter holds how much of a browser's policies has been parsed.
type policyMeter struct{ values, size int }

// spend is called before a text is parsed. It may count too many values, but never too few.
func (m *policyMeter) spend(text []byte) error {
	for _, startsAValue := range []string{"[", "{", ","} {
		m.values += bytes.Count(text, []byte(startsAValue))
	}
	if m.size += len(text); m.values > maxPolicyValues || m.size > maxPolicySize {
		return errPolicyTooLarge
	}
	return nil
}

var errNoPolicy = errors.New("it is a headless shell, which reads no policy")

// A HeadlessShell is the small Chromium that Playwright and Puppeteer start. Nothing reaches it.
type HeadlessShell struct{}

// Read implements [Format].
func (HeadlessShell) Read(Files, string) (Content, error) { return Content{}, errNoPolicy }

// Edit implements [Format].
func (HeadlessShell) Edit(Files, string, Edit) ([]Write, error) { return nil, errNoPolicy }
