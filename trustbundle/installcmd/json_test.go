package installcmd

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/trustbundle/installer/trustbundle"
)

func TestTheReportIsWhatEncodingJSONGives(t *testing.T) {
	for _, report := range []trustbundle.Report{
		{Certificates: []trustbundle.Summary{}, Warnings: []trustbundle.Warning{}},
		{
			Output: "out", Changed: true, TrustFingerprint: trustbundle.BundleFingerprint{1}, Certificates: make([]trustbundle.Summary, 2),
			Dropped: make([]trustbundle.Dropped, 1), Skipped: make([]trustbundle.Skipped, 1), Warnings: make([]trustbundle.Warning, 2),
			Stores: make([]trustbundle.Store, 2), Variables: make([]trustbundle.Variable, 1),
		},
	} {
		var got strings.Builder
		writeReport(&got, report, "")
		if want, err := json.Marshal(report); err != nil || got.String() != string(want)+"\n" {
			t.Errorf("got %swant %s", &got, want)
		}
	}
}
