package trustctl

import (
	"context"
	"log/slog"
	"net"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/trustbundle/installer/internal/files/watch"
	"github.com/trustbundle/installer/internal/kube/webhook"
	"github.com/trustbundle/installer/trustbundle"
)

type webhookFlags struct {
	admissionFlags
	listen, certFile, keyFile string
	drain                     time.Duration
	verbose                   bool
}

func (a *app) webhookCommand() *cobra.Command {
	f := new(webhookFlags)
	cmd := &cobra.Command{
		Use:   "webhook",
		Short: "Serve an admission webhook that wires every Pod that it is sent",
		Long: `Serve a mutating admission webhook at /mutate, with /healthz, /readyz and /metrics beside it.
The chart trustbundle-injector installs it. It follows the files of --ca and its own certificate.`,
		Example: `  trustctl webhook --tls-cert tls.crt --tls-key tls.key --ca corp-ca.pem --image registry.example/installer:5`,
		Args:    cobra.NoArgs,
		RunE:    func(cmd *cobra.Command, _ []string) error { return a.webhook(cmd.Context(), f) },
	}
	flags := cmd.Flags()
	flags.StringVar(&f.listen, "listen", ":8443", "listen on `ADDR`")
	flags.StringVar(&f.certFile, "tls-cert", "", "serve with the certificate in `FILE`")
	flags.StringVar(&f.keyFile, "tls-key", "", "serve with the key in `FILE`")
	flags.DurationVar(&f.drain, "drain", 3*time.Second, "after SIGTERM, keep answering for `DURATION`")
	flags.BoolVar(&f.verbose, "verbose", false, "log every request, and not only those with a warning")
	f.register(flags)
	return cmd
}

func (a *app) webhook(ctx context.Context, f *webhookFlags) error {
	if f.certFile == "" || f.keyFile == "" {
		return usageError("--tls-cert and --tls-key are needed: the API server calls a webhook only over TLS")
	}
	cfg, err := a.admissionConfig(&f.admissionFlags)
	if err != nil {
		return err
	}
	ctx, stop := signal.NotifyContext(ctx, syscall.SIGTERM, os.Interrupt)
	defer stop()
	server, err := webhook.New(ctx, webhook.Options{
		Config: cfg, CAPaths: f.cas, CertFile: f.certFile, KeyFile: f.keyFile,
		SkipNamespaces: f.skipNamespaces, AllNamespaces: f.allNamespaces,
		LoadCAs: func(read trustbundle.ReadFunc) (trustbundle.Loaded, error) {
			return a.loadThrough(read, trustbundle.Loader{}, f.cas)
		},
		Interval: watch.DefaultInterval, Drain: f.drain, Log: a.logger(f.verbose),
	})
	if err != nil {
		return err
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", f.listen)
	if err != nil {
		return withFix(err, "choose another address with --listen")
	}
	return server.Serve(ctx, listener)
}

func (a *app) logger(verbose bool) *slog.Logger {
	opts := &slog.HandlerOptions{Level: slog.LevelInfo}
	if verbose {
		opts.Level = slog.LevelDebug
	}
	if a.json {
		return slog.New(slog.NewJSONHandler(a.err, opts))
	}
	return slog.New(slog.NewTextHandler(a.err, opts))
}
