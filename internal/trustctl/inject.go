package trustctl

import (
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
	"github.com/trustbundle/installer/internal/wiring"
	"github.com/trustbundle/installer/trustbundle"
	"github.com/trustbundle/installer/trustbundle/inject"
)

type injectFlags struct {
	wiringFlags
	values                 []string
	podPaths               []manifest.PodPath
	update, remove, strict bool
	nvcf                   bool
}

func (a *app) injectCommand() *cobra.Command {
	f := new(injectFlags)
	cmd := &cobra.Command{
		Use:   "inject [FILE|-]...",
		Short: "Wire the installer into the workloads of a manifest",
		Long: `Wire the installer into the workloads of YAML or JSON manifests, and print the result.
It also works as a Helm post-renderer and as a kustomize function.

Each container's own trust stores gain the CAs. With --nvcf it makes the Pod that NVCF's agent
makes. So it does with no --image, and with NVCF's values unless another flag rules that out.`,
		Example: `  trustctl inject --ca corp-ca.pem --image registry.example/installer:5 app.yaml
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
	flags.BoolVar(&f.nvcf, "nvcf", false, "make NVCF's Pod, in which the container llm-worker gets one merged bundle")
	flags.BoolVar(&f.update, "update", false, "change only the workloads that are wired, and keep their other settings")
	flags.BoolVar(&f.remove, "remove", false, "take the wiring out")
	f.registerSettings()
	for _, s := range configMapSettings() {
		s.register(flags, &f.cfg)
	}
	flags.StringArrayVarP(&f.values, "values", "f", nil,
		"read NVCF's settings from `FILE`; repeatable, later files win, and flags win over files")
	flags.Var(podPathsFlag(&f.podPaths), "pod-path", "find more Pod templates at `KIND=a.b[].c`; repeatable")
	flags.BoolVar(&f.strict, "strict", false, "on any warning, print nothing and exit 1")
	return cmd
}

func (a *app) inject(f *injectFlags, paths []string) error {
	if err := checkStdin(f.cas, f.distrust.files, f.values, paths); err != nil {
		return err
	}
	streams, functionLayers, err := a.readManifests(f, paths)
	if err != nil {
		return err
	}
	if f.remove && (f.update || len(f.cas) > 0 || f.hasForeignSource() || len(f.cfg.Containers) > 0) {
		return usageError("--remove takes all the wiring out, and cannot be used with --update, --container or a trust source")
	}
	if f.nvcf && f.update {
		return usageError("--update keeps each workload's wiring, and cannot be used with --nvcf")
	}
	var settings nvcfvalues.Settings
	opts, warnings, err := a.injectOptions(f, &settings, functionLayers)
	hasValues := f.hasValues(&settings)
	if err != nil {
		return inTheUsersTerms(err, hasValues)
	}
	result, err := manifest.Inject(opts, streams...)
	if err != nil {
		a.warn(warnings)
		return inTheUsersTerms(settings.Locate(err), hasValues)
	}

	hasNoWiringNamed := !f.nvcf && !hasValues && !f.update && !f.remove && opts.Config.Image == ""
	if hasNoWiringNamed && result.Templates > 0 && result.Matched == 0 && !result.HasWorker {
		return usageError(fmt.Sprintf("--image is needed: no workload in %s has NVCF's container %q, "+
			"and any other needs the image of the installer", a.namesOf(paths), wiring.Worker))
	}

	warnings = slices.Concat(warnings, result.Warnings, unmatched(opts, result, a.namesOf(paths)))
	a.warn(warnings)
	if f.strict && len(warnings) > 0 {
		return hint.With(
			errors.New(printable.Count(len(warnings), "warning")+" under --strict"),
			"mend what the warnings name, or run without --strict",
		)
	}
	a.note(result.Notes)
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
		warn("no workload in " + files + " has a container to wire" + toUpdate)
	default:
		warn("no workload in " + files + ` has a container named "llm-worker"; name another with --container` + toUpdate)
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
