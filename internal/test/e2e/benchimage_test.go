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

// BenchmarkAddTo adds one CA to a Debian root file system with two JDKs. The second
// case has ten times the roots in each store.
func BenchmarkAddTo(b *testing.B) {
	for _, more := range []int{0, 1300} {
		b.Run(fmt.Sprint(140+more), func(b *testing.B) {
			r := newRootFS(newShell(b), "debian")
			r.layer(tool("jdk"), "/opt/jdk")
			r.environ = append(r.environ, "JAVA_HOME=/opt/jdk/lib/jvm")
			r.Write("root/corp.pem", testca.Root("Corp").PEM())
			for i, root := range rsaRoots(more) {
				r.Write(fmt.Sprintf("root/usr/local/share/ca-certificates/%d.crt", i), root.PEM())
			}
			r.sh("update-ca-certificates; cp /etc/ssl/certs/java/cacerts $JAVA_HOME/lib/security/cacerts")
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

			const keytool = "$JAVA_HOME/bin/keytool -noprompt -cacerts -storepass changeit -alias corp "
			shell := median(21, "true", "true")
			ours := median(21, addCorp, undo) - shell
			theirs := median(3,
				"cp /corp.pem /usr/local/share/ca-certificates/corp.crt; update-ca-certificates; "+keytool+"-importcert -file /corp.pem",
				"rm /usr/local/share/ca-certificates/corp.crt; update-ca-certificates --fresh; "+keytool+"-delete") - shell
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(ours, "ms")
			b.ReportMetric(theirs/ours, "x-faster-than-the-usual-tools")
			r.sh(addCorp + " --overlay /tmp/overlay")
			kilobytes, _, _ := strings.Cut(r.sh("du -sk /tmp/overlay"), "\t")
			b.ReportMetric(must(strconv.ParseFloat(kilobytes, 64))*1024/1e6, "mirrors-MB")
			b.ReportMetric(peakMB(r.shell, r.inside("exec "+addCorp)...), "MB")
		})
	}
}
