package audit

import (
	"cmp"
	"encoding/json"
	"strings"

	"github.com/trustbundle/installer/trustbundle"
)

// A sidecarReport is a sidecar's last install, and any update that it has refused since.
type sidecarReport struct {
	pin              trustbundle.BundleFingerprint
	cas              []CA
	refusal, version string
}

// readSidecarLog reads the lines of JSON in a log, and passes over those in words.
func readSidecarLog(log string) (last sidecarReport) {
	for line := range strings.Lines(log) {
		var report struct {
			Error            string
			TrustFingerprint trustbundle.BundleFingerprint
			Version          string
			Certificates     []CA
		}
		if json.Unmarshal([]byte(line), &report) != nil {
			continue
		}
		last.refusal = cmp.Or(report.Error, last.refusal)
		if report.TrustFingerprint != noPin {
			last = sidecarReport{pin: report.TrustFingerprint, cas: report.Certificates, version: report.Version}
		}
	}
	return last
}

// addSidecarReport adds to the facts of a Pod what its sidecar has logged.
func (inv *Inventory) addSidecarReport(f *facts, report sidecarReport) {
	if report.pin != noPin {
		f.installed = installation{pin: report.pin}
		f.versions = []string{cmp.Or(report.version, unknownVersion)}
	}
	if report.cas != nil && inv.cas[report.pin] == nil {
		inv.cas[report.pin] = report.cas
	}
	if report.refusal != "" {
		f.failure = cmp.Or(f.failure, "its sidecar is refusing an update: "+report.refusal)
	}
}
