package imagetrust

import (
	"crypto/sha256"
	"fmt"
	"slices"
)

// A change says what a store is to gain and to lose.
type change struct {
	*place
	img *Image
	// wanted are our CAs. Any others of ours are to go.
	wanted   []entry
	isWanted map[Sum]bool
	// anchored are the certificates that someone else has made anchors.
	anchored map[Sum]bool
	seed     [][]byte
	warn     func(oddity string)
}

func (img *Image) changeFor(cas [][]byte) change {
	c := change{img: img, isWanted: map[Sum]bool{}, anchored: map[Sum]bool{}, warn: func(string) {}}
	for _, der := range cas {
		e := entryOf(der, true)
		c.wanted, c.isWanted[e.sum] = append(c.wanted, e), true
	}
	for _, p := range img.places {
		for _, e := range p.entries {
			if p.kind == Anchors && c.at(p).ownerOf(e) != ours {
				c.anchored[e.sum] = true
			}
		}
	}
	return c
}

func (c change) at(p *place) change {
	c.place = p
	return c
}

// An owner is who has put a certificate into a store.
type owner int

const (
	// theImage had it before we came, or it is none of our CAs.
	theImage owner = iota
	ours
	// someoneElse has copied a CA of ours, or may have. Such a copy is not ours to delete,
	// and it fails an undo.
	someoneElse
)

func (c change) ownerOf(e entry) owner {
	ca := c.img.ledger.cas[e.sum]
	switch {
	case e.isMarked && !c.img.hasOverlay():
		return ours
	case ca == nil, slices.Contains(ca.HadIn, c.path):
		return theImage // An overlay takes the CAs that an image was built with for its own.
	case e.isMarked:
		return ours
	case c.inheritsFromImage(ca):
		return theImage
	case c.kind == Anchors, e.isLoose, c.isGenerated && c.anchored[e.sum], ca.IsUnsure && !c.isGenerated:
		return someoneElse
	}
	return ours
}

// inheritsFromImage reports whether the store has got a CA since from a copy of the image's own.
func (c change) inheritsFromImage(ca *addedCA) bool {
	isNewStore := !c.img.ledger.stores[c.path]
	if !c.isGenerated {
		return isNewStore && len(ca.HadIn) > 0
	}
	wasAnchor := func(p *place) bool { return p.kind == Anchors && slices.Contains(ca.HadIn, p.path) }
	return slices.ContainsFunc(c.img.places, wasAnchor) || isNewStore && slices.Contains(ca.HadIn, c.img.main.path)
}

// drops reports whether a certificate of the store is to go.
func (c change) drops(e entry) bool {
	return c.img.distrusted[e.sum] || !c.isWanted[e.sum] && c.ownerOf(e) == ours
}

// gains returns the CAs that the store is to have, but for those that it has among some entries.
func (c change) gains(has []entry) []entry {
	if c.onlyLoses {
		return nil
	}
	return without(c.wanted, has)
}

// isNeeded reports whether the store has anything to gain or to lose.
func (c change) isNeeded() bool {
	return len(c.gains(c.entries)) > 0 || slices.ContainsFunc(c.entries, c.drops)
}

func without(all, some []entry) []entry {
	isAmong := make(map[Sum]bool, len(some))
	for _, e := range some {
		isAmong[e.sum] = true
	}
	return slices.DeleteFunc(slices.Clone(all), func(e entry) bool { return isAmong[e.sum] })
}

// namePrefix starts the name of each file and each alias of ours.
const namePrefix = "trustbundle-"

// nameOf returns our name for a CA.
func nameOf(der []byte) string {
	sum := sha256.Sum256(der)
	return fmt.Sprintf("%s%x", namePrefix, sum[:8])
}
