package trustbundle

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"time"

	"github.com/trustbundle/installer/internal/atomicfs"
	"github.com/trustbundle/installer/internal/certfile"
	"github.com/trustbundle/installer/internal/input"
	"github.com/trustbundle/installer/internal/truststore"
)

// Install merges the system's roots with the router CAs and writes the result.
//
// The write is atomic and durable: after a crash, a full disk or an I/O error
// at any step, the output is the old one or the new one. An output that is
// already right is left alone, and concurrent calls are safe, also from other
// processes. Files get mode 0644 and new directories 0755.
//
// After an error the old output stands, and only the Report's Warnings have a
// meaning.
func Install(ctx context.Context, opts Options) (Report, error) {
	if opts.Now.IsZero() {
		opts.Now = time.Now()
	}
	if err := cmp.Or(ctx.Err(), opts.validate()); err != nil {
		return Report{}, err
	}
	in, err := readInputs(&opts)
	if err != nil {
		return Report{}, err
	}
	report, routers, err := plan(in, &opts)
	if err == nil && opts.BeforeWrite != nil {
		err = opts.BeforeWrite(report)
	}
	if err == nil {
		report.Changed, err = publish(ctx, report, routers, &opts)
	}
	if err != nil {
		return Report{Warnings: report.Warnings}, err
	}
	return report, nil
}

// inputs is all that Install takes from the file system.
type inputs struct {
	system, trust decoder
	pins          []BundleFingerprint
	noSystem      string // why a system bundle that was asked for is not there
	inPlace       bool
}

func readInputs(opts *Options) (*inputs, error) {
	r := input.Reader{Stdin: opts.Stdin}
	in := &inputs{inPlace: opts.overwrites(opts.SystemBundle)}
	err := r.Snapshot(slices.Concat(opts.TrustBundles, opts.PinFiles), func() error {
		in.trust = decoder{certs: slices.Clone(opts.Trust.certs), notes: slices.Clone(opts.Trust.notes)}
		in.pins = slices.Clone(opts.Pins)
		for _, path := range opts.PinFiles {
			pins, err := readPins(&r, path)
			if err != nil {
				return err
			}
			in.pins = append(in.pins, pins...)
		}
		return in.trust.read(&r, opts.TrustBundles...)
	})
	if err != nil || opts.SystemBundle == "" {
		return in, err
	}

	err = r.Snapshot([]string{opts.SystemBundle}, func() error {
		in.system = decoder{system: true}
		return in.system.read(&r, opts.SystemBundle)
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

func publish(ctx context.Context, report Report, routers Bundle, opts *Options) (changed bool, err error) {
	writePEM := func(w io.Writer) error { return certfile.WritePEM(w, report.Bundle.ders()) }
	switch {
	case opts.toStdout():
		if err := writePEM(opts.Stdout); err != nil {
			return false, fmt.Errorf("cannot write the bundle to stdout: %w", err)
		}
		return true, nil
	case opts.OutputDir != "":
		routersID := routers.Fingerprint()
		id := fmt.Sprintf("%x%x", report.BundleFingerprint[:6], routersID[:6])
		tree, err := truststore.Layout(id, report.Bundle.ders(), routers.ders())
		if err != nil {
			return false, err
		}
		return atomicfs.WriteTree(ctx, opts.OutputDir, tree)
	}
	return atomicfs.WriteFile(ctx, opts.OutputBundle, writePEM)
}
