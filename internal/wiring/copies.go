package wiring

// "kubectl debug --copy-to" drops a Pod's annotations, and with them our record. It can also drop the
// init containers. Such a copy still mounts the slots, and cannot start with no step to fill them.

import (
	"slices"
	"strings"
)

// HasLostItsRecord reports whether the Pod has what only a wiring adds, and no record of it.
// NVCF's agent keeps no record, so its Pod is such a one only without the installer.
func (f Found) HasLostItsRecord() bool {
	_, hasMergedVolume := f.Pod.Spec.Volume(MergedVolume)
	_, hasTrustVolume := f.Pod.Spec.Volume(TrustVolume)
	return !f.isMarked() && (f.hasAdditiveVolumes() || hasMergedVolume && hasTrustVolume && !f.HasInstaller())
}

func (f Found) hasAdditiveVolumes() bool {
	names := additiveNamesIn(f.Pod).Volumes
	return slices.Contains(names, ProgramVolume) && slices.ContainsFunc(names, func(name string) bool { return strings.HasPrefix(name, StepPrefix) })
}

// Adopting returns the Pod as the request takes it. Admission takes what is left in a copy that has
// no steps for its own, and so wires that copy afresh.
func (r Request) Adopting(f Found) Found {
	if r.Admission && !f.isMarked() && !f.HasInstaller() && f.hasAdditiveVolumes() {
		f.Record, _ = V4{}.Read(V4{}.RecordPrefix(r)+"}", f.Pod)
	}
	return f
}
