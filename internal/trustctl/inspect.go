package trustctl

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/trustbundle/installer/internal/message/printable"
	"github.com/trustbundle/installer/trustbundle"
)

const warnBadSelfSignature trustbundle.WarningCode = "bad-self-signature"

type inspection struct {
	Fingerprint  trustbundle.BundleFingerprint `json:"fingerprint"`
	Certificates []description                 `json:"certificates"`
	Expiring     []trustbundle.Fingerprint     `json:"expiring,omitempty"` // with --expires-within
	Skipped      []trustbundle.Skipped         `json:"skipped,omitempty"`
	Warnings     []trustbundle.Warning         `json:"warnings"`
}

func (a *app) inspectCommand() *cobra.Command {
	var within period
	cmd := &cobra.Command{
		Use:   "inspect FILE...",
		Short: "List the certificates in CA files, and what is wrong with them",
		Example: `  trustctl inspect corp-ca.pem
  trustctl inspect --expires-within 30d /nvcf/trust`,
		Args: cobra.MinimumNArgs(1),
		RunE: func(_ *cobra.Command, paths []string) error {
			loaded, err := a.load(trustbundle.Loader{AllowLeaves: true}, paths...)
			if err != nil {
				return err
			}
			return a.inspect(loaded, within)
		},
	}
	cmd.Flags().Var(&within, "expires-within", "exit 1 if a certificate has expired or will within `PERIOD`, such as 30d or 12h")
	return cmd
}

func (a *app) inspect(loaded trustbundle.Loaded, within period) error {
	result := inspection{
		Fingerprint:  loaded.Bundle.Fingerprint(),
		Certificates: describe(loaded.Bundle),
		Skipped:      loaded.Skipped,
		Warnings:     []trustbundle.Warning{},
	}
	var expiring []description
	for _, d := range result.Certificates {
		if d.SelfSignature == signatureInvalid {
			message := fmt.Sprintf(`"%s" is a root whose own signature does not verify; it may be damaged`, d.Subject)
			result.Warnings = append(result.Warnings, trustbundle.Warning{Code: warnBadSelfSignature, Message: message})
		}
		if within.text != "" && time.Until(d.NotAfter) <= within.duration {
			expiring, result.Expiring = append(expiring, d), append(result.Expiring, d.Fingerprint)
		}
	}
	result.Warnings = append(result.Warnings, loaded.Bundle.Warnings(time.Now())...)

	if !a.json {
		a.printInspection(result)
	} else if err := printable.JSON(a.out, result); err != nil {
		return err
	}
	if len(expiring) == 0 {
		return nil
	}
	return fmt.Errorf(`%s expired or expiring within %s, such as "%s" on %s`,
		printable.Count(len(expiring), "certificate"), within.text, expiring[0].Subject, expiring[0].NotAfter.Format(time.DateOnly))
}

func (a *app) printInspection(result inspection) {
	row := func(c colour, subject, kind, key, expiry, fingerprint string) {
		a.line(c, strings.Join([]string{cell(subject, 43), cell(kind, 12), cell(key, 11), cell(expiry, 10), fingerprint}, "  "))
	}
	row(bold, "SUBJECT", "KIND", "KEY", "EXPIRES", "SHA-256")
	for _, d := range result.Certificates {
		c := plain
		if time.Now().After(d.NotAfter) {
			c = red
		}
		row(c, d.Subject, string(d.Kind), d.Key, d.NotAfter.Format(time.DateOnly), shortFingerprint(d.Fingerprint))
	}
	a.line(plain, "")
	a.line(plain, printable.Count(len(result.Certificates), "certificate")+", pin "+result.Fingerprint.String())
	printable.List(result.Skipped, skippedLine, func(text string) { a.wrapped(plain, text) })
	printable.List(result.Warnings, warningLine, func(text string) { a.wrapped(yellow, text) })
}

// A period is a flag for a duration that may be given in days.
type period struct {
	text     string
	duration time.Duration
}

func (p *period) Set(s string) error {
	const maxDays = 100_000 // within what a Duration holds
	d, err := time.ParseDuration(s)
	if days, ok := strings.CutSuffix(s, "d"); ok {
		var n uint64
		n, err = strconv.ParseUint(days, 10, 32)
		d = time.Duration(min(n, maxDays)) * 24 * time.Hour
	}
	if err != nil || d < 0 {
		return errors.New("want a period such as 30d or 12h")
	}
	*p = period{s, d}
	return nil
}

func (p *period) String() string { return p.text }
func (p *period) Type() string   { return "period" }
