package installcmd_test

import (
	"bytes"
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/trustbundle/installer/internal/test/testca"
	"github.com/trustbundle/installer/trustbundle/installcmd"
)

func TestRunStartsACommandOnlyThroughExec(t *testing.T) {
	dir := t.TempDir()
	out := filepath.Join(dir, "ca.crt")
	args := []string{
		"--system-bundle=", "--trust-bundle", testca.WriteFile(t, dir, "ca.pem", testca.Root("CA").PEM()),
		"--output-bundle", out, "--", "app", "-v",
	}
	if code := installcmd.Run(t.Context(), args, installcmd.Env{}); code != 2 {
		t.Errorf("with no Exec: exit %d, want 2", code)
	}
	var got []string
	code := installcmd.Run(t.Context(), args, installcmd.Env{Environ: []string{"A=b"}, Exec: func(argv, environ []string) error {
		got = slices.Concat(argv, environ)
		return nil
	}})
	if want := []string{"app", "-v", "A=b", "STARGATE_TLS_CERT_PATH=" + out}; code != 0 || len(got) < 4 || !slices.Equal(got[:4], want) {
		t.Errorf("exit %d, ran %q; want %q first", code, got, want)
	}
}

func TestWatchFollowsTheClockAndRestoresItsOutput(t *testing.T) {
	dir := t.TempDir()
	out := filepath.Join(dir, "ca.crt")
	lasting := testca.Root("Lasting")
	in := testca.WriteFile(t, dir, "in.pem", lasting.PEM()+testca.Root("Brief", testca.Valid(-time.Hour, 2*time.Second)).PEM())
	ctx, stop := context.WithCancel(t.Context())
	var running sync.WaitGroup
	defer running.Wait()
	defer stop()
	running.Go(func() {
		args := []string{
			"--watch", "--interval=10ms", "--drop-expired", "--system-bundle=", "--trust-bundle", in, "--output-bundle", out,
		}
		if code := installcmd.Run(ctx, args, installcmd.Env{}); code != 0 {
			t.Errorf("exit %d", code)
		}
	})
	onlyLasting := func() bool {
		data, _ := os.ReadFile(out)
		return string(data) == lasting.PEM()
	}
	testca.Eventually(t, "the expired CA to go", onlyLasting)
	if err := os.Remove(out); err != nil {
		t.Fatal(err)
	}
	testca.Eventually(t, "the output to return", onlyLasting)
}

func TestInstallerLinksNothingHeavy(t *testing.T) {
	deps, err := exec.CommandContext(t.Context(), "go", "list", "-deps", "../../cmd/nvcf-trust-bundle-install").Output()
	if err != nil || !bytes.Contains(deps, []byte("pflag")) {
		t.Fatalf("go list: %v", err)
	}
	if heavy := regexp.MustCompile(`(?m)^(net/http|crypto/tls|testing|.*yaml.*|.*cobra.*)$`).FindAll(deps, -1); heavy != nil {
		t.Errorf("the installer links %s", heavy)
	}
	if strings.Contains(testca.ReadFile(t, "../../go.mod"), "k8s.io") {
		t.Error("go.mod would force a Kubernetes version on importers")
	}
}

// A stuck writer is a pipe that no one reads.
type stuck chan struct{}

func (s stuck) Write(p []byte) (int, error) {
	<-s
	return len(p), nil
}

func TestWatchGoesOnWhenItsLogIsStuck(t *testing.T) {
	dir, log := t.TempDir(), make(stuck)
	defer close(log)
	ctx, stop := context.WithCancel(t.Context())
	var running sync.WaitGroup
	defer running.Wait()
	defer stop()
	for i := range 3 {
		ca := testca.Root("CA").PEM()
		args := []string{
			"--watch", "--interval=5ms", "--system-bundle=", "--trust-bundle", testca.WriteFile(t, dir, "in.pem", ca),
			"--output-bundle", filepath.Join(dir, "out"),
		}
		if i == 0 {
			running.Go(func() { installcmd.Run(ctx, args, installcmd.Env{Stdout: log, Stderr: log}) })
		}
		testca.Eventually(t, "an update", func() bool {
			data, _ := os.ReadFile(filepath.Join(dir, "out"))
			return string(data) == ca
		})
	}
}
