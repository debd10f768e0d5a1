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
