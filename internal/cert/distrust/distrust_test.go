package distrust_test

import (
	"crypto/sha256"
	"testing"

	"github.com/trustbundle/installer/internal/cert/distrust"
	"github.com/trustbundle/installer/internal/test/testca"
)

func TestWhatAnItemStandsFor(t *testing.T) {
	key := testca.NewKey()
	given := testca.RootWithKey("Old", key)
	identity := distrust.Identity{Sum: sha256.Sum256(given.DER), SubjectAndKey: distrust.SubjectAndKeyOf(given.DER)}
	bySum, byFile := distrust.NewList([]distrust.Sum{identity.Sum}, nil), distrust.NewList(nil, []distrust.Identity{identity})
	tests := []struct {
		name                  string
		der                   []byte
		wantBySum, wantByFile bool
	}{
		{name: "the certificate itself", der: given.DER, wantBySum: true, wantByFile: true},
		{name: "one that was issued again", der: testca.RootWithKey("Old", key).DER, wantByFile: true},
		{name: "its subject in capitals", der: testca.RootWithKey("OLD", key).DER, wantByFile: true},
		{name: "another key", der: testca.Root("Old").DER},
		{name: "another subject", der: testca.RootWithKey("Other", key).DER},
		{name: "no certificate", der: []byte("text")},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			sum := sha256.Sum256(test.der)
			if bySum.Has(sum, test.der) != test.wantBySum || byFile.Has(sum, test.der) != test.wantByFile {
				t.Errorf("by its sum: %v, and by its file: %v", bySum.Has(sum, test.der), byFile.Has(sum, test.der))
			}
		})
	}
}
