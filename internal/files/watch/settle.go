package watch

import (
	"bytes"
	"fmt"
	"os"
	"slices"

	"github.com/trustbundle/installer/internal/files/input"
)

// A version is what one input held at one poll.
type version struct {
	files      []input.File
	err        error  // failing is a state like any other; the load will explain it
	generation string // of the volume that it is in, if any
	modified   int64  // tells a file that is being rewritten from one at rest
}

// observe reads every path, from one version of each volume.
func observe(paths []string) []version {
	versions := make([]version, len(paths))
	r := input.Reader{RegularOnly: true}
	err := r.Snapshot(paths, func() error {
		for i, path := range paths {
			v := version{generation: input.Generation(path)}
			v.files, v.err = r.Read(path)
			for _, f := range v.files {
				if info, err := os.Stat(f.Name); err == nil && f.Skip == "" {
					v.modified += info.ModTime().UnixNano()
				}
			}
			versions[i] = v
		}
		return nil
	})
	if err != nil {
		return slices.Repeat([]version{{err: err}}, len(paths))
	}
	return versions
}

// sameContent compares bytes, because an edit can keep both the size and the time.
func (v version) sameContent(other version) bool {
	return fmt.Sprint(v.err) == fmt.Sprint(other.err) && slices.EqualFunc(v.read(), other.read(), func(a, b input.File) bool {
		return a.Name == b.Name && bytes.Equal(a.Data, b.Data)
	})
}

// read leaves out a directory's other entries, which may come and go freely.
func (v version) read() []input.File {
	return slices.DeleteFunc(slices.Clone(v.files), func(f input.File) bool { return f.Skip != "" })
}

const (
	// touchedPolls must agree on content whose time keeps moving. Two could both
	// have caught a writer at the same point.
	touchedPolls = 4
	// patience is the number of polls for which one input may hold up the others.
	patience = touchedPolls
)

// A tracker decides when one input has settled.
type tracker struct {
	settled, latest version
	agreeing        int // polls in a row that saw the latest content
	// unrest counts the polls that saw unsettled content, since the input was last
	// at rest.
	unrest int
}

type progress int

const (
	nothingNew progress = iota
	unsettled
	settledNow
	gaveUp // reported once; after it, the input is not waited for
)

func (t *tracker) update(now version) progress {
	previous := t.latest
	t.agreeing++
	if !now.sameContent(previous) {
		t.agreeing = 1
	}
	t.latest = now
	atRest := t.agreeing > 1 && now.modified == previous.modified
	if atRest {
		t.unrest = 0
	}
	swapped := now.generation != previous.generation // in one step, so it is whole
	switch {
	case now.sameContent(t.settled):
		t.settled = now
		return nothingNew
	case swapped, atRest, t.agreeing >= touchedPolls:
		t.settled, t.unrest = now, 0
		return settledNow
	}
	t.unrest++
	switch {
	case t.unrest < patience:
		return unsettled
	case t.unrest == patience:
		return gaveUp
	}
	return nothingNew
}
