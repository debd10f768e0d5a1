package audit

import (
	"cmp"
	"encoding/json"
	"io"
	"strings"

	"github.com/trustbundle/installer/trustbundle"
)

// readLog takes a sidecar's last report, and any refusal since. The first wiring
// has it log text, and the newer one JSON.
func (inv *Inventory) readLog(f *facts, log io.Reader) error {
	text, err := io.ReadAll(log)
	if err != nil {
		return err
	}
	refusal := ""
	for line := range strings.Lines(string(text)) {
		var report struct {
			Error            string
			TrustFingerprint trustbundle.BundleFingerprint
			Certificates     []CA
		}
		words := strings.Fields(line)
		switch {
		case json.Unmarshal([]byte(line), &report) == nil:
		case len(words) > 1 && words[0] == "trust":
			report.TrustFingerprint, _ = trustbundle.ParseBundleFingerprint(words[1]) // it stays unknown
		case strings.HasPrefix(line, "the inputs are good again"):
			refusal = ""
		case strings.HasPrefix(line, "error: update refused"):
			_, report.Error, _ = strings.Cut(strings.TrimSpace(line), "stays: ")
		}
		refusal = cmp.Or(report.Error, refusal)
		if report.TrustFingerprint != noPin {
			f.installed, refusal = installation{pin: report.TrustFingerprint}, ""
		}
		if len(report.Certificates) > 0 {
			inv.locked(func() {
				if inv.bundles[report.TrustFingerprint] == nil {
					inv.bundles[report.TrustFingerprint] = report.Certificates
				}
			})
		}
	}
	if refusal != "" {
		f.failure = cmp.Or(f.failure, "its sidecar is refusing an update: "+refusal)
	}
	return nil
}
