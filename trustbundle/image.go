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

// isBuild reports whether nothing but the image's own stores will lead its programs to the CAs.
func (o *Options) isBuild() bool { return o.Overlay.Dir == "" && o.FallbackDir == "" }

func (o *Options) imageOptions() imagetrust.Options {
	overlay := o.Overlay
	opts := imagetrust.Options{
		Root:        input.Clean(o.AddTo),
		Environ:     o.Environ,
		WithDirs:    slices.Concat(o.WithDirs, overlay.WithDirs),
		WithoutDirs: slices.Concat(o.WithoutDirs, overlay.WithoutDirs),
		FallbackDir: o.FallbackDir,
	}
	for _, fingerprint := range o.Distrust {
		opts.Distrust = append(opts.Distrust, fingerprint)
	}
	if overlay.Dir != "" {
		opts.Overlay = imagetrust.Overlay{
			Dir: input.Clean(overlay.Dir), Slots: overlay.Slots, IsKept: overlay.InUse,
			MountedDirs: overlay.Mounted, MountedFiles: overlay.MountedFiles, StorePaths: overlay.StorePaths,
			WithEnv: overlay.WithEnv, WithoutEnv: overlay.WithoutEnv,
		}
	}
	return opts
}

// planForImage reads the system bundle only for an image that has no roots.
func planForImage(img *imagetrust.Image, opts *Options) (*plan, error) {
	roots, err := img.Roots()
	if err != nil {
		return new(plan), err
	}
	if !roots.IsBare {
		opts.SystemBundle = ""
	}
	in, err := readInputs(opts)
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

func (p *plan) trust() imagetrust.Trust {
	trust := imagetrust.Trust{CAs: slices.Collect(p.private.ders()), All: slices.Collect(p.all.ders())}
	if len(p.in.system.certs) > 0 {
		isPrivate := func(c Certificate) bool { return p.private.contains(c.fingerprint) }
		trust.Seed = slices.Collect(p.all.without(isPrivate).ders())
	}
	return trust
}

// foresee judges the run before anything is written. If it passes, the run gives the warnings itself.
func (p *plan) foresee(img *imagetrust.Image) error {
	trial := *p
	trial.strict, trial.report.Warnings = slices.Clone(p.strict), slices.Clone(p.report.Warnings)
	err := trial.judge(img.Foresee(p.trust()))
	if err != nil {
		p.report.Warnings = trial.report.Warnings
	}
	return err
}

func (p *plan) addTo(ctx context.Context, img *imagetrust.Image) error {
	result, err := img.Add(ctx, p.trust())
	if err != nil {
		return err
	}
	p.report.addResult(result)
	if !slices.ContainsFunc(result.Stores, func(o imagetrust.Outcome) bool { return o.InUse && o.Err != nil }) {
		p.report.Distrusted = slices.Clone(p.opts.Distrust)
	}
	return p.judge(result)
}

// ErrUnreached reports a store that an image uses, and that could not be given the CAs.
var ErrUnreached = errors.New("a store in use was not reached")

// ErrNoPlaceForStore reports that variables would have to cover an image's stores, and that
// neither /etc/trustbundle nor [Options.FallbackDir] could take the store that they name.
var ErrNoPlaceForStore = errors.New("there is no place for a store of ours")

// ErrNotUndone reports an undo after which one of the CAs is left, or may be.
var ErrNotUndone = imagetrust.ErrNotUndone

// judge gives the warnings about an image, and an error unless its programs will trust the CAs.
func (p *plan) judge(result imagetrust.Result) error {
	p.warn(imageWarnings(result, p.opts)...)
	i := slices.IndexFunc(result.Stores, p.isMissed)
	if i < 0 {
		return p.checkStrict()
	}
	missed, own := result.Stores[i], result.Stores[len(result.Stores)-1]
	switch {
	case p.opts.isBuild():
		err := fmt.Errorf("%w: %s: %s", ErrUnreached, printable.String(missed.Path), missed.Reason())
		return hint.With(err, "run it as a user who can write that store, mend the store, or leave its directory out")
	case own.Kind == imagetrust.Own && own.Err != nil:
		err := fmt.Errorf("%w: %s: %s", ErrNoPlaceForStore, printable.String(own.Path), own.Reason())
		return hint.With(err, "give it a temporary directory that this user can write")
	}
	return p.checkStrict()
}

func (p *plan) isMissed(o imagetrust.Outcome) bool {
	javaIsWaived := len(p.opts.ForClients) > 0 && errors.Is(o.Err, imagetrust.ErrJavaCannotLoad)
	return o.InUse && o.Err != nil && !javaIsWaived
}

func undo(img *imagetrust.Image, opts *Options) (Report, error) {
	report := Report{Output: opts.AddTo, Certificates: []Summary{}, Warnings: []Warning{}}
	result, err := img.Undo()
	report.addResult(result)
	report.Warnings = append(report.Warnings, imageWarnings(imagetrust.Result{Stores: result.Stores}, opts)...)
	if errors.Is(err, ErrNotUndone) {
		err = hint.With(err, "run it as the user who added the CAs, mend or delete that file, or leave its directory out")
	}
	if err != nil {
		return Report{Warnings: report.Warnings}, err
	}
	return report, nil
}

// MaxSlots is the most that [Overlay.Slots] can be.
const MaxSlots = 64

func (o *Options) validateImage() error {
	overlay := o.Overlay
	lists := slices.Concat(overlay.WithDirs, overlay.WithoutDirs, overlay.Mounted, overlay.MountedFiles, overlay.StorePaths, overlay.WithEnv, overlay.WithoutEnv)
	switch {
	case o.AddTo == "" && (o.Undo || overlay.Dir != "" || len(o.WithDirs)+len(o.WithoutDirs) > 0):
		return errors.New("an overlay, an undo and a choice of directories each need a file system to add to")
	case o.AddTo != "" && (o.OutputBundle != "" || o.OutputDir != ""):
		return errors.New("both a file system to add to and an output were given")
	case o.Undo && overlay.Dir != "":
		return errors.New("an overlay has nothing to undo")
	case overlay.Dir == "" && (len(lists) > 0 || overlay.Slots != 0):
		return errors.New("the overlay's directory is empty")
	case overlay.Slots < 0 || overlay.Slots > MaxSlots:
		return fmt.Errorf("an overlay has at most %d slots", MaxSlots)
	}
	for _, dir := range slices.Concat(o.WithDirs, o.WithoutDirs, overlay.WithDirs, overlay.WithoutDirs) {
		if err := clientenv.CheckDir(dir); err != nil {
			return err
		}
	}
	for _, name := range overlay.WithEnv {
		if err := clientenv.CheckPointable(name); err != nil {
			return err
		}
	}
	return nil
}
