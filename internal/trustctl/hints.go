package trustctl

// The libraries know no flags. This file words their errors and warnings for the
// command line.

import (
	"errors"
	"fmt"
	"strings"

	"github.com/trustbundle/installer/internal/kube/manifest"
	"github.com/trustbundle/installer/internal/kube/nvcfvalues"
	"github.com/trustbundle/installer/internal/message/hint"
	"github.com/trustbundle/installer/trustbundle"
	"github.com/trustbundle/installer/trustbundle/inject"
)

// An ownFix is an error whose hint a subcommand has chosen.
type ownFix struct {
	error
	fix string
}

func (e ownFix) Unwrap() error { return e.error }

func withFix(err error, fix string) error { return ownFix{err, fix} }

func fixFor(err error) string {
	var (
		own      ownFix
		conflict *inject.ConflictError
		setting  *inject.SettingError
	)
	switch {
	case errors.As(err, &own):
		return own.fix
	case errors.Is(err, inject.ErrNoImage), errors.Is(err, inject.ErrNeedsImage):
		return hint.Of(err) + " (--image)"
	case errors.Is(err, trustbundle.ErrPassword):
		return "put its password in a file, and name that with --password-file"
	case errors.Is(err, trustbundle.ErrUnloadable):
		return "issue that CA again, or name the clients that matter with --for-client; openssl takes every CA"
	case errors.Is(err, manifest.ErrRetired):
		return "move it forward with --update --image IMAGE, where IMAGE holds the installer of release 4 or later"
	case errors.Is(err, manifest.ErrNoCAs):
		return "give them with --ca, or include the ConfigMap"
	case errors.As(err, &conflict) && conflict.Kind == inject.ConflictMountPath && errors.As(err, new(fromValues)):
		return "choose another installedBundleMountPath (--mount-path), such as /nvcf/transport-tls"
	case errors.As(err, &conflict):
		return conflictFix(conflict)
	case errors.As(err, &setting) && len(flagsFor(setting.Setting)) > 1:
		return setting.Hint() + " (" + strings.Join(flagsFor(setting.Setting), ", ") + ")"
	}
	return hint.Of(err)
}

func conflictFix(conflict *inject.ConflictError) string {
	switch conflict.Kind {
	case inject.ConflictMountPath:
		return "choose another mount path (--mount-path), such as /nvcf/transport-tls"
	case inject.ConflictRootUser:
		return "give one with --run-as-user, or leave that flag out"
	case inject.ConflictBudget:
		return conflict.Hint() + " (--sidecar-cpu, --sidecar-memory)"
	}
	return conflict.Hint()
}

// messageOf returns an error's text, with a flag in the place of a field's name.
func messageOf(err error) string {
	var setting *inject.SettingError
	if !errors.As(err, &setting) {
		return err.Error()
	}
	flags := flagsFor(setting.Setting)
	if !errors.As(err, new(fromValues)) {
		flags = append(flags, flagForKey(setting.Setting)...)
	}
	if len(flags) == 0 {
		return err.Error()
	}
	return strings.Replace(err.Error(), setting.Error(), flags[0]+": "+setting.Err.Error(), 1)
}

// A fromValues is an error of a run that was given NVCF's settings, and may speak of them.
type fromValues struct{ error }

func (e fromValues) Unwrap() error { return e.error }

// flagForKey returns the flag, if there is one, that stands for a key of NVCF's settings.
func flagForKey(key string) []string {
	return strings.Fields(map[string]string{
		"installedBundleMountPath": "--mount-path",
		"trustBundleConfigMapName": "--configmap-name",
		"trustBundleFingerprint":   "--expected-fingerprint",
		"trustBundlePem":           "--ca",
	}[key])
}

// withFlags adds to a warning the flag that mends it.
func withFlags(w trustbundle.Warning) trustbundle.Warning {
	switch w.Code {
	case inject.WarnBorrowedImage:
		w.Message += "; name one with --image"
	case inject.WarnVariableKept, manifest.WarnVariableOverridden:
		w.Message += "; if you want the container's own, say so with --without-env"
	case inject.WarnJobNeverFails:
		w.Message += " (--watch)"
	case manifest.WarnEarlyHook:
		w.Message += "; CAs that travel in the Pod need no ConfigMap, so leave out --watch, --configmap-name and --configmap-hash"
	case manifest.WarnOutOfReach:
		w.Message += "; name its template with --pod-path, or wire its Pods by admission"
	case nvcfvalues.WarnDefaultDropped:
		w.Message += `; to keep it, give --chart-defaults what "helm show values" prints`
	}
	return w
}

// inTheUsersTerms words an error of inject for one who gave NVCF's settings, or only flags.
func inTheUsersTerms(err error, hasValues bool) error {
	switch hasNoSource := errors.Is(err, inject.ErrNoTrustSource); {
	case hasNoSource && hasValues:
		return exitError{exitUsage, fmt.Errorf("%w; use --ca or -f", err)}
	case hasNoSource:
		return usageError("no trust source: give --ca, --from-configmap, --from-secret, --from-cluster-trust-bundle or -f")
	case hasValues:
		return fromValues{err}
	}
	return err
}
