package trustbundle

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/trustbundle/installer/internal/hint"
	"github.com/trustbundle/installer/internal/input"
	"github.com/trustbundle/installer/internal/printable"
)

// Options says what [Install] reads, checks and writes. No path has a default.
type Options struct {
	// SystemBundle is a file or directory of public roots, or "" for none. One
	// that is missing or empty is a warning, since minimal images have none.
	SystemBundle string
	// TrustBundles are the router CAs, read as [Load] reads them.
	TrustBundles []string
	// Trust is router CAs that are already read. It adds to TrustBundles.
	Trust Bundle

	// Pins are the fingerprints that the router CAs, all together, may have.
	// With no pin here or in PinFiles, there is a warning instead of a check.
	Pins []BundleFingerprint
	// PinFiles hold more pins, one a line. A pin file and a trust bundle in
	// one Kubernetes volume are read from the same version of it.
	PinFiles []string

	// DropExpired and Distrust leave certificates out, of either kind, after
	// the pin is checked. To leave no router CA is an error.
	DropExpired bool
	Distrust    []Fingerprint
	// Strict makes a warning an error. Those about dates count only if no
	// router CA is valid now, or pods would begin to fail by the calendar.
	Strict bool
	// Now is the time to judge dates by. The zero value means the clock's.
	Now time.Time

	// OutputBundle is the PEM file to write. A symlink there is replaced.
	OutputBundle string
	// OutputDir, instead, is a directory to make a whole trust store of: the
	// bundle, OpenSSL's hash names and a Java store, all changing as one. It
	// must hold nothing else, and needs a Unix system.
	OutputDir string

	// Stdin, if set, is read for the input path "-".
	Stdin io.Reader
	// Stdout, if set, is written for the OutputBundle "-".
	Stdout io.Writer

	// BeforeWrite, if set, has the last word. It sees the report once every
	// check has passed; if it returns an error, Install writes nothing and
	// returns that error.
	BeforeWrite func(Report) error
}

// ErrOutputIsInput reports an output that would overwrite the router CAs or
// their pin, or be read back among them.
var ErrOutputIsInput = errors.New("the output is also an input")

func (o *Options) output() string { return cmp.Or(o.OutputDir, o.OutputBundle) }

func (o *Options) toStdout() bool { return o.OutputBundle == "-" && o.Stdout != nil }

// overwrites reports whether the output would change what is read from path.
func (o *Options) overwrites(path string) bool {
	return !o.toStdout() && input.Overlaps(path, o.output(), o.OutputDir != "")
}

func (o *Options) validate() error {
	switch {
	case o.output() == "":
		return errors.New("the output path is empty")
	case o.OutputBundle != "" && o.OutputDir != "":
		return errors.New("both an output bundle and an output directory were given")
	case slices.Contains(o.TrustBundles, ""):
		return errors.New("a trust bundle's path is empty")
	}
	for _, path := range slices.Concat(o.TrustBundles, o.PinFiles) {
		if o.overwrites(path) {
			err := fmt.Errorf("cannot write %s: %w (%s)", printable.String(o.output()), ErrOutputIsInput, printable.String(path))
			return hint.With(err, "write to another directory than the one the router CAs and their pin are read from")
		}
	}
	return nil
}
