// Package ledger is the record of which CAs were added to an image, and of where the image had
// them already. It tells our copies from others once a tool has dropped our marks.
//
// A ledger is written before any store gains a CA, and forgets a CA only once no store has
// our copy of that CA.
package ledger

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"maps"
	"slices"
)

// FileName is the ledger's in our own store.
const FileName = ".trustbundle-ledger.json"

// A Sum is the SHA-256 of a certificate.
type Sum = [sha256.Size]byte

// A Ledger has a record of each CA that was added. The zero Ledger is empty.
type Ledger struct {
	CAs map[Sum]Record
	// Stores has the resolved path of each store that was to gain the CAs.
	Stores map[string]bool
}

// A Record says which copies of one CA are not ours. It is stored in users' images, so its
// fields are only ever added to. All its paths are resolved.
type Record struct {
	// HadIn are the stores that had the CA before we came.
	HadIn []string `json:"hadIn,omitempty"`
	// ImagesFiles are the other files that had it, such as the one that we were given it in.
	ImagesFiles []string `json:"imagesFiles,omitempty"`
	// OthersIn are the stores to which someone else has added it since.
	OthersIn []string `json:"othersIn,omitempty"`
	// IsUnsure is set for a CA that was added with no ledger. HadIn then covers only the
	// stores that the distribution's tool makes.
	IsUnsure bool `json:"unsure,omitempty"`
}

type storedLedger struct {
	CAs    map[string]*Record `json:"cas"`
	Stores []string           `json:"stores"`
}

// Decode reads a stored ledger. One that is damaged says nothing, which leaves the marks to go by.
func Decode(text []byte) Ledger {
	l := Ledger{}.Clone()
	var stored storedLedger
	if json.Unmarshal(text, &stored) != nil {
		return l
	}
	for name, record := range stored.CAs {
		if sum, err := hex.DecodeString(name); err == nil && len(sum) == sha256.Size && record != nil {
			l.CAs[Sum(sum)] = *record
		}
	}
	for _, store := range stored.Stores {
		l.Stores[store] = true
	}
	return l
}

// Encode returns the ledger as it is stored. The same ledger gives the same bytes.
func (l Ledger) Encode() []byte {
	stored := storedLedger{CAs: map[string]*Record{}, Stores: l.StorePaths()}
	for sum, record := range l.CAs {
		stored.CAs[hex.EncodeToString(sum[:])] = &record
	}
	text, _ := json.Marshal(stored) // Strings and flags always encode.
	return append(text, '\n')
}

// StorePaths returns those of Stores, sorted.
func (l Ledger) StorePaths() []string { return slices.Sorted(maps.Keys(l.Stores)) }

// Has reports whether a CA was added.
func (l Ledger) Has(sum Sum) bool {
	_, isAdded := l.CAs[sum]
	return isAdded
}

// Clone returns a ledger whose maps are its own, and are not nil.
func (l Ledger) Clone() Ledger { return Merge(l) }

// Merge returns what some ledgers know together. The first record of a CA counts.
func Merge(ledgers ...Ledger) Ledger {
	merged := Ledger{CAs: map[Sum]Record{}, Stores: map[string]bool{}}
	for _, l := range slices.Backward(ledgers) {
		maps.Copy(merged.CAs, l.CAs)
		maps.Copy(merged.Stores, l.Stores)
	}
	return merged
}
