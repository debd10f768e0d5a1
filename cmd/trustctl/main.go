// Command trustctl wires a private CA into containers and Kubernetes workloads, and explains
// why a connection is not trusted. Run it with --help for its subcommands.
package main

import (
	"context"
	"os"

	"github.com/trustbundle/installer/internal/trustctl"
)

func main() { os.Exit(trustctl.Start(context.Background(), os.Args)) }
