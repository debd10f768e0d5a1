package trustctl

import (
	"bytes"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/trustbundle/installer/internal/kube/nvcfvalues"
	"github.com/trustbundle/installer/trustbundle"
	"github.com/trustbundle/installer/trustbundle/inject"
)

type valuesFlags struct {
	reuse, chartDefaults, mountPath string
	values, cas                     []string
	clients                         []trustbundle.Client
}

func (a *app) valuesCommand() *cobra.Command {
	var f valuesFlags
	cmd := &cobra.Command{
		Use:   "values",
		Short: "Print Helm values for the NVCA operator's chart, with the trust settings filled in",
		Long: `Print the Helm values for an install or upgrade of the NVCA operator's chart: the release's present
values, the overrides on top, and every trust setting checked and written anew.
It only prints, and never touches a cluster or a release.`,
		Example: `  helm get values nvca-operator -n nvca-operator > current.yaml
  helm show values ./nvca-operator > defaults.yaml
  trustctl values --reuse current.yaml --chart-defaults defaults.yaml --ca corp-ca.pem > next.yaml`,
		Args: cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error { return a.values(f) },
	}
	cmd.Flags().StringVar(&f.reuse, "reuse", "", "start from the values in `FILE`, as \"helm get values\" prints them")
	cmd.Flags().StringVar(
		&f.chartDefaults,
		"chart-defaults",
		"",
		"keep the default mergeConfig in `FILE`, as \"helm show values\" prints it",
	)
	cmd.Flags().StringArrayVarP(&f.values, "values", "f", nil, "lay `FILE` on top; repeatable, later files win")
	cmd.Flags().StringArrayVar(&f.cas, "ca", nil, "make the CAs in `FILE` the one trust source; repeatable")
	cmd.Flags().StringVar(&f.mountPath, "mount-path", "", "mount the bundle at `DIR` in the workers")
	cmd.Flags().Var(clientsFlag(&f.clients), "for-client", "the client `NAME` must load each CA; repeatable (default gnutls and rustls)")
	return cmd
}

const warnEmptyFile trustbundle.WarningCode = "empty-file"

func (a *app) values(f valuesFlags) error {
	if f.reuse == "" && len(f.values)+len(f.cas) == 0 {
		return usageError("nothing to start from: give --reuse, -f or --ca")
	}
	if err := checkStdin(f.values, f.cas, []string{f.reuse, f.chartDefaults}); err != nil {
		return err
	}
	upgrade, err := a.readUpgrade(f)
	if err != nil {
		return err
	}
	values, err := upgrade.Render()
	if errors.Is(err, inject.ErrNeedsImage) {
		return withFix(err, "NVCF's own installer would refuse that CA; issue it again, or leave it out")
	}
	if err != nil {
		return inTheUsersTerms(err, true)
	}
	if len(f.cas) == 0 {
		a.warn(pemWarnings(values.Bundle))
	}
	a.warn(values.Warnings)
	if a.json {
		a.document(values.JSON())
		return nil
	}
	text, err := values.YAML()
	a.document(text)
	return err
}

func (a *app) readUpgrade(f valuesFlags) (upgrade nvcfvalues.Upgrade, err error) {
	upgrade.MountPath, upgrade.ForClients = f.mountPath, f.clients
	upgrade.Current, err = a.readPrinted(f.reuse, `"helm get values"`, "the release's present values would be lost")
	if err != nil {
		return upgrade, err
	}
	upgrade.ChartDefaults, err = a.readPrinted(f.chartDefaults, `"helm show values"`, "the chart's defaults are not known")
	if err != nil {
		return upgrade, err
	}
	for _, path := range f.values {
		layers, err := a.readPrinted(path, "command", "its overrides would be lost")
		if err != nil {
			return upgrade, err
		}
		upgrade.Overrides = append(upgrade.Overrides, layers...)
	}
	ca, warnings, err := a.loadCA(f.cas)
	a.warn(warnings)
	upgrade.CA = ca
	return upgrade, err
}

// readPrinted reads a file, if one is named, that a command may have printed.
func (a *app) readPrinted(path, command, loss string) ([]nvcfvalues.Layer, error) {
	if path == "" {
		return nil, nil
	}
	name, data, err := a.readFile(path)
	if err != nil {
		return nil, err
	}
	if len(bytes.Trim(data, " \t\r\n\ufeff")) == 0 {
		message := fmt.Sprintf(`%s is empty, as a failed %s leaves it; if so, %s`, name, command, loss)
		a.warn([]trustbundle.Warning{{Code: warnEmptyFile, Message: message}})
	}
	return nvcfvalues.Parse(name, data)
}
