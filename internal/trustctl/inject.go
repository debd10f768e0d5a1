package trustctl

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/trustbundle/installer/internal/files/input"
	"github.com/trustbundle/installer/internal/kube/manifest"
	"github.com/trustbundle/installer/internal/kube/nvcfvalues"
	"github.com/trustbundle/installer/internal/kube/yamldoc"
	"github.com/trustbundle/installer/internal/message/hint"
	"github.com/trustbundle/installer/internal/message/printable"
	"github.com/trustbundle/installer/trustbundle"
	"github.com/trustbundle/installer/trustbundle/inject"
)

type injectFlags struct {
	wiringFlags
	values                 []string
	podPaths               podPathsFlag
	update, remove, strict bool
}

func (a *app) injectCommand() *cobra.Command {
	f := new(injectFlags)
	cmd := &cobra.Command{
		Use:   "inject [FILE|-]...",
		Short: "Wire the installer into the workloads of a manifest",
		Long: `Wire the installer into the workloads of YAML or JSON manifests, and print the result.
It also works as a Helm post-renderer and as a kustomize function.

With --ca alone it does what NVCF does: it serves the container llm-worker, adds a ConfigMap, and
takes the installer from the image of the init container "init".`,
		Example: `  trustctl inject --additive --all-containers --ca corp-ca.pem --inline --image registry.example/installer:3 app.yaml
  trustctl inject --update --ca next-ca.pem wired.yaml
  trustctl inject --remove wired.yaml`,
		RunE: func(_ *cobra.Command, paths []string) error {
			if len(paths) == 0 {
				paths = []string{input.Stdin}
			}
			return a.inject(f, paths)
		},
	}
	flags := cmd.Flags()
	f.register(flags)
	for _, s := range configMapSettings() {
		s.register(flags, &f.cfg)
	}
	flags.StringArrayVarP(&f.values, "values", "f", nil,
		"read NVCF's settings from `FILE`; repeatable, later files win, and flags win over files")
	flags.Var(&f.podPaths, "pod-path", "find more Pod templates at `KIND=a.b[].c`; repeatable")
	flags.BoolVar(&f.update, "update", false, "change only the workloads that are wired, and keep their other settings")
	flags.BoolVar(&f.remove, "remove", false, "take the wiring out")
	flags.BoolVar(&f.strict, "strict", false, "on any warning, print nothing and exit 1")
	return cmd
}

func (a *app) inject(f *injectFlags, paths []string) error {
	if err := checkStdin(f.cas, f.values, paths); err != nil {
		return err
	}
	streams, functionLayers, err := a.readManifests(f, paths)
	if err != nil {
		return err
	}
	if f.remove && (f.update || len(f.cas) > 0 || f.hasForeignSource() || len(f.cfg.Containers) > 0) {
		return usageError("--remove takes all the wiring out, and cannot be used with --update, --container or a trust source")
	}
	var settings nvcfvalues.Settings
	opts, warnings, err := a.injectOptions(f, &settings, functionLayers)
	hasValues := len(f.values) > 0 || len(functionLayers) > 0
	if err != nil {
		return inTheUsersTerms(err, hasValues)
	}
	result, err := manifest.Inject(opts, streams...)
	if err != nil {
		a.warn(warnings)
		return inTheUsersTerms(settings.Locate(err), hasValues)
	}

	warnings = slices.Concat(warnings, result.Warnings, unmatched(opts, result, a.namesOf(paths)))
	a.warn(warnings)
	if f.strict && len(warnings) > 0 {
		return hint.With(
			errors.New(printable.Count(len(warnings), "warning")+" under --strict"),
			"mend what the warnings name, or run without --strict",
		)
	}
	a.note(slices.Concat(result.Notes, notesOn(opts.Config)))
	if err := result.Write(a.out); err != nil {
		return err
	}
	if a.watched && result.Matched > 0 && a.out.Flush() == nil {
		a.remark(summary(opts, result))
	}
	return nil
}

func (a *app) note(notes []string) {
	printable.List(notes, func(note string) string { return "note: " + note }, a.remark)
}

// readManifests also returns the settings that kustomize passed along with them.
func (a *app) readManifests(f *injectFlags, paths []string) (streams []*yamldoc.Stream, layers []nvcfvalues.Layer, err error) {
	for _, path := range paths {
		name, data, err := a.readFile(path)
		if err != nil {
			return nil, nil, err
		}
		stream, err := yamldoc.Open(name, data)
		if err != nil {
			return nil, nil, err
		}
		more, err := functionSettings(name, stream, f.set)
		if err != nil {
			return nil, nil, err
		}
		streams, layers = append(streams, stream), append(layers, more...)
	}
	return streams, layers, nil
}

// injectOptions lays the values files and then the flags over base.
func (a *app) injectOptions(
	f *injectFlags, settings *nvcfvalues.Settings, base []nvcfvalues.Layer,
) (manifest.Options, []trustbundle.Warning, error) {
	opts := manifest.Options{PodPaths: f.podPaths, JSON: a.json}
	if f.remove {
		opts.Config.Mode = inject.ModeSystem
		return opts, nil, nil
	}
	layers, err := a.readValues(f.values...)
	if err != nil {
		return opts, nil, err
	}
	if err := settings.Apply(slices.Concat(base, layers)...); err != nil {
		return opts, nil, err
	}
	ca, warnings, err := a.loadCA(f.cas)
	if err != nil {
		return opts, nil, err
	}
	settings.Override(nvcfvalues.Flags{CA: ca, MountPath: f.cfg.MountPath, ConfigMapName: f.cfg.ConfigMapName})
	warnings = append(warnings, settings.Warnings()...)
	given, err := settings.Config()
	if err != nil {
		return opts, warnings, err
	}
	if len(f.cas) == 0 {
		warnings = append(warnings, pemWarnings(given.Bundle)...)
	}
	if f.hasForeignSource() {
		given.Mode = inject.ModeBundle
	}
	opts.Config = f.over(given)
	if f.update && given.Mode != inject.ModeSystem {
		opts.Update = func(wired inject.Config) inject.Config { return f.over(f.updated(wired, given)) }
	}
	return opts, warnings, nil
}

// updated lays what came from values files and --ca over a Pod's own settings.
func (f *injectFlags) updated(wired, given inject.Config) inject.Config {
	hasBundle := given.Bundle.Len() > 0
	if hasBundle || given.Secret.Name != "" || f.hasForeignSource() {
		wired.Bundle, wired.Secret, wired.Fingerprint = given.Bundle, given.Secret, given.Fingerprint
		wired.FromConfigMap, wired.FromSecret, wired.FromClusterTrustBundle = inject.ConfigMapKeyRef{}, inject.SecretKeyRef{}, ""
		keepsPin := hasBundle && len(wired.Pins) > 0 // which may be all that makes it version 2
		wired.Pins, wired.Unpinned = nil, false
		if keepsPin {
			wired.Pins = []trustbundle.BundleFingerprint{given.Bundle.Fingerprint()}
		}
		wired.Inline, wired.HashConfigMapName = wired.Inline && hasBundle, wired.HashConfigMapName && hasBundle
	}
	if wired.Secret.Name != "" && given.Secret.Name == "" && len(f.cfg.Pins) > 0 {
		wired.Fingerprint = trustbundle.BundleFingerprint{}
	}
	wired.MountPath = cmp.Or(given.MountPath, wired.MountPath)
	wired.ConfigMapName = cmp.Or(given.ConfigMapName, wired.ConfigMapName)
	wired.ConfigMapKey = cmp.Or(given.ConfigMapKey, wired.ConfigMapKey)
	wired.QUICInsecure = given.QUICInsecure
	return wired
}

func (a *app) namesOf(paths []string) string {
	reader := input.Reader{Stdin: a.stdin}
	names := make([]string, len(paths))
	for i, path := range paths {
		names[i] = reader.Name(path)
	}
	return strings.Join(names, ", ")
}

// unmatched returns warnings for what was asked for and not found.
func unmatched(opts manifest.Options, result *manifest.Result, files string) (warnings []trustbundle.Warning) {
	warn := func(message string) {
		warnings = append(warnings, trustbundle.Warning{Code: manifest.WarnNothingMatched, Message: "nothing matched: " + message})
	}
	var toUpdate string
	if result.Matched == 0 && result.LeftWired > 0 {
		toUpdate = "; to change the workloads that are wired already, use --update"
	}
	for _, name := range result.UnknownNames {
		warn(fmt.Sprintf("no workload in %s has a container named %q%s", files, name, toUpdate))
	}
	for _, path := range result.UnusedPaths {
		warn(fmt.Sprintf("no Pod template in %s is at --pod-path %s", files, path))
	}
	switch cfg := opts.Config; {
	case result.Matched > 0, len(result.UnknownNames) > 0:
	case cfg.Mode == inject.ModeSystem:
		warn("no workload in " + files + " has wiring to take out")
	case opts.Update != nil:
		warn("no workload in " + files + " is wired yet")
	case cfg.AllContainers || len(cfg.Containers) > 0:
		warn("no workload in " + files + " has a container to serve" + toUpdate)
	default:
		warn("no workload in " + files + ` has a container named "llm-worker"; ` +
			"use --all-containers, or name another with --container" + toUpdate)
	}
	return warnings
}

func summary(opts manifest.Options, result *manifest.Result) string {
	templates := printable.Count(result.Matched, "Pod template")
	if opts.Config.Mode == inject.ModeSystem {
		return "unwired " + templates
	}
	return "wired " + printable.Count(result.Containers, "container") + " in " + templates
}

type podPathsFlag []manifest.PodPath

func (p *podPathsFlag) Set(s string) error {
	path, err := manifest.ParsePodPath(s)
	*p = append(*p, path)
	return err
}

func (p *podPathsFlag) String() string { return "" }
func (p *podPathsFlag) Type() string   { return "path" }
