package imagetrust_test

import (
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"software.sslmate.com/src/go-pkcs12"

	"github.com/trustbundle/installer/internal/cert/keystore"
	"github.com/trustbundle/installer/internal/store/truststore"
	"github.com/trustbundle/installer/internal/test/testca"
	"github.com/trustbundle/installer/internal/test/testimage"
	"github.com/trustbundle/installer/trustbundle"
)

func TestACAOfTheImagesOwnIsNeverRetired(t *testing.T) {
	root, corp := testca.Root("Root"), testca.Root("Corp")
	layouts := map[string]func(testimage.Image, *testca.Cert){"Debian": testimage.Image.Debian, "RHEL": testimage.Image.RHEL}
	for name, layOut := range layouts {
		t.Run(name, func(t *testing.T) {
			img := newImage(t)
			layOut(img.Image, root)
			original := img.Snapshot()
			img.add(root)
			img.add(corp)
			img.undo()
			img.wantSnapshot("an undo", original)
		})
	}
}

func TestAnUndoKeepsWhatOthersHaveChanged(t *testing.T) {
	const bundle, anchors = "/etc/ssl/certs/ca-certificates.crt", "/usr/local/share/ca-certificates"
	root, corp, later := testca.Root("Root"), testca.Root("Corp"), testca.Root("Corp")
	img := newImage(t)
	img.Alpine(root)
	img.add(corp)
	img.Write(bundle, img.Read(bundle)+later.PEM(), 0o644)
	img.Write(anchors+"/later.crt", later.PEM(), 0o644)
	img.Write("/etc/ssl/certs/"+strings.Replace(img.HashName(later), ".0", ".1", 1), later.PEM(), 0o644)
	img.undo()

	want := newImage(t)
	want.Alpine(root)
	want.Write(bundle, root.PEM()+later.PEM(), 0o644)
	want.Write(anchors+"/later.crt", later.PEM(), 0o644)
	want.Write("/etc/ssl/certs/"+img.HashName(later), later.PEM(), 0o644)
	img.wantSnapshot("an undo", want.Snapshot())
}

func TestCopiesThatTheDistributionsToolMadeAreRetired(t *testing.T) {
	const pem = "/etc/pki/ca-trust/extracted/pem"
	const firmware = "/etc/pki/ca-trust/extracted/edk2/cacerts.bin"
	const trusted = "/etc/pki/ca-trust/extracted/openssl/ca-bundle.trust.crt"
	root, corp := testca.Root("Root"), testca.Root("Corp")
	regenerated := func() image {
		img := newImage(t)
		img.RHEL(root)
		img.add(corp)
		img.Write(pem+"/tls-ca-bundle.pem", "# Corp\n"+corp.PEM()+"\n# Root\n"+root.PEM(), 0o444)
		img.Write(trusted, "# Root\n"+root.Trusted(nil, nil)+"\n# Corp\n"+corp.Trusted(testca.ServerAuth(), nil), 0o444)
		img.Write(pem+"/directory-hash/Corp.pem", corp.PEM(), 0o444)
		img.Link(pem+"/directory-hash/"+img.HashName(corp), "Corp.pem")
		img.Write("/etc/pki/ca-trust/extracted/java/cacerts", testimage.Cacerts(root, corp), 0o444)
		img.Link("/etc/pki/tls/certs/"+img.HashName(corp), pem+"/directory-hash/Corp.pem")
		img.Write(pem+"/objsign-ca-bundle.pem", "# Corp\n"+corp.PEM(), 0o444)
		img.Write(firmware, signatureList(root)+signatureList(corp), 0o444)
		return img
	}
	t.Run("from our anchor", func(t *testing.T) {
		img, want := regenerated(), newImage(t)
		want.RHEL(root)
		want.Write(pem+"/objsign-ca-bundle.pem", "", 0o444)
		want.Write(firmware, signatureList(root), 0o444)
		img.undo()
		img.wantSnapshot("an undo", want.Snapshot())
	})
	ownAnchors := []struct{ name, file, content string }{
		{name: "in PEM", file: "corp.crt", content: corp.PEM()},
		{name: "in DER", file: "corp.der", content: string(corp.DER)},
	}
	for _, anchor := range ownAnchors {
		t.Run("but not once the image has an anchor "+anchor.name, func(t *testing.T) {
			img := regenerated()
			img.Write("/etc/pki/ca-trust/source/anchors/"+anchor.file, anchor.content, 0o644)
			if err := img.tryToUndo(); !errors.Is(err, trustbundle.ErrNotUndone) || !isIn(img.Read(pem+"/tls-ca-bundle.pem"), corp) {
				t.Errorf("the CA is gone, or the undo gives %v", err)
			}
		})
	}
}

// withOurAlias returns a JDK's keystore as it is once we have added a CA.
func withOurAlias(ca *testca.Cert, roots ...*testca.Cert) string {
	store, _ := keystore.Open([]byte(testimage.Cacerts(roots...)), "", new(int))
	store.Add(keystore.Entry{Alias: truststore.ImageMark.NameOf(ca.DER), DER: ca.DER})
	data, _ := store.Encode()
	return string(data)
}

// signatureList returns a certificate as p11-kit writes it for UEFI.
func signatureList(c *testca.Cert) string {
	const guidSize, headerSize = 16, 28
	list := make([]byte, guidSize)
	for _, size := range []int{headerSize + guidSize + len(c.DER), 0, guidSize + len(c.DER)} {
		list = binary.LittleEndian.AppendUint32(list, uint32(size))
	}
	return string(slices.Concat(list, make([]byte, guidSize), c.DER))
}

func TestAnUndoTakesTheCAOutOrNamesTheFile(t *testing.T) {
	const certifi, jdk = "/venv/site-packages/certifi/cacert.pem", "/opt/jdk/lib/security/cacerts"
	root, corp := testca.Root("Root"), testca.Root("Corp")
	public := testca.PEM(testimage.PublicRoots()...)
	withOtherPassword := func(jks string) string { return strings.Replace(jks, "root0", "other", 1) }
	tests := []struct {
		name string
		// After the CA was added, file gets this content.
		file, content string
		// After the undo it has wantContent. If the undo is to fail, it is unchanged.
		wantContent string
		wantFailure bool
	}{
		{name: "a copied site-packages", file: "/copy/certifi/cacert.pem", content: public + mark + corp.PEM(), wantContent: public},
		{name: "a bundle whose comments were stripped", file: certifi, content: public + corp.PEM(), wantContent: public},
		{name: "a copy under any name", file: "/app/trust.txt", content: public + mark + corp.PEM(), wantContent: public},
		{name: "a copy of a keystore under any name", file: "/app/trust", content: withOurAlias(corp, root), wantContent: testimage.Cacerts(root)},
		{name: "a copy beside a key", file: "/app/all.pem", content: root.KeyPEM() + mark + corp.PEM(), wantContent: root.KeyPEM()},
		{name: "a copy of our own list", file: "/app/ca.pem", content: mark + corp.PEM(), wantContent: ""},
		{name: "the distribution's bundle likewise", file: usualBundle, content: root.PEM() + corp.PEM(), wantContent: root.PEM()},
		{
			name: "a mark that is not the certificate's", file: certifi,
			content: mark + "other text\n" + public, wantContent: mark + "other text\n" + public,
		},
		{
			name: "a locked JKS that lacks it", file: jdk,
			content: withOtherPassword(testimage.Cacerts(root)), wantContent: withOtherPassword(testimage.Cacerts(root)),
		},
		{
			name: "a file of the image's own that is named like ours", file: "/etc/trustbundle/trustbundle-corp.pem",
			content: root.PEM(), wantContent: root.PEM(),
		},

		{name: "a copy whose comments were stripped", file: "/copy/cacert.pem", content: public + corp.PEM(), wantFailure: true},
		{name: "a program's own pin of it", file: "/app/cacert.pem", content: corp.PEM(), wantFailure: true},
		{name: "a copy in DER", file: "/app/corp.der", content: string(corp.DER), wantFailure: true},
		{name: "a copy in a string of JSON", file: "/app/config.json", content: strconv.Quote(corp.PEM()), wantFailure: true},
		{name: "a marked copy in an archive", file: "/app/certs.tar", content: "name\x00\n" + mark + corp.PEM(), wantFailure: true},
		{name: "a PKCS#12 of the user's", file: "/app/trust.p12", content: testca.PKCS12(pkcs12.Modern2023, "changeit", corp), wantFailure: true},
		{name: "a JKS whose password was changed", file: jdk, content: withOtherPassword(testimage.Cacerts(root, corp)), wantFailure: true},
		{name: "a PKCS#12 that no password opens", file: jdk, content: testca.PKCS12(pkcs12.Modern2023, "other", root), wantFailure: true},
		{name: "a bundle that is too large to read", file: certifi, content: strings.Repeat("#\n", 9<<20), wantFailure: true},
		{name: "a copy that Go would trust", file: "/etc/ssl/certs/corp.crt", content: corp.PEM(), wantFailure: true},
		{name: "a copy in a chain", file: "/etc/ssl/certs/chain.pem", content: corp.PEM() + root.PEM(), wantFailure: true},
		{name: "a browser's database", file: "/root/.pki/nssdb/cert9.db", content: "SQLite\x00" + string(corp.DER), wantFailure: true},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			img := newImage(t)
			img.Debian(root)
			img.Write(certifi, public, 0o644)
			img.Write(jdk, testimage.Cacerts(root), 0o644)
			img.add(corp)
			img.Write(test.file, test.content, 0o644)

			err := img.tryToUndo()
			if test.wantFailure {
				test.wantContent = test.content
			}
			if img.Read(test.file) != test.wantContent {
				t.Errorf("it holds\n%.2000s", img.Read(test.file))
			}
			_, hasLedger := img.Snapshot()["/etc/trustbundle/.trustbundle-ledger.json"]
			namesTheFile := errors.Is(err, trustbundle.ErrNotUndone) && strings.Contains(err.Error(), path.Dir(test.file))
			if (err != nil) != test.wantFailure || namesTheFile != test.wantFailure || hasLedger != test.wantFailure {
				t.Errorf("err = %v, and the ledger is there: %v", err, hasLedger)
			}
		})
	}
}

func TestAStoreThatHadTheCAKeepsIt(t *testing.T) {
	const had, lacked = "/had/cacert.pem", "/lacked/cacert.pem"
	corp, public := testca.Root("Corp"), testca.PEM(testimage.PublicRoots()...)
	img := newImage(t)
	img.Debian(testca.Root("Root"))
	img.Write(had, public+corp.PEM(), 0o644)
	img.Write(lacked, public, 0o644)
	img.add(corp)
	img.Write("/copy"+had, img.Read(had), 0o644)

	img.undo()
	if got, want := img.filesWith(corp), []string{"/copy" + had, had}; !slices.Equal(got, want) {
		t.Errorf("the CA is in %q, want %q", got, want)
	}
}

func TestAnAliasIsOursOnlyWithItsOwnCertificate(t *testing.T) {
	const jdk = "/opt/jdk/lib/security/cacerts"
	store := keystore.NewJKS()
	store.Add(keystore.Entry{Alias: "trustbundle-0123456789abcdef", DER: testca.Root("Own").DER})
	data, err := store.Encode()
	if err != nil {
		t.Fatal(err)
	}
	img := newImage(t)
	img.Write(jdk, string(data), 0o644)
	img.add(testca.Root("Corp"))
	img.undo()
	if img.Read(jdk) != string(data) {
		t.Error("the keystore has changed")
	}
}

func TestTheStoreOfAUserWhoCannotWriteEtcIsReusedAndUndone(t *testing.T) {
	corp, next := testca.Root("Corp"), testca.Root("Next")
	img := newImage(t)
	img.Alpine(testca.Root("Root"))
	img.Write("/etc/trustbundle", "It is in the way.", 0o644)
	img.Mkdir("/tmp")
	original := img.Snapshot()

	user := img
	user.opts.FallbackDir = img.Path("/tmp/" + truststore.FallbackName(1000, img.Dir))
	user.add(corp)
	user.add(next)
	if got := img.filesWith(corp); len(got) > 0 {
		t.Errorf("the retired CA is in %q", got)
	}
	img.undo()
	img.wantSnapshot("an undo by another user", original)
}

func TestAFailedUndoCanBeFinishedLater(t *testing.T) {
	img := newImage(t)
	img.Distroless(testca.Root("Root"))
	original := img.Snapshot()
	img.add(testca.Root("First"), testca.Root("Second"))

	img.Write("/etc/trustbundle/java/notes.txt", "mine", 0o644)
	if err := img.tryToUndo(); err == nil {
		t.Fatal("the first undo has not failed")
	}
	img.Remove("/etc/trustbundle/java/notes.txt")
	img.undo()
	img.wantSnapshot("the second undo", original)
}

func TestRetiringOneCAOfTwoLeavesTheOtherWhole(t *testing.T) {
	const bundle = "/etc/ssl/certs/ca-certificates.crt"
	root, first, second := testca.Root("Root"), testca.Root("First"), testca.Root("Second")
	// The image's last line has no end, so a line break has to come and go with our blocks.
	for name, kept := range map[string]*testca.Cert{"the first stays": first, "the second stays": second} {
		t.Run(name, func(t *testing.T) {
			img := newImage(t)
			img.Distroless(root)
			original := img.Snapshot()
			img.add(first)
			img.add(first, second)
			img.add(kept)
			if !strings.HasSuffix(img.Read(bundle), kept.PEM()) {
				t.Errorf("the bundle is\n%s", img.Read(bundle))
			}
			img.undo()
			img.wantSnapshot("an undo", original)
		})
	}
}

func TestAFileThatHadTheCABeforeDoesNotFailAnUndo(t *testing.T) {
	corp := testca.Root("Corp")
	img := newImage(t)
	img.Debian(testca.Root("Root"))
	img.Write("/given.pem", corp.PEM(), 0o644)
	img.Write("/app/settings.json", strconv.Quote(corp.PEM()), 0o644)
	original := img.Snapshot()
	if _, err := trustbundle.Install(t.Context(), trustbundle.Options{AddTo: img.Dir, TrustBundles: []string{img.Path("/given.pem")}}); err != nil {
		t.Fatal(err)
	}
	img.Write("/given.pem", corp.PEM(), 0o644) // A later layer has brought it again.

	// A date alone proves nothing, since a copy may keep an old one.
	img.Write("/app/later.pem", corp.PEM(), 0o644)
	if err := os.Chtimes(img.Path("/app/later.pem"), time.Unix(1, 0), time.Unix(1, 0)); err != nil {
		t.Fatal(err)
	}
	if err := img.tryToUndo(); err == nil || !strings.Contains(err.Error(), "gone: /app/later.pem: ") || strings.Contains(err.Error(), "more)") {
		t.Errorf("err = %v", err)
	}
	img.opts.WithoutDirs = []string{"/app/later.pem"}
	img.undo()
	img.Remove("/app/later.pem")
	img.wantSnapshot("the second undo", original)
}

func TestACopyOfAWholeDirectoryIsUndone(t *testing.T) {
	corp := testca.Root("Corp")
	img := newImage(t)
	img.Alpine(testca.Root("Root"))
	img.add(corp)
	for from, to := range map[string]string{"/etc/ssl/certs": "/backup", "/etc/trustbundle": "/ours"} {
		if err := os.CopyFS(img.Path(to), os.DirFS(img.Path(from))); err != nil {
			t.Fatal(err)
		}
	}
	img.undo()
	if _, hasLink := img.Snapshot()["/backup/"+img.HashName(corp)]; hasLink || len(img.filesWith(corp)) > 0 {
		t.Errorf("the CA is in %q, and its hash name is there: %v", img.filesWith(corp), hasLink)
	}
}

func TestAStoreThatWeHaveGrownPastTheLimitIsUndone(t *testing.T) {
	const limit = 16 << 20
	root := testca.Root("Root")
	text := root.PEM() + strings.Repeat("\n", limit-len(root.PEM()))
	img := newImage(t)
	img.Write(usualBundle, text, 0o644)
	img.add(testca.Root("Corp"))
	img.undo()
	if img.Read(usualBundle) != text {
		t.Error("the bundle has changed")
	}
}

func TestAFileStandsForEachCertificateWithItsSubjectAndKey(t *testing.T) {
	key := testca.NewKey()
	given, reissued, namesake := testca.RootWithKey("Old", key), testca.RootWithKey("Old", key), testca.Root("Old")
	img := newImage(t)
	img.Debian(reissued)
	img.Write(usualBundle, reissued.PEM()+namesake.PEM(), 0o644)
	img.opts.DistrustFiles = []string{testca.WriteFile(t, t.TempDir(), "old.pem", given.PEM())}

	report := img.add(testca.Root("Corp"))
	if want := []trustbundle.TakenOut{{Fingerprint: sha256.Sum256(given.DER), Stores: 3}}; !slices.Equal(report.TakenOut, want) {
		t.Errorf("it reports %v, want %v", report.TakenOut, want)
	}
	if bundle := img.Read(usualBundle); isIn(bundle, reissued) || !isIn(bundle, namesake) {
		t.Errorf("the bundle is\n%s", bundle)
	}
}
