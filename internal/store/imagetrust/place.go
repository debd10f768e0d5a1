package imagetrust

import (
	"crypto/sha256"
	"path"
	"slices"
)

// A Kind is a kind of store.
type Kind string

// The kinds of store.
const (
	Bundle        Kind = "bundle"
	HashDirectory Kind = "hash-directory"
	Anchors       Kind = "anchors"
	Java          Kind = "java"
	Certifi       Kind = "certifi"
	Chromium      Kind = "chromium"
	Firefox       Kind = "firefox"
	NSS           Kind = "nss"
	// Own is a store that we have written.
	Own Kind = "own"
	// Walk stands for the stores that a walk which was cut off has not seen.
	Walk Kind = "walk"
)

// A format is how one kind of store is read and changed.
type format interface {
	// read returns the certificates that the store trusts. Along with an error, it
	// returns those that still show.
	read(t *tree, p *place) ([]entry, error)
	// update gives the store the CAs that it is to gain, and takes out those that are to go.
	update(t *tree, c change) error
}

// A place is a store that an image has, or is to get.
type place struct {
	kind   Kind
	format format
	// name is the path that it was looked for under, and path is that without links.
	name, path string
	// isDir is set if path is a directory, whose files are the store.
	isDir bool

	inUse bool
	// isGenerated is set if the distribution's tool makes it from the anchors.
	isGenerated bool
	// onlyLoses is set for a place that gains no CA, but must not keep one that is to go.
	onlyLoses bool

	// entries and readErr are what reading it gave.
	entries []entry
	readErr error
	// obstacle says why an overlay has no copy of it, if it should have one.
	obstacle error
}

// directory returns the one in which its files are written.
func (p *place) directory() string {
	if p.isDir {
		return p.path
	}
	return path.Dir(p.path)
}

func (p *place) has(sum Sum) bool {
	return slices.ContainsFunc(p.entries, func(e entry) bool { return e.sum == sum })
}

// An entry is one certificate in a store.
type entry struct {
	sum Sum
	// der is kept only until the place is known to be a store, since an image may have many.
	der []byte
	// isMarked is whether it says that we added it.
	isMarked bool
	// file is the path that has it, in a store that is a directory.
	file string
	// isLoose is set for a file that neither we nor the distribution's tool has made.
	isLoose bool
}

func entryOf(der []byte, isMarked bool) entry {
	return entry{sum: sha256.Sum256(der), der: der, isMarked: isMarked}
}

// load reads the place afresh. It returns the entries with their DER.
func (p *place) load(t *tree) []entry {
	entries, err := p.format.read(t, p)
	p.entries, p.readErr = slices.Clone(entries), err
	for i := range p.entries {
		p.entries[i].der = nil
	}
	return entries
}
