package trustbundle

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/trustbundle/installer/internal/cert/clientfit"
	"github.com/trustbundle/installer/internal/message/hint"
	"github.com/trustbundle/installer/internal/store/clientenv"
	"github.com/trustbundle/installer/internal/store/truststore"
)

// A Client is a TLS library, for [Options.ForClients].
type Client string

// The clients.
const (
	ClientGnuTLS  Client = "gnutls" // git and wget on Debian
	ClientGo      Client = "go"
	ClientJava    Client = "java"
	ClientOpenSSL Client = "openssl" // it loads every CA
	ClientRustls  Client = "rustls"  // NVCF's llm-worker
)

// UnmarshalText implements [encoding.TextUnmarshaler]. It refuses an unknown name.
func (c *Client) UnmarshalText(text []byte) error {
	name := Client(text)
	if !slices.Contains([]Client{ClientGnuTLS, ClientGo, ClientJava, ClientOpenSSL, ClientRustls}, name) {
		return fmt.Errorf("%q is not a client: want gnutls, go, java, openssl or rustls", name)
	}
	*c = name
	return nil
}

// ErrUnloadable reports a private CA that a client cannot load.
var ErrUnloadable = errors.New("cannot be loaded")

// CheckClients returns an error for the first certificate that one of the clients cannot
// load. GnuTLS, Java and rustls lose their whole bundle over such a one.
func (b Bundle) CheckClients(clients ...Client) error {
	for _, name := range clients {
		client := clientfit.Client(name)
		for c := range b.All() {
			faults := client.LoadFaults(c.fields())
			if len(faults) == 0 {
				continue
			}
			var cost string
			if client.LosesWholeBundle() {
				cost = ", which would then trust nothing"
			}
			err := fmt.Errorf("%s %w by %s%s: %s", c.describe(), ErrUnloadable, client, cost, faults)
			return hint.With(err, "issue that CA again without the fault, or name only the clients that matter")
		}
	}
	return nil
}

// workersBundle is the file that NVCF's worker reads, with rustls.
const workersBundle = "/merged-certs/ca-certificates.crt"

// clientsThatMatter returns those that must be able to load each private CA.
func (o *Options) clientsThatMatter() []Client {
	if len(o.ForClients) > 0 {
		return o.ForClients
	}
	bundle, _ := filepath.Abs(o.OutputBundle) // What has no absolute path is not the worker's.
	if o.OutputDir != "" {
		bundle, _ = filepath.Abs(filepath.Join(o.OutputDir, truststore.Bundle))
	}
	if bundle == workersBundle || slices.Contains(o.Overlay.WithEnv, clientenv.Stargate) {
		return []Client{ClientGnuTLS, ClientRustls}
	}
	return []Client{ClientGnuTLS}
}
