package trustbundle_test

import (
	"errors"
	"strings"
	"testing"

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
		return img
	}
	t.Run("from our anchor", func(t *testing.T) {
		img, want := regenerated(), newImage(t)
		want.RHEL(root)
		img.undo()
		img.wantSnapshot("an undo", want.Snapshot())
	})
	ownAnchors := []struct{ name, file, content string }{
		{name: "in PEM", file: "corp.crt", content: corp.PEM()},
		{name: "in DER", file: "corp.der", content: string(corp.DER)},
		{name: "in a subdirectory", file: "team/corp.crt", content: corp.PEM()},
		{name: "that is a copy of ours", file: "corp.crt", content: mark + corp.PEM()},
	}
	for _, anchor := range ownAnchors {
		t.Run("but not once the image has an anchor "+anchor.name, func(t *testing.T) {
			img := regenerated()
			img.Write("/etc/pki/ca-trust/source/anchors/"+anchor.file, anchor.content, 0o644)
			img.undo()
			if !isIn(img.Read(pem+"/tls-ca-bundle.pem"), corp) {
				t.Error("the CA is gone")
			}
		})
	}
}

// mark stands before each certificate that is added to a text file.
const mark = "# Added by trustbundle.\n"

func TestAnUndoLeavesWhatOnlyLooksLikeOurs(t *testing.T) {
	const certifi = "/usr/local/lib/python3.12/site-packages/certifi/cacert.pem"
	root, corp := testca.Root("Root"), testca.Root("Corp")
	tests := []struct{ name, path, content string }{
		{name: "a copy in a store that no tool makes", path: certifi, content: root.PEM() + corp.PEM()},
		{name: "a mark that is not the certificate's", path: certifi, content: mark + "other text\n" + root.PEM()},
		{name: "a copy in a file of the image's own", path: "/etc/ssl/certs/corp.crt", content: corp.PEM()},
		{name: "a copy in a chain", path: "/etc/ssl/certs/chain.pem", content: corp.PEM() + root.PEM()},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			img := newImage(t)
			img.Debian(root)
			img.add(corp)
			img.Write(test.path, test.content, 0o644)
			img.undo()
			if got := img.Read(test.path); got != test.content {
				t.Errorf("it holds\n%s", got)
			}
		})
	}
}

func TestAnUndoFailsWhereOurStoreHasToStay(t *testing.T) {
	img := newImage(t)
	img.Debian(testca.Root("Root"))
	img.add(testca.Root("Corp"))
	img.Write("/etc/trustbundle/notes.txt", "mine", 0o644)

	if _, err := img.try(); err == nil || !strings.Contains(err.Error(), "cannot remove /etc/trustbundle") {
		t.Errorf("err = %v", err)
	}
	if img.Read("/etc/trustbundle/notes.txt") != "mine" {
		t.Error("the file has changed")
	}
}

func TestOnlyAStrictUndoFailsOverAStoreThatItCannotRead(t *testing.T) {
	img := newImage(t)
	img.Alpine(testca.Root("Root"))
	img.Write("/opt/jdk/lib/security/cacerts", "no keystore", 0o644)
	img.undo()

	img.opts.Strict = true
	if _, err := img.try(); !errors.Is(err, trustbundle.ErrStrict) {
		t.Errorf("err = %v", err)
	}
}

func TestAFailedUndoCanBeFinishedLater(t *testing.T) {
	img := newImage(t)
	img.Distroless(testca.Root("Root"))
	original := img.Snapshot()
	img.add(testca.Root("First"), testca.Root("Second"))

	img.Write("/etc/trustbundle/notes.txt", "mine", 0o644)
	if _, err := img.try(); err == nil {
		t.Fatal("the first undo has not failed")
	}
	img.Remove("/etc/trustbundle/notes.txt")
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
