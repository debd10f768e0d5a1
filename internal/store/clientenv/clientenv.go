// Package clientenv holds the one table of the variables that tell TLS clients where their
// roots are. It says what each one means.
package clientenv

import (
	"path"
	"slices"

	"github.com/trustbundle/installer/internal/store/truststore"
)

// Variables that get treatment of their own.
const (
	// Stargate is what NVCF's llm-worker reads.
	Stargate = "STARGATE_TLS_CERT_PATH"
	// CertFile is what most clients read.
	CertFile = "SSL_CERT_FILE"
	// CertDir names directories of roots.
	CertDir = "SSL_CERT_DIR"
	// RequestsBundle outranks what a program of Python's has chosen for itself.
	RequestsBundle = "REQUESTS_CA_BUNDLE"
	// GitSystemConfig names the configuration of git's that ranks lowest.
	GitSystemConfig = "GIT_CONFIG_SYSTEM"
	// JavaOptions holds other options too, so it is only ever added to. A Pod
	// cannot add to the image's, only hide it.
	JavaOptions = "JAVA_TOOL_OPTIONS"
	// JavaLauncherOptions is read as well from Java 9 on, and images rarely set it.
	JavaLauncherOptions = "JDK_JAVA_OPTIONS"
)

// A Definition says what an environment variable means to the clients that read it.
type Definition struct {
	Name   string
	Target Target
	// HarmsIfAdded is set if the variable outranks a program's own choice, or makes some clients
	// fail. It is then changed only where it has a value already.
	HarmsIfAdded bool
	// MayNameLeaf is set if some programs take it for their own server's certificate.
	MayNameLeaf bool
	// Letter stands for it in version 1 of the wiring record.
	Letter string

	// Outranks is a variable that its clients read only if this one is unset.
	Outranks string
	// OnlyAdds is set if its clients keep their own roots beside those that it names.
	OnlyAdds bool
	// Otherwise is where its clients look if it is unset.
	Otherwise Fallback
	// Program, if set, has its roots built in and leaves them only for this variable.
	Program string
}

// A Fallback is a place where clients look for roots by themselves.
type Fallback int

// The fallbacks. BuiltIn roots are in no store that can be added to.
const (
	BuiltIn Fallback = iota
	SystemStore
	Certifi
)

// A Target is what a variable names.
type Target int

// The targets.
const (
	TheBundle Target = iota
	TheDirectory
	TheJavaStore
	TheGitConfig
)

// Variables returns the table of variables. NVCF's wiring sets those with a letter, and
// stored Pods depend on their order.
// It is not inlined, since each caller would have a copy of the table.
//
//go:noinline
func Variables() Table {
	return Table{
		{Name: Stargate, Letter: "s"},
		{Name: CertFile, Letter: "f", MayNameLeaf: true, Otherwise: SystemStore, Program: "uv"},
		{Name: "CURL_CA_BUNDLE", Letter: "c", Otherwise: SystemStore, Outranks: CertFile, HarmsIfAdded: true},
		{Name: RequestsBundle, Letter: "r", Otherwise: Certifi, Outranks: "CURL_CA_BUNDLE"},
		{Name: "GIT_SSL_CAINFO", Letter: "g", Otherwise: SystemStore, HarmsIfAdded: true},
		{Name: "NODE_EXTRA_CA_CERTS", Letter: "n", OnlyAdds: true, Program: "node"},
		{Name: CertDir, Target: TheDirectory, Letter: "d", Otherwise: SystemStore},
		{Name: JavaOptions, Target: TheJavaStore},
		{Name: JavaLauncherOptions, Target: TheJavaStore},
		{Name: "GRPC_DEFAULT_SSL_ROOTS_FILE_PATH"},
		{Name: "PERL_LWP_SSL_CA_FILE", Outranks: "HTTPS_CA_FILE"},
		{Name: "MAMBA_SSL_VERIFY", Otherwise: SystemStore},
		{Name: "NIX_SSL_CERT_FILE", Outranks: CertFile},
		{Name: "HEX_CACERTS_PATH"},
		{Name: "AWS_CA_BUNDLE", HarmsIfAdded: true},
		{Name: "npm_config_cafile", HarmsIfAdded: true},
		{Name: "NPM_CONFIG_CAFILE", HarmsIfAdded: true},
		{Name: "DENO_CERT", OnlyAdds: true, Program: "deno"},
		{Name: "HTTPLIB2_CA_CERTS"},
		{Name: "PIP_CERT", HarmsIfAdded: true},
		{Name: "CLOUDSDK_CORE_CUSTOM_CA_CERTS_FILE", HarmsIfAdded: true},
	}
}

// VariablesOfCommands returns [Variables], and the ones that matter only where we start a command
// or print its variables. A Pod's wiring knows nothing of those.
func VariablesOfCommands() Table {
	return append(Variables(),
		Definition{Name: GitSystemConfig, Target: TheGitConfig, Otherwise: SystemStore},
		Definition{Name: "SYSTEM_CERTIFICATE_PATH", Otherwise: SystemStore}, // This is for Stack, and other programs in Haskell.
		Definition{Name: "CONDA_SSL_VERIFY", HarmsIfAdded: true},
	)
}

// A Table is a list of variables.
type Table []Definition

// Lookup returns the variable that has a name.
func (t Table) Lookup(name string) (Definition, bool) {
	for _, v := range t {
		if v.Name == name {
			return v, true
		}
	}
	return Definition{}, false
}

// Define is [Table.Lookup] for any name. One that the table lacks names a bundle.
func (t Table) Define(name string) Definition {
	if v, ok := t.Lookup(name); ok {
		return v
	}
	return Definition{Name: name, MayNameLeaf: true}
}

// Has reports whether a variable is in the table.
func (t Table) Has(name string) bool {
	_, ok := t.Lookup(name)
	return ok
}

// Names returns those of the variables.
func (t Table) Names() (names []string) {
	for _, v := range t {
		names = append(names, v.Name)
	}
	return names
}

// InOverlay returns the variables that a container with an overlay has, with some more and
// without some others. The usual ones are for clients that no store reaches.
func (t Table) InOverlay(with, without []string) (chosen Table) {
	names := slices.Concat([]string{CertFile, "GRPC_DEFAULT_SSL_ROOTS_FILE_PATH", "NODE_EXTRA_CA_CERTS", "DENO_CERT"}, with)
	for _, name := range names {
		if !slices.Contains(without, name) && !chosen.Has(name) {
			chosen = append(chosen, t.Define(name))
		}
	}
	return chosen
}

// Value returns the variable's value for a store at dir.
func (v Definition) Value(dir string) string {
	switch v.Target {
	case TheBundle:
		return path.Join(dir, truststore.Bundle)
	case TheDirectory:
		return dir
	default:
		return JavaOption("", path.Join(dir, truststore.JavaStore))
	}
}
