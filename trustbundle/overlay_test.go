package trustbundle_test

import (
	"os"
	"slices"
	"testing"

	"github.com/trustbundle/installer/internal/testca"
	"github.com/trustbundle/installer/internal/testimage"
	"github.com/trustbundle/installer/trustbundle"
)

// withOverlay returns the image with one, and the overlay.
func (img image) withOverlay(overlay trustbundle.Overlay) (image, image) {
	dir := image{Image: testimage.New(img.TB)}
	img.opts.Overlay = overlay
	img.opts.Overlay.Dir = dir.Dir
	return img, dir
}

func TestAnOverlayHasTheImagesFilesAndTheCA(t *testing.T) {
	root, corp := testca.Root("Root"), testca.Root("Corp")
	for name, layOut := range map[string]func(testimage.Image, *testca.Cert){
		"Debian": testimage.Image.Debian, "Alpine": testimage.Image.Alpine, "RHEL": testimage.Image.RHEL, "SUSE": testimage.Image.SUSE,
	} {
		t.Run(name, func(t *testing.T) {
			img, overlay := newImage(t).withOverlay(trustbundle.Overlay{})
			layOut(img.Image, root)
			img.Write("/etc/ssl/certs/site.pem", "the image's own", 0o600)
			original := img.Snapshot()

			if warnings := img.add(corp).Warnings; len(warnings) > 0 {
				t.Errorf("the warnings are %q", warnings)
			}
			img.wantSnapshot("the image", original)
			if info, err := os.Stat(overlay.Path("/etc/ssl/certs/site.pem")); err != nil || info.Mode() != 0o600 {
				t.Errorf("the image's file is %v, %v", info, err)
			}
			bundle := overlay.Read("/etc/trustbundle/env/SSL_CERT_FILE")
			if !isIn(bundle, root) || !isIn(bundle, corp) || !isIn(overlay.Read("/etc/trustbundle/env/SSL_CERT_DIR/"+img.HashName(corp)), corp) {
				t.Errorf("the variables lead to\n%s", bundle)
			}

			first := overlay.Snapshot()
			img.add(testca.Root("Other"))
			img.add(corp)
			overlay.wantSnapshot("a later run", first)
		})
	}
}

func TestAnOverlayKeepsTheCAsThatTheImageWasBuiltWith(t *testing.T) {
	built, wired := testca.Root("Built"), testca.Root("Wired")
	img := newImage(t)
	img.Debian(testca.Root("Root"))
	img.add(built)
	img, overlay := img.withOverlay(trustbundle.Overlay{})
	img.add(wired)
	if !slices.Equal(overlay.filesWith(built), overlay.filesWith(wired)) || len(overlay.filesWith(built)) == 0 {
		t.Errorf("the one is in %q, and the other in %q", overlay.filesWith(built), overlay.filesWith(wired))
	}
}

func TestAnOverlayDeletesNothingElse(t *testing.T) {
	img, overlay := newImage(t).withOverlay(trustbundle.Overlay{})
	img.Debian(testca.Root("Root"))
	overlay.Write("/notes.txt", "mine", 0o644)
	for name, dir := range map[string]string{"other files": overlay.Dir, "the image": img.Dir, "a mirror's source": img.Path("/etc/ssl/certs/new")} {
		t.Run(name, func(t *testing.T) {
			original := img.Snapshot()
			img.opts.Overlay.Dir = dir
			if _, err := img.try(testca.Root("Corp")); err == nil || overlay.Read("/notes.txt") != "mine" {
				t.Errorf("err = %v", err)
			}
			img.wantSnapshot("the image", original)
		})
	}
}

func TestTheFileOfAVariable(t *testing.T) {
	root, corp, own := testca.Root("Root"), testca.Root("Corp"), testca.Root("Own")
	const storeOption = "-Djavax.net.ssl.trustStore="
	tests := []struct {
		name, variable string
		environ        []string
		mounted        []string
		// It is a link to wantLink, or has exactly wantText, or has the certificates wantCAs.
		wantLink, wantText string
		wantCAs            []*testca.Cert
		wantGaveWay        bool
	}{
		{name: "unset", variable: "SSL_CERT_FILE", wantCAs: []*testca.Cert{root, corp}},
		{name: "a bundle", variable: "SSL_CERT_FILE", environ: []string{"SSL_CERT_FILE=/srv/own.pem"}, wantCAs: []*testca.Cert{own, corp}},
		{name: "the one that it outranks", variable: "CURL_CA_BUNDLE", environ: []string{"SSL_CERT_FILE=/srv/own.pem"}, wantCAs: []*testca.Cert{own, corp}},
		{name: "a certifi of the image's own", variable: "REQUESTS_CA_BUNDLE", environ: []string{"VIRTUAL_ENV=/env"}, wantCAs: []*testca.Cert{own, root, corp}},
		{name: "a server's certificate", variable: "SSL_CERT_FILE", environ: []string{"SSL_CERT_FILE=/srv/leaf.pem"}, wantLink: "/srv/leaf.pem", wantGaveWay: true},
		{name: "a file with a key", variable: "SSL_CERT_FILE", environ: []string{"SSL_CERT_FILE=/srv/key.pem"}, wantLink: "/srv/key.pem", wantGaveWay: true},
		{
			name: "a file that a volume will hide", variable: "SSL_CERT_FILE", environ: []string{"SSL_CERT_FILE=/srv/own.pem"}, mounted: []string{"/srv"},
			wantLink: "/srv/own.pem", wantGaveWay: true,
		},
		{
			name: "Java's options", variable: "JDK_JAVA_OPTIONS", environ: []string{`JDK_JAVA_OPTIONS=-Da="b #c" @/srv/options`},
			wantText: "\"-Da=b #c\"\n-Dfrom=file\n",
		},
		{
			name: "a JDK with its own keystore", variable: "JDK_JAVA_OPTIONS", environ: []string{"JAVA_HOME=/jdk", "JDK_JAVA_OPTIONS=-Da=b"},
			wantText: storeOption + "/etc/trustbundle/jdk/cacerts\n-Da=b\n",
		},
		{
			name: "a Java store that the image chose", variable: "JDK_JAVA_OPTIONS",
			environ:  []string{"JAVA_HOME=/jdk", "JDK_JAVA_OPTIONS=-Da=b", "JAVA_TOOL_OPTIONS=" + storeOption + "/srv/own.p12"},
			wantText: "-Da=b\n", wantGaveWay: true,
		},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			img, overlay := newImage(t, test.environ...).withOverlay(trustbundle.Overlay{Mounted: test.mounted})
			img.Debian(root)
			img.Write("/srv/own.pem", own.PEM(), 0o644)
			img.Write("/srv/leaf.pem", own.Leaf().PEM(), 0o644)
			img.Write("/srv/key.pem", own.PEM()+own.KeyPEM(), 0o600)
			img.Write("/srv/options", "-Dfrom=file", 0o644)
			img.Write("/jdk/lib/security/cacerts", testimage.Cacerts(own), 0o644)
			img.Write("/env/lib/python3.12/site-packages/certifi/cacert.pem", own.PEM(), 0o644)

			variables := img.add(corp).Variables
			variable := variables[slices.IndexFunc(variables, func(v trustbundle.Variable) bool { return v.Name == test.variable })]
			if (variable.GaveWay != "") != test.wantGaveWay {
				t.Errorf("it gave way for the reason %q", variable.GaveWay)
			}
			file := "/etc/trustbundle/env/" + test.variable
			if test.wantLink != "" {
				if target, _ := os.Readlink(overlay.Path(file)); target != test.wantLink {
					t.Errorf("it is a link to %q", target)
				}
				return
			}
			text := overlay.Read(file)
			got, _ := trustbundle.Parse([]byte(text))
			if test.wantText != "" && text != test.wantText || test.wantCAs != nil && !got.Equal(bundleOf(t, test.wantCAs...)) {
				t.Errorf("it holds\n%s", text)
			}
		})
	}
}
