package receipt

// This file has what a receipt says of a retirement, and of the files that are a container's own.

import (
	"encoding/hex"
	"slices"

	"github.com/trustbundle/installer/trustbundle"
)

// A File is a [trustbundle.ProgramFile] that has a fault.
type File struct {
	Path    string `json:"path"`
	NamedBy string `json:"namedBy,omitempty"`
	Fault   Fault  `json:"fault"`
}

// A Fault is what is wrong with a [File].
type Fault string

// The faults.
const (
	LacksCAs   Fault = "lacks"      // a client has chosen it, and it lacks one of the CAs
	Distrusted Fault = "distrusted" // it is in use, and has a distrusted certificate
	Unseen     Fault = "unseen"     // it is in use, and may have one
	Unnamed    Fault = "unnamed"    // it has one, but nothing names it
)

func faultOf(file trustbundle.ProgramFile) Fault {
	switch {
	case len(file.Distrusted) > 0 && file.NamedBy == "":
		return Unnamed
	case file.LacksCAs:
		return LacksCAs
	case len(file.Distrusted) > 0:
		return Distrusted
	case file.Unseen:
		return Unseen
	}
	return ""
}

// filesIn returns those with a fault. The first few are needed, since they are one of each fault.
func filesIn(report trustbundle.Report) (files []File, needed int) {
	var others []File
	for _, f := range report.ProgramFiles {
		file := File{Path: f.Path, NamedBy: f.NamedBy, Fault: faultOf(f)}
		switch {
		case file.Fault == "":
		case slices.ContainsFunc(files, func(first File) bool { return first.Fault == file.Fault }):
			others = append(others, file)
		default:
			files = append(files, file)
		}
	}
	return append(files, others...), len(files)
}

// Key returns enough of a fingerprint to tell it from the others that a step was given.
func Key(fingerprint trustbundle.Fingerprint) string { return hex.EncodeToString(fingerprint[:6]) }

func takenOutIn(report trustbundle.Report) map[string]int {
	if len(report.TakenOut) == 0 {
		return nil
	}
	counts := map[string]int{}
	for _, taken := range report.TakenOut {
		isDropped := slices.ContainsFunc(report.Dropped, func(d trustbundle.Dropped) bool { return d.Fingerprint == taken.Fingerprint })
		isInAFile := slices.ContainsFunc(report.ProgramFiles, func(f trustbundle.ProgramFile) bool {
			return slices.Contains(f.Distrusted, taken.Fingerprint)
		})
		if taken.Stores > 0 || isDropped || isInAFile {
			counts[Key(taken.Fingerprint)] = taken.Stores
		}
	}
	return counts
}
