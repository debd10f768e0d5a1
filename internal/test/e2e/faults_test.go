package e2e

import (
	"context"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/trustbundle/installer/internal/test/testca"
)

// An output is one of the two ways to install into the directory "out".
type output struct{ name, flag string }

func outputs() []output {
	return []output{{"bundle", "--output-bundle=out/ca-certificates.crt"}, {"store", "--output-dir=out"}}
}

func (o output) install(ca string) []string {
	return []string{installer, "--quiet", "--system-bundle=system.pem", "--trust-bundle=" + ca, o.flag}
}

func shellWithCAs(t *testing.T) shell {
	sh := newShell(t)
	for _, name := range []string{"system", "old", "new"} {
		sh.Write(name+".pem", testca.Root(name).PEM())
	}
	return sh
}

// visible returns every file that a client of the directory "out" can read.
func visible(sh shell) map[string]string {
	names := []string{"java/cacerts", "adoptium/cacerts"}
	for _, e := range must(os.ReadDir(sh.Path("out"))) {
		names = append(names, e.Name())
	}
	files := map[string]string{}
	for _, name := range names {
		if data, err := os.ReadFile(sh.Path("out/" + name)); err == nil {
			files[name] = string(data)
		}
	}
	return files
}

func listing(sh shell) []string { return slices.Sorted(strings.Lines(sh.Run("find", "out"))) }

func TestAFaultAtAnySystemCallLeavesOldOrNew(t *testing.T) {
	bundle, store := outputs()[0], outputs()[1]
	for name, tc := range map[string]struct{ from, to output }{
		"bundle": {bundle, bundle}, "store": {store, store}, "bundle to store": {bundle, store},
		"first bundle": {to: bundle}, "first store": {to: store},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			sh := shellWithCAs(t)
			tmpfs(sh, "out", "4m")
			reset := func() {
				for _, e := range must(os.ReadDir(sh.Path("out"))) {
					sh.Check(os.RemoveAll(sh.Path("out/" + e.Name())))
				}
				if tc.from.flag != "" {
					sh.Run(tc.from.install("old.pem")...)
				}
			}
			reset()
			before := visible(sh)
			sh.Run(tc.to.install("new.pem")...)
			after, clean := visible(sh), listing(sh)

			hit := map[string]bool{}
			for call := range strings.FieldsSeq("openat getdents64 flock mkdirat write fchmod fchmodat fsync close linkat symlinkat renameat unlinkat") {
				for _, fault := range []string{"signal=KILL", "error=EIO"} {
					for n := 1; ; n++ {
						reset()
						inject := fmt.Sprintf("inject=%s:%s:when=%d", call, fault, n)
						r := sh.Try(append([]string{
							"strace", "-f", "-o", "trace", "-e", "trace=" + call, "-e", inject,
						}, tc.to.install("new.pem")...)...)
						if trace := sh.Read("trace"); !strings.Contains(trace, "(INJECTED)") && !strings.Contains(trace, "SIGKILL") {
							break
						}
						hit[call] = true
						if hitsGosRuntime := strings.Contains(r.Stderr, "netpollBreak"); hitsGosRuntime {
							r.Code = -1 // It ends the process at once, as a signal does.
						}
						got := visible(sh)
						isOld, isNew := maps.Equal(got, before), maps.Equal(got, after)
						if ok := map[int]bool{0: isNew, 1: isOld, -1: isOld || isNew}; !ok[r.Code] {
							t.Fatalf("%s: exit %d, old %v, new %v: %s%v", inject, r.Code, isOld, isNew, r.Stderr, listing(sh))
						}
						sh.Run(tc.to.install("new.pem")...)
						if diff := cmp.Diff(clean, listing(sh)); diff != "" {
							t.Fatalf("%s: the next run did not sweep (-want +got):\n%s", inject, diff)
						}
					}
				}
			}
			if !hit["write"] || !hit["fsync"] || !hit["renameat"] {
				t.Errorf("faults reached only %v", hit)
			}
		})
	}
}

func TestTheFileAndThenItsDirectoryAreSynced(t *testing.T) {
	sh := shellWithCAs(t)
	sh.Check(os.Mkdir(sh.Path("out"), 0o755))
	sh.Run(append([]string{"strace", "-fy", "-o", "trace", "-e", "trace=fsync,renameat"}, outputs()[0].install("new.pem")...)...)
	trace := sh.Read("trace")
	fileIsSynced := strings.Index(trace, "/new>")
	isRenamed := strings.Index(trace, "renameat")
	dirIsSynced := strings.LastIndex(trace, "/out>")
	if fileIsSynced < 0 || isRenamed < fileIsSynced || dirIsSynced < isRenamed {
		t.Errorf("wrong order:\n%s", trace)
	}
}

func TestFullDisk(t *testing.T) {
	for _, o := range outputs() {
		sh := shellWithCAs(t)
		tmpfs(sh, "out", "256k")
		sh.Run(o.install("old.pem")...)
		before := visible(sh)
		sh.Fails("No space left", "sh", "-c", "mkdir out/lost+found && cat /dev/zero >out/lost+found/filler")

		sh.Fails("hint: free some space.*\nerror: .*no space left", o.install("new.pem")...)
		sh.Run(o.install("old.pem")...)
		if !maps.Equal(before, visible(sh)) {
			t.Errorf("%s: the output changed", o.name)
		}
		// What a killed run left is swept before its space is needed.
		sh.Run("mv", "out/lost+found", "out/.trustbundle-stage-1")
		sh.Run(o.install("new.pem")...)
	}
}

func TestConcurrentWritersNeverShowAReaderAMix(t *testing.T) {
	const writers = 32
	for _, o := range outputs() {
		sh := shellWithCAs(t)
		good := map[string]bool{}
		for i := range writers {
			ca := testca.Root(fmt.Sprint(i)).PEM()
			sh.Write(fmt.Sprint(i), ca)
			good[string(bundleOf(sh.Read("system.pem")+ca).PEM())] = true
		}
		sh.Run(o.install("0")...)
		clean := len(listing(sh))
		var running sync.WaitGroup
		for i := range writers {
			running.Go(func() {
				for range 4 {
					if r := sh.Try(o.install(fmt.Sprint(i))...); r.Code != 0 {
						t.Errorf("%s: %s", o.name, r.Stderr)
					}
				}
			})
		}
		ctx, done := context.WithCancel(t.Context())
		go func() { running.Wait(); done() }()
		for ctx.Err() == nil {
			if data, err := readOutput(sh); !good[data] {
				t.Errorf("%s: read %q, %v", o.name, data, err)
				break
			}
		}
		<-ctx.Done()
		if left := listing(sh); len(left) != clean {
			t.Errorf("%s: left %v", o.name, left)
		}
	}
}

// readOutput opens again if a store's generation was removed in the middle of
// the open, which a reader that is descheduled for long enough can see.
func readOutput(sh shell) (string, error) {
	generation, _ := os.Readlink(sh.Path("out/..data"))
	data, err := os.ReadFile(sh.Path("out/ca-certificates.crt"))
	if now, _ := os.Readlink(sh.Path("out/..data")); os.IsNotExist(err) && now != generation {
		return readOutput(sh)
	}
	return string(data), err
}

func TestABindMountedOutputHasItsOwnError(t *testing.T) {
	sh := shellWithCAs(t)
	out := tmpfs(sh, "out", "1m")
	bind(sh, sh.Path("old.pem"), sh.Write("out/ca-certificates.crt", ""))
	sh.Fails("bind-mounted file", outputs()[0].install("new.pem")...)
	sh.Check(syscall.Mount("", out, "", syscall.MS_REMOUNT|syscall.MS_RDONLY, ""))
	sh.Fails("bind-mounted file", outputs()[0].install("new.pem")...)
}

func TestDefaultPathsOnOtherDistributions(t *testing.T) {
	sh := shellWithCAs(t)
	for _, roots := range []string{"/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt", "/etc/ssl/ca-bundle.pem", "/etc/ssl/cert.pem"} {
		// The root is read-only and holds nothing else, not even /tmp.
		report := sh.Run("bwrap", "--ro-bind", built(installer), "/install", "--ro-bind", "system.pem", roots,
			"--ro-bind", "new.pem", "/nvcf/trust/nvcf-ca-bundle.pem", "--tmpfs", "/merged-certs", "--remount-ro", "/", "/install")
		sh.Contains(report, "installed 2 certificates in /merged-certs/ca-certificates.crt")
	}
}

func TestTwoUsersTakeTurnsAtOneStore(t *testing.T) {
	sh, a, b := newShell(t), testca.Root("A").PEM(), testca.Root("B").PEM()
	sh.Write("a.pem", a)
	sh.Write("both.pem", a+b)
	as := func(uid, dir, ca string) []string {
		return []string{
			"setpriv", "--reuid=" + uid, "--regid=7", "--clear-groups", installer, "--system-bundle=",
			"--trust-bundle=" + ca, "--output-dir=" + dir,
		}
	}
	sh.Run("sh", "-ec", "mkdir shared sticky; chgrp 7 shared; chmod 2775 shared; chmod 1777 sticky")
	sh.Run(as("1001", "shared", "a.pem")...)
	sh.Run(as("1002", "shared", "both.pem")...)
	sh.Run(as("1002", "shared", "a.pem")...)
	if got := sh.Run("sh", "-c", "cat shared/*.0"); got != a {
		t.Errorf("the store holds\n%s", got)
	}
	sh.Run(as("1001", "sticky", "a.pem")...)
	sh.Fails("sticky bit", as("1002", "sticky", "both.pem")...)
}
