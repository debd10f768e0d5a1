package plan_test

import (
	"crypto/sha256"
	"errors"
	"slices"
	"testing"

	"github.com/trustbundle/installer/internal/store/imagetrust/finder"
	"github.com/trustbundle/installer/internal/store/imagetrust/kinds"
	"github.com/trustbundle/installer/internal/store/imagetrust/ledger"
	"github.com/trustbundle/installer/internal/store/imagetrust/plan"
	"github.com/trustbundle/installer/internal/store/imagetrust/rootfs"
	"github.com/trustbundle/installer/internal/store/truststore"
)

const storePath = "/store"

// ourCA stands for a certificate. Nothing here parses one.
func ourCA() []byte { return []byte("our CA") }

func ourSum() kinds.Sum { return sha256.Sum256(ourCA()) }

func marked() kinds.Entry {
	return kinds.Entry{Copy: kinds.Copy{Sum: ourSum(), Mark: truststore.ImageMark}}
}

func unmarked(nth int32) kinds.Entry { return kinds.Entry{Copy: kinds.Copy{Sum: ourSum(), Nth: nth}} }

func inFileOf(maker kinds.Maker) kinds.Entry {
	return kinds.Entry{Copy: kinds.Copy{Sum: ourSum(), File: "/store/file"}, FileMaker: maker}
}

func ledgerWith(record ledger.Record, stores ...string) ledger.Ledger {
	l := ledger.Ledger{}.Clone()
	l.CAs[ourSum()] = record
	for _, store := range stores {
		l.Stores[store] = true
	}
	return l
}

func findingsOf(store finder.Store, others ...finder.Store) finder.Findings {
	store.Path = storePath
	return finder.Findings{Stores: append([]finder.Store{store}, others...), Main: finder.Store{Path: "/main"}}
}

// A fate is what an undo makes of one copy.
type fate string

const (
	goes  fate = "goes"
	stays fate = "stays"
	fails fate = "stays, and fails the undo"
)

func fatesIn(edit plan.Edit) (fates []fate) {
	for _, entry := range edit.Store.Entries {
		switch {
		case edit.Unwanted[entry.Copy]:
			fates = append(fates, goes)
		case slices.Contains(edit.Others, entry):
			fates = append(fates, fails)
		default:
			fates = append(fates, stays)
		}
	}
	return fates
}

func TestWhatAnUndoMakesOfEachCopy(t *testing.T) {
	type entries = []kinds.Entry
	changed, added := ledgerWith(ledger.Record{}, storePath), ledgerWith(ledger.Record{})
	usersAnchor := finder.Store{Kind: kinds.Anchors, Path: "/anchors", IsDir: true, IsGenerated: true, Entries: entries{inFileOf(kinds.SomeoneElse)}}
	tests := []struct {
		name   string
		store  finder.Store
		others []finder.Store
		known  ledger.Ledger
		want   []fate
	}{
		{name: "marked, with no ledger", store: finder.Store{OnlyLoses: true, Entries: entries{marked()}}, want: []fate{goes}},
		{name: "none of our CAs", store: finder.Store{Entries: entries{unmarked(0)}}, want: []fate{stays}},
		{name: "a mark was dropped", store: finder.Store{Entries: entries{unmarked(0)}}, known: changed, want: []fate{goes}},
		{name: "only one such copy is ours", store: finder.Store{Entries: entries{unmarked(0), unmarked(1)}}, known: changed, want: []fate{fails, goes}},
		{name: "none is ours beside a marked one", store: finder.Store{Entries: entries{marked(), unmarked(0)}}, known: changed, want: []fate{goes, fails}},
		{name: "a store that we never changed", store: finder.Store{Entries: entries{unmarked(0)}}, known: added, want: []fate{fails}},
		{
			name:  "a store that may have had it before release 3 came",
			store: finder.Store{Entries: entries{unmarked(0)}}, known: ledgerWith(ledger.Record{IsUnsure: true}, storePath), want: []fate{fails},
		},
		{
			name:  "a policy that release 3 wrote",
			store: finder.Store{IsDir: true, Entries: entries{inFileOf(kinds.We)}}, known: ledgerWith(ledger.Record{IsUnsure: true}), want: []fate{goes},
		},

		{name: "the distribution's tool made it", store: finder.Store{IsGenerated: true, Entries: entries{unmarked(0)}}, known: added, want: []fate{goes}},
		{
			name: "the tool made it from someone else's anchor", store: finder.Store{IsGenerated: true, Entries: entries{unmarked(0)}},
			others: []finder.Store{usersAnchor}, known: changed, want: []fate{stays},
		},
		{name: "someone else's anchor", store: usersAnchor, known: changed, want: []fate{fails}},
		{
			name:  "a file that the user has left out",
			store: finder.Store{IsDir: true, Entries: entries{inFileOf(kinds.SomeoneElse)}, LeftOutFiles: []string{"/store/file"}}, known: changed, want: []fate{stays},
		},

		{
			name:  "the image had it",
			store: finder.Store{Entries: entries{unmarked(0)}}, known: ledgerWith(ledger.Record{HadIn: []string{storePath}}, storePath), want: []fate{stays},
		},
		{
			name:  "the file that we were given",
			store: finder.Store{OnlyLoses: true, Entries: entries{unmarked(0)}}, known: ledgerWith(ledger.Record{ImagesFiles: []string{storePath}}), want: []fate{stays},
		},
		{
			name:  "another file, where a store of a program's had it",
			store: finder.Store{OnlyLoses: true, Entries: entries{unmarked(0)}}, known: ledgerWith(ledger.Record{HadIn: []string{"/certifi"}}), want: []fate{fails},
		},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			edit := plan.Make(findingsOf(test.store, test.others...), test.known, plan.Goal{}).Edits[0]
			if got := fatesIn(edit); !slices.Equal(got, test.want) {
				t.Errorf("got %q, want %q", got, test.want)
			}
		})
	}
}

func TestSomeoneElsesCopyIsNeverTakenForOursLater(t *testing.T) {
	withTheirs := findingsOf(finder.Store{Entries: []kinds.Entry{unmarked(0)}})
	tests := []struct {
		name  string
		found finder.Findings
		known ledger.Ledger
		goal  plan.Goal
	}{
		{
			name:  "after an undo has taken out the marked one",
			found: findingsOf(finder.Store{Entries: []kinds.Entry{marked(), unmarked(0)}}), known: ledgerWith(ledger.Record{}, storePath),
		},
		{name: "after a second add has seen its store", found: withTheirs, known: ledgerWith(ledger.Record{}), goal: plan.Goal{Trust: plan.Trust{CAs: [][]byte{ourCA()}}}},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			written := plan.Make(test.found, test.known, test.goal).Ledger.Encode()
			if got := fatesIn(plan.Make(withTheirs, ledger.Decode(written), plan.Goal{}).Edits[0]); got[0] != fails {
				t.Errorf("it %s", got[0])
			}
		})
	}
}

func TestWhenTheLedgerForgetsARetiredCA(t *testing.T) {
	tests := []struct {
		name       string
		store      finder.Store
		err        error
		wantForget bool
	}{
		{name: "it was taken out", store: finder.Store{Entries: []kinds.Entry{marked()}}, wantForget: true},
		{name: "a store could not be written", store: finder.Store{Entries: []kinds.Entry{marked()}}, err: errors.New("full")},
		{name: "a store could not be read", store: finder.Store{Err: rootfs.ErrTooLarge}},
		{name: "someone else has a copy", store: finder.Store{Entries: []kinds.Entry{unmarked(0)}}},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			p := plan.Make(findingsOf(test.store), ledgerWith(ledger.Record{}), plan.Goal{Trust: plan.Trust{CAs: [][]byte{[]byte("next")}}})
			if after := p.LedgerAfter([]error{test.err}); after.Has(ourSum()) == test.wantForget || !p.Ledger.Has(ourSum()) {
				t.Errorf("the ledger is %s", after.Encode())
			}
		})
	}
}

func TestAnOverlayKeepsWhatTheImageWasBuiltWith(t *testing.T) {
	edit := plan.Make(findingsOf(finder.Store{Entries: []kinds.Entry{marked()}}), ledger.Ledger{}, plan.Goal{KeepsEarlier: true}).Edits[0]
	if got := fatesIn(edit); got[0] != stays {
		t.Errorf("it %s", got[0])
	}
}

func TestWhatBecomesOfAStoreWithADistrustedCertificate(t *testing.T) {
	item := kinds.Sum{1}
	store := finder.Store{OnlyLoses: true, Entries: []kinds.Entry{unmarked(0), unmarked(1)}, Distrusted: map[kinds.Sum][]kinds.Sum{ourSum(): {item}}}
	p := plan.Make(findingsOf(store), ledger.Ledger{}, plan.Goal{})
	if got := p.Outcomes([]error{nil}); got.TakenOut[item] != 1 || got.Stores[0].InUse || len(p.Edits[0].Unwanted) != 2 {
		t.Errorf("once it is edited: %+v", got)
	}
	if got := p.Outcomes([]error{errors.New("full")}); got.TakenOut[item] != 0 || !got.Stores[0].InUse {
		t.Errorf("if it cannot be: %+v", got)
	}
}
