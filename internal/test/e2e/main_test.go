// Package e2e holds every test and benchmark that needs more than Go. They run
// as root, in a network namespace with only loopback and a mount namespace of
// their own. A missing tool fails them; .ci/install-tools installs all.
package e2e

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/trustbundle/installer/internal/test/testca"
	"github.com/trustbundle/installer/internal/test/testshell"
	"github.com/trustbundle/installer/trustbundle"
)

const (
	installer = "nvcf-trust-bundle-install"
	repo      = "../../.."
	// scratchVar names a directory for the whole run. Its bin is first on PATH.
	scratchVar = "E2E_SCRATCH"
)

func TestMain(m *testing.M) {
	if os.Getenv(scratchVar) == "" {
		if err := runIsolated(context.Background()); err != nil {
			log.Fatal(err)
		}
		return
	}
	testca.ScrubEnv()
	must(0, os.Setenv("GOPROXY", "off"))
	if out, err := exec.CommandContext(context.Background(), "ip", "link", "set", "lo", "up").CombinedOutput(); err != nil {
		log.Fatalf("bring up loopback: %v: %s", err, out)
	}
	code := m.Run()
	if world.node != nil {
		if err := world.node.Stop(); err != nil {
			log.Fatal(err)
		}
	}
	os.Exit(code)
}

// runIsolated builds the programs, and runs this binary again in new namespaces.
func runIsolated(ctx context.Context) error {
	if os.Geteuid() != 0 {
		return errors.New("these tests need root, to make namespaces")
	}
	scratch, err := os.MkdirTemp("", "e2e")
	if err != nil {
		return err
	}
	defer os.RemoveAll(scratch)
	if err := os.Chmod(scratch, 0o755); err != nil { // for the node, whose root is another user
		return err
	}
	bin := filepath.Join(scratch, "bin") + "/"
	env := append(os.Environ(), "CGO_ENABLED=0", scratchVar+"="+scratch, "PATH="+bin+":"+os.Getenv("PATH"))
	tests := exec.CommandContext(ctx, os.Args[0], os.Args[1:]...)
	tests.SysProcAttr = &syscall.SysProcAttr{Unshareflags: syscall.CLONE_NEWNET | syscall.CLONE_NEWNS, Pdeathsig: syscall.SIGKILL}
	commands := []*exec.Cmd{
		exec.CommandContext(ctx, "make", "--silent", "-C", repo, "build", "BIN="+bin),
		exec.CommandContext(ctx, "go", "build", "-trimpath", "-ldflags=-s -w", "-o", bin, "./cmd/..."),
	}
	// The tests have no network, so the modules of earlier releases are fetched here.
	for _, release := range testshell.Releases() {
		dir := filepath.Join(scratch, release.Name)
		unpack := release.UnpackCommand(repo, dir)
		commands = append(commands, exec.CommandContext(ctx, unpack[0], unpack[1:]...),
			exec.CommandContext(ctx, "go", "-C", dir, "mod", "download"))
	}
	for _, cmd := range append(commands, tests) {
		cmd.Env, cmd.Stdout, cmd.Stderr = env, os.Stdout, os.Stderr
		if err := cmd.Run(); err != nil {
			return fmt.Errorf("%s: %w", filepath.Base(cmd.Path), err)
		}
	}
	return nil
}

// sourceOf returns the directory with the source of an earlier release.
func sourceOf(release testshell.Release) string {
	return filepath.Join(os.Getenv(scratchVar), release.Name)
}

func built(program string) string { return filepath.Join(os.Getenv(scratchVar), "bin", program) }

type shell = testshell.Shell

func newShell(tb testing.TB) shell { return testshell.New(tb, os.Getenv(scratchVar)) }

func tmpfs(s shell, name, size string) string {
	s.Helper()
	s.Check(os.MkdirAll(s.Path(name), 0o755))
	s.Check(syscall.Mount("tmpfs", s.Path(name), "tmpfs", 0, "size="+size))
	s.Cleanup(func() { _ = syscall.Unmount(s.Path(name), syscall.MNT_DETACH) })
	return s.Path(name)
}

// bind mounts source over target, in this process's own mount namespace.
func bind(s shell, source, target string) {
	s.Helper()
	s.Check(syscall.Mount(source, target, "", syscall.MS_BIND, ""))
	s.Cleanup(func() { _ = syscall.Unmount(target, syscall.MNT_DETACH) })
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func bundleOf(pem string) trustbundle.Bundle { return must(trustbundle.Parse([]byte(pem))) }
func pinOf(pem string) string                { return bundleOf(pem).Fingerprint().String() }
func inRepo(name string) string              { return must(filepath.Abs(filepath.Join(repo, name))) }

func words(text string) string { return strings.Join(strings.Fields(text), " ") }
