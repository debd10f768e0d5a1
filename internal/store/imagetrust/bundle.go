package imagetrust

import (
	"bytes"
	"errors"
	"io/fs"
	"path"
	"slices"

	"github.com/trustbundle/installer/internal/cert/certfile"
)

var errNotPEM = errors.New("it is not PEM text")

// A pemBundle is a file of certificates: a distribution's, or certifi's.
type pemBundle struct{}

func (pemBundle) holds(t *tree, p place, der []byte) bool {
	text, _ := t.read(p.path) // What cannot be read is not changed either.
	return slices.ContainsFunc(blocksIn(text), func(b block) bool { return !b.isMarked && bytes.Equal(b.der, der) })
}

func (pemBundle) update(t *tree, c change) error {
	old, err := t.read(c.path)
	isNewFile := c.isMain && errors.Is(err, fs.ErrNotExist)
	switch {
	case isNewFile && len(c.wanted) == 0:
		return nil
	case err != nil && !isNewFile:
		return err
	case !isText(old):
		return errNotPEM
	}
	isNewFile = isNewFile || bytes.HasPrefix(old, []byte(seedStartInNewFile))

	own := old
	if c.retires {
		own = withoutSeed(old)
	}
	if bytes.Count(own, []byte(beginLine)) > len(blocksIn(own)) {
		c.warn(c.name + " has a block that is damaged or is no certificate, for which some clients refuse the whole file")
	}
	edited := editBundle(own, c.wanted, c.drops)
	needsSeed := c.isMain && len(c.wanted) > 0 && (isNewFile || len(c.seed) > 0)
	if needsSeed && len(withoutSeed(edited)) == len(edited) {
		edited = append(seedOf(c.seed, isNewFile), edited...)
	}

	switch {
	case bytes.Equal(edited, old):
		return nil
	case len(edited) == 0 && isNewFile:
		return t.remove(c.path)
	}
	return t.write(writablePath(t, c.place), edited)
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

// writablePath returns where a file's new content goes. In an overlay, a link that
// leads out of every mirror is itself replaced.
func writablePath(t *tree, p place) string {
	if _, isMirrored := t.inMirror(p.path); isMirrored || t.mirrors == nil {
		return p.path
	}
	dir, err := t.resolve(path.Dir(p.name))
	if err != nil {
		return p.path
	}
	return path.Join(dir, path.Base(p.name))
}
