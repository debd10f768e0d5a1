package ledger_test

import (
	"strings"
	"testing"

	"github.com/trustbundle/installer/internal/store/imagetrust/ledger"
)

func TestAStoredLedgerOpens(t *testing.T) {
	const empty = `{"cas":{},"stores":null}` + "\n"
	sum := strings.Repeat("ab", 32)
	ofRelease4 := `{"cas":{"` + sum + `":{"hadIn":["/a"],"unsure":true}},"stores":["/a","/b"]}` + "\n"
	ofToday := `{"cas":{"` + sum + `":{"imagesFiles":["/corp.pem"],"othersIn":["/b"]}},"stores":["/b"]}` + "\n"
	tests := []struct{ name, text, want string }{
		{name: "release 4's", text: ofRelease4, want: ofRelease4},
		{name: "today's", text: ofToday, want: ofToday},
		{name: "one that is cut off", text: ofRelease4[:40], want: empty},
		{name: "a name that is no SHA-256", text: `{"cas":{"abcd":{}}}`, want: empty},
		{name: "a record that is null", text: `{"cas":{"` + sum + `":null}}`, want: empty},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			if got := string(ledger.Decode([]byte(test.text)).Encode()); got != test.want {
				t.Errorf("got %s", got)
			}
		})
	}
}

func TestTheFirstRecordOfACACounts(t *testing.T) {
	first := ledger.Ledger{CAs: map[ledger.Sum]ledger.Record{{1}: {IsUnsure: true}}}
	second := ledger.Ledger{CAs: map[ledger.Sum]ledger.Record{{1}: {}, {2}: {}}, Stores: map[string]bool{"/a": true}}
	if merged := ledger.Merge(first, second); !merged.CAs[ledger.Sum{1}].IsUnsure || !merged.Has(ledger.Sum{2}) || !merged.Stores["/a"] {
		t.Errorf("got %s", merged.Encode())
	}
}
