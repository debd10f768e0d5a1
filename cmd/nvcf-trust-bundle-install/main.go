// Command nvcf-trust-bundle-install merges the system's roots with private
// private CAs and writes the result atomically. Run it with --help for its flags.
package main

import (
	"context"
	"os"

	"github.com/trustbundle/installer/trustbundle/installcmd"
)

func main() { os.Exit(installcmd.Main(context.Background(), os.Args[1:])) }
