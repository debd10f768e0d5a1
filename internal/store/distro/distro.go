// Package distro holds the one table of where distributions keep their trust stores.
// Many of an image's paths are links to one another.
//
// The longer lists are not inlined, since each caller in the installer would have a copy.
package distro

import "github.com/trustbundle/installer/internal/files/subpath"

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
	archExtracted = "/etc/ca-certificates/extracted"
)

// Bundles returns the names of the bundle for TLS. The first that an image has is its main one.
//
//go:noinline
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
		archExtracted + "/tls-ca-bundle.pem",
	}
}

// TrustedBundles returns the bundles that carry OpenSSL's trust settings.
func TrustedBundles() []string {
	return []string{rhelExtracted + "/openssl/ca-bundle.trust.crt", archExtracted + "/ca-bundle.trust.crt"}
}

// OtherPurposeBundles returns those for mail and for code signing. The distribution's
// tool copies each anchor into them.
func OtherPurposeBundles() (paths []string) {
	for _, dir := range []string{rhelExtracted + "/pem", archExtracted} {
		paths = append(paths, dir+"/email-ca-bundle.pem", dir+"/objsign-ca-bundle.pem")
	}
	return paths
}

// FirmwareLists returns the files in which that tool lists the anchors for UEFI.
func FirmwareLists() []string {
	return []string{rhelExtracted + "/edk2/cacerts.bin", archExtracted + "/edk2-cacerts.bin"}
}

// IsExtracted reports whether a path is in a directory that only that tool writes.
func IsExtracted(p string) bool {
	return subpath.IsWithin(p, rhelExtracted) || subpath.IsWithin(p, suseExtracted) || subpath.IsWithin(p, archExtracted)
}

// HashDirs returns the directories that have OpenSSL's hash names. Those that may hold
// links into the others come first.
func HashDirs() []string {
	return []string{
		UsualDir,
		DirOfRHEL,
		rhelExtracted + "/pem/directory-hash",
		suseExtracted + "/pem",
		suseExtracted + "/openssl",
		archExtracted + "/cadir",
	}
}

// A Tool is what a distribution makes its stores with.
type Tool struct {
	// Anchors is the directory from which it takes an administrator's CAs.
	Anchors string
	// Suffix ends the name of each file there that it reads, and Descends is whether it
	// reads subdirectories.
	Suffix   string
	Descends bool
	// Sources are the other directories that it takes roots from. It leaves out what is in
	// its blocklist, which has the first of these names in new releases.
	Sources, Blocklists []string
}

// Tools returns Debian's update-ca-certificates, and then p11-kit as RHEL, SUSE and Arch
// set it up. Photon's tool takes the .pem files of [UsualDir], which is a hash directory.
//
//go:noinline
func Tools() []Tool {
	p11Kit := func(local, vendor string) Tool {
		return Tool{
			Anchors:    local + "/anchors",
			Sources:    []string{local, vendor, vendor + "/anchors"},
			Blocklists: []string{local + "/blocklist", local + "/blacklist"},
		}
	}
	return []Tool{
		{Anchors: UsualAnchors, Suffix: ".crt", Descends: true},
		p11Kit("/etc/pki/ca-trust/source", "/usr/share/pki/ca-trust-source"),
		p11Kit("/etc/pki/trust", "/usr/share/pki/trust"),
		p11Kit("/etc/ca-certificates/trust-source", "/usr/share/ca-certificates/trust-source"),
	}
}

// DebianTool takes those files of DebianRoots that DebianSelection lists.
const (
	DebianTool      = "/usr/sbin/update-ca-certificates"
	DebianSelection = "/etc/ca-certificates.conf"
	DebianRoots     = "/usr/share/ca-certificates"
)

// Keystores returns those that a distribution's JDKs read.
func Keystores() []string {
	return []string{
		UsualDir + "/java/cacerts",
		UsualDir + "/adoptium/cacerts",
		rhelExtracted + "/java/cacerts",
		"/etc/pki/java/cacerts",
		suseExtracted + "/java-cacerts",
		archExtracted + "/java-cacerts.jks",
	}
}

// Homes returns a few directories that between them hold all of these stores.
//
//go:noinline
func Homes() []string {
	return []string{UsualDir, UsualAnchors, "/etc/pki/ca-trust", suseExtracted, "/etc/pki/trust", "/etc/ca-certificates"}
}

// PlacesOfTrust returns the directories of roots and of anchors, and the bundles that lie outside those.
func PlacesOfTrust() []string {
	places := append(Homes(), DirOfRHEL, DebianRoots)
	for _, bundle := range Bundles() {
		if !subpath.IsWithinAny(bundle, places) {
			places = append(places, bundle)
		}
	}
	return places
}
