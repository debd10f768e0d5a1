package imagetrust

import (
	"encoding/hex"
	"encoding/json"
	"maps"
	"path"
	"slices"
)

// ledgerName is the ledger's in our own store. It is stored in users' images, so its
// fields are only ever added to.
const ledgerName = ".trustbundle-ledger.json"

// A ledger says which CAs were added, and which stores had them before. It is written
// before any store gains a CA, and forgets a CA only once no store has our copy of it.
type ledger struct {
	cas map[Sum]*addedCA
	// stores are all that were looked at when a CA was added.
	stores map[string]bool
}

type addedCA struct {
	HadIn []string `json:"hadIn,omitempty"`
	// IsUnsure is set for one that was added with no ledger. HadIn then covers only the
	// stores that the distribution's tool makes.
	IsUnsure bool `json:"unsure,omitempty"`
}

type storedLedger struct {
	CAs    map[string]*addedCA `json:"cas"`
	Stores []string            `json:"stores"`
}

func newLedger() *ledger { return &ledger{cas: map[Sum]*addedCA{}, stores: map[string]bool{}} }

func (l *ledger) encode() []byte {
	stored := storedLedger{CAs: map[string]*addedCA{}, Stores: slices.Sorted(maps.Keys(l.stores))}
	for sum, ca := range l.cas {
		stored.CAs[hex.EncodeToString(sum[:])] = ca
	}
	text, _ := json.Marshal(stored) // Strings and flags always encode.
	return append(text, '\n')
}

// merge takes in what a stored ledger says. One that is damaged says nothing, which
// leaves the marks to go by.
func (l *ledger) merge(text []byte) {
	var stored storedLedger
	if json.Unmarshal(text, &stored) != nil {
		return
	}
	for name, ca := range stored.CAs {
		sum, err := hex.DecodeString(name)
		if err == nil && len(sum) == len(Sum{}) && ca != nil && l.cas[Sum(sum)] == nil {
			l.cas[Sum(sum)] = ca
		}
	}
	for _, store := range stored.Stores {
		l.stores[store] = true
	}
}

// readLedger gathers what each store of ours knows, and then what the marks alone show.
func (img *Image) readLedger() {
	var known []entry
	for _, own := range img.ownStores() {
		text, _ := own.tree.read(path.Join(own.dir, ledgerName)) // Without one, the marks must do.
		img.ledger.merge(text)
		known = append(known, own.privateCAs()...)
		own.close()
	}
	img.findAgain(slices.Sorted(maps.Keys(img.ledger.stores)))
	for _, p := range img.places {
		known = append(known, slices.DeleteFunc(slices.Clone(p.entries), func(e entry) bool { return !e.isMarked })...)
	}
	unlisted := map[Sum]bool{}
	for _, e := range known {
		if img.ledger.cas[e.sum] == nil {
			unlisted[e.sum] = true
			img.ledger.cas[e.sum] = &addedCA{IsUnsure: true}
		}
	}
	if len(unlisted) > 0 {
		img.inferLedger(unlisted)
	}
}

// inferLedger works out where the image had some CAs that no ledger lists. Our anchor for
// a CA names the generated stores that had it. With no such anchor, any of them may have.
func (img *Image) inferLedger(unlisted map[Sum]bool) {
	hasOurAnchor := map[Sum]bool{}
	for _, p := range img.places {
		for _, e := range p.entries {
			if p.kind == Anchors && e.isMarked && unlisted[e.sum] {
				hasOurAnchor[e.sum] = true
				img.ledger.cas[e.sum].HadIn = notesIn(img.tree, e.file)
			}
		}
	}
	for _, p := range img.places {
		if !p.isGenerated {
			continue
		}
		if !p.onlyLoses {
			img.ledger.stores[p.path] = true
		}
		for _, e := range p.entries {
			if unlisted[e.sum] && !e.isMarked && !hasOurAnchor[e.sum] {
				img.ledger.cas[e.sum].addHadIn(p.path)
			}
		}
	}
}

func (ca *addedCA) addHadIn(store string) {
	if !slices.Contains(ca.HadIn, store) {
		ca.HadIn = append(ca.HadIn, store)
	}
}

// enter notes the CAs that are about to be added, and where the image has them already.
func (img *Image) enter(c change) {
	type copyInStore struct {
		sum   Sum
		store string
	}
	var had []copyInStore
	for _, p := range img.places {
		for _, e := range p.entries {
			if c.isWanted[e.sum] && c.at(p).ownerOf(e) == theImage {
				had = append(had, copyInStore{e.sum, p.path})
			}
		}
	}
	for _, e := range c.wanted {
		if img.ledger.cas[e.sum] == nil {
			img.ledger.cas[e.sum] = new(addedCA)
		}
	}
	for _, found := range had {
		img.ledger.cas[found.sum].addHadIn(found.store)
	}
	for _, p := range img.places {
		img.ledger.stores[p.path] = true
	}
}

// forgetRetired takes out of the ledger each CA that is not wanted, unless a store that
// could not be changed, or a copy that is not ours, may still have it.
func (img *Image) forgetRetired(c change, errs []error) {
	staying := maps.Clone(c.isWanted)
	for i, p := range img.places {
		if isOpaque(p.readErr) {
			return
		}
		for _, e := range p.entries {
			who := c.at(p).ownerOf(e)
			if who == someoneElse || who == ours && errs[i] != nil {
				staying[e.sum] = true
			}
		}
	}
	maps.DeleteFunc(img.ledger.cas, func(sum Sum, _ *addedCA) bool { return !staying[sum] })
}
