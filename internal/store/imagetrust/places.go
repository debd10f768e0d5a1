package imagetrust

import (
	"path"
	"slices"

	"github.com/trustbundle/installer/internal/store/clientenv"
	"github.com/trustbundle/installer/internal/store/distro"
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

// A finder gathers the places of one image, each once.
type finder struct {
	*tree
	env    clientenv.Environ
	places []place
}

func findPlaces(t *tree, env clientenv.Environ) []place {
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

// findSystemStores gives an image Debian's places for the kinds of store that it lacks.
// Go, Alpine and a ca-certificates package that is installed later look there too.
func (f *finder) findSystemStores() {
	bundles := f.existing(distro.Bundles())
	hashDirs, anchors := f.existing(distro.HashDirs()), f.existing(distro.Anchors())
	if len(bundles) == 0 {
		bundles = []string{distro.UsualBundle}
	}
	if bundles[0] == distro.UsualBundle {
		hashDirs = slices.Insert(hashDirs, 0, distro.UsualDir)
	}
	if len(anchors) == 0 {
		anchors = []string{distro.UsualAnchors}
	}
	for i, name := range slices.Concat(bundles, f.existing(distro.TrustedBundles())) {
		if resolved, _ := f.resolve(name); name != distro.UsualBundle && slices.Contains(bundles, resolved) {
			name = resolved
		}
		f.add(place{kind: Bundle, name: name, isGenerated: true, isMain: i == 0})
	}
	f.addGenerated(HashDirectory, hashDirs)
	f.addGenerated(Anchors, anchors)
	f.addGenerated(Java, f.existing(distro.Keystores()))
}

func (f *finder) existing(names []string) []string {
	return slices.DeleteFunc(names, func(name string) bool { return !f.mayExist(name) })
}

func (f *finder) addGenerated(kind Kind, names []string) {
	for _, name := range names {
		f.add(place{kind: kind, name: name, isGenerated: true})
	}
}

// homesOf returns the directory above the "bin" of each program of a name on PATH.
func homesOf(t *tree, env clientenv.Environ, program string) (homes []string) {
	for _, dir := range env.Dirs("PATH") {
		if resolved, ok := t.find(path.Join(dir, program)); ok {
			homes = append(homes, path.Dir(dir), path.Dir(path.Dir(resolved)))
		}
	}
	return homes
}

// jdkKeystores returns the keystore that each JDK reads. The JDK that "java" starts
// comes first, and then that of JAVA_HOME.
func jdkKeystores(t *tree, env clientenv.Environ) (names []string) {
	homes := slices.Concat(homesOf(t, env, "java"), env.Dirs("JAVA_HOME"), usualJDKs())
	for _, prefix := range env.Dirs("CONDA_PREFIX") {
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
		f.env.Dirs("VIRTUAL_ENV", "CONDA_PREFIX"),
		homesOf(f.tree, f.env, "python3"),
		homesOf(f.tree, f.env, "python"),
		usualPythons(),
	)
	for _, dir := range f.env.Dirs("PATH") {
		if path.Base(dir) == "shims" { // pyenv's
			prefixes = append(prefixes, path.Join(dir, "../versions/*"))
		}
	}
	for _, home := range f.env.Dirs("HOME") {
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
