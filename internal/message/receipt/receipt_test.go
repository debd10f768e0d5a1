package receipt_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/trustbundle/installer/internal/message/receipt"
	"github.com/trustbundle/installer/trustbundle"
)

func TestTheVerdictOnSomeStores(t *testing.T) {
	reached, unused, missed := trustbundle.Store{Reached: true, InUse: true}, trustbundle.Store{}, trustbundle.Store{InUse: true}
	tests := []struct {
		name   string
		stores []trustbundle.Store
		want   receipt.Verdict
	}{
		{name: "no image"},
		{name: "all were reached", stores: []trustbundle.Store{reached}, want: receipt.Complete},
		{name: "one that is not in use was not", stores: []trustbundle.Store{reached, unused}, want: receipt.InUse},
		{name: "one in use was not", stores: []trustbundle.Store{reached, unused, missed}, want: receipt.Partial},
	}
	for _, test := range tests {
		if got := receipt.VerdictOn(test.stores); got != test.want {
			t.Errorf("%s: got %q", test.name, got)
		}
	}
}

func reportWithManyStores() trustbundle.Report {
	report := trustbundle.Report{
		TrustFingerprint: trustbundle.BundleFingerprint{1},
		Variables:        []trustbundle.Variable{{Name: "SSL_CERT_FILE"}, {Name: "PIP_CERT", GaveWay: "it names no bundle"}},
	}
	for i := range 100 {
		report.Stores = append(report.Stores, trustbundle.Store{Path: fmt.Sprint("/store/", i), Reached: i%2 == 0, InUse: i == 99})
	}
	return report
}

func TestAReceiptFitsItsRoomAndKeepsWhatMatters(t *testing.T) {
	tests := []struct {
		name                string
		isStep              bool
		wantRoom, wantCount int
	}{
		{name: "a step lists only what went wrong", isStep: true, wantRoom: 768, wantCount: 50},
		{name: "any other install lists all", wantRoom: 4096, wantCount: 100},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			line := receipt.Of(reportWithManyStores(), test.isStep).Line()
			r, ok := receipt.Parse(string(line))
			if !ok || r.IsCutOff || len(line) > test.wantRoom || len(r.Stores)+r.MoreStores != test.wantCount {
				t.Fatalf("it has %d bytes: %s", len(line), line)
			}
			if r.Verdict != receipt.Partial || !r.Stores[0].InUse || !slices.Equal(r.KeptFromCAs, []string{"PIP_CERT"}) {
				t.Errorf("got %s", line)
			}
		})
	}
}

func TestWhatIsReadOfAMessage(t *testing.T) {
	whole := string(receipt.Of(reportWithManyStores(), true).Line())
	tests := []struct {
		name, message      string
		wantOK, wantCutOff bool
	}{
		{name: "a whole receipt", message: whole, wantOK: true},
		{name: "one that is cut off among its stores", message: whole[:len(whole)-40], wantOK: true, wantCutOff: true},
		{name: "one that is cut off after its verdict", message: whole[:30], wantOK: true, wantCutOff: true},
		{name: "an error in JSON", message: `{"error":"bad"}`},
		{name: "words", message: "error: bad, very bad"},
	}
	for _, test := range tests {
		if r, ok := receipt.Parse(test.message); ok != test.wantOK || r.IsCutOff != test.wantCutOff {
			t.Errorf("%s: got %+v, %v", test.name, r, ok)
		}
	}
}
