package trustctl

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/trustbundle/installer/internal/kube/nvcfvalues"
)

type valuesFlags struct {
	reuse, mountPath string
	values, cas      []string
}

func (a *app) valuesCommand() *cobra.Command {
	var f valuesFlags
	cmd := &cobra.Command{
		Use:   "values",
		Short: "Print Helm values for the NVCA operator's chart, with the trust settings filled in",
		Long: `Print the Helm values for an install or upgrade of the NVCA operator's chart: the release's present
values, the overrides on top, and every trust setting checked and written anew.
It only prints, and never touches a cluster or a release.`,
		Example: `  helm get values nvca-operator > current.yaml
  trustctl values --reuse current.yaml -f override.yaml --ca router-ca.pem > next.yaml`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return a.values(cmd.Context(), f) },
	}
	cmd.Flags().StringVar(&f.reuse, "reuse", "", "start from the values in `FILE`, as \"helm get values\" prints them")
	cmd.Flags().StringArrayVarP(&f.values, "values", "f", nil, "lay `FILE` on top; repeatable, later files win")
	cmd.Flags().StringArrayVar(&f.cas, "ca", nil, "make the CAs in `FILE` the one trust source; repeatable")
	cmd.Flags().StringVar(&f.mountPath, "mount-path", "", "mount the bundle at `DIR` in the workers")
	return cmd
}

func (a *app) values(ctx context.Context, f valuesFlags) (err error) {
	if f.reuse == "" && len(f.values)+len(f.cas) == 0 {
		return usageError("nothing to start from: give --reuse, -f or --ca")
	}
	if err := checkStdin(f.values, f.cas, []string{f.reuse}); err != nil {
		return err
	}
	upgrade := nvcfvalues.Upgrade{Flags: nvcfvalues.Flags{MountPath: f.mountPath}}
	if f.reuse != "" {
		if upgrade.Current, err = a.readValues(f.reuse); err != nil {
			return err
		}
	}
	if upgrade.Overrides, err = a.readValues(f.values...); err != nil {
		return err
	}
	if upgrade.CA, err = a.loadCA(ctx, f.cas); err != nil {
		return err
	}
	values, err := upgrade.Render()
	if err != nil {
		return noSourceIsUsage(err)
	}
	a.warnText(values.Warnings)
	text := values.JSON()
	if !a.json {
		if text, err = values.YAML(); err != nil {
			return err
		}
	}
	a.document(text)
	return nil
}
