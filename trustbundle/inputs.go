package trustbundle

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"

	"github.com/trustbundle/installer/internal/cert/certfile"
	"github.com/trustbundle/installer/internal/cert/distrust"
	"github.com/trustbundle/installer/internal/files/input"
	"github.com/trustbundle/installer/internal/message/printable"
	"github.com/trustbundle/installer/internal/store/distro"
)

// inputs is all that Install takes from the file system.
type inputs struct {
	system, trust decoder
	pins          []BundleFingerprint
	// If there are Options.OtherTrustBundles, others has the part of trust from each, and first has the rest.
	first    Bundle
	others   []Bundle
	distrust distrust.List
	noSystem string // why a system bundle that was asked for is not there
	inPlace  bool

	// imageRoots are those of the file system that is added to.
	imageRoots      []Certificate
	imageLacksRoots bool
	imageHolds      func(distrust.Sum) bool
}

func readInputs(opts *Options, distrusted distrust.List) (*inputs, error) {
	src := newSource(opts.Read, opts.Stdin)
	in := &inputs{distrust: distrusted, inPlace: opts.overwrites(opts.SystemBundle)}
	err := src.snapshot(opts.trustPaths(), func(read ReadFunc) error { return in.readTrust(read, opts) })
	if err != nil || opts.SystemBundle == "" {
		return in, err
	}

	err = src.snapshot([]string{opts.SystemBundle}, func(read ReadFunc) error {
		in.system = decoder{files: in.trust.files, system: true, allowLeaves: true}
		return in.system.read(read, opts.SystemBundle)
	})
	switch {
	case isBlank(err):
		in.noSystem, err = "is empty", nil
	case errors.Is(err, fs.ErrNotExist) && !input.IsDir(opts.SystemBundle): // not a broken link among roots
		in.noSystem, err = "does not exist", nil
	case err == nil && len(in.system.certs) == 0:
		in.noSystem = "trusts nothing for TLS servers"
	}
	return in, err
}

func (in *inputs) readTrust(read ReadFunc, opts *Options) error {
	given := opts.Trust
	in.trust = decoder{
		files:   new(certfile.Decoder),
		certs:   slices.Clone(given.certs),
		notes:   slices.Clone(given.notes),
		skipped: slices.Clone(given.skipped),
	}
	in.pins = slices.Clone(opts.Pins)
	for _, path := range opts.PinFiles {
		file, err := readOne(read, path)
		if err != nil {
			return err
		}
		pins, err := parsePins(file)
		if err != nil {
			return err
		}
		in.pins = append(in.pins, pins...)
	}
	if opts.PasswordFile != "" {
		file, err := readOne(read, opts.PasswordFile)
		if err != nil {
			return err
		}
		in.trust.files.Password = certfile.Password(file.Data)
	}
	for _, file := range opts.TrustFiles {
		file.Data = bytes.Clone(file.Data) // The report's Bundle must not share the caller's memory.
		if err := in.trust.addAll(file.Name, []File{file}); err != nil {
			return err
		}
	}
	if err := in.trust.read(read, opts.TrustBundles...); err != nil || len(opts.OtherTrustBundles) == 0 {
		return err
	}
	in.first = newBundle(in.trust.certs, nil)
	return in.readOthers(read, opts.OtherTrustBundles)
}

func (in *inputs) readOthers(read ReadFunc, paths []string) error {
	for _, path := range paths {
		before := len(in.trust.certs)
		if err := in.trust.read(read, path); err != nil {
			return err
		}
		in.others = append(in.others, newBundle(in.trust.certs[before:], nil))
	}
	return nil
}

// readDistrusted returns all that is distrusted. It takes each certificate of a file, whatever
// the file's own settings say of it.
func readDistrusted(opts *Options) (distrust.List, error) {
	var sums []distrust.Sum
	for _, fingerprint := range opts.Distrust {
		sums = append(sums, fingerprint)
	}
	var loaded Loaded
	var err error
	if len(opts.DistrustFiles) > 0 {
		loaded, err = Loader{Stdin: opts.Stdin, Read: opts.Read, AllowLeaves: true}.Load(opts.DistrustFiles...)
	}
	for _, dropped := range loaded.Dropped {
		sums = append(sums, dropped.Fingerprint)
	}
	var identities []distrust.Identity
	for _, id := range opts.DistrustIdentities {
		identities = append(identities, distrust.Identity{Sum: id.Fingerprint, SubjectAndKey: id.SubjectAndKey})
	}
	for _, c := range loaded.Bundle.certs {
		identities = append(identities, distrust.Identity{Sum: c.fingerprint, SubjectAndKey: distrust.SubjectAndKeyOf(c.der)})
	}
	return distrust.NewList(sums, identities), err
}

func readOne(read ReadFunc, path string) (File, error) {
	files, err := read(path)
	if err != nil {
		return File{}, err
	}
	if len(files) != 1 || files[0].InDirectory {
		return File{}, fmt.Errorf("cannot read %s: is a directory", printable.String(path))
	}
	return files[0], nil
}

// FindSystemBundle returns the path of this system's public roots, for [Options.SystemBundle].
// That is the first of the distributions' paths that exists, or else Debian's.
func FindSystemBundle() string {
	for _, path := range distro.Bundles() {
		if _, err := os.Stat(path); !errors.Is(err, fs.ErrNotExist) {
			return path
		}
	}
	return distro.UsualBundle
}
