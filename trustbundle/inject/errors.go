package inject

import (
	"encoding/json"
	"errors"
	"fmt"
)

var (
	// ErrNoImage reports that no image was given and that the Pod has no init
	// container "init" with an image to borrow. It is terminal: a retry cannot help.
	ErrNoImage = errors.New(`no image for the installer: none was given, and the Pod has no init container "init" with an image`)

	// ErrNeedsImage is the cause of a [*SettingError] about a setting that a
	// borrowed image may not support.
	ErrNeedsImage = errors.New("needs an image")

	// ErrNoTrustSource reports a [Config] with nothing to trust. It is never taken
	// as a wish to remove the wiring, which needs [ModeSystem].
	ErrNoTrustSource = errors.New("no trust source: there is neither a bundle nor a secretKeyRef.name")
)

// A SettingError reports a setting that is refused.
type SettingError struct {
	// Setting is its key in NVCF's values, such as installedBundleMountPath, or
	// for one that has no key there, its field in [Config].
	Setting string
	Err     error

	fix string
}

func (e *SettingError) Error() string { return e.Setting + ": " + e.Err.Error() }
func (e *SettingError) Unwrap() error { return e.Err }

// Hint says how to mend the setting.
func (e *SettingError) Hint() string { return e.fix }

func settingError(setting, reason, fix string) error {
	return &SettingError{Setting: setting, Err: errors.New(reason), fix: fix}
}

// A ConflictError reports something in a Pod that stands in the wiring's way.
type ConflictError struct {
	Kind ConflictKind
	// Container is the one that it is in, or "" if it is in the Pod as a whole.
	Container string

	reason, fix string
}

// A ConflictKind is the stable name of a kind of [ConflictError].
type ConflictKind string

// The kinds of conflict.
const (
	ConflictName        ConflictKind = "name"          // a container or volume has one of our names
	ConflictMountPath   ConflictKind = "mount-path"    // a mount is at, above or below ours
	ConflictVariable    ConflictKind = "variable"      // STARGATE_TLS_CERT_PATH points elsewhere
	ConflictVolumeInUse ConflictKind = "volume-in-use" // a volume that must go is mounted by the user
	ConflictRootUser    ConflictKind = "root-user"     // the installer would inherit UID 0
	ConflictBudget      ConflictKind = "budget"        // the Pod's own resources have no room for a sidecar
	ConflictAnnotation  ConflictKind = "annotation"    // one of the Pod's choices is invalid, or there is no room for ours
)

func (e *ConflictError) Error() string {
	if e.Container == "" {
		return e.reason
	}
	return fmt.Sprintf("container %q: %s", e.Container, e.reason)
}

// Hint says how to make way.
func (e *ConflictError) Hint() string { return e.fix }

func notAPod(cause error) error {
	var wrongType *json.UnmarshalTypeError
	switch {
	case cause == nil:
		cause = errors.New("it has no spec")
	case errors.As(cause, &wrongType) && wrongType.Field != "":
		cause = fmt.Errorf("%s cannot be a %s", wrongType.Field, wrongType.Value)
	}
	return fmt.Errorf("not a valid Pod or Pod template: %w", cause)
}
