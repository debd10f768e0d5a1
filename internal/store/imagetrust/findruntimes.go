package imagetrust

import (
	"os"
	"path"
	"slices"
	"strings"

	"github.com/trustbundle/installer/internal/store/clientenv"
)

// homesOf returns the directory above the "bin" of each program of a name on PATH.
func homesOf(t *tree, env clientenv.Environ, program string) (homes []string) {
	for _, dir := range env.Dirs("PATH") {
		if resolved, ok := t.find(path.Join(dir, program)); ok {
			homes = append(homes, path.Dir(dir), path.Dir(path.Dir(resolved)))
		}
	}
	return homes
}

// jdkKeystores returns the keystore that each JDK in use reads. The JDK that "java" starts
// comes first, and then that of JAVA_HOME.
func jdkKeystores(t *tree, env clientenv.Environ) (names []string) {
	homes := slices.Concat(homesOf(t, env, "java"), env.Dirs("JAVA_HOME"))
	for _, prefix := range env.Dirs("CONDA_PREFIX") {
		homes = append(homes, path.Join(prefix, "lib/jvm"))
	}
	for _, home := range distinct(homes) {
		for _, dir := range []string{path.Join(home, "lib/security"), path.Join(home, "jre/lib/security")} {
			// A JDK that has the first of these never reads the second.
			names = slices.Concat(names, t.glob(dir+"/jssecacerts"), t.glob(dir+"/cacerts"))
		}
	}
	return names
}

func (f *finder) findJDKs() {
	for _, name := range jdkKeystores(f.tree, f.env) {
		f.add(&place{kind: Java, format: javaKeystore{}, name: name, inUse: true})
	}
}

// pythonPrefixes returns the installations and the environments that PATH and the variables lead to.
func (f *finder) pythonPrefixes() []string {
	prefixes := f.env.Dirs("VIRTUAL_ENV", "CONDA_PREFIX")
	for _, program := range []string{"python3", "python", "pip", "poetry", "conda", "aws"} {
		prefixes = append(prefixes, homesOf(f.tree, f.env, program)...)
	}
	if slices.Contains(prefixes, "/usr") {
		prefixes = append(prefixes, "/usr/local") // That is where pip installs for the distribution's Python.
	}
	for _, dir := range f.env.Dirs("PATH") {
		if path.Base(dir) == "shims" { // This is pyenv's.
			prefixes = append(prefixes, f.glob(path.Join(dir, "../versions/*"))...)
		}
	}
	for _, home := range f.env.Dirs("HOME") {
		prefixes = append(prefixes, path.Join(home, ".local"))
	}
	return distinct(prefixes)
}

// findPythons takes certifi, and notes the directories in which whatever else the walk finds is in use.
func (f *finder) findPythons() {
	for _, prefix := range f.pythonPrefixes() {
		names := f.glob(path.Join(prefix, "ssl/cacert.pem")) // This is conda's copy, for its OpenSSL.
		libs := slices.Concat(f.glob(path.Join(prefix, "lib/python*")), f.glob(path.Join(prefix, "lib64/python*")))
		for _, lib := range libs {
			for _, packages := range []string{lib + "/site-packages", lib + "/dist-packages"} {
				names = slices.Concat(names, f.glob(packages+"/certifi/cacert.pem"), f.glob(packages+"/pip/_vendor/certifi/cacert.pem"))
			}
		}
		for _, name := range names {
			f.add(&place{kind: Certifi, format: pemBundle{}, name: name, inUse: true})
		}
		for _, dir := range append(libs, path.Join(prefix, "dist/awscli")) {
			f.usedDirs = append(f.usedDirs, f.resolved(dir))
		}
	}
}

// absolute returns a variable's path as the container's program will take it.
func absolute(name string) string {
	if path.IsAbs(name) {
		return name
	}
	dir, _ := os.Getwd() // Without one, the path is taken from the root.
	return path.Join("/", dir, name)
}

func (f *finder) findNamedByVariables() {
	for _, v := range clientenv.Variables() {
		for _, name := range v.Places(f.env.Get(v.Name)) {
			p := f.fileAt(absolute(name))
			if v.Target == clientenv.TheDirectory {
				p = &place{kind: HashDirectory, format: hashDirectory{}, name: absolute(name), isDir: true}
			}
			if p.inUse = true; !f.exists(p.name) || f.exists(path.Join(p.directory(), generationLink)) {
				continue
			}
			f.consider(p)
			// Such a file is a list of more CAs to trust and never a pin, so it may lose one.
			if v.OnlyAdds && f.opts.Overlay.Dir == "" {
				f.add(&place{kind: Bundle, format: extraCAs{}, name: p.name, onlyLoses: true})
			}
		}
	}
}

// cacheDirs returns those that variables name, and whose files are checksummed.
func (f *finder) cacheDirs() (dirs []string) {
	for _, dir := range f.env.Dirs("GOMODCACHE", "UV_CACHE_DIR", "CONDA_PKGS_DIRS") {
		dirs = append(dirs, f.resolved(dir))
	}
	for _, dir := range f.env.Dirs("CARGO_HOME") {
		dirs = append(dirs, f.resolved(path.Join(dir, "registry")))
	}
	return dirs
}

func (f *finder) isOnPath(program string) bool { return len(homesOf(f.tree, f.env, program)) > 0 }

func (f *finder) findPrograms() {
	for _, v := range clientenv.Variables() {
		if v.Program != "" && f.isOnPath(v.Program) {
			f.programs[v.Program] = true
		}
	}
}

// The directories from which each kind of Chromium takes its policies.
const (
	chromiumPolicyDir         = "/etc/chromium/policies/managed"
	chromePolicyDir           = "/etc/opt/chrome/policies/managed"
	chromeForTestingPolicyDir = "/etc/opt/chrome_for_testing/policies/managed"
)

func chromiumAt(dir string) *place {
	return &place{kind: Chromium, format: chromiumPolicies{}, name: dir, isDir: true}
}

// findBrowsers finds those that packages install.
func (f *finder) findBrowsers() {
	for _, browser := range []struct {
		policies        string
		programs, signs []string
	}{
		{
			policies: chromiumPolicyDir,
			programs: []string{"chromium", "chromium-browser"},
			signs:    []string{"/usr/bin/chromium", "/usr/bin/chromium-browser", "/usr/lib/chromium"},
		},
		{policies: chromePolicyDir, programs: []string{"google-chrome"}, signs: []string{"/opt/google/chrome"}},
		{policies: chromeForTestingPolicyDir},
	} {
		p := chromiumAt(browser.policies)
		p.inUse = slices.ContainsFunc(browser.programs, f.isOnPath)
		if p.inUse || f.exists(p.name) || slices.ContainsFunc(browser.signs, f.exists) {
			f.add(p)
		}
	}
	if f.exists(firefoxPolicyFile) {
		f.addFirefox(firefoxPolicyFile)
	}
}

func isBrowserName(name string) bool {
	return name == "chrome" || name == "firefox" || name == "firefox-esr"
}

// findBrowserIn takes a browser that the walk has seen, such as one that Playwright or Puppeteer has fetched.
func (f *finder) findBrowserIn(dir, program string) {
	switch name := path.Base(dir); {
	case program == "chrome" && name == "chrome-linux":
		f.add(chromiumAt(chromiumPolicyDir))
		f.add(chromiumAt(chromeForTestingPolicyDir))
	case program == "chrome" && strings.HasPrefix(name, "chrome-linux"):
		f.add(chromiumAt(chromeForTestingPolicyDir))
	case program != "chrome" && (strings.HasPrefix(name, "firefox") || f.exists(path.Join(dir, "application.ini"))):
		// Firefox reads one file, and the system's would hide the one in its own directory.
		own := path.Join(dir, "distribution/policies.json")
		if f.exists(own) && !f.exists(firefoxPolicyFile) {
			f.addFirefox(own)
		} else {
			f.addFirefox(firefoxPolicyFile)
		}
	}
}

func (f *finder) addFirefox(file string) {
	inUse := f.isOnPath("firefox") || f.isOnPath("firefox-esr")
	f.add(&place{kind: Firefox, format: firefoxPolicies{}, name: path.Dir(file), isDir: true, inUse: inUse})
}

func distinct(all []string) (first []string) {
	for _, item := range all {
		if !slices.Contains(first, item) {
			first = append(first, item)
		}
	}
	return first
}
