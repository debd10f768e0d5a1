package imagetrust

import (
	"path"
	"slices"
	"strings"
)

// A Kind is a kind of store.
type Kind string

// The kinds of store.
const (
	Bundle        Kind = "bundle"
	HashDirectory Kind = "hash-directory"
	Anchors       Kind = "anchors"
	Java          Kind = "java"
	Certifi       Kind = "certifi"
	Chromium      Kind = "chromium"
	// Own is the store that we write for variables to name.
	Own Kind = "own"
)

// A store is how one kind is changed.
type store interface {
	// update gives the store at the change's place our CAs, and takes out those that are to go.
	update(t *tree, c change) error
	// holds reports whether it has a certificate that does not say that we added it.
	holds(t *tree, p place, der []byte) bool
}

// A place is a store that an image has, or is to get.
type place struct {
	kind Kind
	// name is the path that it was looked for under, and path is that without links.
	name, path string
	// isGenerated is set if the distribution's tool makes it from the anchors.
	isGenerated bool
	// isMain is set for the bundle that most clients read. Every image gets one.
	isMain bool
}

func (p place) store() store {
	switch p.kind {
	case HashDirectory:
		return hashDirectory{}
	case Java:
		return javaKeystore{}
	case Chromium:
		return chromiumPolicies{}
	}
	return pemBundle{}
}

// directory returns the one in which its files are written.
func (p place) directory() string {
	if p.kind == HashDirectory || p.kind == Anchors || p.kind == Chromium {
		return p.path
	}
	return path.Dir(p.path)
}

// What an image gets if it has no store of these kinds. They are Debian's, where Go,
// Alpine and a ca-certificates package that is installed later look too.
const (
	usualBundle  = "/etc/ssl/certs/ca-certificates.crt"
	usualHashes  = "/etc/ssl/certs"
	usualAnchors = "/usr/local/share/ca-certificates"
)

// mainBundles are the names of each distribution's bundle for TLS. The first that an
// image has is its main one.
func mainBundles() []string {
	return []string{
		usualBundle,
		"/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem", // RHEL, Fedora, Amazon Linux
		"/etc/pki/tls/certs/ca-bundle.crt",
		"/etc/pki/tls/cert.pem",
		"/var/lib/ca-certificates/ca-bundle.pem", // SUSE
		"/etc/ssl/ca-bundle.pem",
		"/etc/ssl/cert.pem", // Alpine, Wolfi
		"/etc/ssl/certs/ca-bundle.crt",
	}
}

// systemPlaces are the other stores of the distributions. Many are links to one another.
func systemPlaces() []place {
	return []place{
		{kind: Bundle, name: "/etc/pki/ca-trust/extracted/openssl/ca-bundle.trust.crt"},

		{kind: HashDirectory, name: usualHashes},
		{kind: HashDirectory, name: "/etc/pki/ca-trust/extracted/pem/directory-hash"},
		{kind: HashDirectory, name: "/var/lib/ca-certificates/pem"},
		{kind: HashDirectory, name: "/var/lib/ca-certificates/openssl"},

		{kind: Anchors, name: usualAnchors},
		{kind: Anchors, name: "/etc/pki/ca-trust/source/anchors"},
		{kind: Anchors, name: "/etc/pki/trust/anchors"},

		{kind: Java, name: "/etc/ssl/certs/java/cacerts"},
		{kind: Java, name: "/etc/ssl/certs/adoptium/cacerts"},
		{kind: Java, name: "/etc/pki/ca-trust/extracted/java/cacerts"},
		{kind: Java, name: "/etc/pki/java/cacerts"},
		{kind: Java, name: "/var/lib/ca-certificates/java-cacerts"},
	}
}

// usualJDKs are where packages and images put a JDK.
func usualJDKs() []string {
	return []string{
		"/usr/lib/jvm/*", "/usr/lib64/jvm/*", "/usr/java/*", "/usr/local/openjdk*",
		"/opt/java/*", "/opt/*", "/opt/*/java", "/opt/*/jdk", "/usr/share/elasticsearch/jdk", "/usr/share/opensearch/jdk",
	}
}

// usualPythons are where packages and images put a Python or a virtual environment.
func usualPythons() []string {
	return []string{"/usr/local", "/usr", "/opt/*", "/venv", "/app/.venv"}
}

// browsers has, for each directory of policies, the files that show its browser.
func browsers() [][]string {
	return [][]string{
		{"/etc/chromium/policies/managed", "/usr/bin/chromium", "/usr/bin/chromium-browser", "/usr/lib/chromium"},
		{"/etc/opt/chrome/policies/managed", "/opt/google/chrome"},
	}
}

// An environment is a list of NAME=VALUE.
type environment []string

// get returns the last value of a variable, or "".
func (e environment) get(name string) string {
	for _, entry := range slices.Backward(e) {
		if value, ok := strings.CutPrefix(entry, name+"="); ok {
			return value
		}
	}
	return ""
}

// directories returns the absolute paths in some variables.
func (e environment) directories(names ...string) (dirs []string) {
	for _, name := range names {
		for dir := range strings.SplitSeq(e.get(name), ":") {
			if path.IsAbs(dir) && !strings.Contains(dir, "*") {
				dirs = append(dirs, path.Clean(dir))
			}
		}
	}
	return dirs
}

// A finder gathers the places of one image, each once.
type finder struct {
	*tree
	env    environment
	places []place
}

func findPlaces(t *tree, env environment) []place {
	f := finder{tree: t, env: env}
	f.findSystemStores()
	for _, name := range jdkKeystores(t, env) {
		f.add(place{kind: Java, name: name})
	}
	f.findPythons()
	for _, paths := range browsers() {
		if slices.ContainsFunc(paths, t.exists) {
			f.add(place{kind: Chromium, name: paths[0]})
		}
	}
	return f.places
}

func (f *finder) add(p place) {
	var err error
	p.path, err = f.resolve(p.name)
	if err != nil {
		p.path = p.name // Using it reports the error.
	}
	if !slices.ContainsFunc(f.places, func(other place) bool { return other.path == p.path }) {
		f.places = append(f.places, p)
	}
}

// mayExist is also true for a path that cannot be examined, so that it is reported.
func (f *finder) mayExist(name string) bool {
	resolved, err := f.resolve(name)
	if err == nil {
		_, err = f.lstat(resolved)
	}
	return !isMissing(err)
}

func (f *finder) findSystemStores() {
	bundles := slices.DeleteFunc(mainBundles(), func(name string) bool { return !f.mayExist(name) })
	if len(bundles) == 0 {
		bundles = []string{usualBundle}
	}
	for i, name := range bundles {
		f.add(place{kind: Bundle, name: name, isGenerated: true, isMain: i == 0})
	}

	all := systemPlaces()
	hasAnchors := slices.ContainsFunc(all, func(p place) bool { return p.kind == Anchors && f.mayExist(p.name) })
	for _, p := range all {
		isDue := p.name == usualAnchors && !hasAnchors || p.name == usualHashes && bundles[0] == usualBundle
		if isDue || f.mayExist(p.name) {
			p.isGenerated = true
			f.add(p)
		}
	}
}

// homesOf returns the directory above the "bin" of each program of a name on PATH.
func homesOf(t *tree, env environment, program string) (homes []string) {
	for _, dir := range env.directories("PATH") {
		if resolved, ok := t.find(path.Join(dir, program)); ok {
			homes = append(homes, path.Dir(dir), path.Dir(path.Dir(resolved)))
		}
	}
	return homes
}

// jdkKeystores returns the keystore that each JDK reads. The JDK that "java" starts
// comes first, and then that of JAVA_HOME.
func jdkKeystores(t *tree, env environment) (names []string) {
	homes := slices.Concat(homesOf(t, env, "java"), env.directories("JAVA_HOME"), usualJDKs())
	for _, prefix := range env.directories("CONDA_PREFIX") {
		homes = append(homes, path.Join(prefix, "lib/jvm"))
	}
	for _, home := range distinct(homes) {
		for _, dir := range slices.Concat(t.glob(path.Join(home, "lib/security")), t.glob(path.Join(home, "jre/lib/security"))) {
			// A JDK that has the first of these never reads the second.
			names = slices.Concat(names, t.glob(dir+"/jssecacerts"), t.glob(dir+"/cacerts"))
		}
	}
	return names
}

func (f *finder) findPythons() {
	prefixes := slices.Concat(
		f.env.directories("VIRTUAL_ENV", "CONDA_PREFIX"),
		homesOf(f.tree, f.env, "python3"),
		homesOf(f.tree, f.env, "python"),
		usualPythons(),
	)
	for _, dir := range f.env.directories("PATH") {
		if path.Base(dir) == "shims" { // pyenv's
			prefixes = append(prefixes, path.Join(dir, "../versions/*"))
		}
	}
	for _, home := range f.env.directories("HOME") {
		prefixes = append(prefixes, path.Join(home, ".local"))
	}

	for _, prefix := range distinct(prefixes) {
		for _, lib := range slices.Concat(f.glob(path.Join(prefix, "lib/python*")), f.glob(path.Join(prefix, "lib64/python*"))) {
			for _, packages := range []string{"/site-packages", "/dist-packages"} {
				f.addAll(Certifi, lib+packages+"/certifi/cacert.pem")
				f.addAll(Certifi, lib+packages+"/pip/_vendor/certifi/cacert.pem")
			}
		}
		f.addAll(Certifi, path.Join(prefix, "ssl/cacert.pem")) // This is conda's copy, for its OpenSSL.
	}
}

func (f *finder) addAll(kind Kind, pattern string) {
	for _, name := range f.glob(pattern) {
		f.add(place{kind: kind, name: name})
	}
}

func distinct(all []string) (first []string) {
	for _, item := range all {
		if !slices.Contains(first, item) {
			first = append(first, item)
		}
	}
	return first
}

func (img *Image) mainBundle() place { return img.places[0] }
