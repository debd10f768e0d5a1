package trustctl

import (
	"github.com/spf13/cobra"

	"github.com/trustbundle/installer/internal/message/printable"
	"github.com/trustbundle/installer/trustbundle"
)

func (a *app) convertCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "convert FILE...",
		Short: "Print the CAs in files of any form as canonical PEM",
		Long: `Print the CAs in files of any form as canonical PEM. Besides all that the installer reads, a file
may be a Secret, a ConfigMap, a ClusterTrustBundle, a List of those, or a kubeconfig.
No key is ever printed.`,
		Example: `  trustctl convert truststore.p12 > corp-ca.pem
  kubectl get secret server-tls -o yaml | trustctl convert - > corp-ca.pem`,
		Args: cobra.MinimumNArgs(1),
		RunE: func(_ *cobra.Command, paths []string) error {
			bundle, err := a.loadBundle(paths...)
			switch {
			case err != nil:
				return err
			case a.json:
				return printable.JSON(a.out, struct {
					Fingerprint trustbundle.BundleFingerprint `json:"fingerprint"`
					PEM         string                        `json:"pem"`
				}{bundle.Fingerprint(), string(bundle.PEM())})
			}
			a.document(bundle.PEM())
			return nil
		},
	}
}
