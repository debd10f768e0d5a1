package trustbundle

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"

	"github.com/trustbundle/installer/internal/cert/certfields"
	"github.com/trustbundle/installer/internal/files/input"
	"github.com/trustbundle/installer/internal/message/hint"
	"github.com/trustbundle/installer/internal/message/printable"
	"github.com/trustbundle/installer/internal/store/clientenv"
	"github.com/trustbundle/installer/internal/store/imagetrust"
)

// installInImage is [Install] with [Options.AddTo].
func installInImage(ctx context.Context, opts *Options) (Report, error) {
	img, err := imagetrust.Open(ctx, opts.imageOptions())
	if err != nil {
		return Report{}, err
	}
	defer img.Close()
	if opts.Undo {
		return undo(img, opts)
	}

	p, err := planForImage(img, opts)
	if err == nil && opts.Strict {
		err = p.foresee(img)
	}
	if err == nil && opts.BeforeWrite != nil {
		err = opts.BeforeWrite(p.report)
	}
	if err == nil {
		err = p.addTo(ctx, img)
	}
	if err != nil {
		return Report{Warnings: p.report.Warnings}, err
	}
	return p.report, nil
}

func (o *Options) imageOptions() imagetrust.Options {
	opts := imagetrust.Options{Root: input.Clean(o.AddTo), Environ: o.Environ, FallbackDir: o.FallbackDir}
	if overlay := o.Overlay; overlay.Dir != "" {
		opts.Overlay = input.Clean(overlay.Dir)
		opts.Mirrors = clientenv.Mirrors(overlay.WithDirs, overlay.WithoutDirs)
		opts.Mounted, opts.WithEnv, opts.WithoutEnv = overlay.Mounted, overlay.WithEnv, overlay.WithoutEnv
	}
	return opts
}

// planForImage reads the system bundle only for an image that has no roots.
func planForImage(img *imagetrust.Image, opts *Options) (*plan, error) {
	hasRoots := img.HasRoots()
	if hasRoots {
		opts.SystemBundle = ""
	}
	in, err := readInputs(opts)
	if err != nil {
		return new(plan), err
	}
	source := img.MainBundle()
	switch {
	case hasRoots:
		in.imageRoots = certificatesOf(img.Roots(), source)
	case len(in.system.certs) == 0:
		in.system.certs = certificatesOf(img.SeededRoots(), source)
		in.imageLacksRoots, in.noSystem = len(in.system.certs) == 0, ""
	}
	return newPlan(in, opts)
}

// certificatesOf leaves out what no client could load. The image's own file keeps it.
func certificatesOf(ders [][]byte, source string) (certs []Certificate) {
	for _, der := range ders {
		if _, err := certfields.Parse(der); err == nil {
			certs = append(certs, Certificate{fingerprint: sha256.Sum256(der), der: der, origin: origin{path: source}})
		}
	}
	return certs
}

// joinImageRoots comes after the filters, since an image keeps what it had.
func (p *plan) joinImageRoots() {
	roots := p.in.imageRoots
	if len(roots) == 0 {
		return
	}
	read := p.all.Len() + len(roots)
	p.all = newBundle(slices.Concat(p.all.certs, roots), nil)
	p.report.Counts.System += len(roots)
	p.report.Counts.Duplicates += read - p.all.Len()
}

func (p *plan) trust() imagetrust.Trust {
	a := imagetrust.Trust{CAs: slices.Collect(p.private.ders()), All: slices.Collect(p.all.ders())}
	if len(p.in.system.certs) > 0 {
		isPrivate := func(c Certificate) bool { return p.private.contains(c.fingerprint) }
		a.Seed = slices.Collect(p.all.without(isPrivate).ders())
	}
	return a
}

func (p *plan) addTo(ctx context.Context, img *imagetrust.Image) error {
	result, err := img.Add(ctx, p.trust())
	if err != nil {
		return err
	}
	p.report.addResult(result)
	p.warn(warningsOf(result)...)
	if err := p.checkStrict(); err != nil {
		return err
	}
	if !slices.ContainsFunc(p.report.Stores, func(s Store) bool { return s.Reached }) {
		err := fmt.Errorf("cannot add to %s: no store was reached", printable.String(p.opts.AddTo))
		return hint.With(err, "run it as a user who can write the image's stores, which is usually root")
	}
	return nil
}

// foresee is strict mode's verdict before anything is written.
func (p *plan) foresee(img *imagetrust.Image) error {
	p.warn(warningsOf(img.Foresee(p.trust()))...)
	return p.checkStrict()
}

func warningsOf(result imagetrust.Result) (warnings []Warning) {
	warn := func(code WarningCode, format string, args ...any) {
		warnings = append(warnings, Warning{code, printable.String(fmt.Sprintf(format, args...))})
	}
	for _, oddity := range result.Oddities {
		warn(WarnOddStore, "%s", oddity)
	}
	for _, v := range result.Variables {
		if v.GaveWay != "" {
			warn(WarnVariableKept, "%s is kept, so its clients may not see the private CAs: %s", v.Name, v.GaveWay)
		}
	}
	for _, s := range result.Stores {
		if s.Unreached != "" {
			warn(WarnUnreached, "%s (%s): %s", s.Path, s.Kind, s.Unreached)
		}
	}
	return warnings
}

func (r *Report) addResult(result imagetrust.Result) {
	r.Changed = result.Changed
	for _, s := range result.Stores {
		r.Stores = append(r.Stores, Store{Kind: StoreKind(s.Kind), Path: s.Path, Reached: s.Unreached == "", Reason: s.Unreached})
	}
	for _, v := range result.Variables {
		r.Variables = append(r.Variables, Variable{Name: v.Name, Value: v.Value, Replaces: v.Replaces, GaveWay: v.GaveWay})
	}
}

func undo(img *imagetrust.Image, opts *Options) (Report, error) {
	report := Report{Output: opts.AddTo, Certificates: []Summary{}, Warnings: []Warning{}}
	result, err := img.Undo()
	report.addResult(result)
	report.Warnings = append(report.Warnings, warningsOf(result)...)
	if err == nil && opts.Strict && slices.ContainsFunc(report.Stores, func(s Store) bool { return !s.Reached }) {
		err = fmt.Errorf("%w: a store was not reached", ErrStrict)
	}
	if err != nil {
		return Report{Warnings: report.Warnings}, err
	}
	return report, nil
}

func (o *Options) validateImage() error {
	overlay := o.Overlay
	lists := slices.Concat(overlay.WithDirs, overlay.WithoutDirs, overlay.Mounted, overlay.WithEnv, overlay.WithoutEnv)
	switch {
	case o.AddTo == "" && (o.Undo || overlay.Dir != ""):
		return errors.New("an overlay and an undo each need a file system to add to")
	case o.AddTo != "" && (o.OutputBundle != "" || o.OutputDir != ""):
		return errors.New("both a file system to add to and an output were given")
	case o.Undo && overlay.Dir != "":
		return errors.New("an overlay has nothing to undo")
	case overlay.Dir == "" && len(lists) > 0:
		return errors.New("the overlay's directory is empty")
	}
	for _, dir := range slices.Concat(overlay.WithDirs, overlay.WithoutDirs) {
		if err := clientenv.CheckMirror(dir); err != nil {
			return err
		}
	}
	for _, name := range overlay.WithEnv {
		if !clientenv.IsVariableName(name) {
			return fmt.Errorf("%q is not the name of a variable", name)
		}
	}
	return nil
}
