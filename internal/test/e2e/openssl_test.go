package e2e

import (
	"bytes"
	"crypto/x509"
	"crypto/x509/pkix"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/trustbundle/installer/internal/test/testca"
	"github.com/trustbundle/installer/internal/test/testshell"
	"github.com/trustbundle/installer/trustbundle"
)

func TestFingerprintAgreesWithOpenSSL(t *testing.T) {
	sh := newShell(t)
	for _, name := range []string{"a", "b", "c"} {
		sh.Write(name+".pem", testca.Root(name).PEM())
	}
	want := sh.Run("sh", "-c", `(echo nvcf-trust-bundle-v1
		for f in a b c a; do openssl x509 -in $f.pem -outform DER | sha256sum | cut -c1-64; done | LC_ALL=C sort -u) | sha256sum`)[:64]
	sh.Run(installer, "--system-bundle=", "--trust-bundle", ".", "--output-bundle", "out/ca.crt", "--expected-fingerprint", want)
	sh.Contains(sh.Run("trustctl", "fingerprint", "out/ca.crt"), want)
}

func TestFilesThatRealToolsWrite(t *testing.T) {
	sh, ca := newShell(t), testca.Root("CA")
	sh.Write("ca.pem", ca.PEM())
	sh.Write("key.pem", ca.KeyPEM())
	sh.Run("openssl", "pkcs12", "-export", "-in", "ca.pem", "-inkey", "key.pem", "-passout", "pass:", "-out", "ca.p12")
	for script, refusal := range map[string]string{
		"openssl x509 -in ca.pem -text":                                 "",
		"openssl x509 -in ca.pem -outform DER | base64":                 "",
		"openssl x509 -in ca.pem -addtrust serverAuth -setalias a":      "",
		"openssl crl2pkcs7 -nocrl -certfile ca.pem":                     "",
		"openssl crl2pkcs7 -nocrl -certfile ca.pem -outform DER":        "",
		"openssl pkcs12 -in ca.p12 -passin pass: -nokeys":               "",
		"iconv -t UTF-16 ca.pem":                                        "",
		"openssl x509 -in ca.pem -addreject serverAuth":                 "trusted for TLS servers",
		"openssl pkcs12 -in ca.p12 -passin pass: -nodes":                "private key",
		"openssl pkcs8 -topk8 -in key.pem -passout pass:x -outform DER": "private key",
		"openssl genpkey -algorithm ed25519 -outform DER":               "private key",
		"openssl pkey -in key.pem -pubout -outform DER":                 "public key",
		"openssl req -new -key key.pem -subj /CN=x -outform DER":        "certificate request",
		"cat ca.p12": "private key",
		"openssl pkcs12 -export -nokeys -in ca.pem -passout pass:":                                            "",
		"openssl pkcs12 -export -nokeys -in ca.pem -passout pass:changeit -legacy":                            "",
		"openssl pkcs12 -export -nokeys -in ca.pem -passout pass: -certpbe NONE -nomac":                       "",
		"openssl pkcs12 -export -nokeys -in ca.pem -passout pass:other":                                       "password",
		"keytool -importcert -noprompt -file ca.pem -keystore java.p12 -storepass changeit >&2; cat java.p12": "",
		"base64 ca.p12":  "private key",
		"gzip -c ca.pem": "gzip",
		"keytool -importcert -noprompt -file ca.pem -storetype JKS -keystore ca.jks -storepass changeit >&2; cat ca.jks": "",
	} {
		sh.Write("input", sh.Run("sh", "-c", script))
		if refusal != "" {
			sh.Fails(refusal, "trustctl", "fingerprint", "input")
		} else if got := sh.Run("trustctl", "fingerprint", "input"); got != pinOf(ca.PEM())+"\n" {
			t.Errorf("%s: got %s", script, got)
		}
	}
}

func TestTheCommandInEachHintMendsTheFile(t *testing.T) {
	sh, ca := newShell(t), testca.Root("CA")
	sh.Write("in.pem", ca.PEM())
	sh.Write("key.pem", ca.KeyPEM())
	sh.Write("in.p11-kit", "[p11-kit-object-v1]\nlabel: \"good\"\ntrusted: true\n"+ca.PEM()+"\n[p11-kit-object-v1]\nlabel: \"bad\"\nx-distrusted: true\n"+testca.Root("Bad").PEM())
	for _, script := range []string{
		"cat in.pem key.pem",
		"gzip -c in.pem",
		"sed 's/^/> /' in.pem",
		"iconv -t UTF-32 in.pem",
		"cat in.p11-kit",
		"openssl x509 -in in.pem -addreject serverAuth",
		"openssl pkcs12 -export -in in.pem -inkey key.pem -passout pass:",
		"kubectl create secret generic s --from-file=ca.crt=in.pem --dry-run=client -o yaml",
	} {
		const name = "it's a file"
		sh.Write(name, sh.Run("sh", "-c", script))
		refusal := sh.Try(installer, "--system-bundle=", "--trust-bundle", name, "--output-bundle=out.crt").Stderr
		command := regexp.MustCompile(`hint: .*?: (.*)`).FindStringSubmatch(refusal)
		if command == nil {
			t.Fatalf("%s: no command in %q", script, refusal)
		}
		sh.Check(os.RemoveAll(sh.Path("ca.pem")))
		// p11-kit reads only the system's store. With no terminal, a password comes from stdin.
		sh.Feed("\n").Run("bwrap", "--new-session", "--dev-bind", "/", "/", "--ro-bind", name,
			"/etc/ssl/certs/ca-certificates.crt", "sh", "-ec", command[1])
		if got := sh.Run("trustctl", "fingerprint", "ca.pem"); got != pinOf(ca.PEM())+"\n" {
			t.Errorf("%s gives other CAs", command[1])
		}
	}
}

// oddRoots have the names and numbers that old stores have.
func oddRoots() []*testca.Cert {
	root := func() *testca.Cert { return testca.Root("Root") }
	return []*testca.Cert{
		root(), root().NegativeSerial(),
		root().Named(testca.CN(0x13, "  Under_score \t CA ")),
		root().Named(testca.CN(0x14, "Caf\xc9"), testca.CN(0x16, "A@B")),
		root().Named(testca.CN(0x1e, "\x00A\x4e\x0a"), testca.CN(0x1c, "\x00\x00\x00B\x00\x01\xf6\x00")),
		root().Named(testca.CN(0x12, " 1  2"), testca.CN(0x03, "\x00\x01"), testca.CN(0x0c, strings.Repeat("É", 200))),
		root().Named(testca.TLV(0x31, testca.Members(testca.CN(0x0c, "B  b"))[0], testca.Members(testca.CN(0x0c, "aaaa"))[0])),
	}
}

// mutate changes one element somewhere in der, keeping the lengths around it
// right. A flipped byte would rarely get past those.
func mutate(r *rand.Rand, der []byte) []byte {
	content := der[2:]
	if der[1] > 0x80 {
		content = content[der[1]-0x80:]
	}
	if der[0]&0x20 != 0 && len(content) > 0 && r.IntN(8) > 0 {
		members := testca.Members(der)
		i := r.IntN(len(members))
		if r.IntN(2) == 0 && len(members[0]) > 150 {
			i = 0 // most of the structure is in the TBSCertificate
		}
		members[i] = mutate(r, members[i])
		return testca.TLV(der[0], members...)
	}
	edgy := func() byte { return []byte{0, 1, 7, 8, 0x7f, 0x80, 0xd8, 0xff, byte(r.Uint32())}[r.IntN(9)] }
	content = bytes.Clone(content)
	switch i := r.IntN(len(content) + 1); r.IntN(7) {
	case 0:
		return nil
	case 1:
		return slices.Concat(der, der)
	case 2:
		return testca.TLV(byte(r.IntN(31))|[]byte{0, 0, 0x20, 0x80, 0xa0}[r.IntN(5)], content)
	case 3:
		content = content[:i]
	case 4:
		content = slices.Insert(content, 0, edgy())
	case 5:
		content = append(content, edgy())
	default:
		content = slices.Replace(content, i, min(i+1, len(content)), edgy())
	}
	return testca.TLV(der[0], content)
}

func TestOpenSSLLoadsWhateverIsAccepted(t *testing.T) {
	sh := newShell(t)
	r, seeds := rand.New(rand.NewPCG(1, 2)), append(oddRoots(), rsaRoots(1)[0])
	var accepted []trustbundle.Bundle
	const mutants = 40_000
	for i := range mutants {
		der := bytes.Clone(seeds[i%len(seeds)].DER)
		if r.IntN(4) == 0 {
			der[r.IntN(len(der))] ^= 1 << r.IntN(8)
		} else {
			der = mutate(r, der)
		}
		if b, err := trustbundle.Parse([]byte(testca.Block("CERTIFICATE", der))); err == nil {
			accepted = append(accepted, b)
		}
	}
	if len(accepted) < mutants/20 || len(accepted) > mutants*3/4 {
		t.Fatalf("%d of %d mutants were accepted, so they say little about the check", len(accepted), mutants)
	}
	loads := func(bundles []trustbundle.Bundle) testshell.Result {
		sh.Write("bundle.pem", string(trustbundle.Merge(bundles...).PEM()))
		return sh.Try("openssl", "crl2pkcs7", "-nocrl", "-certfile", "bundle.pem", "-out", os.DevNull)
	}
	for batch := range slices.Chunk(accepted, 500) {
		if loads(batch).Code == 0 {
			continue
		}
		for i := range batch {
			if r := loads(batch[i : i+1]); r.Code != 0 {
				t.Fatalf("OpenSSL refuses\n%s%s", batch[i].PEM(), r.Stderr)
			}
		}
	}
	sh.Write("bundle.pem", seeds[0].Named(testca.CN(0x02, "x")).PEM())
	sh.Fails("wrong tag|nested asn1", "openssl", "crl2pkcs7", "-nocrl", "-certfile", "bundle.pem")
}

func TestHashNamesAreThoseOfOpenSSLRehash(t *testing.T) {
	sh := newShell(t)
	for i, c := range oddRoots() {
		sh.Write(fmt.Sprintf("theirs/%d.pem", i), c.PEM())
	}
	sh.Run(installer, "--system-bundle=", "--trust-bundle", "theirs", "--output-dir", "ours")
	sh.Run("openssl", "rehash", "theirs")
	// Which of two certificates with one hash gets .0 is not defined.
	index := func(dir string) (names, contents []string) {
		for _, path := range must(filepath.Glob(sh.Path(dir + "/????????.?"))) {
			name := filepath.Base(path)
			names, contents = append(names, name), append(contents, name[:8]+testca.ReadFile(t, path))
		}
		slices.Sort(contents)
		return names, contents
	}
	if want, got := slices.Concat(index("theirs")), slices.Concat(index("ours")); len(want) != 2*len(oddRoots()) || !slices.Equal(want, got) {
		t.Errorf("(-openssl +ours):\n%s", cmp.Diff(want, got))
	}
	sh.Contains(sh.Run("keytool", "-list", "-keystore", "ours/java/cacerts", "-storepass", "changeit"), "JKS",
		fmt.Sprint(len(oddRoots()), " entries"))
}

func TestOneOddRootDoesNotBreakTheJavaStore(t *testing.T) {
	sh := newShell(t)
	twice := func(tbs [][]byte) [][]byte {
		extensions := testca.Members(testca.Members(tbs[7])[0])
		tbs[7] = testca.TLV(0xa3, testca.TLV(0x30, append(extensions, extensions[0])...))
		return tbs
	}
	sh.Write("odd.pem", testca.Root("Empty").Named().PEM()+testca.Root("Twice").Edit(twice).PEM()+sh.Run("sh", "-ec", `
		for curve in SM2 brainpoolP256t1 'prime256v1 -param_enc explicit' brainpoolP256r1 secp256k1; do
			openssl ecparam -name $curve -genkey -out key.pem; openssl req -x509 -key key.pem -subj "/CN=$curve"
		done`))
	sh.Write("good.pem", testca.Root("Good").PEM())
	for flags, want := range map[string]string{
		"--system-bundle=odd.pem --trust-bundle=good.pem --strict --expected-fingerprint=" + pinOf(sh.Read("good.pem")): "is left out of java/cacerts",
		"--system-bundle=good.pem --trust-bundle=odd.pem --for-client=openssl":                                          "refused-by-java",
	} {
		report := sh.Run(append([]string{installer, "--json", "--output-dir=store"}, strings.Fields(flags)...)...)
		if strings.Count(report, want) != 5 {
			t.Errorf("want %q five times in %s", want, report)
		}
		sh.Contains(sh.Run("keytool", "-list", "-keystore", "store/java/cacerts", "-storepass", "changeit"), "3 entries")
	}
}

func TestWarningsPredictOpenSSL(t *testing.T) {
	sh := newShell(t)
	root := testca.Root("Root")
	issuing := root.Intermediate("Issuing")
	lax := testca.Root("Lax", func(c *x509.Certificate) {
		c.ExtraExtensions = []pkix.Extension{{Id: []int{2, 5, 29, 19}, Value: []byte{0x30, 3, 1, 1, 0xff}}}
	})
	for name, tc := range map[string]struct {
		trusted string
		issuer  *testca.Cert
	}{
		"good":         {root.PEM() + issuing.PEM(), issuing},
		"no root":      {issuing.PEM(), issuing},
		"not critical": {lax.PEM(), lax},
		"no key usage": {root.Without(15).PEM(), root},
		"no key id":    {root.Without(14).PEM(), root},
		"version 1":    {root.Edit(func(tbs [][]byte) [][]byte { return tbs[1:7] }).PEM(), root},
	} {
		r := sh.Try("openssl", "verify", "-x509_strict", "-trusted", sh.Write("ca.pem", tc.trusted),
			sh.Write("leaf.pem", tc.issuer.Leaf().PEM()))
		warnings, isAccepted := bundleOf(tc.trusted).Warnings(time.Now()), r.Code == 0
		if isAccepted != (len(warnings) == 0) || isAccepted != (name == "good") {
			t.Errorf("%s: warnings %v, but OpenSSL says %s%s", name, warnings, r.Stdout, r.Stderr)
		}
	}
}
