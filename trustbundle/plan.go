package trustbundle

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/trustbundle/installer/internal/cert/clientfit"
	"github.com/trustbundle/installer/internal/message/hint"
	"github.com/trustbundle/installer/internal/message/printable"
	"github.com/trustbundle/installer/internal/store/truststore"
)

// A plan decides what to install. It touches no file.
type plan struct {
	in   *inputs
	opts *Options

	private Bundle // the trust bundles' certificates
	all     Bundle // those and the system's
	report  Report
	// strict has the code of each warning that strict mode counts.
	strict []WarningCode
}

// newPlan takes every step. After an error, the report has the warnings so far.
func newPlan(in *inputs, opts *Options) (*plan, error) {
	p := &plan{in: in, opts: opts}
	if err := p.checkPin(); err != nil {
		return p, err
	}
	p.merge()
	p.warnAboutTheRun()
	if err := p.filter(); err != nil {
		return p, err
	}
	if err := p.fitClients(); err != nil {
		return p, err
	}
	p.joinImageRoots()
	p.warnAboutCertificates()
	p.summarize()
	return p, p.checkStrict()
}

func (p *plan) checkPin() (err error) {
	if p.private, err = p.in.trust.nonEmptyBundle(); err != nil {
		return err
	}
	if len(p.in.pins) > 0 {
		err = p.firstCAs().Verify(p.in.pins...)
	}
	if err != nil || len(p.opts.OtherPins) == 0 {
		return err
	}
	if err = Merge(p.in.others...).Verify(p.opts.OtherPins...); err == nil {
		return nil
	}
	// One pin cannot tell which of them has changed, but whoever knows their fingerprints can.
	var sources []string
	for i, path := range p.opts.OtherTrustBundles {
		sources = append(sources, printable.String(path)+" has "+p.in.others[i].Fingerprint().String())
	}
	return fmt.Errorf("%w; %s", err, strings.Join(sources, ", "))
}

// firstCAs returns the private CAs without those of [Options.OtherTrustBundles].
func (p *plan) firstCAs() Bundle {
	if len(p.in.others) == 0 {
		return p.private
	}
	return p.in.first
}

// withoutPin returns some private CAs that no pin has checked, or none.
func (p *plan) withoutPin() Bundle {
	switch {
	case len(p.in.pins) == 0 && p.firstCAs().Len() > 0:
		return p.firstCAs()
	case len(p.opts.OtherPins) == 0:
		return Merge(p.in.others...)
	}
	return Bundle{}
}

func (p *plan) merge() {
	system, trust := &p.in.system, &p.in.trust
	p.all = newBundle(slices.Concat(system.certs, p.private.certs), nil)
	duplicates := len(system.certs) + len(trust.certs) - p.all.Len()
	p.report = Report{
		Output:           p.opts.output(),
		Pinned:           p.withoutPin().Len() == 0,
		TrustFingerprint: p.private.Fingerprint(),
		Counts:           Counts{System: system.count(), Trust: trust.count(), Duplicates: duplicates},
		Dropped:          slices.Concat(trust.dropped, system.dropped),
		Skipped:          slices.Concat(trust.skipped, system.skipped),
		Warnings:         []Warning{},
	}
}

// warnAboutTheRun gives the warnings that are about no one certificate. They
// come first in the report, so that cutting a long list short does not hide them.
func (p *plan) warnAboutTheRun() {
	system := printable.String(p.opts.SystemBundle)
	if !p.report.Pinned {
		pin := p.withoutPin().Fingerprint().String()
		p.warn(Warning{WarnUnpinned, "the private CAs were not checked against a pin; to pin them, use " + pin})
	}
	const onlyPrivate = ", so only the private CAs are trusted"
	if p.in.noSystem != "" {
		p.warn(Warning{WarnNoSystemBundle, "system bundle " + system + " " + p.in.noSystem + onlyPrivate})
	}
	if p.in.imageLacksRoots {
		p.warn(Warning{WarnNoSystemBundle, "the image has no roots and no system bundle gave it any" + onlyPrivate})
	}
	if p.in.inPlace {
		p.warn(Warning{WarnInPlace, "system bundle " + system + " is updated in place, which only ever adds: " +
			"a retired private CA stays in it"})
	}
	for _, item := range p.in.distrust.Sums() {
		// A Pod's step is told of a retired CA whether its image has that or not.
		isInImage := p.in.imageHolds != nil && (p.in.imageHolds(item) || p.opts.Overlay.Slots > 0)
		standsFor := func(c Certificate) bool { return slices.Contains(p.in.distrust.Matches(c.fingerprint, c.der), item) }
		if !isInImage && !slices.ContainsFunc(p.all.certs, standsFor) {
			p.warn(Warning{WarnDistrustUnmatched, "no certificate has the distrusted fingerprint " + Fingerprint(item).String()})
		}
	}
}

// warn adds warnings that strict mode counts.
func (p *plan) warn(warnings ...Warning) {
	p.report.Warnings = append(p.report.Warnings, warnings...)
	for _, w := range warnings {
		p.strict = append(p.strict, w.Code)
	}
}

func (p *plan) filter() error {
	p.drop(func(c Certificate) DropReason {
		switch {
		case p.in.distrust.Has(c.fingerprint, c.der):
			return DropDistrusted
		case p.opts.DropExpired && p.opts.Now.After(c.NotAfter()):
			return DropExpired
		}
		return ""
	})
	if p.private.Len() == 0 {
		err := errors.New("no private CA is left: each one is expired or distrusted")
		return hint.With(err, "add the server's current CA to the trust bundle")
	}
	return nil
}

// drop leaves out, and reports, each certificate for which there is a reason.
func (p *plan) drop(reasonFor func(Certificate) DropReason) {
	p.all = p.all.without(func(c Certificate) bool {
		reason := reasonFor(c)
		if reason != "" {
			p.report.Dropped = append(p.report.Dropped, Dropped{summarize(c), reason})
		}
		return reason != ""
	})
	p.private = p.private.without(func(c Certificate) bool { return !p.all.contains(c.fingerprint) })
}

// fitClients makes sure that the clients load the result. It leaves out a public root
// only for a client that was named, since the others lose that root too.
func (p *plan) fitClients() error {
	if err := p.private.CheckClients(p.opts.clientsThatMatter()...); err != nil {
		return err
	}
	for _, name := range p.opts.ForClients {
		client := clientfit.Client(name)
		p.drop(func(c Certificate) DropReason {
			if client.LosesWholeBundle() && len(client.LoadFaults(c.fields())) > 0 {
				return DropReason("refused-by-" + client)
			}
			return ""
		})
	}
	return nil
}

func (p *plan) warnAboutCertificates() {
	// The user cannot mend a public root, so strict mode does not count its warnings.
	public := p.all.without(func(c Certificate) bool { return p.private.contains(c.fingerprint) })
	p.report.Warnings = append(p.report.Warnings, public.lintAsPublicRoots()...)
	p.warn(p.private.lint(p.opts.Now, p.all)...)
	if p.opts.OutputDir != "" {
		p.noteJavaGaps()
	}
}

// noteJavaGaps names what the store's Java file will lack. Only a private CA is
// worth a warning, or one odd public root would fail every strict install.
func (p *plan) noteJavaGaps() {
	for c := range p.all.All() {
		faults := clientfit.Java.LoadFaults(c.fields())
		if len(faults) == 0 {
			continue
		}
		why := " is left out of " + truststore.JavaStore + ": " + faults.String()
		if p.private.contains(c.fingerprint) {
			p.warn(Warning{WarnRefusedByJava, c.describe() + why})
		} else {
			p.report.Skipped = append(p.report.Skipped, Skipped{Source: c.origin.path, Reason: `"` + c.Subject() + `"` + why})
		}
	}
}

func (p *plan) summarize() {
	r := &p.report
	r.Bundle, r.BundleFingerprint = p.all, p.all.Fingerprint()
	r.Counts.Dropped, r.Counts.Installed = len(r.Dropped), p.all.Len()
	r.Certificates = make([]Summary, 0, p.private.Len())
	for c := range p.private.All() {
		r.Certificates = append(r.Certificates, summarize(c))
	}
}

func (p *plan) checkStrict() error {
	if !p.opts.Strict {
		return nil
	}
	counted := slices.Clone(p.strict)
	if slices.ContainsFunc(p.private.certs, func(c Certificate) bool { return c.fields().ValidAt(p.opts.Now) }) {
		counted = slices.DeleteFunc(counted, WarningCode.aboutDates)
	}
	if len(counted) == 0 {
		return nil
	}
	count := printable.Count(len(counted), "warning")
	err := fmt.Errorf("%w for %s: %v", ErrStrict, count, distinct(counted))
	return hint.With(err, "mend what the warnings name, or do without strict mode")
}
