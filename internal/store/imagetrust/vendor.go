package imagetrust

// A distribution's own roots come back each time that its tool runs. The stores in this
// file say which of them the tool takes, so a distrusted one is struck there.

import (
	"bytes"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/trustbundle/installer/internal/cert/certfile"
	"github.com/trustbundle/installer/internal/store/distro"
)

// debianSelection lists a file on each line. A "!" before one leaves it out.
type debianSelection struct{}

func (debianSelection) entriesOf(t *tree, line string) []entry {
	line = strings.TrimSpace(line)
	if line == "" || line[0] == '#' || line[0] == '!' {
		return nil
	}
	text, _ := t.read(path.Join(distro.DebianRoots, line)) // The tool passes over a missing one too.
	return entriesIn(text)
}

func (s debianSelection) read(t *tree, p *place) (entries []entry, err error) {
	text, err := t.read(p.path)
	for line := range strings.Lines(string(text)) {
		entries = append(entries, s.entriesOf(t, line)...)
	}
	return entries, err
}

func (s debianSelection) update(t *tree, c change) error {
	if !c.isNeeded() {
		return nil
	}
	text, err := t.read(c.path)
	if err != nil {
		return err
	}
	var edited []byte
	for line := range bytes.Lines(text) {
		entries := s.entriesOf(t, string(line))
		if len(entries) == 1 && c.drops(entries[0]) {
			edited = append(edited, '!')
		}
		edited = append(edited, line...)
	}
	return t.write(c.path, edited)
}

// A blocklist is a directory of the certificates that p11-kit must not take from its sources.
type blocklist struct{ sources []string }

func entriesInDir(t *tree, dir string) (entries []entry) {
	names, _ := t.list(dir) // What the image lacks has none.
	for _, name := range names {
		text, _ := t.read(path.Join(dir, name))
		entries = append(entries, entriesIn(text)...)
	}
	return entries
}

func (b blocklist) read(t *tree, p *place) (entries []entry, err error) {
	for _, dir := range b.sources {
		entries = append(entries, entriesInDir(t, dir)...)
	}
	return without(entries, entriesInDir(t, p.path)), nil
}

func (b blocklist) update(t *tree, c change) error {
	entries, _ := b.read(t, c.place)
	for _, e := range slices.DeleteFunc(entries, func(e entry) bool { return !c.drops(e) }) {
		name := fmt.Sprintf("distrusted-%x.crt", e.sum[:8])
		if err := t.write(path.Join(c.path, name), certfile.AppendPEM(nil, e.der)); err != nil {
			return err
		}
	}
	return nil
}
