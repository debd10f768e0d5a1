// Package kinds has one small type for each kind of trust store. Each says which certificates
// a store's bytes hold, and which bytes the store has after an edit. None decides what a store
// is to gain or to lose, and none writes a file.
//
// An image's stores are not ours to judge. An edit keeps every byte that it does not have to change.
package kinds

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"syscall"

	"github.com/trustbundle/installer/internal/cert/certfile"
	"github.com/trustbundle/installer/internal/cert/keystore"
	"github.com/trustbundle/installer/internal/store/imagetrust/rootfs"
	"github.com/trustbundle/installer/internal/store/truststore"
)

// A Kind is what reports call a kind of store.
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
	// Walk stands for the stores that a search has not seen.
	Walk Kind = "walk"
)

// A Format is how one kind of store is read and changed. The store's path is resolved.
type Format interface {
	// Read returns the certificates that the store trusts. Along with an error, it returns
	// the ones that still show.
	Read(files Files, store string) (Content, error)
	// Edit returns the writes that make an edit, in their order. Along with an error, it may
	// return writes that make a part of the edit.
	Edit(files Files, store string, edit Edit) ([]Write, error)
}

// Files are the bytes that a [Format] works on.
type Files interface {
	Read(name string) ([]byte, error)
	List(dir string) ([]string, error)
	Resolve(name string) (string, error)
	IsLink(name string) bool
	// KeyRounds counts the hashing that opens keystores.
	KeyRounds() *int
}

// Content is what a store holds.
type Content struct {
	Certificates []Certificate
	// IsDamaged is set for a bundle with a block that is damaged, or is no certificate.
	IsDamaged bool
}

// A Sum is the SHA-256 of a certificate.
type Sum = [sha256.Size]byte

// A Copy tells one certificate in a store from every other there, also from an equal one.
type Copy struct {
	Sum Sum
	// File is the path that has the copy, in a store that is a directory.
	File string
	// Mark is what a comment, an alias or a file name says about the copy.
	Mark truststore.Mark
	// Nth counts the copies before this one that have the same three fields above.
	Nth int32
}

// IsMarked reports whether the copy says that we added it to an image.
func (c Copy) IsMarked() bool { return c.Mark == truststore.ImageMark }

// IsTemporary reports whether an engine's wrapper will take the copy out when its container stops.
func (c Copy) IsTemporary() bool { return c.Mark == truststore.EngineMark }

// standsInFor reports whether a store that has the copy need not gain the same CA among some
// wanted ones. A temporary copy is no substitute for one that is to stay.
func (c Copy) standsInFor(wanted []CA) bool {
	return !c.IsTemporary() || len(wanted) > 0 && wanted[0].Mark == c.Mark
}

// An Entry is a copy of a certificate, and what its place shows about it.
type Entry struct {
	Copy
	FileMaker Maker
}

// A Maker is who has made the file that holds an entry.
type Maker uint8

// The makers.
const (
	// TheStore is for the store's one file, or for a file that the distribution's tool makes.
	TheStore Maker = iota
	// We made the file, but it also repeats certificates of the image's.
	We
	// SomeoneElse made the file, and we have never added to it.
	SomeoneElse
)

// A Certificate is an [Entry] with its bytes.
type Certificate struct {
	Entry
	DER []byte
}

// A CA is a certificate that a store may gain.
type CA struct {
	Sum Sum
	DER []byte
	// Mark is what its copies get.
	Mark truststore.Mark
}

func (ca CA) name() string { return ca.Mark.NameOf(ca.DER) }

// appendPEM appends the CA's mark, some more comments, and the CA.
func (ca CA) appendPEM(text []byte, notes string) []byte {
	return certfile.AppendPEM(append(text, ca.Mark.Comment()+notes...), ca.DER)
}

// CAsOf returns the CAs that have some bytes.
func CAsOf(ders [][]byte, mark truststore.Mark) (cas []CA) {
	for _, der := range ders {
		cas = append(cas, CA{Sum: sha256.Sum256(der), DER: der, Mark: mark})
	}
	return cas
}

// An Edit says what a store is to gain and to lose.
type Edit struct {
	// Has is what the store held when it was found.
	Has []Entry
	// Wanted are the CAs that the store is to have. It gains the ones that it lacks.
	Wanted []CA
	// Unwanted are the copies that it is to lose.
	Unwanted map[Copy]bool
	// IsDistrusted has the certificates that must not come back from where the store is made from.
	IsDistrusted map[Sum]bool

	// Seed is for a [MainBundle].
	Seed Seed
	// HadIn is for an [AnchorsDirectory]. It has the stores that held each CA before we came.
	HadIn map[Sum][]string
}

// Gains returns the wanted CAs that the store will lack once it has lost the unwanted copies.
func (e *Edit) Gains() []CA {
	isKept := map[Sum]bool{}
	for _, entry := range e.Has {
		isKept[entry.Sum] = isKept[entry.Sum] || !e.Unwanted[entry.Copy]
	}
	return lacking(e.Wanted, isKept)
}

// IsEmpty reports whether the store has nothing to gain and nothing to lose.
func (e *Edit) IsEmpty() bool { return len(e.Unwanted) == 0 && len(e.Gains()) == 0 }

func lacking(wanted []CA, has map[Sum]bool) []CA {
	return slices.DeleteFunc(slices.Clone(wanted), func(ca CA) bool { return has[ca.Sum] })
}

// A Write is one change to one path. The directory of the path is resolved.
type Write struct {
	Action Action
	Path   string
	Data   []byte
	// Other is a link's target, or the name that a file had before it was renamed.
	Other string
}

// An Action is what a [Write] does.
type Action int

// The actions.
const (
	PutFile Action = iota
	PutLink
	Remove
	Rename
)

func putFile(name string, data []byte) Write { return Write{Action: PutFile, Path: name, Data: data} }
func remove(name string) Write               { return Write{Action: Remove, Path: name} }

// A counter gives the copies in one file their numbers.
type counter map[Copy]int32

func (c counter) next(der []byte, mark truststore.Mark) Certificate {
	first := Copy{Sum: sha256.Sum256(der), Mark: mark}
	this := first
	this.Nth = c[first]
	c[first]++
	return Certificate{Entry: Entry{Copy: this}, DER: der}
}

// inFile returns the certificates of one file as those of a directory.
func inFile(certificates []Certificate, file string, makerOf func(Certificate) Maker) []Certificate {
	placed := slices.Clone(certificates)
	for i, c := range placed {
		placed[i].File, placed[i].FileMaker = file, makerOf(c)
	}
	return placed
}

func bySomeoneElse(Certificate) Maker { return SomeoneElse }

// maxCertificates bounds those in one store. It is over a hundred times a distribution's.
const maxCertificates = 20_000

var errTooMany = fmt.Errorf("%w: it has more than %d certificates", rootfs.ErrOverBudget, maxCertificates)

// HidesContent reports whether an error of reading leaves open which certificates a store has.
func HidesContent(err error) bool {
	showsAll := []error{
		errNotPEM, errHasKey, errNotJSON, errNSS, errNoPolicy, errJKSPassword, keystore.ErrFormat, rootfs.ErrNotRegular, syscall.ELOOP,
	}
	isKnown := func(known error) bool { return errors.Is(err, known) }
	return err != nil && !rootfs.IsMissing(err) && !slices.ContainsFunc(showsAll, isKnown)
}
