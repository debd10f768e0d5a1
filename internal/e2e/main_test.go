// Package e2e holds every test and benchmark that needs more than Go. They run
// as root, in a network namespace with only loopback and a mount namespace of
// their own. A missing tool fails them; .ci/install-tools installs all.
package e2e

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/trustbundle/installer/internal/testca"
	"github.com/trustbundle/installer/trustbundle"
)

const (
	installer = "nvcf-trust-bundle-install"
	repo      = "../.."
	// firstRelease is its commit.
	firstRelease = "2bb6b9d"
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
	for _, cmd := range []*exec.Cmd{
		exec.CommandContext(ctx, "go", "-C", repo, "build", "-trimpath", "-ldflags=-s -w", "-o", bin, "./cmd/..."),
		exec.CommandContext(ctx, "go", "build", "-trimpath", "-ldflags=-s -w", "-o", bin, "./cmd/..."),
		// There is no network from here on.
		exec.CommandContext(ctx, "sh", "-ec", `mkdir "$0"; git -C "$1" archive $2 go.mod go.sum | tar -xC "$0"; go -C "$0" mod download`, filepath.Join(scratch, "modules"), repo, firstRelease),
		tests,
	} {
		cmd.Env, cmd.Stdout, cmd.Stderr = env, os.Stdout, os.Stderr
		if err := cmd.Run(); err != nil {
			return fmt.Errorf("%s: %w", filepath.Base(cmd.Path), err)
		}
	}
	return nil
}

func built(program string) string { return filepath.Join(os.Getenv(scratchVar), "bin", program) }

// A shell runs programs for a test in one directory.
type shell struct {
	testing.TB
	dir   string
	env   []string
	stdin string
}

// newShell's directory can be entered by any user.
func newShell(tb testing.TB) shell {
	dir, err := os.MkdirTemp(os.Getenv(scratchVar), "t") //nolint:usetesting // TempDir is private to root
	s := shell{TB: tb, dir: dir}
	s.check(err)
	s.check(os.Chmod(dir, 0o755))
	tb.Cleanup(func() { os.RemoveAll(dir) })
	return s
}

func (s shell) check(err error) {
	if s.Helper(); err != nil {
		s.Fatal(err)
	}
}

func (s shell) in(tb testing.TB) shell { s.TB = tb; return s }
func (s shell) cd(dir string) shell    { s.dir = dir; return s }
func (s shell) feed(text string) shell { s.stdin = text; return s }

func (s shell) with(env ...string) shell {
	s.env = append(s.env[:len(s.env):len(s.env)], env...)
	return s
}

func (s shell) path(name string) string { return filepath.Join(s.dir, name) }
func (s shell) read(name string) string { s.Helper(); return testca.ReadFile(s, s.dir, name) }

func (s shell) write(name, content string) string {
	s.Helper()
	return testca.WriteFile(s, s.dir, name, content)
}

func (s shell) script(name, content string) {
	s.check(os.Chmod(s.write(name, "#!/bin/sh\n"+content+"\n"), 0o755))
}

func (s shell) command(args ...string) *exec.Cmd {
	cmd := exec.CommandContext(context.Background(), args[0], args[1:]...)
	cmd.Dir, cmd.Stdin = s.dir, strings.NewReader(s.stdin)
	cmd.Env = append(cmd.Environ(), s.env...)
	return cmd
}

type result struct {
	code           int // -1 after a signal
	stdout, stderr string
}

// try fails the test only if the program cannot be started.
func (s shell) try(args ...string) result {
	s.Helper()
	var stdout, stderr bytes.Buffer
	cmd := s.command(args...)
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	if err := cmd.Run(); !errors.As(err, new(*exec.ExitError)) {
		s.check(err)
	}
	return result{cmd.ProcessState.ExitCode(), stdout.String(), stderr.String()}
}

// run requires success, and returns stdout.
func (s shell) run(args ...string) string {
	s.Helper()
	r := s.try(args...)
	if r.code != 0 {
		s.Fatalf("%q: exit %d\n%s%s", args, r.code, r.stdout, r.stderr)
	}
	return r.stdout
}

// fails requires a failure whose output matches pattern.
func (s shell) fails(pattern string, args ...string) {
	s.Helper()
	if r := s.try(args...); r.code == 0 || !regexp.MustCompile(pattern).MatchString(r.stdout+r.stderr) {
		s.Fatalf("%q: exit %d, want a failure with %q\n%s%s", args, r.code, pattern, r.stdout, r.stderr)
	}
}

// start runs a program until the test ends, with its output in the file log.
func (s shell) start(log string, args ...string) *exec.Cmd {
	s.Helper()
	out, err := os.Create(s.path(log))
	s.check(err)
	defer out.Close()
	cmd := s.command(args...)
	cmd.Stdout, cmd.Stderr, cmd.Stdin = out, out, nil
	s.check(cmd.Start())
	s.Cleanup(func() { _, _ = cmd.Process.Kill(), cmd.Wait() })
	return cmd
}

func (s shell) contains(text string, wanted ...string) {
	s.Helper()
	for _, want := range wanted {
		if !strings.Contains(text, want) {
			s.Errorf("no %q in:\n%s", want, text)
		}
	}
}

func (s shell) tmpfs(name, size string) string {
	s.Helper()
	s.check(os.MkdirAll(s.path(name), 0o755))
	s.check(syscall.Mount("tmpfs", s.path(name), "tmpfs", 0, "size="+size))
	s.Cleanup(func() { _ = syscall.Unmount(s.path(name), syscall.MNT_DETACH) })
	return s.path(name)
}

// bind mounts source over target, in this process's own mount namespace.
func (s shell) bind(source, target string) {
	s.Helper()
	s.check(syscall.Mount(source, target, "", syscall.MS_BIND, ""))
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
