// Package testshell runs real programs for the integration and end-to-end tests.
package testshell

import (
	"bytes"
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/trustbundle/installer/internal/test/testca"
)

// A Shell runs programs for one test, in one directory. It is a value: a method
// that changes a setting returns a changed copy.
type Shell struct {
	testing.TB
	Dir string
	// Env is added to the environment of each program.
	Env []string
	// Stdin is what each program reads.
	Stdin string
}

// New returns a Shell in a new directory under parent, which any user can enter.
// The directory is removed when the test ends.
func New(tb testing.TB, parent string) Shell {
	tb.Helper()
	dir, err := os.MkdirTemp(parent, "t") //nolint:usetesting // TempDir is closed to other users
	s := Shell{TB: tb, Dir: dir}
	s.Check(err)
	s.Check(os.Chmod(dir, 0o755))
	tb.Cleanup(func() { os.RemoveAll(dir) })
	return s
}

// Check ends the test if there is an error.
func (s Shell) Check(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

// In returns the Shell for a subtest.
func (s Shell) In(tb testing.TB) Shell {
	s.TB = tb
	return s
}

// Cd returns the Shell in another directory.
func (s Shell) Cd(dir string) Shell {
	s.Dir = dir
	return s
}

// Feed returns the Shell with text as the standard input of its programs.
func (s Shell) Feed(text string) Shell {
	s.Stdin = text
	return s
}

// With returns the Shell with more variables, each given as NAME=VALUE.
func (s Shell) With(env ...string) Shell {
	s.Env = slices.Concat(s.Env, env)
	return s
}

// Path returns the path of a file in the directory.
func (s Shell) Path(name string) string { return filepath.Join(s.Dir, name) }

// Read returns the content of a file.
func (s Shell) Read(name string) string {
	s.Helper()
	return testca.ReadFile(s, s.Dir, name)
}

// Write writes a file, making its directory, and returns its path.
func (s Shell) Write(name, content string) string {
	s.Helper()
	return testca.WriteFile(s, s.Dir, name, content)
}

// Script writes a shell script that can be run.
func (s Shell) Script(name, content string) {
	s.Helper()
	path := s.Write(name, "#!/bin/sh\n"+content+"\n")
	s.Check(os.Chmod(path, 0o755))
}

// Command returns a program that is ready to run. It may outlive the test's
// context, so that it can be used in a clean-up.
func (s Shell) Command(args ...string) *exec.Cmd {
	cmd := exec.CommandContext(context.Background(), args[0], args[1:]...)
	cmd.Dir = s.Dir
	cmd.Stdin = strings.NewReader(s.Stdin)
	cmd.Env = append(cmd.Environ(), s.Env...)
	return cmd
}

// A Result is how a program ended.
type Result struct {
	// Code is the exit code, or -1 after a signal.
	Code           int
	Stdout, Stderr string
}

// Try runs a program. It fails the test only if the program cannot be started.
func (s Shell) Try(args ...string) Result {
	s.Helper()
	var stdout, stderr bytes.Buffer
	cmd := s.Command(args...)
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	if err := cmd.Run(); !errors.As(err, new(*exec.ExitError)) {
		s.Check(err)
	}
	return Result{Code: cmd.ProcessState.ExitCode(), Stdout: stdout.String(), Stderr: stderr.String()}
}

// Run runs a program that must succeed, and returns its standard output.
func (s Shell) Run(args ...string) string {
	s.Helper()
	r := s.Try(args...)
	if r.Code != 0 {
		s.Fatalf("%q: exit %d\n%s%s", args, r.Code, r.Stdout, r.Stderr)
	}
	return r.Stdout
}

// Fails runs a program that must fail, with output that matches pattern.
func (s Shell) Fails(pattern string, args ...string) {
	s.Helper()
	r := s.Try(args...)
	if r.Code == 0 || !regexp.MustCompile(pattern).MatchString(r.Stdout+r.Stderr) {
		s.Fatalf("%q: exit %d, want a failure with %q\n%s%s", args, r.Code, pattern, r.Stdout, r.Stderr)
	}
}

// AwaitOutput runs a program again and again until what it prints matches
// pattern, and returns its standard output. The deadline only ends a test that hangs.
func (s Shell) AwaitOutput(pattern string, args ...string) string {
	s.Helper()
	deadline := time.Now().Add(2 * time.Minute)
	for {
		r := s.Try(args...)
		if regexp.MustCompile(pattern).MatchString(r.Stdout + r.Stderr) {
			return r.Stdout
		}
		if time.Now().After(deadline) {
			s.Fatalf("%q never printed %q:\n%s%s", args, pattern, r.Stdout, r.Stderr)
		}
		time.Sleep(250 * time.Millisecond)
	}
}

// Start runs a program until the test ends, with its output in the file log.
func (s Shell) Start(log string, args ...string) *exec.Cmd {
	s.Helper()
	out, err := os.Create(s.Path(log))
	s.Check(err)
	defer out.Close()
	cmd := s.Command(args...)
	cmd.Stdout, cmd.Stderr, cmd.Stdin = out, out, nil
	s.Check(cmd.Start())
	s.Cleanup(func() {
		_ = cmd.Process.Kill() // it may have ended already
		_ = cmd.Wait()
	})
	return cmd
}

// Contains fails the test for each piece that text lacks.
func (s Shell) Contains(text string, pieces ...string) {
	s.Helper()
	for _, piece := range pieces {
		if !strings.Contains(text, piece) {
			s.Errorf("no %q in:\n%s", piece, text)
		}
	}
}

// Inject returns a manifest as "trustctl inject" prints it.
func (s Shell) Inject(manifest string, flags ...string) string {
	s.Helper()
	return s.Feed(manifest).Run(append([]string{"trustctl", "inject"}, flags...)...)
}
