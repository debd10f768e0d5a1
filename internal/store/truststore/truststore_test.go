package truststore_test

import (
	"bytes"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/pavlo-v-chernykh/keystore-go/v4"

	"github.com/trustbundle/installer/internal/store/truststore"
	"github.com/trustbundle/installer/internal/test/testca"
)

// layOut returns each file's content, or a link's target.
func layOut(t *testing.T, private *testca.Cert, system ...*testca.Cert) map[string]string {
	t.Helper()
	all := [][]byte{private.DER}
	for _, c := range system {
		all = append(all, c.DER)
	}
	tree, err := truststore.Layout(truststore.Content{
		All:               slices.Values(all),
		Private:           slices.Values(all[:1]),
		DistributionPaths: true,
	})
	if err != nil {
		t.Fatal(err)
	}
	files := map[string]string{}
	for _, f := range tree.Files {
		content := bytes.NewBufferString(f.Link)
		if f.Content != nil && f.Content(content) != nil || !tree.Owns(f.Name) {
			t.Errorf("%s cannot be written, or is not owned", f.Name)
		}
		files[f.Name] = content.String()
	}
	if tree.Owns("corp.pem") || tree.Owns("pem/corp.0") {
		t.Error("it owns what is someone else's")
	}
	return files
}

func TestJavaGetsEveryRootThatItCanLoad(t *testing.T) {
	private, public := testca.Root("Private"), testca.Root("Public")
	store := keystore.New()
	if err := store.Load(strings.NewReader(layOut(t, private, public, testca.OddRoots()["compressed point"])["java/cacerts"]), []byte("changeit")); err != nil {
		t.Fatal(err)
	}
	got := map[string]bool{}
	for _, alias := range store.Aliases() {
		entry, _ := store.GetTrustedCertificateEntry(alias)
		got[string(entry.Certificate.Content)] = true
	}
	if diff := cmp.Diff(map[string]bool{string(private.DER): true, string(public.DER): true}, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestNamesakesAreNumberedWithoutAGap(t *testing.T) {
	private, public := testca.Root("CA"), testca.Root(" ca ")
	files := layOut(t, private, public)
	const hash = "56c899cd" // what "openssl x509 -hash" gives for CN=CA
	for name, want := range map[string]string{
		hash + ".0": private.PEM(), hash + ".1": public.PEM(), "pem/" + hash + ".1": "../" + hash + ".1",
		"trust-bundle.pem": private.PEM(), "ca-certificates.crt": private.PEM() + public.PEM(),
	} {
		if files[name] != want {
			t.Errorf("%s holds %q", name, files[name])
		}
	}
}
