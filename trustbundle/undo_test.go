package trustbundle_test

import (
	"strings"
	"testing"

	"github.com/trustbundle/installer/internal/testca"
	"github.com/trustbundle/installer/internal/testimage"
)

func TestACAOfTheImagesOwnIsNeverRetired(t *testing.T) {
	root, corp := testca.Root("Root"), testca.Root("Corp")
	for name, layOut := range map[string]func(testimage.Image, *testca.Cert){"Debian": testimage.Image.Debian, "RHEL": testimage.Image.RHEL} {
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
	root, corp := testca.Root("Root"), testca.Root("Corp")
	regenerated := func() image {
		img := newImage(t)
		img.RHEL(root)
		img.add(corp)
		img.Write(pem+"/tls-ca-bundle.pem", "# Corp\n"+corp.PEM()+"\n# Root\n"+root.PEM(), 0o444)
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
	t.Run("but not once the image has an anchor of its own", func(t *testing.T) {
		img := regenerated()
		img.Write("/etc/pki/ca-trust/source/anchors/corp.crt", corp.PEM(), 0o644)
		img.undo()
		if !isIn(img.Read(pem+"/tls-ca-bundle.pem"), corp) {
			t.Error("the CA is gone")
		}
	})
}
