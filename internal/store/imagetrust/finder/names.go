package finder

// This file has the names that the walk looks for, and those of the places that it skips.

import (
	"path"
	"slices"
	"strings"
	"unicode"

	"github.com/trustbundle/installer/internal/files/atomicfs"
	"github.com/trustbundle/installer/internal/store/truststore"
)

// isStoreName reports whether programs ship the public roots under a name.
func isStoreName(name string) bool {
	switch name {
	case "cacert.pem", "cacert.crt", "cacerts", "cacerts.pem", "cacerts.txt", "jssecacerts", "cert.pem", "roots.pem",
		"ca-bundle.crt", "ca-bundle.pem", "ca_bundle.crt", "ca_bundle.pem", "curl-ca-bundle.crt", "tls-ca-bundle.pem",
		"ca-certificates.crt", "ca-certificates.pem", "ca-certs.pem":
		return true
	}
	return false
}

func isNSSName(name string) bool { return name == "cert9.db" || name == "cert8.db" }

// isProgramName is true for the Program of each variable in [clientenv.Variables].
func isProgramName(name string) bool { return name == "node" || name == "deno" || name == "uv" }

// isSign reports whether a name shows what kind of directory holds that name.
func isSign(name string) bool {
	switch name {
	case atomicfs.DataLink, truststore.OverlayMark, ".cargo-checksum.json", ".cargo-ok", "conda-meta", "pyvenv.cfg", "urls.txt":
		return true
	}
	return false
}

// isChecksummed reports whether the directory is a crate, conda's cache of packages, or an overlay of ours.
func (l listing) isChecksummed() bool {
	isCondaCache := path.Base(l.dir) == "pkgs" && slices.Contains(l.signs, "urls.txt")
	return isCondaCache || slices.ContainsFunc(l.signs, func(sign string) bool {
		return sign == ".cargo-checksum.json" || sign == ".cargo-ok" || sign == truststore.OverlayMark
	})
}

// isEnginesStorage reports whether a directory holds other images and their containers.
func isEnginesStorage(dir string) bool {
	return dir == "/var/lib/docker" || dir == "/var/lib/containerd" || dir == "/var/lib/containers"
}

// skips reports whether a subdirectory never holds a store, or is a cache whose files are checksummed.
func (l listing) skips(name string) bool {
	parent := path.Base(l.dir)
	switch name {
	case "__pycache__", ".git", "archive-v0", atomicfs.StageName: // The third is uv's cache.
		return true
	case "proc", "sys", "dev", "run":
		return l.dir == "/"
	case "doc", "man", "locale", "zoneinfo":
		return l.dir == "/usr/share"
	case "docker", "containerd", "containers":
		return isEnginesStorage(path.Join(l.dir, name))
	case "mod":
		return parent == "pkg"
	case "registry":
		return parent == ".cargo" || parent == "cargo"
	case "uv":
		return parent == ".cache"
	case "pkgs":
		isConda := strings.Contains(parent, "conda") || strings.Contains(parent, "mamba") || strings.Contains(parent, "forge")
		return isConda || slices.Contains(l.signs, "conda-meta")
	}
	_, version, _ := strings.Cut(name, "@v")
	isGoModule := strings.Count(version, ".") >= 2 && unicode.IsDigit(rune(version[0]))
	return isGoModule
}

// hasCertificateEnding reports whether a name is like that of a file of certificates.
func hasCertificateEnding(name string) bool {
	return slices.Contains([]string{".pem", ".crt", ".cer", ".der", ".jks", ".p12"}, path.Ext(name))
}
