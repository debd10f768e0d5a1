package inject

import "github.com/trustbundle/installer/trustbundle"

// A Plan is what a Pod needs.
type Plan struct {
	// State is how the Pod was found.
	State State
	// Patch makes it current. It is empty unless the Pod is unwired or outdated.
	Patch Patch
	// Served names the containers that trust the CAs once it is applied.
	Served []string
	// Skipped says why other containers do not, or why the whole Pod is skipped.
	Skipped  []Skip
	Warnings []trustbundle.Warning
}

// A State is how a Pod stands to a [Config].
type State string

// The states.
const (
	StateUnwired  State = "unwired"  // it has no wiring, and is to get it
	StateOutdated State = "outdated" // its wiring is to be changed or taken out
	StateCurrent  State = "current"  // its wiring is right
	StateSkipped  State = "skipped"  // it is left alone
)

// A Skip is a container or a Pod that is not served.
type Skip struct {
	// Container is "" for the Pod as a whole.
	Container string
	Reason    SkipReason
	Message   string
}

// A SkipReason is the stable name of a reason for a [Skip].
type SkipReason string

// The reasons to skip a container or a Pod.
const (
	SkipNotNamed       SkipReason = "not-named"
	SkipExcluded       SkipReason = "excluded"
	SkipNoContainer    SkipReason = "no-container" // none is left to serve
	SkipNotWired       SkipReason = "not-wired"    // there is nothing to take out
	SkipOptedOut       SkipReason = "opted-out"
	SkipWindows        SkipReason = "windows"
	SkipMirror         SkipReason = "mirror-pod"      // with [Config.Admission]
	SkipWiredElsewhere SkipReason = "wired-elsewhere" // with [Config.Admission]
	SkipConflict       SkipReason = "conflict"        // with [Config.Admission]
)

// The codes of a plan's warnings.
const (
	WarnWindows          trustbundle.WarningCode = "windows-pod"
	WarnVariableKept     trustbundle.WarningCode = "variable-kept"     // the container's own, which will not see the CAs
	WarnMountLeftOut     trustbundle.WarningCode = "mount-left-out"    // a distribution's path is taken
	WarnBorrowedImage    trustbundle.WarningCode = "borrowed-image"    // it may not hold the installer
	WarnWiringLost       trustbundle.WarningCode = "wiring-lost"       // a container is no longer served
	WarnInstallerAltered trustbundle.WarningCode = "installer-altered" // someone gave it more than it needs; it is replaced
	WarnJobNeverFails    trustbundle.WarningCode = "job-never-fails"   // a failing sidecar is restarted for ever
	WarnQoSChanged       trustbundle.WarningCode = "qos-changed"
	WarnConflict         trustbundle.WarningCode = "conflict" // with [Config.Admission], in place of a [*ConflictError]
)
