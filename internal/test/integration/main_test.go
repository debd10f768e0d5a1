// Package integration holds the tests that need helm, git history or Kubernetes'
// own modules, but no root and no node. A missing tool fails them.
package integration

import (
	"context"
	"fmt"
	"log"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"k8s.io/klog/v2"

	"github.com/trustbundle/installer/internal/test/testca"
	"github.com/trustbundle/installer/internal/test/testshell"
	"github.com/trustbundle/installer/trustbundle"
)

const (
	module    = "github.com/trustbundle/installer"
	installer = "nvcf-trust-bundle-install"
	repo      = "../../.."
	// scratchVar names a directory for the whole run. It has today's programs in
	// bin, which is first on PATH, and a built copy of each earlier release.
	scratchVar = "INTEGRATION_SCRATCH"
)

func TestMain(m *testing.M) {
	code, err := run(m)
	if err != nil {
		log.Fatal(err)
	}
	os.Exit(code)
}

func run(m *testing.M) (exitCode int, err error) {
	scratch, err := os.MkdirTemp("", "integration")
	if err != nil {
		return 0, err
	}
	defer os.RemoveAll(scratch)
	if err := buildPrograms(context.Background(), scratch); err != nil {
		return 0, err
	}

	testca.ScrubEnv()
	klog.SetSlogLogger(slog.New(slog.DiscardHandler)) // The admission plugin logs each step.
	helmHome := filepath.Join(scratch, "helm")
	for name, value := range map[string]string{
		scratchVar:         scratch,
		"PATH":             filepath.Join(scratch, "bin") + string(os.PathListSeparator) + os.Getenv("PATH"),
		"KUBECONFIG":       os.DevNull,
		"HELM_CACHE_HOME":  helmHome,
		"HELM_CONFIG_HOME": helmHome,
		"HELM_DATA_HOME":   helmHome,
	} {
		if err := os.Setenv(name, value); err != nil {
			return 0, err
		}
	}
	return m.Run(), nil
}

func buildPrograms(ctx context.Context, scratch string) error {
	bin := filepath.Join(scratch, "bin") + "/"
	commands := [][]string{
		{"go", "-C", repo, "build", "-trimpath", "-o", bin, "./cmd/..."},
		{"go", "build", "-trimpath", "-o", bin, "golang.org/x/exp/cmd/apidiff"},
	}
	for _, release := range testshell.Releases() {
		dir := filepath.Join(scratch, release.Name)
		commands = append(commands, release.UnpackCommand(repo, dir),
			[]string{"go", "-C", dir, "build", "-trimpath", "-o", "bin/", "./cmd/..."})
	}
	for _, args := range commands {
		cmd := exec.CommandContext(ctx, args[0], args[1:]...)
		cmd.Env = append(cmd.Environ(), "CGO_ENABLED=0")
		if out, err := cmd.CombinedOutput(); err != nil {
			return fmt.Errorf("%q: %w\n%s", args, err, out)
		}
	}
	return nil
}

type shell = testshell.Shell

func newShell(tb testing.TB) shell { return testshell.New(tb, os.Getenv(scratchVar)) }

// sourceOf returns the directory with the source of a release.
func sourceOf(release testshell.Release) string {
	return filepath.Join(os.Getenv(scratchVar), release.Name)
}

// programOf returns the path of one of a release's programs.
func programOf(release testshell.Release, name string) string {
	return filepath.Join(sourceOf(release), "bin", name)
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func bundleOf(pem string) trustbundle.Bundle { return must(trustbundle.Parse([]byte(pem))) }
func pinOf(pem string) string                { return bundleOf(pem).Fingerprint().String() }
func inRepo(name string) string              { return must(filepath.Abs(filepath.Join(repo, name))) }
