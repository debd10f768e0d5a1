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
		err = p.refuseUnreached(img.Foresee(p.trust()))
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
	if p.opts.Strict {
		if err := p.refuseUnreached(result.Stores); err != nil {
			return err
		}
	}
	p.report.Warnings = append(p.report.Warnings, unreachedWarnings(result.Stores)...)
	if !slices.ContainsFunc(p.report.Stores, func(s Store) bool { return s.Reached }) {
		err := fmt.Errorf("cannot add to %s: no store was reached", printable.String(p.opts.AddTo))
		return hint.With(err, "run it as a user who can write the image's stores, which is usually root")
	}
	return nil
}

// refuseUnreached is strict mode's verdict on some stores.
func (p *plan) refuseUnreached(stores []imagetrust.Store) error {
	warnings := unreachedWarnings(stores)
	if len(warnings) == 0 {
		return nil
	}
	p.report.Warnings = append(p.report.Warnings, warnings...)
	err := fmt.Errorf("%w for %s: [%s]", ErrStrict, printable.Count(len(warnings), "warning"), WarnUnreached)
	return hint.With(err, "mend what the warnings name, or do without strict mode")
}

func unreachedWarnings(stores []imagetrust.Store) (warnings []Warning) {
	for _, s := range stores {
		if s.Unreached != "" {
			message := fmt.Sprintf("%s (%s): %s", s.Path, s.Kind, s.Unreached)
			warnings = append(warnings, Warning{WarnUnreached, printable.String(message)})
		}
	}
	return warnings
}

func (r *Report) addResult(result imagetrust.Result) {
	r.Changed = result.Changed
	for _, s := range result.Stores {
		r.Stores = append(r.Stores, Store{Kind: StoreKind(s.Kind), Path: s.Path, Reached: s.Unreached == "", Reason: s.Unreached})
	}
	for _, oddity := range result.Oddities {
		r.Warnings = append(r.Warnings, Warning{WarnOddStore, printable.String(oddity)})
	}
	for _, v := range result.Variables {
		r.Variables = append(r.Variables, Variable{Name: v.Name, Value: v.Value, Replaces: v.Replaces, GaveWay: v.GaveWay})
		if v.GaveWay != "" {
			message := fmt.Sprintf("%s is kept, so its clients may not see the private CAs: %s", v.Name, v.GaveWay)
			r.Warnings = append(r.Warnings, Warning{WarnVariableKept, printable.String(message)})
		}
	}
}

func undo(img *imagetrust.Image, opts *Options) (Report, error) {
	report := Report{Output: opts.AddTo, Certificates: []Summary{}, Warnings: []Warning{}}
	result, err := img.Undo()
	report.addResult(result)
	report.Warnings = append(report.Warnings, unreachedWarnings(result.Stores)...)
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
