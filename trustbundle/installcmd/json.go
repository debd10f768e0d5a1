package installcmd

import (
	"io"

	"github.com/trustbundle/installer/internal/message/printable"
	"github.com/trustbundle/installer/trustbundle"
)

// writeReport writes the JSON of r, with its lists item by item. encoding/json
// would hold all of the text at once, which can be many times the input. version is the
// installer's, or "" to leave that out.
func writeReport(w io.Writer, r trustbundle.Report, version string) {
	writeValue(w, `{"output":`, r.Output)
	writeValue(w, `,"changed":`, r.Changed)
	writeValue(w, `,"pinned":`, r.Pinned)
	writeValue(w, `,"trustFingerprint":`, r.TrustFingerprint)
	writeValue(w, `,"bundleFingerprint":`, r.BundleFingerprint)
	writeValue(w, `,"counts":`, r.Counts)
	writeList(w, "certificates", r.Certificates)
	if len(r.Dropped) > 0 {
		writeList(w, "dropped", r.Dropped)
	}
	if len(r.Skipped) > 0 {
		writeList(w, "skipped", r.Skipped)
	}
	writeList(w, "warnings", r.Warnings)
	if len(r.Stores) > 0 {
		writeList(w, "stores", r.Stores)
	}
	if len(r.Variables) > 0 {
		writeList(w, "variables", r.Variables)
	}
	if version != "" {
		writeValue(w, `,"version":`, version)
	}
	_, _ = io.WriteString(w, "}\n")
}

// writeValue ignores errors, which w keeps.
func writeValue[T any](w io.Writer, before string, value T) {
	_, _ = io.WriteString(w, before)
	_, _ = w.Write(printable.JSONValue(value))
}

func writeList[T any](w io.Writer, name string, items []T) {
	_, _ = io.WriteString(w, `,"`+name+`":[`)
	separator := ""
	for _, item := range items {
		writeValue(w, separator, item)
		separator = ","
	}
	_, _ = io.WriteString(w, "]")
}
