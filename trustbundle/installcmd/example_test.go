package installcmd_test

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"strings"

	"github.com/trustbundle/installer/trustbundle/installcmd"
)

// A program with subcommands hands the installer the rest of its arguments.
func ExampleMain() {
	args := []string{"--system-bundle=", "--trust-bundle=missing.pem", "--output-bundle=-"}
	exitCode := installcmd.Main(context.Background(), args)
	fmt.Println("exit", exitCode)
	// Output: exit 1
}

func ExampleRun() {
	var bundle bytes.Buffer
	args := []string{"--system-bundle=", "--trust-bundle=../../testdata/router-ca.pem", "--output-bundle=-"}
	exitCode := installcmd.Run(context.Background(), args, installcmd.Env{Stdout: &bundle, Environ: os.Environ()})
	fmt.Println("exit", exitCode, "with", strings.Count(bundle.String(), "BEGIN CERTIFICATE"), "certificate")
	// Output: exit 0 with 1 certificate
}
