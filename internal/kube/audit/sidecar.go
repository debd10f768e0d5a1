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

// readSidecarLog reads text only from a sidecar of version 1, which logs no JSON.
func readSidecarLog(log string, isJSON bool) (last sidecarReport) {
	for line := range strings.Lines(log) {
		var report struct {
			Error            string
			TrustFingerprint trustbundle.BundleFingerprint
			Version          string
			Certificates     []CA
		}
		words := strings.Fields(line)
		switch {
		case json.Unmarshal([]byte(line), &report) == nil, isJSON:
		case len(words) > 1 && words[0] == "trust":
			report.TrustFingerprint, _ = trustbundle.ParseBundleFingerprint(words[1]) // If it is none, it stays unknown.
		case strings.HasPrefix(line, "the inputs are good again"):
			last.refusal = ""
		case strings.HasPrefix(line, "error: update refused"):
			_, report.Error, _ = strings.Cut(strings.TrimSpace(line), "stays: ")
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
