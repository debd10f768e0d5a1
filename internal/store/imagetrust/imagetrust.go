// Package imagetrust adds private CAs to the trust stores that a file system has of
// its own, and takes them out again. A table says where the stores are, and a small
// type for each kind says how it is changed.
//
// It keeps no list of what it has done. Each addition says so itself, by a file's
// name, an alias or a comment, so a run that was killed leaves nothing to go stale.
//
// The image's stores are not ours to judge. Their bytes are kept, and one that cannot
// be read or written is reported as unreached.
package imagetrust

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"syscall"

	"github.com/trustbundle/installer/internal/files/atomicfs"
	"github.com/trustbundle/installer/internal/message/hint"
	"github.com/trustbundle/installer/internal/message/printable"
	"github.com/trustbundle/installer/internal/store/clientenv"
	"github.com/trustbundle/installer/internal/store/truststore"
)

// Options say which file system to add to, and in what way.
type Options struct {
	// Root is the directory that the image has as its "/".
	Root string
	// Environ is the image's environment. It leads to JDKs, Pythons and bundles.
	Environ clientenv.Environ
	// FallbackDir, if set, takes our own store where that cannot be written in Root.
	FallbackDir string

	// Overlay, if set, is a directory that takes every change, so that Root has none.
	// The fields below are only for that.
	Overlay string
	// Mirrors are the directories to copy into it.
	Mirrors []string
	// Mounted are the paths that the container's own volumes will hide.
	Mounted []string
	// WithEnv and WithoutEnv say how the container's variables differ from the usual ones.
	WithEnv, WithoutEnv []string
}

// A Result says what became of an image.
type Result struct {
	Changed   bool
	Stores    []Store
	Variables []Assignment
	// Oddities are things in the image that may keep a client from trusting the CAs.
	Oddities []string
}

// A Store is one of an image's stores.
type Store struct {
	Kind Kind
	// Path is as the image sees it.
	Path string
	// Unreached says why the store is not as it should be, or is "".
	Unreached string
}

// An Image is a file system that is locked against other runs.
type Image struct {
	opts   Options
	tree   *tree
	places []place
	// anchors are what its anchors directories hold.
	anchors anchors
	unlock  func()
}

// Open finds the stores of an image. It changes nothing in it.
func Open(ctx context.Context, opts Options) (*Image, error) {
	root, err := os.OpenRoot(opts.Root)
	if err != nil {
		err = fmt.Errorf("cannot open %s: %s", printable.String(opts.Root), reasonOf(err))
		return nil, hint.With(err, `name the directory that holds the image's files, which is "/" inside the image`)
	}
	img := &Image{opts: opts, tree: &tree{root: root}, unlock: func() {}}
	if opts.Overlay == "" {
		img.unlock, err = atomicfs.Lock(ctx, opts.Root)
		if err != nil {
			return nil, errors.Join(err, root.Close())
		}
	}
	img.tree.hide(opts.Mounted)
	img.places = findPlaces(img.tree, opts.Environ)
	img.anchors = readAnchors(img.tree, img.places)
	return img, nil
}

// Close lets other runs in.
func (img *Image) Close() {
	img.unlock()
	img.tree.close()
}

// MainBundle returns the path of the bundle that most of the image's clients read.
func (img *Image) MainBundle() string { return img.mainBundle().name }

// Roots returns the certificates that the image's main bundle has of its own.
func (img *Image) Roots() (roots [][]byte) {
	main := img.mainBundle()
	data, _ := img.tree.read(main.path) // A bundle that cannot be read is reported with its store.
	retireAll := img.changeFor(nil).at(main)
	for _, b := range blocksIn(withoutSeed(data)) {
		if b.isPlain && !retireAll.drops(b.der, b.isMarked) {
			roots = append(roots, b.der)
		}
	}
	return roots
}

// HasRoots reports whether the image has a main bundle with something of its own in it.
// That need not be anything that can be read.
func (img *Image) HasRoots() bool {
	data, err := img.tree.read(img.mainBundle().path)
	isUnreadable := err != nil && !errors.Is(err, fs.ErrNotExist)
	return isUnreadable || len(img.Roots()) > 0 || !isText(data)
}

// SeededRoots returns those that an earlier run has given an image with none.
func (img *Image) SeededRoots() (roots [][]byte) {
	data, _ := img.tree.read(img.mainBundle().path)
	for _, b := range blocksIn(data[:len(data)-len(withoutSeed(data))]) {
		roots = append(roots, b.der)
	}
	return roots
}

// A Trust is what an image is to trust.
type Trust struct {
	// CAs are the private ones.
	CAs [][]byte
	// Seed is the public roots for an image that has none.
	Seed [][]byte
	// All is those CAs and the image's roots, for our own store.
	All [][]byte
}

// Foresee returns what [Image.Add] would, as far as reading shows.
func (img *Image) Foresee(a Trust) (r Result) {
	img.tree.isDry = true
	defer func() { img.tree.isDry, img.tree.changed, img.tree.mirrors = false, false, nil }()
	if img.opts.Overlay != "" {
		img.tree.mirrors = img.planMirrors()
	}
	r.Stores, r.Oddities = img.update(a)
	if l := img.newLeads(a, r.Stores); img.opts.Overlay != "" {
		r.Variables = l.inOverlay()
	} else {
		r.Variables = l.inPlace()
	}
	if img.opts.Overlay == "" && !img.ownDirIsOurs() {
		r.Stores = append(r.Stores, Store{Kind: Own, Path: truststore.OwnDir, Unreached: errNotOurs.Error()})
	}
	return r
}

// Add gives every store the CAs. Without an overlay it also retires those of earlier
// runs. An overlay keeps those, since the unwired container trusts them.
func (img *Image) Add(ctx context.Context, a Trust) (Result, error) {
	if img.opts.Overlay != "" {
		return img.addInOverlay(ctx, a)
	}
	var r Result
	r.Stores, r.Oddities = img.update(a)
	own, variables := img.writeOwnStore(ctx, a, r.Stores)
	r.Stores, r.Variables = append(r.Stores, own...), variables
	r.Changed = img.tree.changed
	return r, ctx.Err()
}

// Undo takes out all that any run has added. It fails if something has to stay.
func (img *Image) Undo() (Result, error) {
	var r Result
	r.Stores, r.Oddities = img.update(Trust{})
	r.Stores = append(r.Stores, img.removeOwnStore())
	img.removeMadeDirs()
	r.Changed = img.tree.changed
	if failure := img.tree.firstFailure; failure != nil {
		return r, hint.With(failure, "run it again as the user who added the CAs, on a file system that can be written")
	}
	return r, nil
}

// removeMadeDirs leaves its failures in the tree.
func (img *Image) removeMadeDirs() {
	dirs := []string{img.ownDir()}
	for _, p := range img.places {
		dirs = append(dirs, p.directory())
	}
	for _, dir := range dirs {
		_ = img.tree.unmakeDirs(dir)
	}
	if img.tree.firstFailure != nil {
		return // A later run needs the marks.
	}
	for _, dir := range dirs {
		_ = img.tree.unmark(dir)
	}
}

// update brings each store to the addition. An anchor says which copies of its CA
// are ours, so it is the first thing written and the last to go.
func (img *Image) update(a Trust) (stores []Store, oddities []string) {
	c := img.changeFor(a.CAs)
	c.seed, c.warn = a.Seed, func(oddity string) { oddities = append(oddities, oddity) }
	errs := make([]error, len(img.places))
	for i, p := range img.places {
		img.tree.sweep(p.directory())
		if p.kind == Anchors {
			errs[i] = img.addAnchors(p, c)
		}
	}
	for i, p := range img.places {
		if p.kind != Anchors {
			errs[i] = p.store().update(img.tree, c.at(p))
		}
	}
	for i, p := range img.places {
		if p.kind == Anchors && errs[i] == nil && img.tree.firstFailure == nil {
			errs[i] = img.retireAnchors(p, c)
		}
		stores = append(stores, Store{Kind: p.kind, Path: p.name, Unreached: reasonOf(errs[i])})
	}
	return stores, oddities
}

// A change says which of our CAs a store is to have.
type change struct {
	wanted [][]byte
	// retires is whether any others of ours are to go.
	retires bool
	seed    [][]byte
	anchors anchors
	warn    func(oddity string)
	place
}

func (img *Image) changeFor(wanted [][]byte) change {
	return change{wanted: wanted, retires: img.opts.Overlay == "", anchors: img.anchors}
}

func (c change) at(p place) change {
	c.place = p
	return c
}

// drops reports whether a certificate of the store is to go. isMarked is whether it
// says that we added it. One that does not is ours only if the distribution's tool
// has copied it from an anchor of ours.
func (c change) drops(der []byte, isMarked bool) bool {
	isOurs := isMarked || c.isGenerated && c.anchors.explain(der, c.path)
	return isOurs && c.retires && !contains(c.wanted, der)
}

func contains(certificates [][]byte, der []byte) bool {
	return slices.ContainsFunc(certificates, func(other []byte) bool { return string(other) == string(der) })
}

// namePrefix starts the name of each file and each alias of ours.
const namePrefix = "trustbundle-"

// nameOf returns our name for a CA.
func nameOf(der []byte) string {
	sum := sha256.Sum256(der)
	return fmt.Sprintf("%s%x", namePrefix, sum[:8])
}

// reasonOf words an error for a report that names the path already.
func reasonOf(err error) string {
	var errno syscall.Errno
	switch {
	case err == nil:
		return ""
	case errors.Is(err, syscall.EBUSY):
		return "it is a bind-mounted file, which cannot be replaced atomically"
	case errors.As(err, &errno):
		return errno.Error()
	}
	return printable.String(err.Error())
}
