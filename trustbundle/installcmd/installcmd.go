// Package installcmd is the nvcf-trust-bundle-install command, for any binary
// to mount: its flags, its report and its exit codes.
//
// A program of its own is
//
//	func main() { os.Exit(installcmd.Main(context.Background(), os.Args[1:])) }
//
// and a subcommand of a cobra program is
//
//	root.AddCommand(&cobra.Command{
//		Use:                "trust-bundle-install",
//		DisableFlagParsing: true,
//		Run: func(cmd *cobra.Command, args []string) {
//			os.Exit(installcmd.Main(cmd.Context(), args))
//		},
//	})
//
// [Run] does the same on streams of the caller's choosing. To install a bundle
// with no command line at all, use [trustbundle.Install].
//
// The exit code is 0 if the bundle is installed, 1 if it is not and the old
// output stands, and 2 for a mistake on the command line. If the command after
// "--" cannot be started, it is 127 (not found) or 126, as in a shell.
//
// Flags, exit codes and JSON fields keep their meaning in every later release.
package installcmd

import (
	"context"
	"io"
	"os"
	"os/signal"
	"slices"
	"syscall"

	"github.com/trustbundle/installer/internal/message/version"
)

const (
	exitOK            = 0
	exitFailure       = 1
	exitUsage         = 2
	exitCannotExecute = 126
	exitNotFound      = 127
)

// Env is the world that [Run] sees. A nil stream is empty, or discards.
type Env struct {
	Stdin          io.Reader
	Stdout, Stderr io.Writer
	// Environ, as [os.Environ] gives it, is what --trust-bundle-env and --add-to
	// read, and what the command after "--" inherits.
	Environ []string
	// Exec runs the command after "--", normally by replacing the process.
	// argv[0] is as typed, not yet looked up. If Exec is nil, Run refuses a
	// command.
	Exec func(argv, environ []string) error
}

// Main is the whole installer on the process's own streams. It takes the
// arguments without the program's name, and returns the exit code. With --watch
// it runs until SIGTERM, SIGINT or the end of ctx. With a command after "--" it
// replaces the process.
func Main(ctx context.Context, args []string) int {
	env := Env{Stdin: os.Stdin, Stdout: os.Stdout, Stderr: os.Stderr, Environ: os.Environ(), Exec: replaceProcess}
	return run(ctx, args, env, func(ctx context.Context) (context.Context, context.CancelFunc) {
		signal.Ignore(syscall.SIGPIPE) // a log that has gone is no reason to stop
		return signal.NotifyContext(ctx, syscall.SIGTERM, os.Interrupt)
	})
}

// Run is [Main] in the given environment. It handles no signals: with --watch
// it runs until the end of ctx.
func Run(ctx context.Context, args []string, env Env) int {
	return run(ctx, args, env, context.WithCancel)
}

// run calls untilStopped only to watch. A single install is safe to kill at any
// point, and handling signals would cost it a thread.
func run(ctx context.Context, args []string, env Env, untilStopped func(context.Context) (context.Context, context.CancelFunc)) int {
	env = env.withDefaults()
	cfg, err := parseArgs(args, env.Exec != nil)
	cfg.isSubcommand = !slices.Equal(os.Args[1:], args)
	ui := newTerminal(env, cfg)
	switch {
	case err != nil:
		return ui.usageError(err)
	case cfg.help:
		return ui.print(helpText())
	case cfg.version:
		return ui.print(name + " " + version.String() + "\n")
	case cfg.ready:
		return ui.exit(awaitReady(ctx, cfg))
	case cfg.copyTo != "":
		return ui.exit(copySelf(ctx, cfg, env))
	}

	opts, err := cfg.options(env)
	if err != nil {
		return ui.exit(err)
	}
	if cfg.watch {
		ctx, stop := untilStopped(ctx)
		defer stop()
		queue := newLogQueue(env.Stderr)
		defer queue.close()
		ui = newTerminal(Env{Stdout: queue.stream(env.Stdout), Stderr: queue.stream(env.Stderr), Environ: env.Environ}, cfg)
		return ui.exit(follow(ctx, opts, cfg, ui))
	}
	report, err := install(ctx, opts, cfg)
	if err != nil {
		ui.warnings(report.Warnings)
		return ui.exit(err)
	}
	if cfg.command != nil {
		return becomeCommand(cfg, env, ui, report)
	}
	if cfg.printEnv != "" {
		return printVariables(cfg, ui, report)
	}
	ui.report(report)
	return exitOK
}

func (e Env) withDefaults() Env {
	if e.Stdin == nil {
		e.Stdin = io.MultiReader()
	}
	if e.Stdout == nil {
		e.Stdout = io.Discard
	}
	if e.Stderr == nil {
		e.Stderr = io.Discard
	}
	return e
}
