// Package receipt is the one line that the installer leaves as its container's
// termination message, and that the audit reads from the Pod's status.
package receipt

import (
	"time"

	"github.com/trustbundle/installer/trustbundle"
)

// A Receipt says what was installed. Its JSON form is stored in Pods, so fields
// are only ever added.
type Receipt struct {
	TrustFingerprint  trustbundle.BundleFingerprint `json:"trustFingerprint"`
	BundleFingerprint trustbundle.BundleFingerprint `json:"bundleFingerprint"`
	Installed         int                           `json:"installed"`
	// EarliestExpiry is that of the private CAs.
	EarliestExpiry time.Time `json:"earliestExpiry"`
}

// Of returns the receipt for an install.
func Of(report trustbundle.Report) Receipt {
	r := Receipt{TrustFingerprint: report.TrustFingerprint, BundleFingerprint: report.BundleFingerprint, Installed: report.Counts.Installed}
	for i, c := range report.Certificates {
		if i == 0 || c.NotAfter.Before(r.EarliestExpiry) {
			r.EarliestExpiry = c.NotAfter
		}
	}
	return r
}
