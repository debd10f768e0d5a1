package trustctl

import (
	"errors"
	"strconv"
	"strings"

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

type keyRefFlag struct{ name, key *string }

func (r keyRefFlag) Set(s string) error {
	if *r.name != "" {
		return errors.New("there can be only one trust source")
	}
	name, key, hasKey := strings.Cut(s, ":")
	if name == "" || hasKey && key == "" {
		return errors.New("want NAME or NAME:KEY")
	}
	*r.name, *r.key = name, key
	return nil
}

func (r keyRefFlag) String() string { return "" }
func (r keyRefFlag) Type() string   { return "reference" }

type pinsFlag []trustbundle.BundleFingerprint

func (p *pinsFlag) Set(s string) error {
	pin, err := trustbundle.ParseBundleFingerprint(s)
	*p = append(*p, pin)
	return err
}

func (p *pinsFlag) String() string { return "" }
func (p *pinsFlag) Type() string   { return "pin" }

type clientsFlag []trustbundle.Client

func (l *clientsFlag) Set(s string) error {
	var client trustbundle.Client
	err := client.UnmarshalText([]byte(s))
	*l = append(*l, client)
	return err
}

func (l *clientsFlag) String() string { return "" }
func (l *clientsFlag) Type() string   { return "client" }

type fingerprintsFlag []trustbundle.Fingerprint

func (l *fingerprintsFlag) Set(s string) error {
	sum, err := trustbundle.ParseFingerprint(s)
	*l = append(*l, sum)
	return err
}

func (l *fingerprintsFlag) String() string { return "" }
func (l *fingerprintsFlag) Type() string   { return "fingerprint" }
