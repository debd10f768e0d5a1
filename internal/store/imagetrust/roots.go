package imagetrust

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"io/fs"
	"slices"

	"github.com/trustbundle/installer/internal/cert/certfields"
)

// Roots are what an image's main bundle has beside our CAs.
type Roots struct {
	// Source is the bundle's path.
	Source string
	// Own are the image's, and Seeded those that an earlier run gave an image with none.
	Own, Seeded [][]byte
	// IsBare is set if the bundle is missing, or has nothing of the image's.
	IsBare bool
}

// Roots returns those of the bundle that most of the image's clients read.
func (img *Image) Roots() (Roots, error) {
	data, err := img.tree.read(img.main.path)
	if errors.Is(err, errMounted) {
		data, err = img.tree.readOwn(img.main.path) // Clients with their roots built in are led to these.
	}
	roots := Roots{Source: img.main.name}
	own := withoutSeed(data)
	retireAll := img.changeFor(nil).at(img.main)
	for _, b := range blocksIn(own) {
		if b.isPlain && !retireAll.drops(b.entry()) {
			roots.Own = append(roots.Own, b.der)
		}
	}
	for _, b := range blocksIn(data[:len(data)-len(own)]) {
		if !img.distrusted[sha256.Sum256(b.der)] {
			roots.Seeded = append(roots.Seeded, b.der)
		}
	}
	isUnreadable := err != nil && !errors.Is(err, fs.ErrNotExist)
	roots.IsBare = !isUnreadable && len(roots.Own) == 0 && isText(data)
	return roots, img.tree.readFault
}

// isGeneralSet reports whether some certificates are the public roots: many roots, of which
// some are well known. Any other file may be a pin, or a server's list of client CAs.
func isGeneralSet(entries []entry) bool {
	const leastRoots, leastWellKnown = 50, 3
	if len(entries) < leastRoots {
		return false
	}
	roots, unseen := 0, wellKnownRoots()
	for _, e := range entries {
		fields, err := certfields.Parse(e.der)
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
