package e2e

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"software.sslmate.com/src/go-pkcs12"

	"github.com/trustbundle/installer/internal/test/testca"
	"github.com/trustbundle/installer/internal/test/testimage"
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

// BenchmarkUndo compares an undo with one search of the same files.
func BenchmarkUndo(b *testing.B) {
	r := debianWithRuntimes(b, true)
	const search = "grep -r -D skip --exclude-dir=proc --exclude-dir=dev -l 'Added by someone else' / || true"
	r.sh(addCorp + "; " + search)
	ours := r.medianMS(7, undo, addCorp)
	b.ReportMetric(ours, "ms")
	b.ReportMetric(ours/r.medianMS(7, search, "true"), "x-grep")
	b.ReportMetric(peakMB(r.shell, r.inside("exec "+undo)...), "MB")
}

// hostileImages returns scripts that make a small image costly. Each runs in the image's root, and
// finds the public roots in $ROOTS and a keystore with many rounds of hashing in $KEYSTORE.
func hostileImages() map[string]string {
	const large = `for i in $(seq 16000000 -$(stat -c %s $ROOTS) 1 | tail -n +2); do cat $ROOTS; done >large; `
	const policy = `mkdir -p etc/chromium/policies/managed; cd etc/chromium/policies/managed; printf '{"CACertificates":[' >p.json; `
	return map[string]string{
		"circles":        `for i in $(seq 300); do ln -s . usr/local/share/ca-certificates/l$i; done`,
		"symbolic-links": large + `for i in $(seq 2000); do ln -s /large etc/ssl/certs/l$i.pem; ln -s /large usr/local/share/ca-certificates/l$i.crt; done`,
		"hard-links":     large + `for i in $(seq 300); do mkdir d$i; ln large d$i/cacert.pem; done`,
		"deep-policy":    policy + `head -c 4000000 /dev/zero | tr '\0' '[' >>p.json`,
		"long-policy":    policy + `seq -f '"%.0f",' 1000000 >>p.json; echo ']}' >>p.json`,
		"deep-store":     `d=$(printf 'd/%.0s' $(seq 400)); mkdir -p $d; cp $ROOTS $d/cacert.pem`,
		"keystores":      `for i in $(seq 200); do install -D $KEYSTORE j$i/lib/security/cacerts; done`,
	}
}

func costlyKeystore() string {
	return testca.PKCS12(pkcs12.Modern2023.WithIterations(100_000), "changeit", testca.Root("Own"))
}

// BenchmarkHostileImages reports the slowest and the largest of an add, an undo and an overlay.
func BenchmarkHostileImages(b *testing.B) {
	for name, script := range hostileImages() {
		b.Run(name, func(b *testing.B) {
			sh := newShell(b)
			sh.Write("corp.pem", testca.Root("Corp").PEM())
			keystore := sh.Write("keystore", costlyKeystore())
			roots := sh.Write("roots.pem", testca.PEM(slices.Concat(testimage.PublicRoots(), rsaRoots(90))...))
			testimage.Image{TB: b, Dir: sh.Path("root")}.Debian(testca.Root("Root"))
			sh.Cd(sh.Path("root")).With("ROOTS="+roots, "KEYSTORE="+keystore).Run("sh", "-ec", script)

			var slowest, largest float64
			for _, flags := range []string{"--trust-bundle=corp.pem --overlay=overlay --slots=12", "--trust-bundle=corp.pem", "--undo"} {
				start := time.Now()
				largest = max(largest, peakMB(sh, append([]string{installer, "--add-to=root"}, strings.Fields(flags)...)...))
				slowest = max(slowest, time.Since(start).Seconds())
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(slowest, "s")
			b.ReportMetric(largest, "MB")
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
