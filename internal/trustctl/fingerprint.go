package trustctl

import (
	"github.com/spf13/cobra"

	"github.com/trustbundle/installer/internal/message/printable"
	"github.com/trustbundle/installer/trustbundle"
)

func (a *app) fingerprintCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "fingerprint FILE...",
		Short: "Print the pin of CA files",
		Long:  "Print the bundle fingerprint of all the certificates in the files: the value for --expected-fingerprint.",
		Example: `  trustctl fingerprint corp-ca.pem
  kubectl get secret server-tls -o yaml | trustctl fingerprint -`,
		Args: cobra.MinimumNArgs(1),
		RunE: func(_ *cobra.Command, paths []string) error {
			bundle, err := a.loadBundle(paths...)
			switch {
			case err != nil:
				return err
			case a.json:
				return printable.JSON(a.out, struct {
					Fingerprint trustbundle.BundleFingerprint `json:"fingerprint"`
				}{bundle.Fingerprint()})
			}
			a.line(plain, bundle.Fingerprint().String())
			return nil
		},
	}
}
