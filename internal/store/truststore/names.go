package truststore

import "strconv"

// OwnDir is where an image or a container has its store of ours.
const OwnDir = "/etc/trustbundle"

// The files of a trust store, besides OpenSSL's hash names.
const (
	Bundle        = "ca-certificates.crt"
	TrustBundle   = "trust-bundle.pem" // the private CAs alone
	JavaStore     = "java/cacerts"
	rhelAlias     = "ca-bundle.crt"
	adoptiumAlias = "adoptium/cacerts"
)

// Files returns the names that every complete store has.
func Files() []string { return []string{Bundle, TrustBundle, JavaStore, rhelAlias, adoptiumAlias} }

// A Link is a further name in a store.
type Link struct{ Name, Target string }

// DistributionLinks returns the names with which a store can stand in for RHEL's and SUSE's directories.
func DistributionLinks() []Link {
	return []Link{
		{"pem/tls-ca-bundle.pem", "../" + Bundle},
		{"pem/" + Bundle, "../" + Bundle},
		{"pem/directory-hash", "../openssl"},
		{"openssl/ca-bundle.trust.crt", "../" + Bundle},
		{"ca-bundle.pem", Bundle},
		{"java-cacerts", JavaStore},
	}
}

// HashSubdirectories go with [DistributionLinks], and have the hash names too.
func HashSubdirectories() []string { return []string{"pem", "openssl"} }

// SlotPath returns where a container mounts a slot. A link there says where the mount goes.
func SlotPath(slot int) string { return OwnDir + "/." + SlotName(slot) }

// SlotName returns the name of a slot in its volume.
func SlotName(slot int) string { return strconv.Itoa(slot) }

const (
	// OverlayMark is the directory in which an overlay keeps what is not for its container.
	OverlayMark = ".trustbundle-overlay"
	// OverlayCAs is the file of an overlay that has just the CAs which it was given.
	OverlayCAs = OverlayMark + "/" + TrustBundle
)
