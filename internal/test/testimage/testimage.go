// Package testimage lays out the trust stores of distributions in a directory, for
// tests. Each has one root, and the names, links and modes of the distribution's package.
package testimage

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"testing"

	"github.com/trustbundle/installer/internal/cert/keystore"
	"github.com/trustbundle/installer/internal/store/truststore"
	"github.com/trustbundle/installer/internal/test/testca"
)

// An Image is a directory that stands for a file system.
type Image struct {
	testing.TB
	Dir string
}

// New returns an empty Image, which is removed when the test ends.
func New(tb testing.TB) Image { return Image{TB: tb, Dir: tb.TempDir()} }

func (img Image) check(err error) {
	img.Helper()
	if err != nil {
		img.Fatal(err)
	}
}

// Path returns where a path of the image is on this machine.
func (img Image) Path(name string) string { return filepath.Join(img.Dir, name) }

// Mkdir makes a directory and those above it.
func (img Image) Mkdir(name string) { img.check(os.MkdirAll(img.Path(name), 0o755)) }

// Write makes or replaces a file.
func (img Image) Write(name, content string, mode fs.FileMode) {
	img.Helper()
	img.Remove(name)
	img.check(os.Chmod(testca.WriteFile(img, img.Dir, name, content), mode))
}

// Link makes or replaces a symbolic link.
func (img Image) Link(name, target string) {
	img.Helper()
	img.Remove(name)
	img.Mkdir(filepath.Dir(name))
	img.check(os.Symlink(target, img.Path(name)))
}

// Remove removes a path, if it is there.
func (img Image) Remove(name string) { img.check(os.RemoveAll(img.Path(name))) }

// Read returns a file that is reached through no absolute link.
func (img Image) Read(name string) string {
	img.Helper()
	return testca.ReadFile(img, img.Dir, name)
}

// Snapshot returns the mode and the content or target of every path.
func (img Image) Snapshot() map[string]string {
	img.Helper()
	all := map[string]string{}
	img.check(fs.WalkDir(os.DirFS(img.Dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		info, err := entry.Info()
		if err != nil {
			return err
		}
		content, _ := os.Readlink(img.Path(name))
		if info.Mode().IsRegular() {
			content = img.Read(name)
		}
		all["/"+name] = fmt.Sprintf("%s %s", info.Mode(), content)
		return nil
	}))
	return all
}

// HashName returns the first of OpenSSL's names for a certificate.
func (img Image) HashName(c *testca.Cert) string {
	hash, err := truststore.SubjectHash(c.DER)
	img.check(err)
	return hash + ".0"
}

// Cacerts returns a JDK's keystore. The same certificates give the same bytes.
func Cacerts(roots ...*testca.Cert) string {
	store := keystore.NewJKS()
	for i, root := range roots {
		store.Add(keystore.Entry{Alias: fmt.Sprintf("root%d [jdk]", i), DER: root.DER})
	}
	data, err := store.Encode()
	if err != nil {
		panic(err)
	}
	return string(data)
}

// Debian is also the layout of Ubuntu. It has ca-certificates-java.
func (img Image) Debian(root *testca.Cert) {
	img.Write("/usr/share/ca-certificates/mozilla/Root.crt", root.PEM(), 0o644)
	img.Mkdir("/usr/local/share/ca-certificates")
	img.Write("/etc/ssl/certs/ca-certificates.crt", root.PEM(), 0o644)
	img.Link("/etc/ssl/certs/Root.pem", "/usr/share/ca-certificates/mozilla/Root.crt")
	img.Link("/etc/ssl/certs/"+img.HashName(root), "Root.pem")
	img.Write("/etc/ssl/certs/java/cacerts", Cacerts(root), 0o644)
	img.Link("/usr/lib/jvm/java-17-openjdk-amd64/lib/security/cacerts", "/etc/ssl/certs/java/cacerts")
}

// Alpine is also the layout of Wolfi. It has only the package with the bundle.
func (img Image) Alpine(root *testca.Cert) {
	img.Write("/etc/ssl/certs/ca-certificates.crt", root.PEM(), 0o644)
	img.Link("/etc/ssl/cert.pem", "certs/ca-certificates.crt")
}

// Distroless has a bundle whose last line has no end.
func (img Image) Distroless(root *testca.Cert) {
	pem := root.PEM()
	img.Write("/etc/ssl/certs/ca-certificates.crt", pem[:len(pem)-1], 0o644)
}

// RHEL is also the layout of Fedora and Amazon Linux.
func (img Image) RHEL(root *testca.Cert) {
	const extracted = "/etc/pki/ca-trust/extracted"
	img.Write("/usr/share/pki/ca-trust-source/anchors/root.crt", root.PEM(), 0o644)
	img.Mkdir("/etc/pki/ca-trust/source/anchors")
	img.Write(extracted+"/pem/tls-ca-bundle.pem", "# Root\n"+root.PEM(), 0o444)
	img.Write(extracted+"/pem/directory-hash/Root.pem", root.PEM(), 0o444)
	img.Link(extracted+"/pem/directory-hash/"+img.HashName(root), "Root.pem")
	img.Write(extracted+"/openssl/ca-bundle.trust.crt", "# Root\n"+root.Trusted(nil, nil), 0o444)
	img.Write(extracted+"/java/cacerts", Cacerts(root), 0o444)
	img.Link("/etc/pki/java/cacerts", extracted+"/java/cacerts")
	img.Link("/etc/pki/tls/cert.pem", extracted+"/pem/tls-ca-bundle.pem")
	img.Link("/etc/pki/tls/certs/ca-bundle.crt", extracted+"/pem/tls-ca-bundle.pem")
	img.Link("/etc/pki/tls/certs/ca-bundle.trust.crt", extracted+"/openssl/ca-bundle.trust.crt")
	img.Link("/etc/ssl/certs", "../pki/tls/certs")
}

// SUSE is the layout of openSUSE and SLES.
func (img Image) SUSE(root *testca.Cert) {
	const generated = "/var/lib/ca-certificates"
	img.Write("/usr/share/pki/trust/anchors/root.crt", root.PEM(), 0o644)
	img.Mkdir("/etc/pki/trust/anchors")
	img.Write(generated+"/ca-bundle.pem", "#\n# automatically created\n#\n"+root.PEM(), 0o444)
	img.Write(generated+"/java-cacerts", Cacerts(root), 0o444)
	for _, dir := range []string{"/pem/", "/openssl/"} {
		img.Write(generated+dir+"Root.pem", root.PEM(), 0o444)
		img.Link(generated+dir+img.HashName(root), "Root.pem")
	}
	img.Link("/etc/ssl/certs", "../../var/lib/ca-certificates/pem")
	img.Link("/etc/ssl/ca-bundle.pem", "../../var/lib/ca-certificates/ca-bundle.pem")
}

// Fedora is also the layout of RHEL 10. Its hash names are links into the extracted directory.
func (img Image) Fedora(root *testca.Cert) {
	img.RHEL(root)
	img.Link("/etc/pki/tls/certs/"+img.HashName(root), "/etc/pki/ca-trust/extracted/pem/directory-hash/Root.pem")
}

// AmazonLinux2023 has its usual directory inside the extracted one.
func (img Image) AmazonLinux2023(root *testca.Cert) {
	const hashes = "/etc/pki/ca-trust/extracted/pem/directory-hash"
	img.RHEL(root)
	img.Link("/etc/ssl/certs", "../pki/ca-trust/extracted/pem/directory-hash")
	img.Link(hashes+"/ca-certificates.crt", "../tls-ca-bundle.pem")
}

// Arch has a directory of links into what p11-kit extracts.
func (img Image) Arch(root *testca.Cert) {
	const extracted = "/etc/ca-certificates/extracted"
	img.Write("/usr/share/ca-certificates/trust-source/mozilla.trust.p11-kit", root.PEM(), 0o644)
	img.Mkdir("/etc/ca-certificates/trust-source/anchors")
	img.Write(extracted+"/tls-ca-bundle.pem", "# Root\n"+root.PEM(), 0o444)
	img.Write(extracted+"/cadir/Root.pem", root.PEM(), 0o444)
	img.Link(extracted+"/cadir/"+img.HashName(root), "Root.pem")
	img.Link("/etc/ssl/certs/"+img.HashName(root), "../../ca-certificates/extracted/cadir/"+img.HashName(root))
	img.Link("/etc/ssl/certs/ca-certificates.crt", "../../ca-certificates/extracted/tls-ca-bundle.pem")
	img.Link("/etc/ssl/cert.pem", "../ca-certificates/extracted/tls-ca-bundle.pem")
}

// Photon makes its bundle of the .pem files in the usual directory.
func (img Image) Photon(root *testca.Cert) {
	img.Write("/etc/ssl/certs/Root.pem", root.PEM(), 0o644)
	img.Link("/etc/ssl/certs/"+img.HashName(root), "Root.pem")
	img.Write("/etc/pki/tls/certs/ca-bundle.crt", root.PEM(), 0o644)
}

// PublicRoots returns as few roots as make a general set, with a few well-known names among them.
func PublicRoots() (roots []*testca.Cert) {
	key := testca.NewKey()
	for _, name := range []string{"ISRG Root X1", "DigiCert Global Root G2", "GlobalSign Root CA"} {
		roots = append(roots, testca.RootWithKey(name, key))
	}
	for len(roots) < 50 {
		roots = append(roots, testca.RootWithKey(fmt.Sprint("Example Root ", len(roots)), key))
	}
	return roots
}
