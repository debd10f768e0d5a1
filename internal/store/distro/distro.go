// Package distro holds the one table of where distributions keep their trust stores.
// Many of an image's paths are links to one another.
package distro

// Debian's places are also where Go, Alpine and most other programs look first.
const (
	UsualBundle  = "/etc/ssl/certs/ca-certificates.crt"
	UsualDir     = "/etc/ssl/certs"
	UsualAnchors = "/usr/local/share/ca-certificates"
)

// DirOfRHEL is where [UsualDir] leads on RHEL.
const DirOfRHEL = "/etc/pki/tls/certs"

// These hold what a distribution's tool makes from its anchors.
const (
	rhelExtracted = "/etc/pki/ca-trust/extracted" // RHEL, Fedora, Amazon Linux
	suseExtracted = "/var/lib/ca-certificates"
)

// Bundles returns the names of the bundle for TLS. The first that an image has is its main one.
func Bundles() []string {
	return []string{
		UsualBundle,
		DirOfRHEL + "/ca-bundle.crt",
		rhelExtracted + "/pem/tls-ca-bundle.pem",
		"/etc/ssl/ca-bundle.pem", // SUSE
		"/etc/ssl/cert.pem",      // Alpine, Wolfi
		"/etc/pki/tls/cert.pem",
		suseExtracted + "/ca-bundle.pem",
		UsualDir + "/ca-bundle.crt",
	}
}

// TrustedBundles returns the bundles that carry OpenSSL's trust settings.
func TrustedBundles() []string { return []string{rhelExtracted + "/openssl/ca-bundle.trust.crt"} }

// HashDirs returns the directories that have OpenSSL's hash names.
func HashDirs() []string {
	return []string{UsualDir, DirOfRHEL, rhelExtracted + "/pem/directory-hash", suseExtracted + "/pem", suseExtracted + "/openssl"}
}

// Anchors returns the directories from which a distribution's tool takes an administrator's CAs.
func Anchors() []string {
	return []string{UsualAnchors, "/etc/pki/ca-trust/source/anchors", "/etc/pki/trust/anchors"}
}

// Keystores returns those that a distribution's JDKs read.
func Keystores() []string {
	return []string{
		UsualDir + "/java/cacerts",
		UsualDir + "/adoptium/cacerts",
		rhelExtracted + "/java/cacerts",
		"/etc/pki/java/cacerts",
		suseExtracted + "/java-cacerts",
	}
}

// Homes returns a few directories that between them hold all of these stores.
func Homes() []string {
	return []string{UsualDir, UsualAnchors, "/etc/pki/ca-trust", suseExtracted, "/etc/pki/trust"}
}

// A MountPoint is a directory for which a store with the distributions' names can stand in.
type MountPoint struct {
	Dir string
	// Hides is a path that some images link into Dir, so that a mount there
	// would be hidden by one at Dir.
	Hides string
}

// MountPoints returns them all.
func MountPoints() []MountPoint {
	return []MountPoint{{Dir: UsualDir}, {Dir: rhelExtracted}, {Dir: suseExtracted, Hides: UsualDir}}
}

// HiddenBy returns the path that a mount at dir may hide, or "".
func HiddenBy(dir string) string {
	for _, p := range MountPoints() {
		if p.Dir == dir {
			return p.Hides
		}
	}
	return ""
}
