// Package imagetrust adds private CAs to the trust stores that a file system has of its own, and
// takes them out again. It runs the stages, each of which is a package below this one:
//
//	a container  ->  finder            which stores it has           reads only
//	             ->  plan, variables   an edit for each store, and   no I/O
//	                                   a value for each variable
//	             ->  inplace, overlay  both through apply            the only writes
//	                 temporary         for an engine's wrapper
//
// All of them use rootfs for an image's files, and kinds for each format of store.
package imagetrust

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/trustbundle/installer/internal/cert/distrust"
	"github.com/trustbundle/installer/internal/files/atomicfs"
	"github.com/trustbundle/installer/internal/message/hint"
	"github.com/trustbundle/installer/internal/message/printable"
	"github.com/trustbundle/installer/internal/store/clientenv"
	"github.com/trustbundle/installer/internal/store/distro"
	"github.com/trustbundle/installer/internal/store/imagetrust/apply"
	"github.com/trustbundle/installer/internal/store/imagetrust/finder"
	"github.com/trustbundle/installer/internal/store/imagetrust/inplace"
	"github.com/trustbundle/installer/internal/store/imagetrust/kinds"
	"github.com/trustbundle/installer/internal/store/imagetrust/ledger"
	"github.com/trustbundle/installer/internal/store/imagetrust/overlay"
	"github.com/trustbundle/installer/internal/store/imagetrust/plan"
	"github.com/trustbundle/installer/internal/store/imagetrust/rootfs"
	"github.com/trustbundle/installer/internal/store/imagetrust/variables"
	"github.com/trustbundle/installer/internal/store/truststore"
)

// Options say which container to add to, and in what way.
type Options struct {
	Container finder.Container
	Search    finder.Options
	Variables variables.Selection
	// FallbackDir, if set, takes our own store where that cannot be written in the container's root.
	FallbackDir string
	// Overlay, if it has a Dir, takes every change, so that the root has none.
	Overlay overlay.Options
	// Budget is the usual one if it is zero.
	Budget rootfs.Budget
}

// A Target is where the changes go.
type Target interface {
	// Foresee returns what Add would, as far as reading shows.
	Foresee(goal plan.Goal) apply.Result
	// Add gives every store the CAs.
	Add(ctx context.Context, goal plan.Goal) (apply.Result, error)
}

// An Image is a file system whose stores have been found.
type Image struct {
	Target
	job apply.Job
	// known is what earlier runs have added, as far as this run may retire it.
	known        ledger.Ledger
	keepsEarlier bool
	unlock       func()
}

// Open finds and reads the stores of an image, and changes nothing. Unless there is an overlay,
// it keeps other runs out of the image until [Image.Close].
func Open(ctx context.Context, opts Options) (*Image, error) {
	files, err := openRoot(opts)
	if err != nil {
		return nil, err
	}
	img := &Image{job: apply.Job{Files: files, Container: opts.Container, Search: opts.Search, Variables: opts.Variables}, unlock: func() {}}
	if opts.Overlay.Dir != "" {
		img.job.Found = img.job.Finder().Find(ctx)
		img.Target, img.keepsEarlier = &overlay.Overlay{Job: img.job, Options: opts.Overlay}, true
	} else {
		if img.unlock, err = atomicfs.Lock(ctx, opts.Container.Root); err != nil {
			files.Close()
			return nil, err
		}
		img.job.Found = img.job.Finder().Find(ctx)
		inPlace := inplace.Load(img.job, opts.FallbackDir)
		img.Target, img.job, img.known = inPlace, inPlace.Job, inPlace.Known
	}
	if err := cmp.Or(ctx.Err(), files.ReadFault()); err != nil {
		img.Close()
		return nil, err
	}
	return img, nil
}

// openRoot keeps out of the mounts below another root than this process's own. Those may be the machine's.
func openRoot(opts Options) (*rootfs.FS, error) {
	root := opts.Container.Root
	files, err := rootfs.Open(root, rootfs.Options{
		Mounts:       opts.Container.Mounts,
		AvoidsMounts: !IsOwnRoot(root),
		AskedFor:     slices.Concat(distro.Homes(), []string{distro.DirOfRHEL, truststore.OwnDir}, opts.Search.WithDirs),
		Budget:       opts.Budget,
	})
	if err != nil {
		err = fmt.Errorf("cannot open %s: %s", printable.String(root), rootfs.Reason(err))
		return nil, hint.With(err, `name the directory that holds the image's files, which is "/" inside the image`)
	}
	return files, nil
}

// IsOwnRoot reports whether a directory is this process's "/".
func IsOwnRoot(dir string) bool {
	given, err := os.Stat(dir)
	own, ownErr := os.Stat("/")
	return err == nil && ownErr == nil && os.SameFile(given, own)
}

// WithoutEngine returns this process's variables as they were before an engine's wrapper started
// its container. A build then gives the image that it would give on any other machine.
func WithoutEngine(environ clientenv.Environ) clientenv.Environ {
	var changes variables.Changes
	text, _ := os.ReadFile(variables.ChangesFile) // Without the file, there is no wrapper.
	if json.Unmarshal(text, &changes) != nil {
		return environ
	}
	return changes.Revert(environ)
}

// Close lets other runs in.
func (img *Image) Close() {
	img.unlock()
	img.job.Files.Close()
}

// Found returns what the finder has learned.
func (img *Image) Found() finder.Findings { return img.job.Found }

// Undo takes out all that any run has added, and proves that it is gone.
func Undo(ctx context.Context, opts Options) (apply.Result, error) {
	img, err := Open(ctx, opts)
	if err != nil {
		return apply.Result{}, err
	}
	defer img.Close()
	inPlace, isInPlace := img.Target.(*inplace.Image)
	if !isInPlace {
		return apply.Result{}, errors.New("an overlay has nothing to undo")
	}
	return inPlace.Undo(ctx)
}

// Holds reports whether any store has a certificate that an item of the list of distrusted ones stands for.
func (img *Image) Holds(item distrust.Sum) bool {
	for _, store := range img.job.Found.Stores {
		for _, items := range store.Distrusted {
			if slices.Contains(items, item) {
				return true
			}
		}
	}
	return false
}

// Roots are what an image's main bundle has beside our CAs, and beside what is distrusted.
type Roots struct {
	// Source is the bundle's path.
	Source string
	// Own are the image's, and Seeded the ones that an earlier run gave an image with none.
	Own, Seeded [][]byte
	// IsBare is set if the bundle is missing, or has nothing of the image's.
	IsBare bool
}

// Roots returns those of the bundle that most of the image's clients read.
func (img *Image) Roots() (Roots, error) {
	found := img.job.Found
	img.job.Files.RenewBudget()
	inMain := img.job.Finder().RootsOf(found.Main)
	trusted := func(certificates []kinds.Certificate) (ders [][]byte) {
		for _, c := range certificates {
			if !img.job.Search.Distrust.Has(c.Sum, c.DER) {
				ders = append(ders, c.DER)
			}
		}
		return ders
	}
	roots := Roots{
		Source: found.Main.Name,
		Own:    trusted(plan.ImagesOwn(found, img.known, img.keepsEarlier, inMain.Others)),
		Seeded: trusted(inMain.Seeded),
	}
	roots.IsBare = !inMain.IsOpaque && len(roots.Own) == 0
	return roots, img.job.Files.ReadFault()
}
