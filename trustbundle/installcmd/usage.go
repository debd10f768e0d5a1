package installcmd

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/pflag"

	"github.com/trustbundle/installer/internal/files/input"
	"github.com/trustbundle/installer/trustbundle"
)

// A usageRule is one way in which flags do not go together.
type usageRule struct {
	broken  bool
	message string
}

// overlayOfSteps is where the wiring has a Pod's steps write.
const overlayOfSteps = "/nvcf/overlay"

// ignoredByUndo returns the first flag that was given and means nothing to an undo, or "".
func ignoredByUndo(f *pflag.FlagSet) (name string) {
	f.Visit(func(flag *pflag.Flag) {
		if !slices.Contains([]string{"add-to", "undo", "with-dir", "without-dir", "json", "quiet"}, flag.Name) {
			name = cmp.Or(name, flag.Name)
		}
	})
	return name
}

func (c *config) imageRules(f *pflag.FlagSet) []usageRule {
	anyOf := func(flags ...string) bool { return slices.ContainsFunc(flags, f.Changed) }
	adds, hasOverlay, hasCommand := f.Changed("add-to"), f.Changed("overlay"), c.command != nil
	return []usageRule{
		{adds && (blankToEmpty(c.addTo) == "" || c.addTo == "-"), "--add-to needs a directory, usually /"},
		{adds && anyOf("output-bundle", "output-dir"), "--add-to cannot be used with --output-bundle or --output-dir"},
		{adds && c.copyTo != "", "--add-to cannot be used with --copy-to"},
		{adds && !hasOverlay && (c.watch || c.ready), "--add-to needs --overlay for --watch or --ready"},
		{!adds && anyOf("undo", "overlay", "with-dir", "without-dir"), "--undo, --overlay, --with-dir and --without-dir need --add-to"},
		{
			f.Changed("slots") && (c.overlay.Slots < 1 || c.overlay.Slots > trustbundle.MaxSlots),
			fmt.Sprintf("--slots must be from 1 to %d", trustbundle.MaxSlots),
		},
		{c.undo && hasCommand, "--undo cannot be used with a command"},
		{c.undo && ignoredByUndo(f) != "", "--undo cannot be used with --" + ignoredByUndo(f) + ": it takes out every CA that was added, and does nothing else"},
		{
			hasOverlay && (blankToEmpty(c.overlay.Dir) == "" || hasCommand),
			"--overlay needs a directory, and cannot be used with a command",
		},
		{
			!hasOverlay && anyOf("slots", "mounted", "mounted-file", "store-at"),
			"--slots, --mounted, --mounted-file and --store-at need --overlay",
		},
		{!adds && !c.setsVariables() && anyOf("with-env", "without-env"), "--with-env and --without-env need --add-to, --print-env or a command"},
		// Such a step's container has variables that name files which are no longer written.
		{
			c.overlay.Dir == overlayOfSteps && !c.ready && !f.Changed("slots"),
			`this Pod has release 3's wiring, which needs release 3's installer; move its manifest forward with ` +
				`"trustctl inject --update --image IMAGE", or upgrade the policy or the chart that wired it`,
		},
	}
}

func (c *config) checkUsage(f *pflag.FlagSet, canExec bool) error {
	isBlank := func(s string) bool { return blankToEmpty(s) == "" }
	hasCommand, toStdout := c.command != nil, c.outputBundle == "-"
	inputs := c.inputs()
	rules := []usageRule{
		// An unset template value must not switch the pin off.
		{
			slices.ContainsFunc(c.pins, isBlank),
			"--expected-fingerprint is empty: give a fingerprint, or leave the flag out",
		},
		{
			slices.ContainsFunc(c.pinFiles, isBlank),
			"--expected-fingerprint-file is empty: give a path, or leave the flag out",
		},
		{
			f.Changed("output-dir") && f.Changed("output-bundle"),
			"--output-dir and --output-bundle cannot be used together",
		},
		{f.Changed("output-dir") && (isBlank(c.outputDir) || c.outputDir == "-"), "--output-dir needs a directory"},
		{
			f.Changed("password-file") && isBlank(c.passwordFile),
			"--password-file is empty: give a path, or leave the flag out",
		},
		{c.distributionPaths && !f.Changed("output-dir"), "--distribution-paths needs --output-dir"},
		{f.Changed("wait") && (!c.ready || c.wait < 0), "--wait needs --ready, and cannot be negative"},
		{
			f.Changed("copy-to") && (isBlank(c.copyTo) || c.watch || c.ready || hasCommand),
			"--copy-to needs a directory, and cannot be used with --watch, --ready or a command",
		},
		{c.interval <= 0, "--interval must be more than zero"},
		{f.Changed("interval") && !c.watch, "--interval needs --watch"},
		{
			c.watch && (toStdout || !c.ready && slices.ContainsFunc(inputs, input.IsStream)),
			"--watch cannot be used with - or a pipe",
		},
		{c.watch && hasCommand, "--watch cannot be used with a command"},
		{c.ready && (toStdout || hasCommand), "--ready cannot be used with --output-bundle - or a command"},
		{hasCommand && len(c.command) == 0, "no command after --"},
		{hasCommand && toStdout, "a command needs a file to point at, not --output-bundle -"},
		{hasCommand && !canExec, "this program cannot run a command after --"},
		{
			slices.ContainsFunc(c.trustVariables, isBlank),
			"--trust-bundle-env is empty: give a variable's name, or leave the flag out",
		},
		{
			c.printEnv != "" && (c.json || c.watch || c.ready || c.copyTo != ""),
			"--print-env cannot be used with --json, --watch, --ready or --copy-to",
		},
		{
			c.printEnv != "" && (hasCommand || toStdout),
			"--print-env cannot be used with a command or --output-bundle -",
		},
	}
	for _, rule := range append(rules, c.imageRules(f)...) {
		if rule.broken {
			return errors.New(rule.message)
		}
	}
	return input.CheckStdin(inputs)
}
