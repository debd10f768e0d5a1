package trustbundle

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/trustbundle/installer/internal/cert/certfields"
	"github.com/trustbundle/installer/internal/cert/distrust"
	"github.com/trustbundle/installer/internal/files/input"
	"github.com/trustbundle/installer/internal/files/subpath"
	"github.com/trustbundle/installer/internal/message/hint"
	"github.com/trustbundle/installer/internal/message/printable"
	"github.com/trustbundle/installer/internal/store/imagetrust"
	"github.com/trustbundle/installer/internal/store/imagetrust/apply"
	"github.com/trustbundle/installer/internal/store/imagetrust/finder"
	"github.com/trustbundle/installer/internal/store/imagetrust/inplace"
	"github.com/trustbundle/installer/internal/store/imagetrust/kinds"
	storeplan "github.com/trustbundle/installer/internal/store/imagetrust/plan"
)

// installInImage is [Install] with [Options.AddTo].
func installInImage(ctx context.Context, opts *Options, distrusted distrust.List) (Report, error) {
	if opts.Undo {
		return undo(ctx, opts, distrusted)
	}
	img, err := imagetrust.Open(ctx, opts.imageOptions(distrusted))
	if err != nil {
		return Report{}, err
	}
	defer img.Close()

	p, err := planForImage(img, opts, distrusted)
	if err == nil && (opts.Strict || opts.isBuild()) {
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

// planForImage reads the system bundle only for an image that has no roots.
func planForImage(img *imagetrust.Image, opts *Options, distrusted distrust.List) (*plan, error) {
	roots, err := img.Roots()
	if err != nil {
		return new(plan), err
	}
	if !roots.IsBare {
		opts.SystemBundle = ""
	}
	in, err := readInputs(opts, distrusted)
	if err != nil {
		return new(plan), err
	}
	in.imageHolds = img.Holds
	switch {
	case !roots.IsBare:
		in.imageRoots = certificatesOf(roots.Own, roots.Source)
	case len(in.system.certs) == 0:
		in.system.certs = certificatesOf(roots.Seeded, roots.Source)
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

func (p *plan) trust() storeplan.Trust {
	trust := storeplan.Trust{CAs: slices.Collect(p.private.ders()), All: slices.Collect(p.all.ders())}
	trust.Carried = slices.Collect(p.firstCAs().ders())
	if len(p.in.system.certs) > 0 {
		isPrivate := func(c Certificate) bool { return p.private.contains(c.fingerprint) }
		trust.Seed = slices.Collect(p.all.without(isPrivate).ders())
	}
	return trust
}

func (p *plan) goal() storeplan.Goal {
	return storeplan.Goal{Trust: p.trust(), InputFiles: p.inputsInImage()}
}

// inputsInImage returns the files of the image that the private CAs were read from. An undo leaves those.
func (p *plan) inputsInImage() (files []string) {
	root, err := realPath(p.opts.AddTo)
	if err != nil || p.opts.Overlay.Dir != "" {
		return nil
	}
	var sources []string
	for _, c := range p.in.trust.certs {
		sources = append(sources, c.origin.path)
	}
	for _, source := range slices.Compact(slices.Sorted(slices.Values(sources))) {
		if file, err := realPath(source); err == nil && source != "" && subpath.IsWithin(file, root) {
			files = append(files, path.Join("/", strings.TrimPrefix(file, root)))
		}
	}
	return files
}

func realPath(name string) (string, error) {
	absolute, err := input.Abs(name)
	if err != nil {
		return "", err
	}
	return filepath.EvalSymlinks(absolute)
}

// foresee judges the run before anything is written. If it passes, the run gives the warnings itself.
func (p *plan) foresee(img *imagetrust.Image) error {
	trial := *p
	trial.strict, trial.report.Warnings = slices.Clone(p.strict), slices.Clone(p.report.Warnings)
	err := trial.judge(img.Found(), img.Foresee(p.goal()))
	if err != nil {
		p.report.Warnings = trial.report.Warnings
	}
	return err
}

func (p *plan) addTo(ctx context.Context, img *imagetrust.Image) error {
	result, err := img.Add(ctx, p.goal())
	if err != nil {
		return err
	}
	p.report.addResult(result)
	if p.opts.Overlay.Dir == "" {
		p.report.addProgramFiles(img.Found().Choices, result.HasCAs)
	}
	p.report.addLeftovers(result.Leftovers)
	isProved := !slices.ContainsFunc(result.Stores, func(o storeplan.Outcome) bool { return o.InUse && o.Err != nil })
	for _, item := range p.in.distrust.Sums() {
		p.report.TakenOut = append(p.report.TakenOut, TakenOut{Fingerprint: item, Stores: result.TakenOut[item]})
		if isProved {
			p.report.Distrusted = append(p.report.Distrusted, item)
		}
	}
	return p.judge(img.Found(), result)
}

// ErrUnreached reports a store that an image uses, and that could not be given the CAs.
var ErrUnreached = errors.New("a store in use was not reached")

// ErrNoPlaceForStore reports that our own store could not be written. A build always needs it. With
// an [Options.FallbackDir] it is needed if variables have to cover one of the image's stores.
var ErrNoPlaceForStore = errors.New("there is no place for a store of ours")

// ErrNotUndone reports an undo after which one of the CAs is left, or may be.
var ErrNotUndone = inplace.ErrNotUndone

// judge gives the warnings about an image, and an error unless its programs will trust the CAs.
func (p *plan) judge(found finder.Findings, result apply.Result) error {
	p.warn(oddStoreWarnings(found, result, p.opts)...)
	p.warn(variableWarnings(result.Assignments, p.opts)...)
	p.warn(unreachedWarnings(result, p.opts)...)
	i := slices.IndexFunc(result.Stores, p.isMissed)
	own := result.Own
	switch {
	case p.opts.isBuild() && i >= 0:
		err := fmt.Errorf("%w: %s: %s", ErrUnreached, printable.String(result.Stores[i].Path), result.Stores[i].Reason())
		return hint.With(err, "run it as a user who can write that store, mend the store, or leave its directory out")
	case p.opts.isBuild() && own.Err != nil:
		return hint.With(&buildWithoutStoreError{own}, "run it as a user who can write there, such as root, and move away what is in the way")
	case own.Err != nil && i >= 0:
		err := fmt.Errorf("%w: %s: %s", ErrNoPlaceForStore, printable.String(own.Path), own.Reason())
		return hint.With(err, "set TMPDIR to a directory that this user can write, or mount one at /tmp")
	}
	return p.checkStrict()
}

// A buildWithoutStoreError is both an [ErrUnreached] and an [ErrNoPlaceForStore], since a build's
// ENV lines put our own store in use.
type buildWithoutStoreError struct{ own storeplan.Outcome }

func (e *buildWithoutStoreError) Error() string {
	return fmt.Sprintf("%v: %s: %s", ErrUnreached, printable.String(e.own.Path), e.own.Reason())
}

func (*buildWithoutStoreError) Unwrap() []error { return []error{ErrUnreached, ErrNoPlaceForStore} }

func (p *plan) isMissed(o storeplan.Outcome) bool {
	javaIsWaived := len(p.opts.ForClients) > 0 && errors.Is(o.Err, kinds.ErrJavaCannotLoad)
	return o.InUse && o.Err != nil && !javaIsWaived
}

func undo(ctx context.Context, opts *Options, distrusted distrust.List) (Report, error) {
	report := Report{Output: opts.AddTo, Certificates: []Summary{}, Warnings: []Warning{}}
	result, err := imagetrust.Undo(ctx, opts.imageOptions(distrusted))
	report.addResult(result)
	report.Warnings = append(report.Warnings, unreachedWarnings(result, opts)...)
	if errors.Is(err, ErrNotUndone) {
		err = hint.With(err, "run it as the user who added the CAs, mend or delete that file, or leave that file out")
	}
	if err != nil {
		return Report{Warnings: report.Warnings}, err
	}
	return report, nil
}
