package trustctl

import (
	"errors"
	"strconv"
	"strings"

	"github.com/spf13/pflag"

	"github.com/trustbundle/installer/internal/kube/manifest"
	"github.com/trustbundle/installer/trustbundle"
	"github.com/trustbundle/installer/trustbundle/inject"
)

// These are the [pflag.Value] types of the settings that pflag has none for.

type uidFlag inject.UID

func (u *uidFlag) Set(s string) error {
	if s == "none" {
		*u = uidFlag(inject.NoUID)
		return nil
	}
	n, err := strconv.ParseInt(s, 10, 32)
	if err != nil || n <= 0 {
		return errors.New(`want a UID other than root's, or "none"`)
	}
	*u = uidFlag(n)
	return nil
}

func (u *uidFlag) String() string { return "" }
func (u *uidFlag) Type() string   { return "uid" }

// A listFlag is a repeatable flag. Each use adds what parse makes of its text.
type listFlag[T any] struct {
	items *[]T
	kind  string
	parse func(string) (T, error)
}

func (l listFlag[T]) Set(s string) error {
	item, err := l.parse(s)
	*l.items = append(*l.items, item)
	return err
}

func (l listFlag[T]) String() string { return "" }
func (l listFlag[T]) Type() string   { return l.kind }

func pinsFlag(pins *[]trustbundle.BundleFingerprint) pflag.Value {
	return listFlag[trustbundle.BundleFingerprint]{pins, "pin", trustbundle.ParseBundleFingerprint}
}

func keyRefsFlag[Ref inject.ConfigMapKeyRef | inject.SecretKeyRef](refs *[]Ref) pflag.Value {
	return listFlag[Ref]{refs, "reference", func(s string) (ref Ref, err error) {
		name, key, hasKey := strings.Cut(s, ":")
		if name == "" || hasKey && key == "" {
			return ref, errors.New("want NAME or NAME:KEY")
		}
		return Ref(inject.ConfigMapKeyRef{Name: name, Key: key}), nil
	}}
}

func podPathsFlag(paths *[]manifest.PodPath) pflag.Value {
	return listFlag[manifest.PodPath]{paths, "path", manifest.ParsePodPath}
}

func clientsFlag(clients *[]trustbundle.Client) pflag.Value {
	return listFlag[trustbundle.Client]{clients, "client", func(s string) (client trustbundle.Client, err error) {
		err = client.UnmarshalText([]byte(s))
		return client, err
	}}
}
