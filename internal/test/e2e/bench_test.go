package e2e

import (
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/trustbundle/installer/internal/test/testca"
	"github.com/trustbundle/installer/internal/test/testshell"
)

// These benchmarks time whole processes on tmpfs and take their own samples, so
// they are run with -benchtime=1x. docs/performance.md has the figures.

// rsaRoots returns roots of the size that public ones have, about 1.5 kB of PEM.
func rsaRoots(n int) (roots []*testca.Cert) {
	keys := []*rsa.PrivateKey{must(rsa.GenerateKey(rand.Reader, 2048)), must(rsa.GenerateKey(rand.Reader, 4096))}
	for i := range n {
		roots = append(roots, testca.RootWithKey(fmt.Sprint("Example Global Root CA ", i), keys[i%2], func(c *x509.Certificate) {
			c.Subject.Country, c.Subject.Organization = []string{"US"}, []string{"Example Trust Services"}
		}))
	}
	return roots
}

func benchShell(b *testing.B, roots int) shell {
	sh := newShell(b)
	sh = sh.Cd(tmpfs(sh, "fast", "2g"))
	var system strings.Builder
	for _, c := range rsaRoots(roots) {
		system.WriteString(c.PEM())
	}
	sh.Write("system.pem", system.String())
	sh.Write("router.pem", testca.Root("Router").PEM())
	b.ReportMetric(0, "ns/op")
	return sh
}

// race returns each command's median time in milliseconds. The commands take
// turns, so that a busy moment slows them alike, and "out" starts empty.
func race(sh shell, rounds int, commands ...[]string) (medians []float64) {
	samples := make([][]float64, len(commands))
	for range rounds {
		for i, args := range commands {
			sh.Check(os.RemoveAll(sh.Path("out")))
			sh.Check(os.Mkdir(sh.Path("out"), 0o755))
			cmd := sh.Command(args...)
			cmd.Stdin = nil
			start := time.Now()
			sh.Check(cmd.Run())
			samples[i] = append(samples[i], time.Since(start).Seconds()*1e3)
		}
	}
	for _, s := range samples {
		medians = append(medians, slices.Sorted(slices.Values(s))[rounds/2])
	}
	return medians
}

// peakMB asks time(1), because a child of this process would inherit its peak.
func peakMB(sh shell, args ...string) float64 {
	sh.Check(os.RemoveAll(sh.Path("out/ca.crt")))
	cmd := sh.Command(append([]string{"/usr/bin/time", "-q", "-f%M", "-o", "peak"}, args...)...)
	_ = cmd.Run() // a refusal is measured too
	return must(strconv.ParseFloat(strings.TrimSpace(sh.Read("peak")), 64)) * 1024 / 1e6
}

// buildLastRelease returns the directory of its programs.
func buildLastRelease(sh shell) string {
	releases := testshell.Releases()
	return buildRelease(sh, releases[len(releases)-1])
}

func buildRelease(sh shell, release testshell.Release) string {
	source := sourceOf(release)
	sh.Run("make", "-C", source, "build")
	return source + "/bin/"
}

func BenchmarkInstall(b *testing.B) {
	for _, roots := range []int{140, 1400} {
		b.Run(fmt.Sprint(roots), func(b *testing.B) {
			sh := benchShell(b, roots)
			ours := []string{
				installer,
				"--system-bundle=system.pem",
				"--trust-bundle=router.pem",
				"--output-bundle=out/ca.crt",
				"--expected-fingerprint=" + pinOf(sh.Read("router.pem")),
			}
			baseline := []string{"concatenate", "system.pem", "router.pem", "out/ca.crt"}
			ms := race(sh, 401, ours, baseline, append([]string{buildLastRelease(sh) + installer}, ours[1:]...))
			b.ReportMetric(ms[0]/ms[2], "x-last-release")
			b.ReportMetric(ms[0], "ms")
			b.ReportMetric(ms[1], "baseline-ms")
			b.ReportMetric(ms[0]/ms[1], "x-baseline")
			b.ReportMetric(peakMB(sh, ours...), "MB")
			b.ReportMetric(peakMB(sh, baseline...), "baseline-MB")
			b.ReportMetric(float64(must(os.Stat(built(installer))).Size()), "binary-bytes")
		})
	}
}

func BenchmarkStore(b *testing.B) {
	sh := benchShell(b, 140)
	all := sh.Read("system.pem") + sh.Read("router.pem")
	var conf strings.Builder
	for c := range bundleOf(all).All() {
		name := fmt.Sprintf("%x.crt", c.Fingerprint())[:24] + ".crt"
		sh.Write("share/"+name, testca.Block("CERTIFICATE", c.DER()))
		conf.WriteString(name + "\n")
	}
	// p11-kit reads only its built-in path.
	bind(sh, filepath.Dir(sh.Write("p11/ca-certificates.crt", all)), "/etc/ssl/certs")
	const extract = "trust extract --filter=ca-anchors --purpose=server-auth --format="
	ms := race(sh, 15,
		[]string{installer, "--system-bundle=system.pem", "--trust-bundle=router.pem", "--output-dir=out"},
		[]string{
			"sh",
			"-ec",
			extract + "pem-bundle out/ca.crt;" + extract + "java-cacerts out/cacerts;" + extract + "pem-directory-hash out/hashed; test -s out/ca.crt",
		},
		[]string{"update-ca-certificates", "--certsconf", sh.Write("conf", conf.String()), "--certsdir", sh.Path("share"),
			"--localcertsdir", sh.Path("none"), "--hooksdir", sh.Path("none"), "--etccertsdir", sh.Path("out")},
	)
	b.ReportMetric(ms[0], "ms")
	b.ReportMetric(ms[1]/ms[0], "x-faster-than-p11-kit")
	b.ReportMetric(ms[2]/ms[0], "x-faster-than-update-ca")
}

// BenchmarkLimits gives inputs at the size limit, and a quarter of it to show
// that time is linear.
func BenchmarkLimits(b *testing.B) {
	ca := testca.Root("CA")
	repeat := func(unit string) func(int) string {
		return func(size int) string { return strings.Repeat(unit, size/len(unit)) }
	}
	asDER := func(der []byte) string { return string(der) }
	distinct := func(ca *testca.Cert, encode func([]byte) string) func(int) string {
		return func(size int) string {
			var text strings.Builder
			der := slices.Clone(ca.DER)
			for i := uint32(0); text.Len() < size-2000; i++ {
				binary.BigEndian.PutUint32(der[len(der)-4:], i)
				text.WriteString(encode(der))
			}
			return text.String()
		}
	}
	for _, input := range []struct {
		name string
		make func(size int) string
	}{
		{"distinct-PEM", distinct(ca, func(der []byte) string { return testca.Block("CERTIFICATE", der) })},
		{"distinct-DER", distinct(ca, asDER)},
		{"escaped-subjects", distinct(ca.Edit(func(tbs [][]byte) [][]byte {
			tbs[3], tbs[5] = testca.TLV(0x30), testca.TLV(0x30, testca.CN(0x0c, strings.Repeat("\x1b", 170)))
			return tbs[:7]
		}), asDER)},
		{"one-line", repeat(strings.ReplaceAll(ca.PEM(), "\n", " "))},
		{"rejected", repeat(ca.Trusted(testca.Email(), nil))},
		{"BEGIN-lines", repeat("-----BEGIN CERTIFICATE-----\n")},
		{"nested-DER", repeat("\x30\x80")},
		{"base64", repeat("QUFB")},
		{"JSON-strings", func(size int) string { return "[" + repeat(string(must(json.Marshal(ca.PEM())))+",")(size-9) + "0]" }},
		{"words", repeat("M\n")},
		{"one-block", func(size int) string { return testca.Block("CERTIFICATE", make([]byte, size*7/10)) }},
	} {
		b.Run(input.name, func(b *testing.B) {
			sh := benchShell(b, 0)
			var seconds [2]float64
			for i, size := range []int{16 << 20, 64 << 20} {
				sh.Write("input", input.make(size))
				start := time.Now()
				peak := peakMB(sh, installer, "--json", "--system-bundle=", "--trust-bundle=input", "--output-bundle=out/ca.crt")
				seconds[i] = time.Since(start).Seconds()
				b.ReportMetric(peak*1e6/float64(size), "x-input-memory")
			}
			b.ReportMetric(seconds[1], "s")
			b.ReportMetric(seconds[1]/seconds[0], "x-quarter-time")
		})
	}
}

func BenchmarkWatch(b *testing.B) {
	b.Run("idle", func(b *testing.B) {
		sh := benchShell(b, 140)
		testca.Project(b, tmpfs(sh, "volume", "1m"), configMapOf(sh.Read("router.pem")))
		pid := sh.Start("log", watchArgs(outputs()[0], "1s")...).Process.Pid
		awaitLines(sh, 1)
		cpu := func() (total time.Duration) {
			for _, thread := range must(filepath.Glob(fmt.Sprintf("/proc/%d/task/*/schedstat", pid))) {
				total += time.Duration(must(strconv.Atoi(strings.Fields(testca.ReadFile(b, thread))[0])))
			}
			return total
		}
		const idle = time.Minute
		before := cpu()
		time.Sleep(idle)
		b.ReportMetric(100*float64(cpu()-before)/float64(idle), "%-of-a-core")
		b.ReportMetric(float64(peakKB(sh, pid))*1024/1e6, "MB")
	})
	// Each change comes just after a poll, which is the worst moment.
	for _, change := range []string{"swap", "edit"} {
		b.Run(change, func(b *testing.B) {
			sh := benchShell(b, 140)
			volume := tmpfs(sh, "volume", "1m")
			testca.Project(b, volume, configMapOf(sh.Read("router.pem")))
			sh.Start("log", watchArgs(outputs()[0], "1s")...)
			awaitLines(sh, 1)
			var worst time.Duration
			for i := range 5 {
				update, start := configMapOf(testca.Root("Next").PEM()), time.Now()
				if change == "swap" {
					testca.Project(b, volume, update)
				} else {
					sh.Write("volume/ca.pem", update["ca.pem"])
					sh.Write("volume/fingerprint", update["fingerprint"])
				}
				awaitLines(sh, i+2)
				worst = max(worst, time.Since(start))
			}
			b.ReportMetric(worst.Seconds(), "intervals")
		})
	}
	b.Run("churn", func(b *testing.B) {
		sh := benchShell(b, 140)
		sh.Write("old.pem", sh.Read("router.pem"))
		cas, pid := startSwapping(sh, outputs()[0])
		swapMany(sh, cas, 1000, func() { b.ReportMetric(float64(peakKB(sh, pid))*1024/1e6, "MB-after-500") })
		b.ReportMetric(float64(peakKB(sh, pid))*1024/1e6, "MB-after-1000")
	})
}
