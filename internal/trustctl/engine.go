package trustctl

import (
	"github.com/spf13/cobra"

	"github.com/trustbundle/installer/trustbundle"
)

// engineFlags are those of "engine install".
type engineFlags struct {
	cas                              []string
	pins                             []trustbundle.BundleFingerprint
	clients                          []trustbundle.Client
	withEnv, withoutEnv, withoutDirs []string
}

func (a *app) engineCommand() *cobra.Command {
	group := &cobra.Command{
		Use:   "engine",
		Short: "Make every container and build of Docker, Podman and containerd trust the CAs",
		Long: "Make every container and every build step of this Linux machine trust the CAs, with no edit to a\n" +
			"Dockerfile or a command. An image that is built here has no trace of them.",
		Example: "  sudo trustctl engine install --ca corp-ca.pem",
		Args:    cobra.NoArgs,
		RunE:    func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	status := &cobra.Command{
		Use:   "status",
		Short: "Prove that each engine's containers and builds see the CAs",
		Long: "Run a container and a build of a tiny image in each engine that answers, with no network. Exit 0 only if\n" +
			"there is an engine, each saw the CAs in both, and no layer kept them.",
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return a.engineStatus(cmd.Context()) },
	}
	uninstall := &cobra.Command{
		Use:   "uninstall",
		Short: "Take the wrapper away",
		Long:  "Take the wrapper away. While containers have the CAs, it stays only to take them out of those.",
		Args:  cobra.NoArgs,
		RunE:  func(cmd *cobra.Command, _ []string) error { return a.engineUninstall(cmd.Context()) },
	}
	group.AddCommand(a.withSharedFlags(a.engineInstallCommand()), a.withJSONFlag(status), a.withJSONFlag(uninstall))
	return group
}

func (a *app) engineInstallCommand() *cobra.Command {
	var flags engineFlags
	cmd := &cobra.Command{
		Use:   "install --ca FILE",
		Short: "Put a wrapper before the engines' runtime, or change its CAs",
		Long: "Put a wrapper before the runtime of Docker, Podman and containerd, or change its CAs, and then do what\n" +
			"\"status\" does. Nothing is restarted. A container gets the CAs at its next start, unless it has TRUSTBUNDLE=off.",
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if len(flags.cas) == 0 {
				return usageError("no CAs: give them with --ca")
			}
			return a.engineInstall(cmd.Context(), flags)
		},
	}
	f := cmd.Flags()
	f.StringArrayVar(&flags.cas, "ca", nil, "trust the CAs in `FILE`; repeatable")
	f.Var(pinsFlag(&flags.pins), "expected-fingerprint", "require the CAs to have the fingerprint `PIN`; repeatable")
	f.Var(clientsFlag(&flags.clients), "for-client",
		"the client `NAME` must load each CA: gnutls, go, java, openssl or rustls; repeatable (default gnutls)")
	f.StringArrayVar(&flags.withEnv, "with-env", nil, "point the variable `NAME` at the CAs too; repeatable")
	f.StringArrayVar(&flags.withoutEnv, "without-env", nil, "leave the variable `NAME` alone; repeatable")
	f.StringArrayVar(&flags.withoutDirs, "without-dir", nil, "leave the stores in `DIR` alone; repeatable")
	return cmd
}
