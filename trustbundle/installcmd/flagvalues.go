package installcmd

import "github.com/trustbundle/installer/trustbundle"

// fingerprintList is a repeatable [pflag.Value].
type fingerprintList []trustbundle.Fingerprint

func (l *fingerprintList) Set(s string) error {
	f, err := trustbundle.ParseFingerprint(s)
	*l = append(*l, f)
	return err
}

func (l *fingerprintList) String() string { return "" }
func (l *fingerprintList) Type() string   { return "fingerprint" }

// clientList is a repeatable [pflag.Value].
type clientList []trustbundle.Client

func (l *clientList) Set(s string) error {
	var c trustbundle.Client
	err := c.UnmarshalText([]byte(s))
	*l = append(*l, c)
	return err
}

func (l *clientList) String() string { return "" }
func (l *clientList) Type() string   { return "client" }
