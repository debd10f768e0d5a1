// Package imagetrust adds private CAs to the trust stores that a file system has of
// its own, and takes them out again. One finder says where the stores are, and a small
// type for each kind says how it is read and changed.
//
// Each addition says so itself, by a file's name, an alias or a comment. Other tools drop
// such marks, so a ledger also says which CAs were added and which stores had them before.
//
// The image's stores are not ours to judge. Their bytes are kept, and one that cannot
// be read or written is reported as unreached.
package imagetrust

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"slices"
	"syscall"

	"github.com/trustbundle/installer/internal/files/atomicfs"
	"github.com/trustbundle/installer/internal/message/hint"
	"github.com/trustbundle/installer/internal/message/printable"
	"github.com/trustbundle/installer/internal/store/clientenv"
)

// Options say which file system to add to, and in what way.
type Options struct {
	// Root is the directory that the image has as its "/".
	Root string
	// Environ is the image's environment. It says which stores are in use.
	Environ clientenv.Environ
	// WithDirs are more places to look in, and WithoutDirs are places to leave alone.
	WithDirs, WithoutDirs []string
	// Distrust are certificates to take out of every store.
	Distrust []Sum
	// FallbackDir, if set, takes our own store where that cannot be written in Root.
	FallbackDir string
	// Overlay, if it has a Dir, takes every change, so that Root has none.
	Overlay Overlay
	// WalkLimit is the number of entries at which the walk ends, or 0 for the usual one.
	WalkLimit int64
}

// A Sum is the SHA-256 of a certificate.
type Sum = [sha256.Size]byte

// A Result says what became of an image.
type Result struct {
	Changed     bool
	Stores      []Outcome
	Assignments []Assignment
	// Copies are the paths that an overlay has a copy of.
	Copies []string
	// Oddities are things in the image that may keep a client from trusting the CAs.
	Oddities []string
}

// An Outcome is what became of one of an image's stores.
type Outcome struct {
	Kind Kind
	// Path is as the image sees it.
	Path string
	// InUse is whether it is the distribution's, or PATH or a variable leads to it.
	InUse bool
	// Err says why the store is not as it should be, or is nil.
	Err error
}

// Reason words Err for a report that names the path already.
func (o Outcome) Reason() string { return reasonOf(o.Err) }

// An Image is a file system that is locked against other runs.
type Image struct {
	opts   Options
	tree   *tree
	unlock func()
	findings
	ledger     *ledger
	distrusted map[Sum]bool
}

// Open finds and reads the stores of an image. It changes nothing in it.
func Open(ctx context.Context, opts Options) (*Image, error) {
	root, err := os.OpenRoot(opts.Root)
	if err != nil {
		err = fmt.Errorf("cannot open %s: %s", printable.String(opts.Root), reasonOf(err))
		return nil, hint.With(err, `name the directory that holds the image's files, which is "/" inside the image`)
	}
	img := &Image{opts: opts, tree: newTree(root), unlock: func() {}, ledger: newLedger(), distrusted: map[Sum]bool{}}
	for _, sum := range opts.Distrust {
		img.distrusted[sum] = true
	}
	if !img.hasOverlay() {
		if img.unlock, err = atomicfs.Lock(ctx, opts.Root); err != nil {
			return nil, errors.Join(err, root.Close())
		}
	}
	img.tree.hide(opts.Overlay.mounts())
	img.findings = img.find(ctx)
	if !img.hasOverlay() {
		img.readLedger()
	}
	if err := cmp.Or(ctx.Err(), img.tree.readFault); err != nil {
		img.Close()
		return nil, err
	}
	return img, nil
}

// Close lets other runs in.
func (img *Image) Close() {
	img.unlock()
	img.tree.close()
}

func (img *Image) hasOverlay() bool { return img.opts.Overlay.Dir != "" }

// Holds reports whether any store has a certificate.
func (img *Image) Holds(sum Sum) bool {
	return slices.ContainsFunc(img.places, func(p *place) bool { return p.has(sum) })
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
