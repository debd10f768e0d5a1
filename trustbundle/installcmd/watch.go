package installcmd

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/trustbundle/installer/internal/hint"
	"github.com/trustbundle/installer/internal/input"
	"github.com/trustbundle/installer/internal/watch"
	"github.com/trustbundle/installer/trustbundle"
)

// follow installs, and then keeps the output in step with the inputs until ctx
// ends. It returns an error only if there is no good output to keep.
func follow(ctx context.Context, opts trustbundle.Options, cfg *config, ui terminal) error {
	if input.Overlaps(cfg.systemBundle, cfg.output(), cfg.outputDir != "") {
		return errWatchInPlace(cfg)
	}
	watcher, err := watch.New(cfg.inputs(), cfg.interval)
	if err != nil {
		return err
	}
	f := &follower{watcher: watcher, cfg: cfg, ui: ui}
	opts.BeforeWrite = f.approve
	install := func() error { return f.install(ctx, opts) }

	switch err := install(); {
	case err == nil, errors.Is(err, context.Canceled):
	case errors.Is(err, trustbundle.ErrOutputIsInput) || checkReady(cfg) != nil:
		ui.warnings(f.warnings)
		return err
	default: // the sidecar has restarted beside a worker that uses its last output
		f.refused(err)
		watcher.Refused(err)
	}
	f.running = true
	watcher.Run(ctx, watch.Handlers{Load: install, Refused: f.refused, Due: f.due})
	return nil
}

// A follower is what --watch remembers from one install to the next.
type follower struct {
	watcher *watch.Watcher
	cfg     *config
	ui      terminal

	running    bool                  // the first install is over
	refusing   bool                  // the last thing logged was a refusal
	warnings   []trustbundle.Warning // of the last attempt
	installed  bool                  // there has been a good install
	hadSystem  bool                  // the last one had system roots
	nextExpiry time.Time             // with --drop-expired, of anything in it
}

func (f *follower) install(ctx context.Context, opts trustbundle.Options) error {
	report, err := trustbundle.Install(ctx, opts)
	if f.warnings = report.Warnings; err != nil {
		return err
	}
	switch {
	case report.Changed || !f.installed:
		f.ui.report(report)
	case f.refusing && !f.cfg.json && !f.cfg.quiet:
		f.ui.note("the inputs are good again, and the output already matches them")
	}
	f.refusing, f.installed, f.hadSystem = false, true, report.Counts.System > 0
	if opts.DropExpired {
		f.nextExpiry = firstExpiry(report.Bundle)
	}
	return nil
}

// approve adds the checks that only matter to an installer that stays.
func (f *follower) approve(report trustbundle.Report) error {
	warned := func(code trustbundle.WarningCode) bool {
		return slices.ContainsFunc(report.Warnings, func(w trustbundle.Warning) bool { return w.Code == code })
	}
	switch {
	case warned(trustbundle.WarnInPlace): // a link has changed since the start
		return errWatchInPlace(f.cfg)
	case warned(trustbundle.WarnNoSystemBundle) && f.hadSystem:
		err := fmt.Errorf("system bundle %s has vanished or is empty", f.cfg.systemBundle)
		return hint.With(err, `put it back, or restart with --system-bundle "" to do without public roots`)
	case f.running:
		return f.watcher.Steady()
	}
	return nil
}

func errWatchInPlace(cfg *config) error {
	err := fmt.Errorf("cannot watch %s: %w", cfg.systemBundle, trustbundle.ErrOutputIsInput)
	return hint.With(err, "a retired CA would be read back for ever; write to another path than --system-bundle")
}

func (f *follower) refused(err error) {
	f.refusing = true
	f.ui.refusal(err, f.warnings)
}

// due reports whether a certificate has expired or the output has been removed.
func (f *follower) due() bool {
	_, err := os.Stat(f.cfg.bundlePath())
	return err != nil || !f.nextExpiry.IsZero() && time.Now().After(f.nextExpiry)
}

func firstExpiry(b trustbundle.Bundle) (first time.Time) {
	for c := range b.All() {
		if t := c.NotAfter(); first.IsZero() || t.Before(first) {
			first = t
		}
	}
	return first
}
