package kinds

import (
	"bytes"
	"errors"
	"io/fs"
	"slices"
)

// These comments stand around the roots that an image with none is given. The first is for
// a file that was missing, and the second for one that was there. They are stored in users'
// images, so they never change.
const (
	seedStartInNewFile = "# Made by trustbundle, since the image had no roots.\n"
	seedStart          = "# Filled by trustbundle, since the image had no roots.\n"
	seedEnd            = "# End of the roots from trustbundle.\n"
)

func isSeedComment(line []byte) bool {
	return slices.Contains([]string{seedStartInNewFile, seedStart, seedEnd}, string(line)+"\n")
}

// A Seed is the public roots for an image that has none.
type Seed struct {
	Roots [][]byte
	// KeepsEarlier leaves the roots that an earlier run has given.
	KeepsEarlier bool
}

// A MainBundle is the bundle that most of an image's clients read. It is made if it is missing.
type MainBundle struct{}

// Read implements [Format].
func (MainBundle) Read(files Files, store string) (Content, error) {
	content, err := PEMBundle{MayHoldKey: true}.Read(files, store)
	if errors.Is(err, fs.ErrNotExist) {
		return Content{}, nil
	}
	return content, err
}

// Edit implements [Format].
func (MainBundle) Edit(files Files, store string, edit Edit) ([]Write, error) {
	old, err := files.Read(store)
	isMissing := errors.Is(err, fs.ErrNotExist)
	if err != nil && !isMissing {
		return nil, err
	}
	isTheEngines := len(old) > 0 && len(WithoutCertificates(old, store, Certificate.IsTemporary)) == 0
	isOurFile := isMissing || isTheEngines || bytes.HasPrefix(old, []byte(seedStartInNewFile))

	edited := edit.withoutUnwanted(old, store)
	if !edit.Seed.KeepsEarlier {
		_, edited = cutSeed(edited)
	}
	edited = WithCAs(edited, edit.Wanted)
	earlierSeed, _ := cutSeed(edited)
	if len(edit.Wanted) > 0 && len(earlierSeed) == 0 && (isOurFile || len(edit.Seed.Roots) > 0) {
		edited = slices.Concat(seedOf(edit.Seed.Roots, isOurFile), edited)
	}

	switch {
	case bytes.Equal(edited, old):
		return nil, nil
	case len(edited) == 0 && isOurFile:
		return []Write{remove(store)}, nil
	}
	return []Write{putFile(store, edited)}, nil
}

func seedOf(roots [][]byte, isOurFile bool) []byte {
	start := seedStart
	if isOurFile {
		start = seedStartInNewFile
	}
	return slices.Concat([]byte(start), PEMOf(roots), []byte(seedEnd))
}

// cutSeed returns the roots that we have given an image, with their comments, and what follows them.
func cutSeed(text []byte) (seed, rest []byte) {
	isSeeded := bytes.HasPrefix(text, []byte(seedStartInNewFile)) || bytes.HasPrefix(text, []byte(seedStart))
	if _, rest, hasEnd := bytes.Cut(text, []byte(seedEnd)); isSeeded && hasEnd {
		return text[:len(text)-len(rest)], rest
	}
	return nil, text
}

// RootsIn returns the plain certificates of a main bundle: the ones that an earlier run has given
// an image with none, and the others. It leaves out the temporary ones.
func RootsIn(text []byte) (seeded, others []Certificate) {
	seed, _ := cutSeed(text)
	for b := range blocksIn(text, "") {
		switch {
		case len(seeded)+len(others) > maxCertificates:
			return nil, nil // Reading it as a store reports that.
		case b.end <= len(seed):
			seeded = append(seeded, b.Certificate)
		case b.isPlain && !b.IsTemporary():
			others = append(others, b.Certificate)
		}
	}
	return seeded, others
}
