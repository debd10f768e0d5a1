package imagetrust_test

import (
	"fmt"
	"os"
	"slices"
	"testing"

	"github.com/trustbundle/installer/internal/message/receipt"
	"github.com/trustbundle/installer/internal/test/testca"
	"github.com/trustbundle/installer/internal/test/testimage"
	"github.com/trustbundle/installer/trustbundle"
)

// asAStep returns the image with the options of a Pod's step, and that step's overlay. The step is shown
// each of some files as a mount of the container's.
func (img image) asAStep(mountedFiles map[string]string) (step, overlay image) {
	overlay = image{Image: testimage.New(img.TB)}
	img.opts.Overlay = trustbundle.Overlay{Dir: overlay.Dir, Slots: 12, MountsAt: "/nvcf/mounts"}
	for name, content := range mountedFiles {
		img.opts.Overlay.MountedFiles = append(img.opts.Overlay.MountedFiles, name)
		img.Write("/nvcf/mounts"+name, content, 0o644)
	}
	return img, overlay
}

func TestAContainersOwnMountsGainTheCAs(t *testing.T) {
	root, corp, own := testca.Root("Root"), testca.Root("Corp"), testca.Root("Own")
	tests := []struct {
		name    string
		environ []string
		mounts  map[string]string
		// want is what SSL_CERT_FILE has. With none, it is a link to the system's bundle.
		want []*testca.Cert
	}{
		{name: "a bundle over the system's", mounts: map[string]string{usualBundle: own.PEM()}, want: []*testca.Cert{own, corp}},
		{
			name: "the image names that bundle", environ: []string{"SSL_CERT_FILE=" + usualBundle},
			mounts: map[string]string{usualBundle: own.PEM()}, want: []*testca.Cert{own, corp},
		},
		{name: "a bundle that has the CAs", mounts: map[string]string{usualBundle: own.PEM() + corp.PEM()}},
		{name: "a CA and its key beside the bundle", mounts: map[string]string{"/etc/ssl/certs/own.pem": own.PEM() + own.KeyPEM()}, want: []*testca.Cert{root, own, corp}},
		{name: "an anchor, which no client reads", mounts: map[string]string{"/usr/local/share/ca-certificates/own.crt": own.PEM()}},
		{name: "a mount elsewhere", mounts: map[string]string{"/data/own.pem": own.PEM()}},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			img := newImage(t, test.environ...)
			img.Debian(root)
			step, overlay := img.asAStep(test.mounts)
			step.add(corp)
			const file = "/etc/trustbundle/env/SSL_CERT_FILE"
			if _, err := os.Readlink(overlay.Path(file)); (err == nil) != (test.want == nil) {
				t.Fatalf("as a link, the variable's file gives %v", err)
			}
			if test.want == nil {
				return
			}
			got, err := trustbundle.Parse([]byte(overlay.Read(file))) // That refuses a key.
			if err != nil || got.Fingerprint() != bundleOf(t, test.want...).Fingerprint() {
				t.Errorf("the file has %d certificates, and the error is %v", got.Len(), err)
			}
		})
	}
}

func TestAReceiptNamesTheFilesThatNoEditReaches(t *testing.T) {
	root, corp, old := testca.Root("Root"), testca.Root("Corp"), testca.Root("Old")
	reissued := old.NegativeSerial()
	const gitConfig = "[http]\nsslCAInfo = /app/own.pem\n"
	tests := []struct {
		name          string
		environ       []string
		files, mounts map[string]string
		unshown       []string
		withoutDirs   []string
		want          []string
		wantTakenOut  bool
	}{
		{name: "nothing"},
		{name: "git's file lacks the CAs", files: map[string]string{"/etc/gitconfig": gitConfig, "/app/own.pem": root.PEM()}, want: []string{"/app/own.pem lacks"}},
		{name: "git's file has them", files: map[string]string{"/etc/gitconfig": gitConfig, "/app/own.pem": corp.PEM()}},
		{name: "git's file is left out", files: map[string]string{"/etc/gitconfig": gitConfig, "/app/own.pem": root.PEM()}, withoutDirs: []string{"/app/own.pem"}},
		{name: "git's file has both", files: map[string]string{"/etc/gitconfig": gitConfig, "/app/own.pem": corp.PEM() + old.PEM()}, want: []string{"/app/own.pem distrusted"}},
		{
			name: "Java's store in any variable", environ: []string{"APP=/app", "OWN=-Djavax.net.ssl.trustStore=${APP}/own.jks"},
			files: map[string]string{"/app/own.jks": testca.JKS(root)}, want: []string{"/app/own.jks lacks"},
		},
		{name: "Java's store has the CAs", environ: []string{"OWN=-Djavax.net.ssl.trustStore=/app/own.jks"}, files: map[string]string{"/app/own.jks": testca.JKS(corp)}},
		{name: "a variable's directory", environ: []string{"SSL_CERT_DIR=/app"}, files: map[string]string{"/app/own": old.PEM()}, want: []string{"/app distrusted"}},
		{
			name: "a variable that we replace", environ: []string{"SSL_CERT_FILE=/app/own"}, files: map[string]string{"/app/own": old.PEM()},
			want: []string{"/app/own unnamed"}, wantTakenOut: true,
		},
		{name: "a file that nothing names", files: map[string]string{"/app/old.crt": old.PEM()}, want: []string{"/app/old.crt unnamed"}},
		{name: "a store", files: map[string]string{usualBundle: root.PEM() + reissued.PEM()}, wantTakenOut: true},
		{
			name: "a mounted anchor of the same subject and key", mounts: map[string]string{"/usr/local/share/ca-certificates/old.crt": reissued.PEM()},
			want: []string{"/usr/local/share/ca-certificates/old.crt distrusted"},
		},
		{name: "a mounted bundle", mounts: map[string]string{usualBundle: old.PEM()}, want: []string{usualBundle + " distrusted"}},
		{name: "a mount that is not shown", unshown: []string{"/etc/ssl/certs/own.pem", "/data"}, want: []string{"/etc/ssl/certs/own.pem unseen"}},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			img := newImage(t, test.environ...)
			img.Debian(root)
			for name, content := range test.files {
				img.Write(name, content, 0o644)
			}
			step, _ := img.asAStep(test.mounts)
			step.opts.Overlay.MountedFiles = append(step.opts.Overlay.MountedFiles, test.unshown...)
			step.opts.WithoutDirs = test.withoutDirs
			identity := slices.Collect(bundleOf(t, old).All())[0].Identity()
			step.opts.DistrustIdentities = []trustbundle.Identity{identity}

			r, _ := receipt.Parse(string(receipt.Of(step.add(corp), true).Line()))
			var got []string
			for _, file := range r.Files {
				got = append(got, fmt.Sprint(file.Path, " ", file.Fault))
			}
			if !slices.Equal(got, test.want) {
				t.Errorf("the files are %q, want %q", got, test.want)
			}
			if r.TakenOut == nil || r.TakenOut[receipt.Key(identity.Fingerprint)] > 0 != test.wantTakenOut {
				t.Errorf("it was taken out of %v", r.TakenOut)
			}
		})
	}
}
