package trustctl

import (
	"cmp"
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/trustbundle/installer/internal/certfile"
	"github.com/trustbundle/installer/internal/diagnose"
	"github.com/trustbundle/installer/internal/hint"
	"github.com/trustbundle/installer/internal/printable"
	"github.com/trustbundle/installer/trustbundle"
)

type probeFlags struct {
	bundles           []string
	chain, serverName string
	timeout           time.Duration
}

func (a *app) probeCommand() *cobra.Command {
	var f probeFlags
	cmd := &cobra.Command{
		Use:   "probe (HOST:PORT | --chain FILE) --bundle FILE",
		Short: "Check a server's certificate against a bundle, and say why it is not trusted",
		Long: `Check a server's certificate against a bundle, and say why it is not trusted.
The exit code is 0 only if it verifies, up to a root in the bundle.

The handshake is over TCP. For a QUIC server, such as NVCF's router, give its chain as a file.`,
		Example: `  trustctl probe router.example:443 --bundle /etc/ssl/certs/ca-certificates.crt
  trustctl probe --chain tls.crt --server-name router.example --bundle router-ca.pem`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := f.check(args); err != nil {
				return err
			}
			result, err := a.probe(cmd.Context(), f, args)
			if err != nil {
				return err
			}
			return a.printProbe(result)
		},
	}
	cmd.Flags().StringArrayVar(&f.bundles, "bundle", nil, "trust the CAs in `FILE`, and no others; repeatable")
	cmd.Flags().StringVar(&f.chain, "chain", "", "check the server's chain in `FILE` instead of connecting")
	cmd.Flags().StringVar(&f.serverName, "server-name", "", "the `NAME` to ask for and to check (default HOST; with --chain, none)")
	cmd.Flags().DurationVar(&f.timeout, "timeout", 10*time.Second, "give up connecting after `DURATION`")
	return cmd
}

func (f probeFlags) check(args []string) error {
	switch {
	case len(f.bundles) == 0:
		return usageError("--bundle is needed: the CAs to verify against")
	case (len(args) == 0) == (f.chain == ""):
		return usageError("give either HOST:PORT or --chain")
	case f.timeout <= 0:
		return usageError("--timeout must be more than zero")
	}
	for _, addr := range args {
		if host, port, err := net.SplitHostPort(addr); err != nil || host == "" || port == "" || strings.Contains(addr, "/") {
			return usageError(fmt.Sprintf("%q is not HOST:PORT", addr))
		}
	}
	return checkStdin(f.bundles, []string{f.chain})
}

func (a *app) probe(ctx context.Context, f probeFlags, args []string) (diagnose.Result, error) {
	bundle, err := a.loadBundle(f.bundles...)
	if err != nil {
		return diagnose.Result{}, err
	}
	if f.chain != "" {
		chain, err := a.readChain(f.chain)
		if err != nil {
			return diagnose.Result{}, err
		}
		return diagnose.Chain(chain, bundle, f.serverName, time.Now()), nil
	}
	ctx, cancel := context.WithTimeout(ctx, f.timeout)
	defer cancel()
	host, _, _ := net.SplitHostPort(args[0]) // checked with the flags
	return diagnose.Server(ctx, args[0], cmp.Or(f.serverName, host), bundle), nil
}

// readChain returns the certificates in the file's order, but with the server's
// first, since PKCS#7 keeps no order.
func (a *app) readChain(path string) ([]*x509.Certificate, error) {
	name, data, err := a.readFile(path)
	if err != nil {
		return nil, err
	}
	// Parse words a refusal; Decode keeps the order, which a Bundle does not.
	_, err = trustbundle.Parse(data)
	if bad := (*trustbundle.ParseError)(nil); errors.As(err, &bad) {
		bad.Path = name
	}
	file, decodeErr := certfile.Decode(data)
	if err = cmp.Or(err, decodeErr); err != nil {
		return nil, err
	}
	var chain []*x509.Certificate
	for i, e := range file.Entries {
		c, err := x509.ParseCertificate(e.DER)
		if err != nil {
			return nil, hint.With(fmt.Errorf("%s: certificate %d: %w", name, i+1, err), "Go clients will refuse this chain; issue that certificate again")
		}
		chain = append(chain, c)
	}
	if i := slices.IndexFunc(chain, func(c *x509.Certificate) bool { return !c.IsCA }); i > 0 && chain[0].IsCA {
		chain[0], chain[i] = chain[i], chain[0]
	}
	return chain, nil
}

func (a *app) printProbe(r diagnose.Result) error {
	if a.json {
		if err := printable.JSON(a.out, r); err != nil {
			return err
		}
	} else {
		a.drawChain(r)
	}
	if r.Problem != nil {
		return hint.With(fmt.Errorf("not trusted (%s): %s", r.Problem.Code, r.Problem.Message), r.Problem.Hint)
	}
	return nil
}

func (a *app) drawChain(r diagnose.Result) {
	branch := func(depth int) string {
		if depth == 0 {
			return ""
		}
		return strings.Repeat("   ", depth-1) + "└─ "
	}
	for depth, link := range r.Chain {
		from := "from the server"
		if link.InBundle {
			from = "in the bundle"
		}
		a.line(plain, fmt.Sprintf("%s%s  (%s, %s, expires %s)", branch(depth), link.Subject, from,
			shortFingerprint(link.Fingerprint), link.NotAfter.Format(time.DateOnly)))
	}
	if r.MissingIssuer != "" {
		a.line(red, branch(len(r.Chain))+r.MissingIssuer+"  (not found)")
	}
	switch {
	case r.Verified && r.ServerName == "":
		a.line(green, "trusted; no name was checked (see --server-name)")
	case r.Verified:
		a.line(green, "trusted for "+r.ServerName)
	}
}
