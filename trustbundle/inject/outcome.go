package inject

import (
	"github.com/trustbundle/installer/internal/wiring"
	"github.com/trustbundle/installer/trustbundle"
)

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

// A Skip is a container or a Pod that is not wired.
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
	SkipNotNamed       = SkipReason(wiring.SkipNotNamed)
	SkipExcluded       = SkipReason(wiring.SkipExcluded)
	SkipNoContainer    = SkipReason(wiring.SkipNoContainer) // none is left to wire
	SkipNotWired       = SkipReason(wiring.SkipNotWired)    // there is nothing to take out
	SkipOptedOut       = SkipReason(wiring.SkipOptedOut)
	SkipOtherProfile   = SkipReason(wiring.SkipOtherProfile) // with [Config.Profile]
	SkipWindows        = SkipReason(wiring.SkipWindows)
	SkipKata           = SkipReason(wiring.SkipKata)
	SkipNoImage        = SkipReason(wiring.SkipNoImage)        // its image is a placeholder, or it has no name
	SkipMirror         = SkipReason(wiring.SkipMirror)         // with [Config.Admission]
	SkipWiredElsewhere = SkipReason(wiring.SkipWiredElsewhere) // with [Config.Admission]
	SkipConflict       = SkipReason(wiring.SkipConflict)       // with [Config.Admission]
)

// The codes of a plan's warnings.
const (
	WarnWindows          = wiring.WarnWindows
	WarnKata             = wiring.WarnKata             // its runtime class cannot run the additive wiring
	WarnVariableKept     = wiring.WarnVariableKept     // the container's own, which will not see the CAs
	WarnMountLeftOut     = wiring.WarnMountLeftOut     // in admission, [Config.MountPath] is taken
	WarnBorrowedImage    = wiring.WarnBorrowedImage    // it may not hold the installer
	WarnWiringLost       = wiring.WarnWiringLost       // a container is no longer wired
	WarnInstallerAltered = wiring.WarnInstallerAltered // someone gave it more than it needs; it is replaced
	WarnJobNeverFails    = wiring.WarnJobNeverFails    // a failing sidecar is restarted for ever
	WarnQoSChanged       = wiring.WarnQoSChanged
	WarnOwnTrustKept     = wiring.WarnOwnTrustKept  // a container's own mount hides the system's bundle
	WarnNoImage          = wiring.WarnNoImage       // a container is left out until its image and name are set
	WarnProfileShared    = wiring.WarnProfileShared // admission has already given the Pod other CAs
	WarnConflict         = wiring.WarnConflict      // with [Config.Admission], in place of a [*ConflictError]
)
