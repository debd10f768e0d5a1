// Package receipt is the one line that the installer leaves as its container's
// termination message, and that the audit reads from the Pod's status.
package receipt

import (
	"encoding/json"
	"slices"
	"strings"
	"time"

	"github.com/trustbundle/installer/internal/message/printable"
	"github.com/trustbundle/installer/internal/message/version"
	"github.com/trustbundle/installer/trustbundle"
)

// A Receipt says what was installed. Its JSON form is stored in Pods, so fields
// are only ever added. The kubelet cuts a long one short, so what matters most
// comes first.
type Receipt struct {
	TrustFingerprint  trustbundle.BundleFingerprint `json:"trustFingerprint"`
	BundleFingerprint trustbundle.BundleFingerprint `json:"bundleFingerprint"`
	Installed         int                           `json:"installed"`
	// EarliestExpiry is that of the private CAs.
	EarliestExpiry time.Time `json:"earliestExpiry"`
	// Version is the installer's.
	Version string `json:"version,omitempty"`

	// The rest is for an install into an image. GaveWay names the variables whose
	// clients may not see the CAs, and Variables those that lead to them.
	GaveWay []string `json:"gaveWay,omitempty"`
	// Stores has those that were not reached first.
	Stores    []trustbundle.Store `json:"stores,omitempty"`
	Variables []string            `json:"variables,omitempty"`
	// MoreStores counts those for which there was no room.
	MoreStores int `json:"moreStores,omitempty"`
}

// Of returns the receipt for an install.
func Of(report trustbundle.Report) Receipt {
	r := Receipt{
		TrustFingerprint:  report.TrustFingerprint,
		BundleFingerprint: report.BundleFingerprint,
		Installed:         report.Counts.Installed,
		Version:           version.String(),
	}
	for i, c := range report.Certificates {
		if i == 0 || c.NotAfter.Before(r.EarliestExpiry) {
			r.EarliestExpiry = c.NotAfter
		}
	}
	for _, isReached := range []bool{false, true} {
		for _, s := range report.Stores {
			if s.Reached == isReached {
				r.Stores = append(r.Stores, s)
			}
		}
	}
	for _, v := range report.Variables {
		if v.GaveWay != "" {
			r.GaveWay = append(r.GaveWay, v.Name)
		} else {
			r.Variables = append(r.Variables, v.Name)
		}
	}
	return r
}

// Line returns its JSON, with as many stores as a termination message has room for.
func (r Receipt) Line() []byte {
	const room = 4096
	for {
		line := slices.Concat(printable.JSONValue(r), []byte("\n"))
		if len(line) <= room || len(r.Stores) == 0 {
			return line
		}
		r.Stores = r.Stores[:len(r.Stores)-1]
		r.MoreStores++
	}
}

// Parse reads a termination message. Of one that the kubelet has cut short, it returns
// the fields and the stores that are whole.
func Parse(message string) (r Receipt, ok bool) {
	for end := len(message); end > 0; end = strings.LastIndexByte(message[:end], ',') {
		for _, closing := range []string{"", "}", "]}"} {
			if text := []byte(message[:end] + closing); json.Valid(text) {
				err := json.Unmarshal(text, &r)
				return r, err == nil && r.TrustFingerprint != trustbundle.BundleFingerprint{}
			}
		}
	}
	return Receipt{}, false
}
