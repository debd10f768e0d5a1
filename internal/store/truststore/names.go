package truststore

import (
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"strconv"
	"strings"
)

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

// ShellFilesDir is the directory beside an output that has the files which only variables name.
const ShellFilesDir = ".trustbundle-env"

// JDKCopy is the name in our own store of a JDK's keystore with the CAs.
const JDKCopy = "jdk/cacerts"

// FallbackName returns the name for a user's store in a temporary directory. It is the same
// in each run on one root, so that such stores do not pile up.
func FallbackName(uid int, absoluteRoot string) string {
	sum := sha256.Sum256([]byte(absoluteRoot))
	return fmt.Sprintf("%s%d-%x", MarkPrefix, uid, sum[:4])
}

// IsFallbackName is true for such a name, and for any name of ours that ends in a random text.
func IsFallbackName(name string) bool {
	rest, hasPrefix := strings.CutPrefix(name, MarkPrefix)
	words := strings.Split(rest, "-")
	last := words[len(words)-1]
	isRandom := len(last) == len(rand.Text()) && last == strings.ToUpper(last)
	isUsual := len(words) == 2 && strings.Trim(words[0], "0123456789") == "" && len(last) == 8
	return hasPrefix && (isRandom || isUsual)
}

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
	// MountsOfSteps is where a Pod's step is shown its container's own mounts of trust, each at its own path.
	MountsOfSteps = "/nvcf/mounts"
)
