// Package trustctl is the trustctl command, with a file for each subcommand.
package trustctl

import (
	"context"
	"errors"
	"io"
	"os"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/trustbundle/installer/internal/message/hint"
	"github.com/trustbundle/installer/internal/message/version"
	"github.com/trustbundle/installer/trustbundle/installcmd"
)

const (
	exitFailure = 1
	exitUsage   = 2
)

// An exitError ends the process with a chosen code. With no cause, all has
// been said already.
type exitError struct {
	code  int
	cause error
}

func (e exitError) Unwrap() error { return e.cause }
func (e exitError) Error() string {
	if e.cause == nil {
		return "exit code " + strconv.Itoa(e.code)
	}
	return e.cause.Error()
}

func usageError(message string) error {
	return exitError{exitUsage, hint.With(errors.New(message), "--help shows the usage")}
}

// An app is one run of the command.
type app struct {
	terminal
	stdin io.Reader

	// Flags that most subcommands have.
	json         bool
	passwordFile string

	password string // what that file holds, once it is read
}

// Start is [Main] for a whole command line. Under the name of a runtime, it is the engines' wrapper.
func Start(ctx context.Context, commandLine []string) int {
	if code, isPart := runEnginePart(ctx, commandLine); isPart {
		return code
	}
	return Main(ctx, commandLine[1:])
}

// Main runs trustctl on the process's own streams and returns the exit code.
func Main(ctx context.Context, args []string) int {
	a := &app{terminal: newTerminal(), stdin: os.Stdin}
	root := a.rootCommand()
	root.SetArgs(append([]string{}, args...))
	cmd, err := root.ExecuteContextC(ctx)
	flushErr := a.out.Flush()
	if err == nil && flushErr != nil {
		err = exitError{exitFailure, flushErr}
	}
	if err == nil {
		return 0
	}
	var exit exitError
	if !errors.As(err, &exit) { // then it is cobra's, about the command line
		exit = exitError{exitUsage, hint.With(err, `"`+cmd.CommandPath()+` --help" shows the usage`)}
	}
	a.failure(exit.cause)
	return exit.code
}

func (a *app) rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:   "trustctl",
		Short: "Wire a private CA into workloads, and find out why a connection is not trusted",
		Example: `  sudo trustctl engine install --ca corp-ca.pem
  trustctl policy --ca corp-ca.pem --image registry.example/installer:5 | kubectl apply -f -
  trustctl audit --ca corp-ca.pem
  trustctl probe server.example:443 --bundle /etc/ssl/certs/ca-certificates.crt`,
		Version:            version.String(),
		SilenceErrors:      true,
		SilenceUsage:       true,
		DisableSuggestions: true, // they come as several lines inside the error
	}
	for _, cmd := range []*cobra.Command{
		a.fingerprintCommand(), a.inspectCommand(), a.diffCommand(), a.convertCommand(), a.probeCommand(),
		a.injectCommand(), a.policyCommand(), a.webhookCommand(), a.previewCommand(), a.auditCommand(), a.valuesCommand(),
	} {
		root.AddCommand(a.withSharedFlags(cmd))
	}
	root.AddCommand(a.engineCommand(), installCommand())
	return root
}

// withSharedFlags is for a subcommand that reads CAs.
func (a *app) withSharedFlags(cmd *cobra.Command) *cobra.Command {
	cmd.Flags().StringVar(&a.passwordFile, "password-file", "", "open PKCS#12 files with the password in `FILE`")
	return a.withJSONFlag(cmd)
}

// withJSONFlag also tells a subcommand's own failures from cobra's.
func (a *app) withJSONFlag(cmd *cobra.Command) *cobra.Command {
	cmd.Flags().SortFlags = false
	cmd.Flags().BoolVar(&a.json, "json", false, "print JSON")
	run := cmd.RunE
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		err := run(cmd, args)
		if err != nil && !errors.As(err, new(exitError)) {
			return exitError{exitFailure, err}
		}
		return err
	}
	return cmd
}

func installCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:                "install [flags] [-- command [args...]]",
		Short:              "Run the installer, nvcf-trust-bundle-install",
		DisableFlagParsing: true,
		RunE: func(cmd *cobra.Command, args []string) error {
			return exitError{code: installcmd.Main(cmd.Context(), args)}
		},
	}
	cmd.SetHelpFunc(func(*cobra.Command, []string) { installcmd.Main(context.Background(), []string{"--help"}) })
	return cmd
}
