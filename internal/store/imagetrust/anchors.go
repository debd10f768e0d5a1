package imagetrust

import (
	"errors"
	"io/fs"
	"path"
	"strings"

	"github.com/trustbundle/installer/internal/files/atomicfs"
	"github.com/trustbundle/installer/internal/store/distro"
)

// An anchorsDirectory is what a distribution's tool makes its other stores from.
// p11-kit drops our marks as it does so. An anchor of ours therefore lists the stores that
// had the CA before we came, for an image in which the ledger could not be written.
type anchorsDirectory struct{ tool distro.Tool }

func (a anchorsDirectory) read(t *tree, p *place) ([]entry, error) {
	if t.isMounted(p.path) {
		return nil, errMounted
	}
	entries, err := a.readDir(t, p.path, 0)
	if errors.Is(err, fs.ErrNotExist) {
		err = nil
	}
	return entries, err
}

// readDir takes only the files that the tool reads.
func (a anchorsDirectory) readDir(t *tree, dir string, depth int) (entries []entry, err error) {
	const deepest = 4
	names, err := t.list(dir)
	for _, name := range names {
		file := path.Join(dir, name)
		if a.tool.Descends && depth < deepest && name != atomicfs.StageName {
			inner, _ := a.readDir(t, file, depth+1) // Most are no directories.
			entries = append(entries, inner...)
		}
		if !strings.HasSuffix(name, a.tool.Suffix) {
			continue
		}
		data, _ := t.read(file) // The tool cannot read it either.
		found := entriesIn(data)
		if takesDER := a.tool.Suffix == ""; takesDER && len(found) == 0 {
			found = entriesInBinary(data)
		}
		for _, e := range found {
			// A copy of our anchor under another name is its maker's.
			e.file, e.isMarked = file, name == nameOf(e.der)+".crt"
			entries = append(entries, e)
		}
	}
	return entries, err
}

func (anchorsDirectory) add(t *tree, c change) error {
	for _, ca := range c.gains(c.entries) {
		var notes strings.Builder
		if known := c.img.ledger.cas[ca.sum]; known != nil {
			for _, store := range known.HadIn {
				notes.WriteString(noteHad + strings.ReplaceAll(store, "\n", " ") + "\n")
			}
		}
		if err := t.write(path.Join(c.path, nameOf(ca.der)+".crt"), appendMarked(nil, notes.String(), ca.der)); err != nil {
			return err
		}
	}
	return nil
}

// notesIn returns the stores that an anchor of ours lists.
func notesIn(t *tree, anchor string) (stores []string) {
	text, _ := t.read(anchor) // It has just been read.
	for line := range strings.Lines(string(text)) {
		if store, isNote := strings.CutPrefix(line, noteHad); isNote {
			stores = append(stores, strings.TrimSpace(store))
		}
	}
	return stores
}

// update takes anchors out. What is added has been, before any other store was changed.
func (anchorsDirectory) update(t *tree, c change) error {
	toGo, toEdit := filesToChange(c)
	for _, file := range toGo {
		resolvedDir, err := t.resolve(path.Dir(file))
		if err == nil {
			err = t.remove(path.Join(resolvedDir, path.Base(file)))
		}
		if err != nil {
			return err
		}
	}
	return editFiles(t, c, toEdit)
}
