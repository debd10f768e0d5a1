package watch

import (
	"hash/maphash"
	"io"
	"os"
	"slices"

	"github.com/trustbundle/installer/internal/input"
)

// A state is what one poll saw: a stamp for each input.
type state []stamp

type stamp struct {
	generation string // of the volume that it is in, if any
	// content is a hash of the bytes, because an edit can keep both the size
	// and the time.
	content  uint64
	modified int64 // tells a file that is being rewritten over and over from one at rest
}

type change int

const (
	unchanged change = iota
	swapped          // only volumes changed, each in one step
	edited
)

func (s state) since(before state) change {
	result := unchanged
	for i, now := range s {
		switch {
		case now == before[i]:
		case now.generation != before[i].generation:
			result = swapped
		default:
			return edited
		}
	}
	return result
}

func (s state) sameContent(other state) bool {
	return slices.EqualFunc(s, other, func(a, b stamp) bool { return a.content == b.content })
}

// A looker stamps inputs through one buffer, so that idling makes little garbage.
type looker struct {
	paths []string
	seed  maphash.Seed
	buf   []byte
}

func newLooker(paths []string) looker {
	return looker{paths: paths, seed: maphash.MakeSeed(), buf: make([]byte, 32<<10)}
}

func (l looker) look() state {
	s := make(state, len(l.paths))
	for i, path := range l.paths {
		var h maphash.Hash
		h.SetSeed(l.seed)
		s[i].generation = input.Generation(path)
		modified, err := l.hash(&h, path)
		if err != nil {
			// Failing is a state like any other. The load will explain it.
			_, _ = h.WriteString(err.Error())
		}
		s[i].content, s[i].modified = h.Sum64(), modified
	}
	return s
}

func (l looker) hash(h *maphash.Hash, path string) (modified int64, err error) {
	info, err := os.Stat(path)
	switch {
	case err != nil:
		return 0, err
	case info.IsDir():
		return l.hashDir(h, path)
	case !info.Mode().IsRegular() || info.Size() > input.MaxSize:
		return 0, os.ErrInvalid
	}
	f, err := os.Open(path)
	if err != nil {
		return 0, err
	}
	defer f.Close()
	_, err = io.CopyBuffer(h, io.LimitReader(f, input.MaxSize), l.buf)
	return info.ModTime().UnixNano(), err
}

func (l looker) hashDir(h *maphash.Hash, dir string) (modified int64, err error) {
	entries, err := input.List(dir)
	for _, e := range entries {
		if e.Skip == "" && err == nil {
			var t int64
			_, _ = h.WriteString(e.Name)
			t, err = l.hash(h, e.Path)
			modified += t
		}
	}
	return modified, err
}
