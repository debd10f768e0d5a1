package trustbundle

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/trustbundle/installer/internal/clientenv"
	"github.com/trustbundle/installer/internal/hint"
	"github.com/trustbundle/installer/internal/printable"
	"github.com/trustbundle/installer/internal/truststore"
)

// plan decides what to install: it checks the pin, merges, filters and warns.
// It touches no file. Besides the report it returns the router CAs that remain.
func plan(in *inputs, opts *Options) (Report, Bundle, error) {
	report := Report{
		Output:  opts.output(),
		Pinned:  len(in.pins) > 0,
		Counts:  Counts{System: in.system.count(), Trust: in.trust.count()},
		Dropped: slices.Concat(in.trust.dropped, in.system.dropped),
		Skipped: slices.Concat(in.trust.skipped, in.system.skipped),
	}
	routers, err := in.trust.nonEmptyBundle()
	if err == nil && report.Pinned {
		err = routers.Verify(in.pins...)
	}
	if err != nil {
		return Report{}, Bundle{}, err
	}
	report.TrustFingerprint = routers.Fingerprint()

	all := newBundle(slices.Concat(in.system.certs, routers.certs), nil)
	report.Counts.Duplicates = len(in.system.certs) + len(in.trust.certs) - all.Len()
	report.Warnings = runWarnings(in, opts, report, all)

	if opts.DropExpired || len(opts.Distrust) > 0 {
		all = all.without(func(c Certificate) bool {
			reason := dropReason(c, opts)
			if reason != "" {
				report.Dropped = append(report.Dropped, Dropped{summarize(c), reason})
			}
			return reason != ""
		})
		routers = routers.without(func(c Certificate) bool { return !all.contains(c.fingerprint) })
	}
	if routers.Len() == 0 {
		err := errors.New("no router CA is left: each one is expired or distrusted")
		return report, Bundle{}, hint.With(err, "add the router's current CA to the trust bundle")
	}

	report.Bundle, report.BundleFingerprint = all, all.Fingerprint()
	report.Counts.Dropped, report.Counts.Installed = len(report.Dropped), all.Len()
	report.Warnings = append(report.Warnings, routers.lint(opts.Now, all)...)
	if opts.OutputDir != "" {
		report.noteJavaGaps(routers)
	}
	report.Certificates = make([]Summary, 0, routers.Len())
	for c := range routers.All() {
		report.Certificates = append(report.Certificates, summarize(c))
	}
	if opts.Strict {
		err = refuseWarnings(report.Warnings, routers, opts.Now)
	}
	return report, routers, err
}

// noteJavaGaps names what the store's Java file will lack. Only a router CA is
// worth a warning, or one odd public root would fail every strict install.
func (r *Report) noteJavaGaps(routers Bundle) {
	for c := range r.Bundle.All() {
		flaw := truststore.JavaFlaw(c.der)
		if flaw == "" {
			continue
		}
		why := " is left out of " + clientenv.JavaStore + ": " + flaw
		if routers.contains(c.fingerprint) {
			r.Warnings = append(r.Warnings, Warning{WarnRefusedByJava, c.describe() + why})
		} else {
			r.Skipped = append(r.Skipped, Skipped{Source: c.origin.path, Reason: `"` + c.Subject() + `"` + why})
		}
	}
}

func dropReason(c Certificate, opts *Options) DropReason {
	switch {
	case slices.Contains(opts.Distrust, c.fingerprint):
		return DropDistrusted
	case opts.DropExpired && opts.Now.After(c.NotAfter()):
		return DropExpired
	}
	return ""
}

// runWarnings returns those that are about no one certificate. They come first
// in the report, so that cutting a long list short does not hide them.
func runWarnings(in *inputs, opts *Options, report Report, all Bundle) []Warning {
	warnings := []Warning{}
	warn := func(code WarningCode, message string) { warnings = append(warnings, Warning{code, message}) }
	system := printable.String(opts.SystemBundle)
	if !report.Pinned {
		warn(WarnUnpinned, "the router CAs were not checked against a pin; to pin them, use --expected-fingerprint "+report.TrustFingerprint.String())
	}
	if in.noSystem != "" {
		warn(WarnNoSystemBundle, "system bundle "+system+" "+in.noSystem+", so only the router CAs are trusted")
	}
	if in.inPlace {
		warn(WarnInPlace, "system bundle "+system+" is updated in place, which only ever adds: a retired router CA stays in it")
	}
	for _, f := range opts.Distrust {
		if !all.contains(f) {
			warn(WarnDistrustUnmatched, "no certificate has the distrusted fingerprint "+f.String())
		}
	}
	return warnings
}

func refuseWarnings(warnings []Warning, routers Bundle, now time.Time) error {
	anyValid := slices.ContainsFunc(routers.certs, func(c Certificate) bool { return c.fields().ValidAt(now) })
	var codes []WarningCode
	count := 0
	for _, w := range warnings {
		if anyValid && w.Code.aboutDates() {
			continue
		}
		if count++; !slices.Contains(codes, w.Code) {
			codes = append(codes, w.Code)
		}
	}
	if count == 0 {
		return nil
	}
	err := fmt.Errorf("strict mode refuses the trust bundle for %s: %v", printable.Count(count, "warning"), codes)
	return hint.With(err, "mend what the warnings name, or run without --strict")
}
