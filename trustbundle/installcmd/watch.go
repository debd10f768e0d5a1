package installcmd

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"time"

	"github.com/trustbundle/installer/internal/files/atomicfs"
	"github.com/trustbundle/installer/internal/files/input"
	"github.com/trustbundle/installer/internal/files/watch"
	"github.com/trustbundle/installer/internal/message/hint"
	"github.com/trustbundle/installer/internal/message/printable"
	"github.com/trustbundle/installer/internal/store/truststore"
	"github.com/trustbundle/installer/trustbundle"
)

// follow installs, and then keeps the output in step with the inputs until ctx
// ends. It returns an error only if there is no good output to keep.
func follow(ctx context.Context, opts trustbundle.Options, cfg *config, ui terminal) error {
	f := &follower{cfg: cfg, opts: opts}
	watcher, err := watch.New(watch.Config[trustbundle.Report]{
		Paths:    cfg.inputs(),
		Interval: cfg.interval,
		Load:     f.install,
		Due:      f.due,
	})
	if err != nil {
		return err
	}
	report, err := watcher.First(ctx)
	reported := err == nil
	switch {
	case err == nil:
		ui.report(report)
	case errors.Is(err, context.Canceled):
	case errors.Is(err, trustbundle.ErrOutputIsInput) || checkReady(cfg) != nil:
		ui.warnings(report.Warnings)
		return err
	default: // the sidecar has restarted beside a worker that uses its last output
	}

	programFiles := printable.JSONValue(report.ProgramFiles) // The audit reads those in the last report.
	for event := range watcher.Events(ctx) {
		switch {
		case event.Kind == watch.Restless:
			ui.restless(event.Err)
		case event.Kind == watch.Refused:
			ui.refusal(event.Err, event.Value.Warnings)
		case event.Value.Changed || !reported || !bytes.Equal(printable.JSONValue(event.Value.ProgramFiles), programFiles):
			ui.report(event.Value)
			reported, programFiles = true, printable.JSONValue(event.Value.ProgramFiles)
		case event.Kind == watch.Recovered:
			ui.recovery(event.Value)
		}
	}
	return nil
}

// A follower is what --watch remembers from one install to the next.
type follower struct {
	cfg  *config
	opts trustbundle.Options

	last       trustbundle.Report // of the last good install; zero before it
	nextExpiry time.Time          // with --drop-expired, of anything in it
	output     atomicfs.Stamp     // at the last poll
	mounts     []atomicfs.Stamp   // the same for the container's own volumes that a step is shown
}

func (f *follower) install(ctx context.Context, read watch.ReadFunc) (trustbundle.Report, error) {
	if input.Overlaps(f.cfg.systemBundle, f.cfg.output(), f.cfg.outputDir != "") {
		err := fmt.Errorf("cannot watch %s: %w", f.cfg.systemBundle, trustbundle.ErrOutputIsInput)
		return trustbundle.Report{}, hint.With(
			err,
			"a retired CA would be read back for ever; write to another path than --system-bundle",
		)
	}
	opts := f.opts
	opts.Read, opts.BeforeWrite = read, f.keepSystemRoots
	report, err := install(ctx, opts, f.cfg)
	if err != nil {
		return report, err
	}
	f.noteSystemRoots(report)
	f.last = report
	if opts.DropExpired {
		f.nextExpiry = firstExpiry(report.Bundle)
	}
	return report, nil
}

// due reports whether a certificate has expired, or the output or a mount has been touched.
// That includes our own writes, which costs one more install that changes nothing
// and leaves no moment in which damage could pass for ours.
func (f *follower) due() bool {
	output, mounts := f.output, f.mounts
	f.output, f.mounts = atomicfs.StampOf(f.cfg.output()), nil
	for _, mount := range f.opts.Overlay.Mounted {
		f.mounts = append(f.mounts, atomicfs.StampOf(filepath.Join(f.opts.AddTo, truststore.MountsOfSteps, mount)))
	}
	return f.output != output || !slices.Equal(f.mounts, mounts) || !f.nextExpiry.IsZero() && time.Now().After(f.nextExpiry)
}

func firstExpiry(b trustbundle.Bundle) (first time.Time) {
	for c := range b.All() {
		if t := c.NotAfter(); first.IsZero() || t.Before(first) {
			first = t
		}
	}
	return first
}
