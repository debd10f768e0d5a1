package inject

import (
	"encoding/json"
	"errors"
	"fmt"

	"github.com/trustbundle/installer/internal/message/hint"
	"github.com/trustbundle/installer/internal/wiring"
)

var (
	// ErrNoImage reports that no image was given and that the Pod has no init
	// container "init" with an image to borrow. It is terminal: a retry cannot help.
	ErrNoImage = wiring.ErrNoImage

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

// asSettingError blames a setting for an error, which may be nil.
func asSettingError(setting string, err error) error {
	if err == nil {
		return nil
	}
	return &SettingError{Setting: setting, Err: err, fix: hint.Of(err)}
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
	ConflictName        = ConflictKind(wiring.ConflictName)        // a container or volume has one of our names
	ConflictMountPath   = ConflictKind(wiring.ConflictMountPath)   // a mount is at, above or below ours
	ConflictOwnDir      = ConflictKind(wiring.ConflictOwnDir)      // so it is with /etc/trustbundle, in the additive wiring
	ConflictVariable    = ConflictKind(wiring.ConflictVariable)    // STARGATE_TLS_CERT_PATH points elsewhere
	ConflictVolumeInUse = ConflictKind(wiring.ConflictVolumeInUse) // a volume that must go is mounted by the user
	ConflictRootUser    = ConflictKind(wiring.ConflictRootUser)    // the installer would inherit UID 0
	ConflictBudget      = ConflictKind(wiring.ConflictBudget)      // the Pod's own resources have no room for a sidecar
	ConflictAnnotation  = ConflictKind(wiring.ConflictAnnotation)  // one of the Pod's choices is invalid, or there is no room for ours
)

func (e *ConflictError) Error() string {
	return (&wiring.Conflict{Container: e.Container, Reason: e.reason}).Error()
}

func conflictError(c *wiring.Conflict) *ConflictError {
	return &ConflictError{Kind: ConflictKind(c.Kind), Container: c.Container, reason: c.Reason, fix: c.Fix}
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
