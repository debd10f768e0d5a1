package e2e

import (
	"encoding/json"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/trustbundle/installer/internal/test/testca"
	"github.com/trustbundle/installer/trustbundle"
)

// oddPEMs adds roots on every curve that OpenSSL has to those of [testca.OddRoots].
func oddPEMs(sh shell) map[string]string {
	roots := map[string]string{}
	for name, c := range testca.OddRoots() {
		roots[name] = c.PEM()
	}
	for line := range strings.Lines(sh.Run("openssl", "ecparam", "-list_curves")) {
		curve, _, isCurve := strings.Cut(line, ":")
		curve = strings.TrimSpace(curve)
		isDescription := strings.HasPrefix(line, "\t") || strings.Contains(curve, " ")
		canSign := !strings.HasPrefix(curve, "Oakley")
		if isCurve && !isDescription && canSign {
			roots[curve] = sh.Run("openssl", "req", "-x509", "-noenc", "-keyout=/dev/null", "-subj=/CN="+curve,
				"-newkey=ec", "-pkeyopt=ec_paramgen_curve:"+curve)
		}
	}
	return roots
}

func TestNoRefusalOfABundleGoesUnwarned(t *testing.T) {
	sh, good := newShell(t), testca.Root("Good")
	sh.Write("good.pem", good.PEM())
	roots, port := oddPEMs(sh), portOf(good.Leaf().Serve(t))
	names := slices.Sorted(maps.Keys(roots))
	var trials []trial
	var reports []string
	for i, name := range names {
		sh.Write("odd.pem", roots[name])
		report := sh.Run(installer, "--json", "--system-bundle=good.pem", "--trust-bundle=odd.pem", "--for-client=openssl",
			fmt.Sprint("--output-dir=", i))
		reports = append(reports, report)
		trials = append(trials, trial{fmt.Sprint(i, "/ca-certificates.crt"), port})
	}
	sh.Write("all.pem", strings.Join(slices.Collect(maps.Values(roots)), ""))

	for _, client := range []string{"gnutls", "java", "rustls"} {
		refusals, falseAlarms := 0, 0
		for i, verdict := range askClient(sh, client, trials) {
			warned := strings.Contains(reports[i], `"code":"refused-by-`+client+`"`)
			switch {
			case verdict != "ok" && !warned:
				t.Errorf("%s refuses %s with no warning: %s", client, names[i], verdict)
			case verdict != "ok":
				refusals++
			case warned:
				t.Logf("%s loads %s after all", client, names[i])
				falseAlarms++
			}
		}
		t.Logf("%s: %d CAs, %d refused, %d false alarms", client, len(names), refusals, falseAlarms)
		if refusals == 0 || falseAlarms*50 >= len(names) {
			t.Errorf("%s: %d refusals and %d false alarms", client, refusals, falseAlarms)
		}

		sh.Run(installer, "--system-bundle=all.pem", "--trust-bundle=good.pem", "--for-client="+client, "--output-bundle=fit.crt")
		sh.Contains(askClient(sh, client, []trial{{"fit.crt", port}})[0]+"!", "ok!")
	}
	sh.Run(installer, "--system-bundle=all.pem", "--trust-bundle=good.pem", "--output-dir=store")
	sh.Run("javac", sh.Write("Get.java", javaClient))
	sh.Run("java", "-Djavax.net.ssl.trustStore=store/java/cacerts", "-cp", ".", "Get", "https://localhost:"+port)
}

// This only reads the roots of the ca-certificates package.
func TestMozillasRootsRaiseNoAlarm(t *testing.T) {
	sh := newShell(t)
	var report trustbundle.Report
	roots := filepath.Dir(must(filepath.Glob("/usr/share/ca-certificates/mozilla/*.crt"))[0])
	ca := testca.Root("CA").PEM()
	printed := sh.Run(installer, "--json", "--system-bundle="+roots, "--output-dir=store",
		"--trust-bundle="+sh.Write("ca.pem", ca), "--expected-fingerprint="+pinOf(ca),
		"--for-client=gnutls", "--for-client=java", "--for-client=rustls")
	sh.Check(json.Unmarshal([]byte(printed), &report))
	if report.Counts.System < 100 || len(report.Warnings)+len(report.Dropped)+len(report.Skipped) > 0 {
		t.Errorf("%+v", report)
	}
}
