package trustbundle

import "time"

// A Report says what [Install] did. Its JSON form is what the command's --json
// prints.
type Report struct {
	// Output is the file or directory, as it was given.
	Output string `json:"output"`
	// Changed is false if the output was already right and was left alone.
	Changed bool `json:"changed"`
	// Pinned is whether the private CAs were checked against a pin.
	Pinned bool `json:"pinned"`
	// TrustFingerprint is that of the private CAs as read: the value to pin.
	TrustFingerprint BundleFingerprint `json:"trustFingerprint"`
	// BundleFingerprint is that of everything installed.
	BundleFingerprint BundleFingerprint `json:"bundleFingerprint"`

	Counts       Counts    `json:"counts"`
	Certificates []Summary `json:"certificates"` // the private CAs installed
	Dropped      []Dropped `json:"dropped,omitempty"`
	Skipped      []Skipped `json:"skipped,omitempty"`
	Warnings     []Warning `json:"warnings"`

	// These are for [Options.AddTo] and [Options.SetsVariables].
	Variables []Variable `json:"variables,omitempty"`
	// ProgramFiles are the CAs that clients have been told of in their own ways, and that stay as they are.
	ProgramFiles []ProgramFile `json:"programFiles,omitempty"`

	// These are for [Options.AddTo].
	Stores []Store `json:"stores,omitempty"`
	// Copies are the paths that an overlay has, to be mounted over the image's.
	Copies []string `json:"copies,omitempty"`
	// Distrusted has each certificate that was to be distrusted, once no store is known to have any.
	Distrusted []Fingerprint `json:"distrusted,omitempty"`
	// TakenOut says from how many stores each of those was taken.
	TakenOut []TakenOut `json:"takenOut,omitempty"`

	// Bundle is everything installed.
	Bundle Bundle `json:"-"`
}

// A Store is one of the trust stores of an image.
type Store struct {
	Kind StoreKind `json:"kind"`
	// Path is as the image sees it.
	Path string `json:"path"`
	// Reached is whether it now has the private CAs or, after an undo, is rid of them.
	// If not, Reason says why.
	Reached bool   `json:"reached"`
	Reason  string `json:"reason,omitempty"`
	// InUse is whether it is the distribution's, or PATH, a variable or a client's configuration names it.
	InUse bool `json:"inUse,omitempty"`
}

// A ProgramFile is a file of CAs that a program has chosen for itself, and that gains no CA. The report
// of an overlay also has each other file of the container's own that may have a distrusted certificate.
type ProgramFile struct {
	Path string `json:"path"`
	// Client is git, pip, npm, conda, curl or java, or "" for one of those other files.
	Client string `json:"client,omitempty"`
	// NamedBy is a configuration file, a variable with a "$" before its name, "the command" or "a mount".
	// It is "" for a file that nothing names.
	NamedBy string `json:"namedBy,omitempty"`

	// The rest is for an overlay. LacksCAs is whether the client will miss one of the private CAs there.
	LacksCAs bool `json:"lacksCAs,omitempty"`
	// Distrusted has the distrusted certificates in the file, and Unseen is set if it could not be read.
	Distrusted []Fingerprint `json:"distrusted,omitempty"`
	Unseen     bool          `json:"unseen,omitempty"`
}

// TakenOut counts the stores that a distrusted certificate was taken from.
type TakenOut struct {
	Fingerprint Fingerprint `json:"fingerprint"`
	Stores      int         `json:"stores"`
}

// A StoreKind is the stable name of a kind of [Store]: bundle, hash-directory, anchors,
// java, certifi, chromium, firefox, nss, own for the one that is written for variables to
// name, or walk for those that a search which was cut off has not seen.
type StoreKind string

// A Variable is one that a program in an image needs beside the stores, or one that
// stands in the way.
type Variable struct {
	Name string `json:"name"`
	// Value is what to set it to, or "" to leave it alone. It may repeat the image's value.
	Value string `json:"-"`
	// ImageValue is Value for a program that has [Options.AddTo] as its root.
	ImageValue string `json:"-"`
	// NeededBy is the program in the image that has no other way to the CAs, or "".
	NeededBy string `json:"neededBy,omitempty"`
	// Replaces is whether the image has set it to a bundle that lacks the private CAs.
	Replaces bool `json:"replaces,omitempty"`
	// GaveWay says why its clients may not see the private CAs, or is "".
	GaveWay string `json:"gaveWay,omitempty"`
}

// Counts accounts for every certificate read:
// System + Trust - Duplicates - Dropped = Installed.
type Counts struct {
	System     int `json:"system"`
	Trust      int `json:"trust"`
	Duplicates int `json:"duplicates"`
	Dropped    int `json:"dropped"`
	Installed  int `json:"installed"`
}

// A Summary identifies a certificate in a [Report].
type Summary struct {
	Fingerprint Fingerprint `json:"fingerprint"`
	Subject     string      `json:"subject"`
	NotAfter    time.Time   `json:"notAfter"`
	Source      string      `json:"source"` // the file that it came from
}

func summarize(c Certificate) Summary {
	f := c.fields()
	return Summary{Fingerprint: c.fingerprint, Subject: f.Subject.String(), NotAfter: f.NotAfter, Source: c.origin.path}
}

// Dropped is a certificate that was read and left out.
type Dropped struct {
	Summary
	Reason DropReason `json:"reason"`
}

// A DropReason is the stable name of a reason to leave a certificate out.
type DropReason string

// The reasons to leave a certificate out.
const (
	DropNotForServers DropReason = "not-for-servers" // its own trust settings
	DropExpired       DropReason = "expired"         // [Options.DropExpired]
	DropDistrusted    DropReason = "distrusted"      // [Options.Distrust]

	// [Options.ForClients].
	DropRefusedByGnuTLS DropReason = "refused-by-gnutls"
	DropRefusedByJava   DropReason = "refused-by-java"
	DropRefusedByRustls DropReason = "refused-by-rustls"
)

// Skipped is something passed over that is no cause for a warning: a directory
// entry, a commented-out certificate, or a system root that Java cannot parse.
type Skipped struct {
	Source string `json:"source"`
	Reason string `json:"reason"`
}
