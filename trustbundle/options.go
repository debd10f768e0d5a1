package trustbundle

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"time"

	"github.com/trustbundle/installer/internal/files/input"
	"github.com/trustbundle/installer/internal/message/hint"
	"github.com/trustbundle/installer/internal/message/printable"
	"github.com/trustbundle/installer/internal/store/truststore"
)

// Options says what [Install] reads, checks and writes. No path has a default.
type Options struct {
	// SystemBundle is a file or directory of public roots, or "" for none. One
	// that is missing or empty is a warning, since minimal images have none.
	// [FindSystemBundle] returns the one that the command takes.
	SystemBundle string
	// TrustBundles are the private CAs, read as [Load] reads them.
	TrustBundles []string
	// Trust is private CAs that are already read. It adds to TrustBundles.
	Trust Bundle
	// TrustFiles are more of them, from somewhere other than the file system.
	TrustFiles []File
	// PasswordFile has, on its first line, a password to try on PKCS#12 archives.
	PasswordFile string

	// Pins are the fingerprints that the private CAs, all together, may have.
	// With no pin here or in PinFiles, there is a warning instead of a check.
	Pins []BundleFingerprint
	// PinFiles hold more pins, one a line. A pin file and a trust bundle in
	// one Kubernetes volume are read from the same version of it.
	PinFiles []string
	// OtherTrustBundles are more private CAs, which someone else keeps. Pins and PinFiles say
	// nothing of those. OtherPins are the fingerprints that they, all together, may have.
	OtherTrustBundles []string
	OtherPins         []BundleFingerprint

	// DropExpired and Distrust leave certificates out, of either kind, after
	// the pin is checked. To leave no private CA is an error. With AddTo, Distrust
	// also takes them out of the image's own stores.
	DropExpired bool
	Distrust    []Fingerprint
	// DistrustFiles add to Distrust, and are read as [Load] reads them. A certificate there
	// stands for every one with its subject and its key.
	DistrustFiles []string
	// DistrustIdentities stand for such certificates where their file is not at hand.
	DistrustIdentities []Identity
	// ForClients must be able to load the result. A system root that would stop
	// one is left out, and a private CA that it cannot load is an error. With none,
	// such a private CA is an error for GnuTLS, and for rustls too if the output is
	// /merged-certs/ca-certificates.crt, which NVCF's worker reads.
	ForClients []Client
	// Strict makes a warning an error, unless it is about a public root. Those about
	// dates count only if no private CA is valid now, or Pods would begin to fail by
	// the calendar.
	Strict bool
	// Now is the time to judge dates by. The zero value means the clock's.
	Now time.Time

	// OutputBundle is the PEM file to write. A symlink there is replaced.
	OutputBundle string
	// OutputDir, instead, is a directory to make a whole trust store of: the
	// bundle, OpenSSL's hash names and a Java store, all changing as one. It
	// must hold nothing else, and needs a Unix system.
	OutputDir string
	// DistributionPaths adds the names with which OutputDir can also stand in for
	// RHEL's /etc/pki/ca-trust/extracted and SUSE's /var/lib/ca-certificates.
	DistributionPaths bool

	// AddTo, instead of either output, is the root of a file system, usually "/". Its
	// own stores gain the private CAs and lose those of earlier runs, and it gets a
	// whole store at /etc/trustbundle. SystemBundle is read only if it has no roots.
	// A store in use that cannot be changed is [ErrUnreached], unless there is a
	// FallbackDir or an Overlay.
	AddTo string
	// Environ is that file system's environment, as [os.Environ] gives it. It says
	// which stores are in use, and which [Report.Variables] are needed. Command is the
	// program that will get those variables, with its arguments, if that is known.
	Environ, Command []string
	// WithEnv are more variables to plan, and WithoutEnv are usual ones to leave as they are.
	WithEnv, WithoutEnv []string
	// SetsVariables is for a caller that has an output, and will set [Report.Variables] for a
	// program on this machine. The files that they name are written beside the output.
	SetsVariables bool
	// WithDirs are more of its directories to look for stores in, and WithoutDirs are
	// some to leave alone.
	WithDirs, WithoutDirs []string
	// FallbackDir is for a caller that will set [Report.Variables], which then cover the
	// stores that cannot be changed. It takes our store if /etc/trustbundle cannot.
	FallbackDir string
	// Overlay, if it has a Dir, takes every change, so that AddTo has none.
	Overlay Overlay
	// Undo takes out of AddTo all that was added to it, and then proves that, or fails
	// with [ErrNotUndone]. No input is read.
	Undo bool

	// Stdin, if set, is read for the input path "-".
	Stdin io.Reader
	// Stdout, if set, is written for the OutputBundle "-".
	Stdout io.Writer
	// Read, if set, stands in for the file system and Stdin, for every input.
	Read ReadFunc

	// BeforeWrite, if set, has the last word. It sees the report once every
	// check has passed; if it returns an error, Install writes nothing and
	// returns that error.
	BeforeWrite func(Report) error
}

// An Overlay is a directory with copies of an image's stores, each at its own path, to
// be mounted over the image's. Its /etc/trustbundle has a file for each variable.
type Overlay struct {
	Dir string
	// Slots, if set, is how many mounts a container has for the copies. The overlay then
	// also has the links that tell a runtime where each one goes.
	Slots int
	// InUse is set if a container may have it mounted. An overlay that is complete is then
	// brought up to date, and not made afresh.
	InUse bool
	// WithEnv are more variables to write a file for, and WithoutEnv are usual ones
	// that the container will not be given. They add to those of [Options].
	WithEnv, WithoutEnv []string
	// Mounted are the paths that the container's own volumes will hide.
	// Those that are single files go into MountedFiles.
	Mounted, MountedFiles []string
	// MountsAt is a directory in AddTo that has some of those volumes now, each at its own path. The ones
	// in the distributions' directories of roots and of anchors are read there.
	MountsAt string
	// StorePaths are those at which the container mounts /etc/trustbundle too.
	StorePaths []string
}

// ErrStrict reports warnings that [Options.Strict] makes an error.
var ErrStrict = errors.New("strict mode refuses the trust bundle")

// ErrOutputIsInput reports an output that would overwrite the private CAs or
// their pin, or be read back among them.
var ErrOutputIsInput = errors.New("the output is also an input")

func (o *Options) output() string { return cmp.Or(o.OutputDir, o.OutputBundle, o.Overlay.Dir, o.AddTo) }

// trustPaths returns every input but the system's.
func (o *Options) trustPaths() []string {
	paths := slices.Concat(o.TrustBundles, o.OtherTrustBundles, o.PinFiles, o.DistrustFiles)
	if o.PasswordFile != "" {
		paths = append(paths, o.PasswordFile)
	}
	return paths
}

func (o *Options) toStdout() bool { return o.OutputBundle == "-" && o.Stdout != nil }

// overwrites reports whether the output would change what is read from path.
func (o *Options) overwrites(path string) bool {
	if o.AddTo != "" {
		return input.Overlaps(path, cmp.Or(o.Overlay.Dir, filepath.Join(o.AddTo, truststore.OwnDir)), true)
	}
	return !o.toStdout() && input.Overlaps(path, o.output(), o.OutputDir != "")
}

func (o *Options) validate() error {
	if err := o.validateImage(); err != nil {
		return err
	}
	switch {
	case o.output() == "":
		return errors.New("the output path is empty")
	case o.OutputBundle != "" && o.OutputDir != "":
		return errors.New("both an output bundle and an output directory were given")
	case slices.Contains(o.TrustBundles, ""), slices.Contains(o.OtherTrustBundles, ""):
		return errors.New("a trust bundle's path is empty")
	case len(o.OtherPins) > 0 && len(o.OtherTrustBundles) == 0:
		return errors.New("there are pins for other trust bundles, but no such bundle")
	case o.SetsVariables && (o.AddTo != "" || o.toStdout()):
		return errors.New("variables need an output to name; with a file system to add to, give a fallback directory")
	case o.DistributionPaths && o.OutputDir == "":
		return errors.New("the distributions' paths need an output directory")
	}
	for _, c := range o.ForClients {
		if err := c.UnmarshalText([]byte(c)); err != nil {
			return err
		}
	}
	for _, path := range o.trustPaths() {
		if o.overwrites(path) {
			err := fmt.Errorf("cannot write %s: %w (%s)", printable.String(o.output()), ErrOutputIsInput, printable.String(path))
			return hint.With(err, "write to another directory than the one the private CAs and their pin are read from")
		}
	}
	return nil
}
