package trustctl

import (
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/trustbundle/installer/internal/message/printable"
	"github.com/trustbundle/installer/trustbundle"
)

// The exit codes of diff(1).
const (
	exitDifferent = 1
	exitTrouble   = 2
)

type difference struct {
	Added   []description `json:"added"`
	Removed []description `json:"removed"`
	Renewed []renewal     `json:"renewed"`
}

type renewal struct {
	Old description `json:"old"`
	New description `json:"new"`
}

func (a *app) diffCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "diff OLD NEW",
		Short: "List the certificates added, removed and renewed between two CA files",
		Long: `List the certificates added, removed and renewed (same subject and key) between two CA files.
The exit code is 0 if they hold the same ones, 1 if not, and 2 for trouble.`,
		Example: `  trustctl diff corp-ca.pem next-ca.p7b`,
		Args:    cobra.ExactArgs(2),
		RunE: func(_ *cobra.Command, paths []string) error {
			same, err := a.diff(paths)
			if err == nil {
				err = a.out.Flush()
			}
			switch {
			case err != nil:
				return exitError{exitTrouble, err}
			case !same:
				return exitError{code: exitDifferent}
			}
			return nil
		},
	}
}

func (a *app) diff(paths []string) (same bool, err error) {
	if err := checkStdin(paths); err != nil {
		return false, err
	}
	var bundles [2]trustbundle.Bundle
	for i, path := range paths {
		bundles[i], err = a.loadBundle(path)
		if err != nil {
			return false, err
		}
	}
	d, same := compare(describe(bundles[0]), describe(bundles[1])), bundles[0].Equal(bundles[1])
	if a.json {
		return same, printable.JSON(a.out, d)
	}
	detail := func(c description) string {
		return fmt.Sprintf("%s, expires %s", shortFingerprint(c.Fingerprint), c.NotAfter.Format(time.DateOnly))
	}
	for _, c := range d.Added {
		a.line(green, fmt.Sprintf("+ added    %s (%s)", c.Subject, detail(c)))
	}
	for _, c := range d.Removed {
		a.line(red, fmt.Sprintf("- removed  %s (%s)", c.Subject, detail(c)))
	}
	for _, r := range d.Renewed {
		a.line(yellow, fmt.Sprintf("~ renewed  %s (%s; was %s)", r.New.Subject, detail(r.New), detail(r.Old)))
	}
	return same, nil
}

func compare(before, after []description) difference {
	d := difference{Added: []description{}, Renewed: []renewal{}}
	onlyBefore, gone := without(before, after), map[identity][]description{}
	for _, c := range onlyBefore {
		gone[c.identity] = append(gone[c.identity], c)
	}
	var renewed []description
	for _, c := range without(after, before) {
		if old := gone[c.identity]; len(old) > 0 {
			d.Renewed = append(d.Renewed, renewal{old[0], c})
			renewed, gone[c.identity] = append(renewed, old[0]), old[1:]
		} else {
			d.Added = append(d.Added, c)
		}
	}
	d.Removed = without(onlyBefore, renewed)
	return d
}

func without(all, others []description) []description {
	set := make(map[trustbundle.Fingerprint]bool, len(others))
	for _, c := range others {
		set[c.Fingerprint] = true
	}
	return slices.DeleteFunc(slices.Clone(all), func(c description) bool { return set[c.Fingerprint] })
}
