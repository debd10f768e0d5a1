package finder

import (
	"bytes"
	"cmp"
	"path"
	"slices"
	"strings"

	"github.com/trustbundle/installer/internal/cert/certfields"
	"github.com/trustbundle/installer/internal/cert/distrust"
	"github.com/trustbundle/installer/internal/files/access"
	"github.com/trustbundle/installer/internal/store/imagetrust/kinds"
	"github.com/trustbundle/installer/internal/store/imagetrust/rootfs"
)

// load reads a store afresh. The store keeps no certificate's bytes, since an image may have
// very many. The returned content has them.
func (f *Finder) load(store *Store) kinds.Content {
	content, err := f.read(*store)
	store.Entries, store.IsDamaged, store.Err = make([]kinds.Entry, 0, len(content.Certificates)), content.IsDamaged, err
	store.Distrusted, store.LeftOutFiles = map[kinds.Sum][]distrust.Sum{}, nil
	store.ListedStores, store.MarkedAt = map[kinds.Sum][]string{}, map[kinds.Sum]access.Age{}
	for _, c := range content.Certificates {
		if c.IsTemporary() && !f.opts.SeesTemporary {
			continue
		}
		store.Entries = append(store.Entries, c.Entry)
		if items := f.opts.Distrust.Matches(c.Sum, c.DER); len(items) > 0 {
			store.Distrusted[c.Sum] = items
		}
		if c.File != "" && len(f.leftOut) > 0 && f.IsLeftOut(c.File) {
			store.LeftOutFiles = append(store.LeftOutFiles, c.File)
		}
		if _, isNoted := store.MarkedAt[c.Sum]; c.IsMarked() && c.File != "" && !isNoted {
			f.noteMarked(store, c.Copy)
		}
	}
	return content
}

func (f *Finder) noteMarked(store *Store, marked kinds.Copy) {
	store.MarkedAt[marked.Sum] = f.ageOf(marked.File)
	if store.Kind == kinds.Anchors {
		store.ListedStores[marked.Sum] = kinds.StoresListedIn(f.readSmall(marked.File))
	}
}

func (f *Finder) ageOf(name string) access.Age {
	_, info, err := f.files.Stat(name)
	if err != nil {
		return access.Age{}
	}
	return access.AgeOf(info)
}

// read returns nothing of a store that was not read to its end within the budget.
func (f *Finder) read(store Store) (kinds.Content, error) {
	if store.IsDir && f.files.IsMounted(store.Path) {
		return kinds.Content{}, rootfs.ErrMounted
	}
	_ = f.files.TakeRefusal() // An earlier one is not about this store.
	if err := f.files.SpendCertificates(0); err != nil {
		return kinds.Content{}, err
	}
	content, err := store.Format.Read(f.files, store.Path)
	if refusal := cmp.Or(f.files.TakeRefusal(), f.files.SpendCertificates(len(content.Certificates))); refusal != nil {
		return kinds.Content{}, refusal
	}
	if f.isTooLarge(store, content) {
		return kinds.Content{}, rootfs.ErrTooLarge
	}
	return content, err
}

// isTooLarge is false for a file that has grown past the limit by what we added.
func (f *Finder) isTooLarge(store Store, content kinds.Content) bool {
	isMarked := func(c kinds.Certificate) bool { return c.IsMarked() || c.IsTemporary() }
	if store.IsDir || slices.ContainsFunc(content.Certificates, isMarked) {
		return false
	}
	info, err := f.files.Lstat(store.Path)
	return err == nil && info.Size() > rootfs.MaxFileSize
}

func isJDKsOwn(name string) bool {
	return strings.HasSuffix(name, "/lib/security/cacerts") || strings.HasSuffix(name, "/lib/security/jssecacerts")
}

// fileAt returns the store for a file of certificates, of the kind that its name or its start shows.
func (f *Finder) fileAt(name string) *Store {
	store := &Store{Kind: kinds.Bundle, Format: kinds.PEMBundle{}, Name: name, Path: name}
	switch {
	case isJDKsOwn(name), f.startsAsKeystore(name):
		store.Kind, store.Format = kinds.Java, kinds.Keystore{}
	case strings.HasSuffix(name, "/certifi/cacert.pem"), strings.HasSuffix(name, "/ssl/cacert.pem"):
		store.Kind = kinds.Certifi
	}
	return store
}

func (f *Finder) startsAsKeystore(name string) bool {
	if path.Ext(name) == ".pem" || path.Ext(name) == ".crt" {
		return false
	}
	file, _, err := f.files.OpenFile(f.resolved(name))
	if err != nil {
		return false // Reading it as a store reports what is wrong.
	}
	defer file.Close()
	start := make([]byte, startSize)
	n, _ := file.ReadAt(start, 0)
	return kinds.StartsAsKeystore(start[:n])
}

// startSize is enough of a file to tell its format by.
const startSize = 4096

// isGeneralSet reports whether some certificates are the public roots: many roots, of which
// some are well known. Any other file may be a pin, or a server's list of client CAs.
func isGeneralSet(certificates []kinds.Certificate) bool {
	const leastRoots, leastWellKnown = 50, 3
	if len(certificates) < leastRoots {
		return false
	}
	roots, unseen := 0, wellKnownRoots()
	for _, c := range certificates {
		fields, err := certfields.Parse(c.DER)
		if err != nil || !bytes.Equal(fields.Subject, fields.Issuer) {
			continue
		}
		roots++
		unseen = slices.DeleteFunc(unseen, func(name string) bool { return bytes.Contains(fields.Subject, []byte(name)) })
	}
	return roots >= leastRoots && len(wellKnownRoots())-len(unseen) >= leastWellKnown
}

// wellKnownRoots returns parts of their subjects. They span the years, so that an old set
// and a new one each have several.
func wellKnownRoots() []string {
	return []string{
		"Amazon Root CA", "Baltimore CyberTrust Root", "COMODO", "DigiCert", "Entrust", "GlobalSign", "Go Daddy",
		"GTS Root", "ISRG Root", "Microsoft RSA Root", "Sectigo", "SSL.com", "Starfield", "USERTrust", "VeriSign",
	}
}
