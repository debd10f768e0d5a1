package trustctl

import (
	"cmp"
	"context"
	"crypto/x509"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/trustbundle/installer/internal/cert/certfile"
	"github.com/trustbundle/installer/internal/cert/clientfit"
	"github.com/trustbundle/installer/internal/message/hint"
	"github.com/trustbundle/installer/internal/probe"
	"github.com/trustbundle/installer/internal/probe/starttls"
	"github.com/trustbundle/installer/trustbundle"
)

type probeFlags struct {
	bundles, alpn, clients   []string
	chain, serverName, proxy string
	startTLS                 string
	quic, hasProxyFlag       bool
	timeout                  time.Duration
}

func (a *app) probeCommand() *cobra.Command {
	var f probeFlags
	cmd := &cobra.Command{
		Use:   "probe (HOST:PORT | URL | --chain FILE)",
		Short: "Check a server's certificate against a bundle, and say why it is not trusted",
		Long: `Check a server's certificate against a bundle, and say why it is not trusted. Go's verdict is followed
by what OpenSSL, strict OpenSSL (Python 3.13), rustls, GnuTLS and Java would say.
The exit code is 0 only if Go verifies it, up to a root in the bundle, and no --for-client refuses.`,
		Example: `  trustctl probe https://server.example
  trustctl probe router.example:443 --quic --for-client rustls --bundle corp-ca.pem
  trustctl probe postgres://db.example --bundle corp-ca.pem
  trustctl probe --chain tls.crt --server-name server.example --bundle corp-ca.pem`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			f.hasProxyFlag = cmd.Flags().Changed("proxy")
			if err := f.check(args); err != nil {
				return err
			}
			result, err := a.probe(cmd.Context(), f, args)
			if err != nil {
				return err
			}
			return a.printProbe(result, f)
		},
	}
	flags := cmd.Flags()
	flags.StringArrayVar(&f.bundles, "bundle", nil, "trust the CAs in `FILE`, and no others; repeatable (default the system's roots)")
	flags.StringVar(&f.chain, "chain", "", "check the server's chain in `FILE` instead of connecting")
	flags.StringVar(&f.serverName, "server-name", "", "the `NAME` to ask for and to check (default HOST; with --chain, none)")
	flags.StringVar(
		&f.startTLS,
		"starttls",
		"",
		"first ask for TLS in `PROTOCOL`: postgres, mysql, smtp, imap or ldap; a URL of these does too",
	)
	flags.BoolVar(&f.quic, "quic", false, "connect with QUIC, and not TCP")
	flags.StringSliceVar(&f.alpn, "alpn", nil, "offer the application `PROTOCOL`, such as h3; repeatable (default none)")
	flags.StringVar(&f.proxy, "proxy", "", "connect through the HTTP or HTTPS proxy at `URL`, or \"\" for none (default $HTTPS_PROXY, unless $NO_PROXY has the host)")
	flags.StringArrayVar(
		&f.clients,
		"for-client",
		nil,
		"also fail if the client `NAME` refuses: "+strings.Join(clientNames(), ", ")+"; repeatable",
	)
	flags.DurationVar(&f.timeout, "timeout", 10*time.Second, "give up connecting after `DURATION`")
	return cmd
}

func clientNames() []string {
	names := []string{string(clientfit.Go)}
	for _, client := range probe.OtherClients() {
		names = append(names, string(client))
	}
	return names
}

func (f probeFlags) check(args []string) error {
	switch {
	case (len(args) == 0) == (f.chain == ""):
		return usageError("give either HOST:PORT or --chain")
	case f.timeout <= 0:
		return usageError("--timeout must be more than zero")
	case f.chain != "" && (f.quic || f.proxy != "" || len(f.alpn) > 0):
		return usageError("--quic, --alpn and --proxy are for a connection, and cannot be used with --chain")
	case f.startTLS != "" && (f.chain != "" || !slices.Contains(starttls.Protocols(), starttls.Protocol(f.startTLS))):
		return usageError("--starttls is for a connection, and must be postgres, mysql, smtp, imap or ldap")
	case f.quic && f.proxy != "":
		return usageError("--quic cannot go through --proxy, which carries only TCP")
	}
	for _, name := range f.clients {
		if !slices.Contains(clientNames(), name) {
			return usageError(fmt.Sprintf("--for-client: %q is none of %s", name, strings.Join(clientNames(), ", ")))
		}
	}
	return checkStdin(f.bundles, []string{f.chain})
}

func (a *app) probe(ctx context.Context, f probeFlags, args []string) (probe.Result, error) {
	bundle, err := a.loadRoots(f.bundles)
	if err != nil {
		return probe.Result{}, err
	}
	if f.chain != "" {
		chain, err := a.readChain(f.chain)
		if err != nil {
			return probe.Result{}, err
		}
		return probe.Chain(chain, bundle, f.serverName, time.Now()), nil
	}
	target, err := f.target(args[0])
	if err != nil {
		return probe.Result{}, err
	}
	ctx, cancel := context.WithTimeout(ctx, f.timeout)
	defer cancel()
	// One handshake needs no large buffer, and this is quic-go's only switch for the warning.
	_ = os.Setenv("QUIC_GO_DISABLE_RECEIVE_BUFFER_WARNING", "true")
	return probe.Server(ctx, target, bundle), nil
}

// loadRoots reads the system's roots, as OpenSSL and Go would, if no bundle is named.
func (a *app) loadRoots(paths []string) (trustbundle.Bundle, error) {
	if len(paths) > 0 {
		return a.loadBundle(paths...)
	}
	system := cmp.Or(os.Getenv("SSL_CERT_FILE"), trustbundle.FindSystemBundle())
	loaded, err := a.load(trustbundle.Loader{}, system)
	if err != nil {
		return trustbundle.Bundle{}, withFix(fmt.Errorf("the system's roots: %w", err), "name the CAs to trust with --bundle")
	}
	a.note([]string{"the bundle is the system's, " + system})
	return loaded.Bundle, nil
}

// readChain returns the certificates in the file's order, but with the server's
// first, since PKCS#7 keeps no order.
func (a *app) readChain(path string) ([]*x509.Certificate, error) {
	name, data, err := a.readFile(path)
	if err != nil {
		return nil, err
	}
	// The loader words a refusal; Decode keeps the order, which a Bundle does not.
	read := func(string) ([]trustbundle.File, error) {
		return []trustbundle.File{{Name: name, Data: data}}, nil
	}
	if _, err := (trustbundle.Loader{Read: read, Password: a.password}).Load(path); err != nil {
		return nil, err
	}
	file, err := (&certfile.Decoder{Password: a.password}).Decode(data)
	if err != nil {
		return nil, err
	}
	var chain []*x509.Certificate
	for i, e := range file.Entries {
		c, err := probe.ParseSent(e.DER)
		if err != nil {
			return nil, hint.With(
				fmt.Errorf("%s: certificate %d: %w", name, i+1, err),
				"Go clients will refuse this chain; issue that certificate again",
			)
		}
		chain = append(chain, c)
	}
	if i := slices.IndexFunc(chain, func(c *x509.Certificate) bool { return !c.IsCA }); i > 0 && chain[0].IsCA {
		chain[0], chain[i] = chain[i], chain[0]
	}
	return chain, nil
}
