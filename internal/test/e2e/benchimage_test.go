package e2e

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/trustbundle/installer/internal/test/testca"
)

// debianWithRuntimes has two JDKs, three virtual environments, and /corp.pem. What is
// written to it goes to memory or to the disk.
func debianWithRuntimes(b *testing.B, isOnDisk bool) rootFS {
	sh := newShell(b)
	if !isOnDisk {
		tmpfs(sh, "changes", "2g")
	}
	r := layeredRootFS(sh, "debian")
	r.Run("cp", "-a", tool("jdk/lib/jvm"), "root/opt/jdk")
	r.Run("cp", "-a", tool("python/lib/python3.12/site-packages/certifi"), "root/tmp")
	r.Run("cp", buildLastRelease(sh)+installer, "root/usr/bin/last-release")
	r.Write("root/corp.pem", testca.Root("Corp").PEM())
	r.environ = []string{"PATH=/venv1/bin:/usr/sbin:/usr/bin", "JAVA_HOME=/opt/jdk", "LD_LIBRARY_PATH=/opt/jdk/lib"}
	r.sh(`for venv in /venv1 /venv2 /venv3; do python3 -m venv $venv; cp -a /tmp/certifi $venv/lib/python3*/site-packages; done
		rm -r /tmp/certifi; sync`)
	b.ReportMetric(0, "ns/op")
	return r
}

// medianMS returns the time of a script, less that of starting one. reset runs after each round.
func (r rootFS) medianMS(rounds int, script, reset string) float64 {
	median := func(rounds int, script, reset string) float64 {
		var samples []float64
		for range rounds {
			start := time.Now()
			r.sh(script)
			samples = append(samples, time.Since(start).Seconds()*1e3)
			r.sh(reset)
		}
		return slices.Sorted(slices.Values(samples))[rounds/2]
	}
	return median(rounds, script, reset) - median(21, "true", "true")
}

// BenchmarkAddTo adds one CA, beside the usual tools and the last release.
func BenchmarkAddTo(b *testing.B) {
	for name, isOnDisk := range map[string]bool{"memory": false, "disk": true} {
		b.Run(name, func(b *testing.B) {
			r := debianWithRuntimes(b, isOnDisk)
			asLastRelease := strings.NewReplacer(installer, "last-release").Replace
			const keytool = "keytool -noprompt -keystore /opt/jdk/lib/security/cacerts -storepass changeit -alias corp "
			ours := r.medianMS(21, addCorp, undo)
			last := r.medianMS(21, asLastRelease(addCorp), asLastRelease(undo))
			theirs := r.medianMS(3,
				"cp /corp.pem /usr/local/share/ca-certificates/corp.crt; update-ca-certificates; "+keytool+"-importcert -file /corp.pem",
				"rm /usr/local/share/ca-certificates/corp.crt; update-ca-certificates --fresh; "+keytool+"-delete")
			b.ReportMetric(ours, "ms")
			b.ReportMetric(ours/last, "x-last-release")
			b.ReportMetric(theirs/ours, "x-faster-than-the-usual-tools")

			b.ReportMetric(peakMB(r.shell, r.inside("exec "+asLastRelease(addCorp))...), "last-release-MB")
			r.sh(asLastRelease(undo))
			kilobytes, _, _ := strings.Cut(r.sh(addCorp+" --quiet --overlay /tmp/overlay --slots 12; du -sk /tmp/overlay"), "\t")
			b.ReportMetric(must(strconv.ParseFloat(kilobytes, 64))*1024/1e6, "slots-MB")
			b.ReportMetric(peakMB(r.shell, r.inside("exec "+addCorp)...), "MB")
		})
	}
}

func BenchmarkAddToWithManyFiles(b *testing.B) {
	r := debianWithRuntimes(b, true)
	r.sh("cd /; " + manyFiles + "; sync")
	ours := r.medianMS(5, addCorp, undo)
	b.ReportMetric(ours, "ms")
	b.ReportMetric(ours/r.medianMS(5, "find / -xdev -name cacert.pem", "true"), "x-find")
	b.ReportMetric(peakMB(r.shell, r.inside("exec "+addCorp)...), "MB")
}

func BenchmarkAddToWithManyCAs(b *testing.B) {
	r := debianWithRuntimes(b, false)
	for _, count := range []int{150, 1500} {
		r.Write("root/corp.pem", testca.PEM(rsaRoots(count)...))
		b.ReportMetric(r.medianMS(3, addCorp, undo), fmt.Sprint(count, "-ms"))
	}
}
