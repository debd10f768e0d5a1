package trustbundle_test

import (
	"crypto/x509"
	"errors"
	"flag"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"github.com/trustbundle/installer/internal/test/testca"
	"github.com/trustbundle/installer/trustbundle"
)

func TestMain(m *testing.M) {
	testca.ScrubEnv()
	// Every run draws the same inputs, unless -rapid.seed asks for others.
	if err := flag.Set("rapid.seed", "1"); err != nil {
		panic(err)
	}
	os.Exit(m.Run())
}

func pemOf(certs ...*testca.Cert) string {
	var text strings.Builder
	for _, c := range certs {
		text.WriteString(c.PEM())
	}
	return text.String()
}

func bundleOf(t rapid.TB, certs ...*testca.Cert) trustbundle.Bundle {
	t.Helper()
	b, err := trustbundle.Parse([]byte(pemOf(certs...)))
	if err != nil {
		t.Fatal(err)
	}
	return b
}

func TestSetProperties(t *testing.T) {
	pool := []*testca.Cert{testca.Root("Legacy").NegativeSerial()}
	for i := range 8 {
		pool = append(pool, testca.Root(fmt.Sprint("CA ", i)))
	}
	lists := rapid.SliceOfN(rapid.SampledFrom(pool), 1, 12)
	same := func(t *rapid.T, law string, want, got trustbundle.Bundle) {
		if diff := cmp.Diff(string(want.PEM()), string(got.PEM())); diff != "" || !want.Equal(got) || want.Fingerprint() != got.Fingerprint() {
			t.Fatalf("%s (-want +got):\n%s", law, diff)
		}
	}
	rapid.Check(t, func(t *rapid.T) {
		xs, ys := lists.Draw(t, "xs"), lists.Draw(t, "ys")
		x, y := bundleOf(t, xs...), bundleOf(t, ys...)
		same(t, "order and repeats", x, bundleOf(t, rapid.Permutation(slices.Concat(xs, xs)).Draw(t, "shuffled")...))
		same(t, "merging is the union", bundleOf(t, slices.Concat(xs, ys)...), trustbundle.Merge(y, x))
		same(t, "merging is idempotent", trustbundle.Merge(x, y), trustbundle.Merge(trustbundle.Merge(x, y), y, x))
		parsed, err := trustbundle.Parse(x.PEM())
		if err != nil {
			t.Fatal(err)
		}
		same(t, "Parse undoes PEM", x, parsed)
		if x.Equal(y) != (x.Fingerprint() == y.Fingerprint()) {
			t.Fatal("fingerprints do not tell sets apart")
		}
	})
}

func TestBundleIsImmutable(t *testing.T) {
	ca := testca.Root("CA")
	data := []byte(ca.PEM())
	b, err := trustbundle.Parse(data)
	if err != nil || string(data) != ca.PEM() {
		t.Fatalf("Parse failed or changed its argument: %v", err)
	}
	clear(data)
	for c := range b.All() {
		clear(c.DER())
		parsed, err := c.X509()
		if err != nil {
			t.Fatal(err)
		}
		clear(parsed.Raw)
	}
	if diff := cmp.Diff(ca.PEM(), string(b.PEM())); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestCertPoolHoldsWhatGoCanParse(t *testing.T) {
	ca := testca.Root("CA")
	want := x509.NewCertPool()
	want.AppendCertsFromPEM([]byte(ca.PEM()))
	if b := bundleOf(t, ca, testca.Root("Legacy").NegativeSerial()); b.Len() != 2 || !b.CertPool().Equal(want) {
		t.Errorf("Len = %d, or the pool is not the one CA", b.Len())
	}
	// A nil pool would mean the system's roots.
	if !(trustbundle.Bundle{}).CertPool().Equal(x509.NewCertPool()) {
		t.Error("the empty bundle's pool is not empty")
	}
}

func TestErrorsCarryTheFacts(t *testing.T) {
	dir, ca := t.TempDir(), testca.Root("CA")
	bad := testca.WriteFile(t, dir, "bad.pem", "\n\n"+ca.PEM()[:100])
	var parse *trustbundle.ParseError
	if _, err := trustbundle.Load(bad); !errors.As(err, &parse) || parse.Path != bad || parse.Line != 3 {
		t.Errorf("err = %v, want a ParseError for line 3", err)
	}
	if _, err := trustbundle.Load(bad + ".missing"); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("err = %v, want ErrNotExist", err)
	}
	b, pin := bundleOf(t, ca), trustbundle.BundleFingerprint{1}
	var mismatch *trustbundle.MismatchError
	if err := b.Verify(pin); !errors.As(err, &mismatch) || mismatch.Got != b.Fingerprint() || !slices.Equal(mismatch.Want, []trustbundle.BundleFingerprint{pin}) {
		t.Errorf("err = %v, want a MismatchError", err)
	}
}

func TestSizeLimitIsForAllInputsTogether(t *testing.T) {
	dir := t.TempDir()
	small := testca.WriteFile(t, dir, "small.pem", testca.Root("CA").PEM())
	large := testca.WriteFile(t, dir, "large.pem", "")
	if err := os.Truncate(large, 64<<20); err != nil {
		t.Fatal(err)
	}
	if _, err := trustbundle.Load(small, large); err == nil || !strings.Contains(err.Error(), "64 MiB") {
		t.Errorf("err = %v, want the limit", err)
	}
}

func FuzzPinFile(f *testing.F) {
	b := bundleOf(f, testca.Root("CA"))
	pin := b.Fingerprint().String()
	for _, seed := range []string{pin, "\ufeff# a\r\n" + pin + " # b\r\n", "# " + pin, "", pin + "x", strings.Repeat("1", 64)} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, pins string) {
		report, err := trustbundle.Install(t.Context(), trustbundle.Options{
			Trust: b, PinFiles: []string{"-"}, Stdin: strings.NewReader(pins), OutputBundle: "-", Stdout: io.Discard,
		})
		digitsOnly := strings.NewReplacer(":", "", "\x00", "").Replace(strings.ToLower(pins))
		namesThePin := strings.Contains(digitsOnly, strings.TrimPrefix(pin, "sha256:"))
		if err == nil && (!report.Pinned || !namesThePin) {
			t.Errorf("%q lets the bundle pass", pins)
		}
	})
}

func FuzzParseBundleFingerprint(f *testing.F) {
	digits := strings.Repeat("aB", 32)
	for _, seed := range []string{digits, " SHA256:" + digits + "\n", strings.Repeat("AB:", 31) + "AB", digits[1:], "sha1:" + digits, ""} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, s string) {
		pin, err := trustbundle.ParseBundleFingerprint(s)
		bare := strings.TrimPrefix(strings.ToLower(strings.TrimSpace(s)), "sha256:")
		bare = strings.ReplaceAll(bare, ":", "")
		valid := len(bare) == 64 && strings.Trim(bare, "0123456789abcdef") == ""
		if valid != (err == nil) || valid && pin.String() != "sha256:"+bare {
			t.Errorf("ParseBundleFingerprint(%q) = %v, %v", s, pin, err)
		}
	})
}

func TestNoBundleMatchesNoPins(t *testing.T) {
	bundle, err := trustbundle.Parse([]byte(testca.Root("CA").PEM()))
	if err != nil || !errors.As(bundle.Verify(), new(*trustbundle.MismatchError)) {
		t.Errorf("Verify passes with no pins (%v)", err)
	}
}

func TestLoadingSaysWhatItSkips(t *testing.T) {
	dir := t.TempDir()
	testca.WriteFile(t, dir, "a.pem", testca.Root("A").PEM()+testca.Root("Mail").Trusted(testca.Email(), nil))
	testca.WriteFile(t, dir, "second-ca", testca.Root("B").PEM())
	loaded, err := trustbundle.Loader{}.Load(dir)
	if err != nil || loaded.Bundle.Len() != 1 || len(loaded.Skipped) != 1 || len(loaded.Dropped) != 1 {
		t.Errorf("skipped %v, dropped %v, err = %v", loaded.Skipped, loaded.Dropped, err)
	}
	bundle, _ := trustbundle.Load(dir)
	if warnings := fmt.Sprint(bundle.Warnings(time.Now())); !strings.Contains(warnings, "skipped: "+dir) {
		t.Errorf("Load warns of %s", warnings)
	}
}
