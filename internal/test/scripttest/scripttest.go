// Package scripttest runs the scripts in testdata/script against whichever
// binary is under test. The README there lists what a script can use.
package scripttest

import (
	"bytes"
	"crypto/rand"
	"crypto/rsa"
	"crypto/sha256"
	"crypto/x509"
	"encoding/base64"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"
	"software.sslmate.com/src/go-pkcs12"

	"github.com/trustbundle/installer/internal/test/testca"
	"github.com/trustbundle/installer/internal/test/testimage"
)

// Main is a TestMain that lets scripts run main as the program name.
func Main(m *testing.M, name string, main func() int) {
	testscript.Main(scrubbed{m}, map[string]func(){name: func() { os.Exit(main()) }})
}

// scrubbed cleans the environment for the tests, but not for a program that a
// script starts, which gets the script's own.
type scrubbed struct{ *testing.M }

func (m scrubbed) Run() int {
	testca.ScrubEnv()
	return m.M.Run()
}

// Run runs the scripts in dir. If bin is not "", it goes first on their PATH.
func Run(t *testing.T, dir, bin string) {
	t.Helper()
	files, vars := fixtures()
	testdata, err := filepath.Abs(dir[:strings.LastIndex(dir, "script")])
	if err != nil {
		t.Fatal(err)
	}
	vars = append(vars, "TESTDATA="+testdata)
	testscript.Run(t, testscript.Params{
		Dir:                 dir,
		RequireExplicitExec: true,
		Setup: func(env *testscript.Env) error {
			if bin != "" {
				env.Setenv("PATH", bin+string(os.PathListSeparator)+env.Getenv("PATH"))
			}
			env.Setenv("GORACE", "atexit_sleep_ms=0")
			env.Vars = append(env.Vars, vars...)
			for name, content := range files {
				if err := os.WriteFile(filepath.Join(env.WorkDir, name), []byte(content), 0o644); err != nil {
					return err
				}
			}
			return nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"exits": exits, "join": join, "holds": holds, "await": await,
		},
	})
}

func fixtures() (files map[string]string, vars []string) {
	const day = testca.Day
	router, next, public := testca.Root("Router CA"), testca.Root("Next CA"), testca.Root("Public One")
	odd := testca.OddRoots()
	encode := func(s string) string { return base64.StdEncoding.EncodeToString([]byte(s)) }
	intermediate := router.Intermediate("Issuing CA")
	withSHA1 := func(c *x509.Certificate) { c.SignatureAlgorithm = x509.ECDSAWithSHA1 }
	sha1Root := testca.Root("SHA-1 CA", withSHA1)
	smallKey, _ := rsa.GenerateKey(rand.Reader, 1024) // It fails only for a smaller size.
	files = map[string]string{
		"router.pem":       router.PEM(),
		"router.der":       string(router.DER),
		"next.pem":         next.PEM(),
		"renewed.pem":      testca.RootWithKey("Router CA", router.Key, testca.Valid(-day, 900*day)).PEM(),
		"public.pem":       public.PEM(),
		"system.pem":       public.PEM() + testca.Root("Public Two").PEM(),
		"expired.pem":      testca.Root("Expired CA", testca.Valid(-9*day, -day)).PEM(),
		"soon.pem":         testca.Root("Soon CA", testca.Valid(-day, 9*day)).PEM(),
		"intermediate.pem": intermediate.PEM(),
		"leaf.pem":         intermediate.Leaf().PEM(),
		"legacy.pem":       testca.Root("Legacy CA").NegativeSerial().PEM(),
		"sha1.pem":         sha1Root.PEM(),
		"sha1-leaf.pem":    sha1Root.Leaf(withSHA1).PEM(),
		"rsa1024.pem":      testca.RootWithKey("Small CA", smallKey).PEM(),
		"rejected.pem":     testca.Root("Mail CA").Trusted(testca.Email(), nil),
		"hostile.pem":      testca.Root("Evil\x1b[2J\nerror: forged").PEM(),
		"forged.pem":       router.Intermediate("Router CA", func(c *x509.Certificate) { c.AuthorityKeyId = nil }).PEM(),
		"cut.pem":          next.PEM()[:200],
		"odd.pem":          odd["policy constraints, critical"].PEM(),
		"stops-gnutls.pem": odd["a huge arc"].PEM(),
		"store.jks":        testca.JKS(router),
		"altered.jks":      strings.Replace(testca.JKS(router), "X.509", "X.510", 1), // Its checksum no longer fits.
		"locked.p12":       testca.PKCS12(pkcs12.Modern2023, "s3cret", router),
		"cacerts":          testimage.Cacerts(public),
		"legacy.p12":       testca.PKCS12(pkcs12.LegacyDES, "changeit", router),
		"tls-secret.yaml":  fmt.Sprintf("kind: Secret\ndata:\n  ca.crt: %s\n  tls.crt: e30=\n  tls.key: %s\n", encode(router.PEM()), encode(router.KeyPEM())),
		"key.pem":          router.KeyPEM(),
	}
	return files, []string{
		"PIN=" + pin(router), "NEXT_PIN=" + pin(next), "BOTH_PIN=" + pin(router, next),
		fmt.Sprintf("ROUTER_SHA=sha256:%x", sha256.Sum256(router.DER)),
		fmt.Sprintf("PUBLIC_SHA=sha256:%x", sha256.Sum256(public.DER)),
	}
}

// pin computes a bundle fingerprint without the code under test.
func pin(certs ...*testca.Cert) string {
	var lines []string
	for _, c := range certs {
		lines = append(lines, fmt.Sprintf("%x\n", sha256.Sum256(c.DER)))
	}
	slices.Sort(lines)
	return fmt.Sprintf("sha256:%x", sha256.Sum256([]byte("nvcf-trust-bundle-v1\n"+strings.Join(lines, ""))))
}

func exits(ts *testscript.TestScript, _ bool, args []string) {
	got := 0
	if err := ts.Exec(args[1], args[2:]...); err != nil {
		status, ok := err.(interface{ ExitCode() int })
		if !ok {
			ts.Fatalf("%v", err)
		}
		got = status.ExitCode()
	}
	if strconv.Itoa(got) != args[0] {
		ts.Fatalf("exit code %d, want %s", got, args[0])
	}
}

func join(ts *testscript.TestScript, _ bool, args []string) {
	var joined []byte
	for _, name := range args[1:] {
		joined = append(joined, ts.ReadFile(name)...)
	}
	ts.Check(os.WriteFile(ts.MkAbs(args[0]), joined, 0o644))
}

func holds(ts *testscript.TestScript, _ bool, args []string) {
	blocks := func(names ...string) (all []string) {
		for _, name := range names {
			all = append(all, strings.SplitAfter(strings.ReplaceAll(ts.ReadFile(name), "# Added by trustbundle.\n", ""), "-----END CERTIFICATE-----\n")...)
		}
		slices.Sort(all)
		return slices.DeleteFunc(all, func(block string) bool { return block == "" })
	}
	if got, want := blocks(args[0]), blocks(args[1:]...); !slices.Equal(got, want) {
		ts.Fatalf("%s has %d blocks, which are not the %d of %v", args[0], len(got), len(want), args[1:])
	}
}

func await(ts *testscript.TestScript, _ bool, args []string) {
	pattern := regexp.MustCompile("(?m)" + args[0])
	var data []byte
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(5 * time.Millisecond) {
		data, _ = os.ReadFile(ts.MkAbs(args[1]))
		if pattern.Match(data) {
			return
		}
	}
	ts.Fatalf("no %q in %s:\n%s", args[0], args[1], bytes.TrimSpace(data))
}
