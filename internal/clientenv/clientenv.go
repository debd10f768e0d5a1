// Package clientenv holds the names of a trust store's files, and the variables
// and mounts that lead TLS clients to them, for entrypoint mode and the Pod
// wiring alike.
package clientenv

import (
	"path"
	"strings"
)

// The files of a trust store, besides OpenSSL's hash names.
const (
	Bundle        = "ca-certificates.crt"
	TrustBundle   = "trust-bundle.pem" // the private CAs alone
	JavaStore     = "java/cacerts"
	RHELAlias     = "ca-bundle.crt"
	AdoptiumAlias = "adoptium/cacerts"
)

// JavaPassword is the one that Java's tools expect of a trust store. It guards nothing.
const JavaPassword = "changeit"

// StoreFiles returns the names that every complete store has.
func StoreFiles() []string {
	return []string{Bundle, TrustBundle, JavaStore, RHELAlias, AdoptiumAlias}
}

// Variables that get treatment of their own.
const (
	// Stargate is what NVCF's llm-worker reads.
	Stargate = "STARGATE_TLS_CERT_PATH"
	// JavaOptions holds other options too, so it is only ever added to. A Pod
	// cannot add to the image's, only hide it.
	JavaOptions = "JAVA_TOOL_OPTIONS"
	// JavaLauncherOptions is read as well from Java 9 on, and images rarely set it.
	JavaLauncherOptions = "JDK_JAVA_OPTIONS"
)

// A Variable is an environment variable that leads some clients to their roots.
type Variable struct {
	Name   string
	Target Target
	// Pod is the least wiring that sets it in a Pod.
	Pod Wiring
	// Entrypoint says when entrypoint mode sets it.
	Entrypoint Rule
	// Letter stands for it in version 1 of the wiring record.
	Letter string
}

// A Target is what a variable names.
type Target int

// The targets.
const (
	TheBundle Target = iota
	TheDirectory
	TheJavaStore
)

// A Wiring is how much of a Pod's environment is wired. Each includes those before it.
type Wiring int

// The wirings. No Pod has Never.
const (
	Plain Wiring = iota
	Store
	AllClients
	Never
)

// A Rule says what entrypoint mode does about a variable.
type Rule int

// The rules. "Safe" means that no CA is lost by replacing the value it has.
const (
	Always Rule = iota
	IfSafe
	IfSetAndSafe // setting it does harm, but a value that is there hides ours
	Untouched
)

// Variables returns the table of variables. Stored Pods depend on its order, so
// it is only ever appended to.
func Variables() []Variable {
	return []Variable{
		{Name: Stargate, Pod: Plain, Letter: "s"},
		{Name: "SSL_CERT_FILE", Pod: Store, Letter: "f"},
		{Name: "CURL_CA_BUNDLE", Pod: Store, Letter: "c"},
		{Name: "REQUESTS_CA_BUNDLE", Pod: Store, Letter: "r"},
		{Name: "GIT_SSL_CAINFO", Pod: Store, Letter: "g"},
		// Node would start faster with the private CAs alone, but its built-in
		// roots lack any that were added to the system's.
		{Name: "NODE_EXTRA_CA_CERTS", Pod: Store, Letter: "n"},
		{Name: "SSL_CERT_DIR", Target: TheDirectory, Pod: Store, Letter: "d"},
		{Name: JavaOptions, Target: TheJavaStore, Pod: Never},
		{Name: JavaLauncherOptions, Target: TheJavaStore, Pod: AllClients, Entrypoint: Untouched},
		{Name: "GRPC_DEFAULT_SSL_ROOTS_FILE_PATH", Pod: AllClients, Entrypoint: IfSafe},
		{Name: "PERL_LWP_SSL_CA_FILE", Pod: AllClients, Entrypoint: IfSafe},
		{Name: "MAMBA_SSL_VERIFY", Pod: AllClients, Entrypoint: IfSafe},
		{Name: "NIX_SSL_CERT_FILE", Pod: AllClients, Entrypoint: IfSafe},
		{Name: "HEX_CACERTS_PATH", Pod: AllClients, Entrypoint: IfSafe},
		{Name: "AWS_CA_BUNDLE", Pod: Never, Entrypoint: IfSetAndSafe},
		{Name: "npm_config_cafile", Pod: Never, Entrypoint: IfSetAndSafe},
		{Name: "NPM_CONFIG_CAFILE", Pod: Never, Entrypoint: IfSetAndSafe},
	}
}

// Lookup returns the variable of the table that has a name.
func Lookup(name string) (Variable, bool) {
	for _, v := range Variables() {
		if v.Name == name {
			return v, true
		}
	}
	return Variable{}, false
}

// Value returns the variable's value for a store at dir.
func (v Variable) Value(dir string) string {
	switch {
	case v.Target == TheBundle:
		return path.Join(dir, Bundle)
	case v.Target == TheDirectory:
		return dir
	case v.Name == JavaLauncherOptions:
		// The image's own options, which a Pod cannot see, may give another password.
		return JavaOption("", path.Join(dir, JavaStore)) + " " + JavaOption("Password", JavaPassword)
	}
	return JavaOption("", path.Join(dir, JavaStore))
}

// JavaProperty starts the names of the JVM's properties about its trust store.
const JavaProperty = "-Djavax.net.ssl.trustStore"

// JavaOption sets the property that is [JavaProperty] and suffix.
func JavaOption(suffix, value string) string {
	option := JavaProperty + suffix + "=" + value
	// The JVM splits the variable at white space, outside either kind of quote.
	if strings.ContainsAny(option, " \t\n'\"") {
		return `"` + strings.ReplaceAll(option, `"`, `"'"'"`) + `"`
	}
	return option
}

// A SystemPath is a directory in which a distribution keeps its roots, and for
// which a store with [DistributionLinks] can stand in.
type SystemPath struct {
	Dir string
	// Hides is a path that some images link into Dir, so that a mount there
	// would be hidden by one at Dir.
	Hides string
}

// SystemPaths returns the table of them. It too is only ever appended to.
func SystemPaths() []SystemPath {
	return []SystemPath{
		{Dir: "/etc/ssl/certs"},
		{Dir: "/etc/pki/ca-trust/extracted"},                       // RHEL, Fedora, Amazon Linux
		{Dir: "/var/lib/ca-certificates", Hides: "/etc/ssl/certs"}, // SUSE
	}
}

// HiddenBy returns the path that a mount at dir may hide, or "".
func HiddenBy(dir string) string {
	for _, p := range SystemPaths() {
		if p.Dir == dir {
			return p.Hides
		}
	}
	return ""
}

// A Link is a further name in a store.
type Link struct{ Name, Target string }

// DistributionLinks returns the names that RHEL and SUSE have under their
// [SystemPaths]. Each of [HashDirectories] has the hash names too.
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

// HashDirectories returns the subdirectories that go with [DistributionLinks].
func HashDirectories() []string { return []string{"pem", "openssl"} }
