// Command worker-init is an example of a cobra program that mounts the installer
// as a subcommand and keeps its own default behaviour.
package main

import (
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/trustbundle/installer/trustbundle/installcmd"
)

func main() {
	root := &cobra.Command{
		Use: "worker-init",
		Run: func(*cobra.Command, []string) { fmt.Println("worker initialised") },
	}
	root.AddCommand(&cobra.Command{
		Use:                "trust-bundle-install",
		Short:              "Merge the system's roots with the private CAs",
		DisableFlagParsing: true,
		Run: func(cmd *cobra.Command, args []string) {
			os.Exit(installcmd.Main(cmd.Context(), args))
		},
	})
	if root.Execute() != nil {
		os.Exit(2)
	}
}
