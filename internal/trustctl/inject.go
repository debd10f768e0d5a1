package trustctl

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/trustbundle/installer/internal/input"
	"github.com/trustbundle/installer/internal/kube/manifest"
	"github.com/trustbundle/installer/internal/kube/nvcfvalues"
	"github.com/trustbundle/installer/internal/kube/yamldoc"
	"github.com/trustbundle/installer/trustbundle/inject"
)

type injectFlags struct {
	cas, values, containers, pullSecrets []string
	mountPath, configMapName, image      string
	hash, store, watch                   bool
	user                                 uidFlag
}

func (a *app) injectCommand() *cobra.Command {
	var f injectFlags
	cmd := &cobra.Command{
		Use:   "inject [FILE|-]",
		Short: "Wire the installer into the workloads of a manifest",
		Long: `Wire the installer into the workloads of a YAML or JSON manifest, and print the result.
Run it again to change the wiring; "trustMode: system" in a values file takes it out.
It also works as a Helm post-renderer and as a kustomize function.`,
		Example: `  trustctl inject --ca router-ca.pem deployment.yaml | kubectl apply -f -
  trustctl inject -f values.yaml --mount-path /nvcf/transport-tls < deployment.yaml
  trustctl inject --ca router-ca.pem --container app --image registry.example/installer:1 --store --watch app.yaml`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			return a.inject(cmd.Context(), f, append(args, input.Stdin)[0])
		},
	}
	flags := cmd.Flags()
	flags.StringArrayVar(&f.cas, "ca", nil, "trust the CAs in `FILE`, through a ConfigMap that is added; repeatable")
	flags.StringArrayVarP(&f.values, "values", "f", nil, "read settings from `FILE`; repeatable, later files win, and flags win over files")
	flags.StringArrayVar(&f.containers, "container", nil, "serve the container `NAME`; repeatable (default llm-worker)")
	flags.StringVar(&f.mountPath, "mount-path", "", "mount the bundle at `DIR` (default /etc/ssl/certs)")
	flags.StringVar(&f.image, "image", "", "run the installer from `IMAGE` (default that of the init container \"init\")")
	flags.StringArrayVar(&f.pullSecrets, "image-pull-secret", nil, "add the pull secret `NAME` to the Pod; repeatable")
	flags.StringVar(&f.configMapName, "configmap-name", "", "call the ConfigMap `NAME` (default nvcf-transport-trust-bundle)")
	flags.BoolVar(&f.hash, "configmap-hash", false, "make the ConfigMap immutable, and name it by its pin")
	flags.Var(&f.user, "run-as-user", "run the installer as `UID`, or \"none\" for OpenShift (default the Pod's, else 65532)")
	flags.BoolVar(&f.store, "store", false, "install a whole trust store and set the clients' variables; needs --image")
	flags.BoolVar(&f.watch, "watch", false, "run the installer as a sidecar that follows the ConfigMap; needs --image")
	return cmd
}

func (a *app) inject(ctx context.Context, f injectFlags, path string) error {
	if err := checkStdin(f.cas, f.values, []string{path}); err != nil {
		return err
	}
	name, data, err := a.readFile(path)
	if err != nil {
		return err
	}
	m, err := manifest.Parse(name, data)
	if err != nil {
		return err
	}
	var base []nvcfvalues.Layer
	if doc, config := m.FunctionConfig(); config != nil {
		base = append(base, nvcfvalues.NewLayer(name, doc, yamldoc.Get(config, "spec")))
	}
	injector, cfg, err := a.newInjector(ctx, f, base)
	if err != nil {
		return noSourceIsUsage(err)
	}
	result, err := m.Inject(injector)
	if err != nil {
		return err
	}
	if a.json {
		data = result.JSON()
	} else if data, err = result.Text(); err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	a.document(data)

	switch {
	case result.Matched > 0:
	case cfg.Mode == inject.ModeSystem:
		a.remark("warning: nothing matched: no workload in " + name + " has wiring to take out")
	case len(f.containers) > 0:
		a.remark(fmt.Sprintf("warning: nothing matched: no workload in %s has a container named %q", name, f.containers))
	default:
		a.remark("warning: nothing matched: no workload in " + name + ` has a container named "llm-worker"; name another with --container`)
	}
	return nil
}

func (a *app) newInjector(ctx context.Context, f injectFlags, base []nvcfvalues.Layer) (*inject.Injector, inject.Config, error) {
	var settings nvcfvalues.Settings
	layers, err := a.readValues(f.values...)
	if err == nil {
		err = settings.Apply(slices.Concat(base, layers)...)
	}
	if err != nil {
		return nil, inject.Config{}, err
	}
	ca, err := a.loadCA(ctx, f.cas)
	if err != nil {
		return nil, inject.Config{}, err
	}
	settings.Override(nvcfvalues.Flags{CA: ca, MountPath: f.mountPath, ConfigMapName: f.configMapName})
	a.warnText(settings.Warnings())
	cfg, err := settings.Config()
	if err != nil {
		return nil, inject.Config{}, err
	}
	cfg.Containers, cfg.Image, cfg.ImagePullSecrets = f.containers, f.image, f.pullSecrets
	cfg.HashConfigMapName, cfg.Store, cfg.Watch, cfg.RunAsUser = f.hash, f.store, f.watch, inject.UID(f.user)
	injector, err := inject.New(cfg)
	return injector, cfg, settings.Locate(err)
}

func (a *app) warnText(warnings []string) {
	for _, w := range warnings {
		a.remark("warning: " + w)
	}
}

func noSourceIsUsage(err error) error {
	if errors.Is(err, inject.ErrNoTrustSource) {
		return exitError{exitUsage, fmt.Errorf("%w; use --ca or -f", err)}
	}
	return err
}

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
