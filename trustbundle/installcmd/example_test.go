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
	dir, err := os.MkdirTemp("", "certs")
	if err != nil {
		fmt.Println(err)
		return
	}
	defer os.RemoveAll(dir)

	args := []string{"--system-bundle=", "--trust-bundle=../../testdata/router-ca.pem", "--output-dir=" + dir, "--quiet"}
	fmt.Println("install:", installcmd.Main(context.Background(), args))
	fmt.Println("ready:", installcmd.Main(context.Background(), []string{"--ready", "--output-dir=" + dir, "--quiet"}))
	// Output:
	// install: 0
	// ready: 0
}

func ExampleRun() {
	var bundle bytes.Buffer
	args := []string{"--system-bundle=", "--trust-bundle=../../testdata/router-ca.pem", "--output-bundle=-"}
	exitCode := installcmd.Run(context.Background(), args, installcmd.Env{Stdout: &bundle, Environ: os.Environ()})
	fmt.Println("exit", exitCode, "with", strings.Count(bundle.String(), "BEGIN CERTIFICATE"), "certificate")
	// Output: exit 0 with 1 certificate
}
