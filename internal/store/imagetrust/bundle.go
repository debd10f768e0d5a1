package imagetrust

import (
	"bytes"
	"errors"
	"io/fs"
	"slices"

	"github.com/trustbundle/installer/internal/cert/certfile"
	"github.com/trustbundle/installer/internal/store/distro"
)

var (
	errNotPEM = errors.New("it is not PEM text")
	errHasKey = errors.New("it holds a private key")
)

// A pemBundle is a file of certificates: a distribution's, or certifi's.
type pemBundle struct{}

func (pemBundle) read(t *tree, p *place) ([]entry, error) {
	text, err := t.read(p.path)
	switch {
	case errors.Is(err, fs.ErrNotExist) && p.name == distro.UsualBundle:
		return nil, nil // Every image gets this one.
	case err != nil:
		return nil, err
	case !isText(text):
		return slices.Concat(entriesIn(text), entriesInBinary(text)), errNotPEM
	case !p.isGenerated && hasPrivateKey(text):
		return nil, errHasKey
	}
	return entriesIn(text), nil
}

func hasPrivateKey(text []byte) bool { return bytes.Contains(text, []byte("PRIVATE KEY-----")) }

func (pemBundle) update(t *tree, c change) error {
	isMain := c.place == c.img.main
	old, err := t.read(c.path)
	isNewFile := isMain && errors.Is(err, fs.ErrNotExist)
	switch {
	case isNewFile && len(c.wanted) == 0:
		return nil
	case err != nil && !isNewFile:
		return err
	}
	if !c.onlyLoses && bytes.Count(old, []byte(beginLine)) > len(c.entries) {
		c.warn(c.name + " has a block that is damaged or is no certificate, for which some clients refuse the whole file")
	}
	if !isMain && !c.isNeeded() {
		return nil
	}
	isNewFile = isNewFile || bytes.HasPrefix(old, []byte(seedStartInNewFile))

	own := old
	if isMain && !c.img.hasOverlay() {
		own = withoutSeed(old)
	}
	edited := editBundle(own, c.gains(nil), c.drops)
	needsSeed := isMain && len(c.wanted) > 0 && (isNewFile || len(c.seed) > 0)
	if needsSeed && len(withoutSeed(edited)) == len(edited) {
		edited = append(seedOf(c.seed, isNewFile), edited...)
	}

	switch {
	case bytes.Equal(edited, old):
		return nil
	case len(edited) == 0 && isNewFile:
		return t.remove(c.path)
	}
	return t.write(c.path, edited)
}

func seedOf(roots [][]byte, isNewFile bool) []byte {
	text := []byte(seedStart)
	if isNewFile {
		text = []byte(seedStartInNewFile)
	}
	for _, der := range roots {
		text = certfile.AppendPEM(text, der)
	}
	return append(text, seedEnd...)
}

// extraCAs is a file that Node or Deno trusts beside its own roots.
type extraCAs struct{ pemBundle }

// read takes a CA of ours there for the image's choice, unless it has our mark.
func (f extraCAs) read(t *tree, p *place) ([]entry, error) {
	entries, _ := f.pemBundle.read(t, p) // What is no bundle is left to the variable's own report.
	for i := range entries {
		entries[i].isLoose = true
	}
	return entries, nil
}

func (f extraCAs) update(t *tree, c change) error {
	if !c.isNeeded() {
		return nil
	}
	return f.pemBundle.update(t, c)
}
