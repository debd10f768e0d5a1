package wiring

import (
	"fmt"
	"slices"

	"github.com/trustbundle/installer/internal/message/printable"
	"github.com/trustbundle/installer/internal/wiring/pod"
	"github.com/trustbundle/installer/trustbundle"
)

// Notes are what there is to say about a Pod, beside its wiring.
type Notes struct {
	// Skips are the containers that are not wired.
	Skips    []Skip
	Warnings []trustbundle.Warning
}

func (n *Notes) skip(container string, reason SkipReason, message string) {
	n.Skips = append(n.Skips, Skip{Container: container, Reason: reason, Message: message})
}

func (n *Notes) warn(code trustbundle.WarningCode, message string) {
	if w := (trustbundle.Warning{Code: code, Message: printable.String(message)}); !slices.Contains(n.Warnings, w) {
		n.Warnings = append(n.Warnings, w)
	}
}

// WarnVariableKept notes a container's own variable, which stays.
func (n *Notes) WarnVariableKept(c pod.Container, own pod.EnvVar) {
	n.warn(WarnVariableKept,
		fmt.Sprintf("container %q: its own %s is kept, so a client that reads it will not see the private CAs", c.Name, own.Name))
}

// A Skip says why a container is not wired, or with no Container, why a Pod is left alone.
type Skip struct {
	Container string
	Reason    SkipReason
	Message   string
}

// A SkipReason is the stable name of a reason for a [Skip].
type SkipReason string

// The reasons to skip a container or a Pod. Package inject publishes and explains them.
const (
	SkipNotNamed       SkipReason = "not-named"
	SkipExcluded       SkipReason = "excluded"
	SkipNoContainer    SkipReason = "no-container"
	SkipNotWired       SkipReason = "not-wired"
	SkipOptedOut       SkipReason = "opted-out"
	SkipOtherProfile   SkipReason = "other-profile"
	SkipWindows        SkipReason = "windows"
	SkipKata           SkipReason = "kata"
	SkipMirror         SkipReason = "mirror-pod"
	SkipWiredElsewhere SkipReason = "wired-elsewhere"
	SkipConflict       SkipReason = "conflict"
	SkipNoImage        SkipReason = "no-image"
)

// The codes of warnings. Package inject publishes and explains them.
const (
	WarnWindows          trustbundle.WarningCode = "windows-pod"
	WarnKata             trustbundle.WarningCode = "kata-pod"
	WarnVariableKept     trustbundle.WarningCode = "variable-kept"
	WarnMountLeftOut     trustbundle.WarningCode = "mount-left-out"
	WarnBorrowedImage    trustbundle.WarningCode = "borrowed-image"
	WarnWiringLost       trustbundle.WarningCode = "wiring-lost"
	WarnInstallerAltered trustbundle.WarningCode = "installer-altered"
	WarnJobNeverFails    trustbundle.WarningCode = "job-never-fails"
	WarnQoSChanged       trustbundle.WarningCode = "qos-changed"
	WarnOwnTrustKept     trustbundle.WarningCode = "own-trust-kept"
	WarnNoImage          trustbundle.WarningCode = "no-image"
	WarnProfileShared    trustbundle.WarningCode = "profile-shared"
	WarnConflict         trustbundle.WarningCode = "conflict"
)

// A Conflict is something in a Pod that stands in the wiring's way.
type Conflict struct {
	Kind ConflictKind
	// Container is the one that it is in, or "" if it is in the Pod as a whole.
	Container   string
	Reason, Fix string
}

func (c *Conflict) Error() string {
	if c.Container == "" {
		return c.Reason
	}
	return fmt.Sprintf("container %q: %s", c.Container, c.Reason)
}

// A ConflictKind is the stable name of a kind of [Conflict].
type ConflictKind string

// The kinds of conflict. Package inject publishes and explains them.
const (
	ConflictName        ConflictKind = "name"
	ConflictMountPath   ConflictKind = "mount-path"
	ConflictOwnDir      ConflictKind = "own-directory"
	ConflictVariable    ConflictKind = "variable"
	ConflictVolumeInUse ConflictKind = "volume-in-use"
	ConflictRootUser    ConflictKind = "root-user"
	ConflictBudget      ConflictKind = "budget"
	ConflictAnnotation  ConflictKind = "annotation"
)
