// Package clientenv holds the names of a trust store's files and the variables
// that point TLS clients at them, for entrypoint mode and the Pod wiring alike.
package clientenv

import (
	"path"
	"slices"
	"strings"
)

// The files of a trust store, besides OpenSSL's hash names.
const (
	Bundle        = "ca-certificates.crt"
	TrustBundle   = "trust-bundle.pem" // the router CAs alone
	JavaStore     = "java/cacerts"
	RHELAlias     = "ca-bundle.crt"
	AdoptiumAlias = "adoptium/cacerts"
)

// StoreFiles returns the names that every complete store has.
func StoreFiles() []string {
	return []string{Bundle, TrustBundle, JavaStore, RHELAlias, AdoptiumAlias}
}

// Variables that get treatment of their own.
const (
	// Stargate is what NVCF's llm-worker reads.
	Stargate = "STARGATE_TLS_CERT_PATH"
	// JavaOptions holds other options too, so it is only ever added to.
	JavaOptions = "JAVA_TOOL_OPTIONS"
)

// A Var is an environment variable.
type Var struct{ Name, Value string }

// ForBundle returns the variables for a single bundle file.
func ForBundle(file string) []Var {
	return []Var{
		{Stargate, file},
		{"SSL_CERT_FILE", file},
		{"CURL_CA_BUNDLE", file},
		{"REQUESTS_CA_BUNDLE", file},
		{"GIT_SSL_CAINFO", file},
		// Node would start faster with the router CAs alone, but its built-in
		// roots lack any that were added to the system's.
		{"NODE_EXTRA_CA_CERTS", file},
	}
}

// ForStore returns the variables for a whole store.
func ForStore(dir string) []Var {
	java := "-Djavax.net.ssl.trustStore=" + path.Join(dir, JavaStore)
	// The JVM splits the variable at white space, outside either kind of quote.
	if strings.ContainsAny(java, " \t\n'\"") {
		java = `"` + strings.ReplaceAll(java, `"`, `"'"'"`) + `"`
	}
	return append(ForBundle(path.Join(dir, Bundle)), Var{"SSL_CERT_DIR", dir}, Var{JavaOptions, java})
}

// Apply returns environ, a list of NAME=value, with vars set.
func Apply(environ []string, vars []Var) []string {
	environ = slices.Clone(environ)
	for _, v := range vars {
		isIt := func(entry string) bool { return strings.HasPrefix(entry, v.Name+"=") }
		entry := v.Name + "=" + v.Value
		if i := slices.IndexFunc(environ, isIt); v.Name == JavaOptions && i >= 0 && environ[i] != v.Name+"=" {
			// Of two settings of one property, the JVM takes the last.
			if entry = environ[i]; !strings.HasSuffix(entry, v.Value) {
				entry += " " + v.Value
			}
		}
		environ = append(slices.DeleteFunc(environ, isIt), entry)
	}
	return environ
}
