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
	// Verdict is for an install into an image.
	Verdict           Verdict                       `json:"verdict,omitempty"`
	TrustFingerprint  trustbundle.BundleFingerprint `json:"trustFingerprint"`
	BundleFingerprint trustbundle.BundleFingerprint `json:"bundleFingerprint"`
	Installed         int                           `json:"installed"`
	// EarliestExpiry is that of the private CAs.
	EarliestExpiry time.Time `json:"earliestExpiry"`
	// Version is the installer's.
	Version string `json:"version,omitempty"`

	// The rest is for an install into an image too. KeptFromCAs names the variables whose
	// clients may not see the CAs, and Variables the ones that name the CAs.
	KeptFromCAs []string `json:"gaveWay,omitempty"`
	// TakenOut counts the stores that lost each distrusted certificate, by its [Key]. It has only those that
	// were seen somewhere. It is nil if nothing was distrusted, and in the receipts of release 4.
	TakenOut map[string]int `json:"takenOut,omitzero"`
	// Files are those of the container's own that lack the CAs, or may have a distrusted certificate.
	Files []File `json:"files,omitempty"`
	// Stores has those that were not reached first, and of those, the ones in use.
	Stores    []trustbundle.Store `json:"stores,omitempty"`
	Variables []string            `json:"variables,omitempty"`
	// MoreStores and MoreFiles count those for which there was no room.
	MoreStores int `json:"moreStores,omitempty"`
	MoreFiles  int `json:"moreFiles,omitempty"`

	// IsCutOff is set for one that [Parse] has found only the start of.
	IsCutOff bool `json:"-"`
}

// A Verdict says in a word whether an image's stores have the CAs.
type Verdict string

// The verdicts. Each of the first two also says that no store keeps a distrusted certificate.
const (
	Complete Verdict = "complete" // every store has them
	InUse    Verdict = "in-use"   // every store in use has them
	Partial  Verdict = "partial"  // a store in use lacks them
)

// VerdictOn returns the one for an image's stores, or "" if there are none.
func VerdictOn(stores []trustbundle.Store) Verdict {
	switch {
	case len(stores) == 0:
		return ""
	case slices.ContainsFunc(stores, func(s trustbundle.Store) bool { return !s.Reached && s.InUse }):
		return Partial
	case slices.ContainsFunc(stores, func(s trustbundle.Store) bool { return !s.Reached }):
		return InUse
	}
	return Complete
}

// Of returns the receipt for an install. That of a Pod's step lists only what went wrong,
// since all the containers of a Pod share 12 KiB for their messages.
func Of(report trustbundle.Report, isStep bool) Receipt {
	r := Receipt{
		Verdict:           VerdictOn(report.Stores),
		TrustFingerprint:  report.TrustFingerprint,
		BundleFingerprint: report.BundleFingerprint,
		Installed:         report.Counts.Installed,
		Version:           version.String(),
		Stores:            mostPressingFirst(report.Stores),
		TakenOut:          takenOutIn(report),
	}
	for i, c := range report.Certificates {
		if i == 0 || c.NotAfter.Before(r.EarliestExpiry) {
			r.EarliestExpiry = c.NotAfter
		}
	}
	for _, v := range report.Variables {
		if v.GaveWay != "" {
			r.KeptFromCAs = append(r.KeptFromCAs, v.Name)
		} else if !isStep {
			r.Variables = append(r.Variables, v.Name)
		}
	}

	room := 4096 // This is the most that a termination message has.
	if isStep {
		room = 768
		r.Stores = slices.DeleteFunc(r.Stores, func(s trustbundle.Store) bool { return s.Reached })
	}
	var needed int
	r.Files, needed = filesIn(report)
	for len(r.Line()) > room && len(r.Files) > needed {
		r.Files = r.Files[:len(r.Files)-1]
		r.MoreFiles++
	}
	for len(r.Line()) > room && len(r.Stores) > 0 {
		r.Stores = r.Stores[:len(r.Stores)-1]
		r.MoreStores++
	}
	return r
}

// Line returns its JSON.
func (r Receipt) Line() []byte { return append(printable.JSONValue(r), '\n') }

// Parse reads a termination message. Of one that the kubelet has cut short, it returns
// the fields and the stores that are whole.
func Parse(message string) (r Receipt, ok bool) {
	if json.Unmarshal([]byte(message), &r) == nil {
		return r, r.TrustFingerprint != trustbundle.BundleFingerprint{}
	}
	for end := len(message); end > 0; end = strings.LastIndexByte(message[:end], ',') {
		for _, closing := range []string{"}", "]}"} {
			r = Receipt{IsCutOff: true}
			if json.Unmarshal([]byte(message[:end]+closing), &r) == nil {
				return r, r.Verdict != "" || r.TrustFingerprint != trustbundle.BundleFingerprint{}
			}
		}
	}
	return Receipt{}, false
}

// mostPressingFirst puts the unreached stores in use first, and the reached ones last.
func mostPressingFirst(stores []trustbundle.Store) []trustbundle.Store {
	var missed, unused, reached []trustbundle.Store
	for _, store := range stores {
		switch {
		case store.Reached:
			reached = append(reached, store)
		case store.InUse:
			missed = append(missed, store)
		default:
			unused = append(unused, store)
		}
	}
	return append(append(missed, unused...), reached...)
}
