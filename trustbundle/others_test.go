package trustbundle_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/trustbundle/installer/internal/test/testca"
	"github.com/trustbundle/installer/trustbundle"
)

func TestTheCAsOfOthersHaveAPinOfTheirOwn(t *testing.T) {
	own, first, second := testca.Root("Own").PEM(), testca.Root("First").PEM(), testca.Root("Second").PEM()
	pinOf := func(pem string) []trustbundle.BundleFingerprint {
		bundle, err := trustbundle.Parse([]byte(pem))
		if err != nil {
			t.Fatal(err)
		}
		return []trustbundle.BundleFingerprint{bundle.Fingerprint()}
	}
	tests := []struct {
		name, secondFile string
		pins, otherPins  []trustbundle.BundleFingerprint
		wantError        string
		wantPinned       bool
	}{
		{name: "both pins hold", secondFile: second, pins: pinOf(own), otherPins: pinOf(first + second), wantPinned: true},
		{name: "one of them repeats our CA", secondFile: own + second, pins: pinOf(own), otherPins: pinOf(own + first + second), wantPinned: true},
		{name: "the others have no pin", secondFile: second, pins: pinOf(own)},
		{name: "ours have no pin", secondFile: second, otherPins: pinOf(first + second)},
		{name: "our pin is that of all", secondFile: second, pins: pinOf(own + first + second), wantError: "mismatch"},
		{name: "one of them has changed", secondFile: own, otherPins: pinOf(first + second), wantError: "second.pem has " + pinOf(own)[0].String()},
		{name: "one of them is empty", wantError: "second.pem: no certificate"},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			dir := t.TempDir()
			write := func(name, content string) string {
				if err := os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600); err != nil {
					t.Fatal(err)
				}
				return filepath.Join(dir, name)
			}
			report, err := trustbundle.Install(t.Context(), trustbundle.Options{
				TrustBundles: []string{write("own.pem", own)}, Pins: test.pins, OutputBundle: filepath.Join(dir, "out"),
				OtherTrustBundles: []string{write("first.pem", first), write("second.pem", test.secondFile)}, OtherPins: test.otherPins,
			})
			switch {
			case test.wantError != "":
				if err == nil || !strings.Contains(err.Error(), test.wantError) {
					t.Errorf("the error is %v", err)
				}
			case err != nil:
				t.Fatal(err)
			case report.Pinned != test.wantPinned || report.TrustFingerprint != pinOf(own + first + second)[0]:
				t.Errorf("the report is %+v", report)
			}
		})
	}
}
