package imagetrust

// An anchors directory is what a distribution's tool makes its other stores from.
// p11-kit drops our marks as it does so. The anchor is then all that shows that a
// copy is ours, so it also lists the stores that had the CA before we came.

import (
	"path"
	"slices"
	"strings"

	"github.com/trustbundle/installer/internal/files/atomicfs"
)

type anchors struct {
	ours []anchor
	// theirs are the certificates in files of the image's own.
	theirs [][]byte
}

type anchor struct {
	path string
	der  []byte
	// hadIn are the stores that had the CA of their own.
	hadIn []string
}

func readAnchors(t *tree, places []place) (all anchors) {
	for _, p := range places {
		if p.kind == Anchors {
			all.read(t, p.path, 0)
		}
	}
	return all
}

// read goes into subdirectories as Debian's tool does, but not for ever.
func (all *anchors) read(t *tree, dir string, depth int) {
	const deepest = 3
	names, _ := t.list(dir) // Writing there reports what is wrong.
	for _, name := range names {
		file := path.Join(dir, name)
		text, err := t.read(file)
		if err != nil && depth < deepest && name != atomicfs.StageName {
			all.read(t, file, depth+1)
		}
		if !isText(text) {
			all.theirs = append(all.theirs, text) // p11-kit takes DER too.
		}
		for _, b := range blocksIn(text) {
			if !b.isMarked || name != nameOf(b.der)+".crt" {
				all.theirs = append(all.theirs, b.der)
				continue
			}
			ours := anchor{path: file, der: b.der}
			for line := range strings.Lines(string(b.notes)) {
				ours.hadIn = append(ours.hadIn, strings.TrimSpace(strings.TrimPrefix(line, noteHad)))
			}
			all.ours = append(all.ours, ours)
		}
	}
}

// explain reports whether an anchor of ours is the only reason for a store to have a certificate.
func (all anchors) explain(der []byte, store string) bool {
	i := slices.IndexFunc(all.ours, func(a anchor) bool { return string(a.der) == string(der) })
	return i >= 0 && !slices.Contains(all.ours[i].hadIn, store) && !contains(all.theirs, der)
}

func (img *Image) addAnchors(p place, c change) error {
	if img.tree.isMounted(p.path) {
		return errMounted
	}
	for _, der := range c.wanted {
		file := path.Join(p.path, nameOf(der)+".crt")
		isThere := slices.ContainsFunc(c.anchors.ours, func(a anchor) bool { return a.path == file })
		if isThere || contains(c.anchors.theirs, der) {
			continue
		}
		if err := img.tree.write(file, appendMarked(nil, img.notesOn(der), der)); err != nil {
			return err
		}
	}
	return nil
}

// notesOn lists the generated stores that have a CA of their own.
func (img *Image) notesOn(der []byte) string {
	var notes strings.Builder
	for _, p := range img.places {
		if p.isGenerated && p.kind != Anchors && !img.anchors.explain(der, p.path) && p.store().holds(img.tree, p, der) {
			notes.WriteString(noteHad + strings.ReplaceAll(p.path, "\n", " ") + "\n")
		}
	}
	return notes.String()
}

func (img *Image) retireAnchors(p place, c change) error {
	for _, a := range c.anchors.ours {
		if path.Dir(a.path) != p.path || !c.drops(a.der, true) {
			continue
		}
		if err := img.tree.remove(a.path); err != nil {
			return err
		}
	}
	return nil
}
