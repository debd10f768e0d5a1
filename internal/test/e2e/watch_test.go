package e2e

import (
	"context"
	"crypto/tls"
	"fmt"
	"os"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/trustbundle/installer/internal/test/testca"
)

func configMapOf(pem string) map[string]string {
	return map[string]string{"ca.pem": pem, "fingerprint": pinOf(pem)}
}

func watchArgs(o output, interval string) []string {
	return []string{installer, "--watch", "--json", "--interval=" + interval, "--system-bundle=system.pem",
		"--trust-bundle=volume/ca.pem", "--expected-fingerprint-file=volume/fingerprint", o.flag}
}

func awaitLines(sh shell, n int) {
	testca.Eventually(sh, fmt.Sprint("line ", n, " of the log"), func() bool { return strings.Count(sh.Read("log"), "\n") >= n })
}

// peakKB returns the most memory that a running process has held.
func peakKB(sh shell, pid int) int {
	status := testca.ReadFile(sh, fmt.Sprintf("/proc/%d/status", pid))
	return must(strconv.Atoi(regexp.MustCompile(`VmHWM:\s+(\d+)`).FindStringSubmatch(status)[1]))
}

// whileDoing calls check over and over until work is done.
func whileDoing(t *testing.T, check func(), work func(checks *atomic.Int64)) {
	var checks atomic.Int64
	var checker sync.WaitGroup
	ctx, stop := context.WithCancel(t.Context())
	defer checker.Wait()
	defer stop()
	checker.Go(func() {
		for ; ctx.Err() == nil; checks.Add(1) {
			if !t.Failed() {
				check()
			}
		}
	})
	work(&checks)
}

func TestRotationFailsNoHandshake(t *testing.T) {
	for _, o := range outputs() {
		sh := shellWithCAs(t)
		old, next := testca.Root("Old"), testca.Root("Next")
		var leaf atomic.Pointer[testca.Cert]
		leaf.Store(old.Leaf())
		addr := testca.Serve(t, func() tls.Certificate { return leaf.Load().TLS() })
		volume, lines := tmpfs(sh, "volume", "1m"), 1
		rotate := func(pem string) {
			testca.Project(t, volume, configMapOf(pem))
			lines++
			awaitLines(sh, lines)
		}
		testca.Project(t, volume, configMapOf(old.PEM()))
		sh.Start("log", watchArgs(o, "20ms")...)
		awaitLines(sh, 1)

		curl := []string{"curl", "-sS", "--cacert", "out/ca-certificates.crt", "--capath", "out"}
		whileDoing(t, func() {
			if r := sh.Try(append(curl, "https://"+addr)...); r.Code != 0 {
				t.Errorf("%s: %s", o.name, r.Stderr)
			}
		}, func(handshakes *atomic.Int64) {
			for _, step := range []func(){
				func() { rotate(old.PEM() + next.PEM()) }, func() { leaf.Store(next.Leaf()) }, func() { rotate(next.PEM()) },
			} {
				step()
				enough := handshakes.Load() + 5
				testca.Eventually(t, "more handshakes", func() bool { return handshakes.Load() > enough })
			}
		})
		sh.Fails("issuer", append(curl, "https://"+old.Leaf().Serve(t))...)
	}
}

// swapMany makes n updates, of which two in five are bad, and waits for each
// one's line in the log. Halfway it calls midway.
func swapMany(sh shell, cas []string, n int, midway func()) {
	for i := range n {
		update := configMapOf(cas[(i+1)%len(cas)])
		switch i % 5 {
		case 1:
			update["ca.pem"] = update["ca.pem"][:100+i%50]
		case 3:
			update["ca.pem"] = sh.Read("old.pem") // valid, but not what the pin says
		}
		testca.Project(sh, sh.Path("volume"), update)
		if awaitLines(sh, i+2); i == n/2 {
			midway()
		}
	}
}

func startSwapping(sh shell, o output) (cas []string, pid int) {
	for i := range 7 {
		cas = append(cas, testca.Root(fmt.Sprint(i)).PEM())
	}
	tmpfs(sh, "out", "16m")
	testca.Project(sh, tmpfs(sh, "volume", "1m"), configMapOf(cas[0]))
	pid = sh.Start("log", watchArgs(o, "2ms")...).Process.Pid
	awaitLines(sh, 1)
	return cas, pid
}

func TestAThousandSwaps(t *testing.T) {
	for _, o := range outputs() {
		sh := shellWithCAs(t)
		cas, pid := startSwapping(sh, o)
		good := map[string]bool{}
		for _, ca := range cas {
			good[string(bundleOf(sh.Read("system.pem")+ca).PEM())] = true
		}
		var halfway int
		whileDoing(t, func() {
			if data, err := readOutput(sh); !good[data] {
				t.Errorf("%s: read %q, %v", o.name, data, err)
			}
		}, func(*atomic.Int64) { swapMany(sh, cas, 1000, func() { halfway = peakKB(sh, pid) }) })

		log := sh.Read("log")
		if changes, refusals := strings.Count(log, `"changed":true`), strings.Count(log, `"error"`); changes != 601 || refusals != 400 {
			t.Errorf("%s: %d changes and %d refusals, want 601 and 400", o.name, changes, refusals)
		}
		// This looks for a leak. The figures are in BenchmarkWatch.
		descriptors := must(os.ReadDir(fmt.Sprintf("/proc/%d/fd", pid)))
		if end := peakKB(sh, pid); end > halfway*3/2 || len(descriptors) > 16 {
			t.Errorf("%s: %d kB halfway and %d kB at the end, with %d open files", o.name, halfway, end, len(descriptors))
		}
	}
}

func TestSIGTERMIsACleanExitForPID1(t *testing.T) {
	sh := shellWithCAs(t)
	cmd := sh.Command(append(outputs()[0].install("new.pem"), "--watch")...)
	cmd.SysProcAttr = &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWPID}
	sh.Check(cmd.Start())
	testca.Eventually(t, "the output", func() bool { return sh.Try(installer, "--ready", outputs()[0].flag).Code == 0 })
	sh.Check(cmd.Process.Signal(syscall.SIGTERM))
	sh.Check(cmd.Wait())
}
