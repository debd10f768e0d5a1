package finder

import (
	"path"
	"slices"

	"github.com/trustbundle/installer/internal/files/atomicfs"
	"github.com/trustbundle/installer/internal/store/clientenv"
	"github.com/trustbundle/installer/internal/store/imagetrust/kinds"
)

// prefixesOf returns the directory above the "bin" of each program of a name on PATH.
func (f *Finder) prefixesOf(program string) (prefixes []string) {
	for _, dir := range f.container.Environ.Dirs("PATH") {
		if resolved, ok := f.files.Find(path.Join(dir, program)); ok {
			prefixes = append(prefixes, path.Dir(dir), path.Dir(path.Dir(resolved)))
		}
	}
	return prefixes
}

func (f *Finder) isOnPath(program string) bool { return len(f.prefixesOf(program)) > 0 }

// jdkKeystores returns the keystore that each JDK in use reads. The JDK that "java" starts
// comes first, and then that of JAVA_HOME.
func (f *Finder) jdkKeystores() (names []string) {
	env := f.container.Environ
	homes := slices.Concat(f.prefixesOf("java"), env.Dirs("JAVA_HOME"))
	for _, prefix := range env.Dirs("CONDA_PREFIX") {
		homes = append(homes, path.Join(prefix, "lib/jvm"))
	}
	for _, home := range distinct(homes) {
		for _, dir := range []string{path.Join(home, "lib/security"), path.Join(home, "jre/lib/security")} {
			// A JDK that has the first of these never reads the second.
			names = slices.Concat(names, f.files.Glob(dir+"/jssecacerts"), f.files.Glob(dir+"/cacerts"))
		}
	}
	return names
}

func (s *search) findJDKs() {
	for _, name := range s.jdkKeystores() {
		s.add(&Store{Kind: kinds.Java, Format: kinds.Keystore{}, Name: name, InUse: true})
	}
}

// pythonPrefixes returns the installations and the environments that PATH and the variables lead to.
func (f *Finder) pythonPrefixes() []string {
	env := f.container.Environ
	prefixes := env.Dirs("VIRTUAL_ENV", "CONDA_PREFIX")
	for _, program := range []string{"python3", "python", "pip", "poetry", "conda", "aws"} {
		prefixes = append(prefixes, f.prefixesOf(program)...)
	}
	if slices.Contains(prefixes, "/usr") {
		prefixes = append(prefixes, "/usr/local") // That is where pip installs for the distribution's Python.
	}
	for _, dir := range env.Dirs("PATH") {
		if path.Base(dir) == "shims" { // This is pyenv's.
			prefixes = append(prefixes, f.files.Glob(path.Join(dir, "../versions/*"))...)
		}
	}
	for _, home := range env.Dirs("HOME") {
		prefixes = append(prefixes, path.Join(home, ".local"))
	}
	return distinct(prefixes)
}

// libsOf returns the directories that have the packages of each Python in a prefix.
func (f *Finder) libsOf(prefix string) []string {
	return slices.Concat(f.files.Glob(path.Join(prefix, "lib/python*")), f.files.Glob(path.Join(prefix, "lib64/python*")))
}

// inPackages returns the paths that some files have among the packages of libs.
func (f *Finder) inPackages(libs []string, files ...string) (names []string) {
	for _, lib := range libs {
		for _, packages := range []string{lib + "/site-packages/", lib + "/dist-packages/"} {
			for _, file := range files {
				names = append(names, f.files.Glob(packages+file)...)
			}
		}
	}
	return names
}

const certifiFile = "certifi/cacert.pem"

// findPythons takes certifi, and notes the directories in which whatever else the walk finds is in use.
func (s *search) findPythons() {
	for _, prefix := range s.pythonPrefixes() {
		libs := s.libsOf(prefix)
		condasCopy := s.files.Glob(path.Join(prefix, "ssl/cacert.pem"))
		for _, name := range slices.Concat(condasCopy, s.inPackages(libs, certifiFile, "pip/_vendor/"+certifiFile)) {
			s.add(&Store{Kind: kinds.Certifi, Format: kinds.PEMBundle{}, Name: name, InUse: true})
		}
		for _, dir := range append(libs, path.Join(prefix, "dist/awscli")) {
			s.usedDirs = append(s.usedDirs, s.resolved(dir))
		}
	}
}

func (s *search) findNamedByVariables() {
	for _, v := range clientenv.VariablesOfCommands() {
		for _, value := range v.Places(s.container.Environ.Get(v.Name)) {
			name := s.container.Absolute(value)
			switch v.Target {
			case clientenv.TheDirectory:
				s.considerNamed(&Store{Kind: kinds.HashDirectory, Format: kinds.HashNames{}, Name: name, IsDir: true})
			case clientenv.TheBundle:
				isEditable := s.considerNamed(s.fileAt(name))
				if v.OnlyAdds && isEditable { // Such a file is a list of more CAs and never a pin, so it may lose one.
					s.add(&Store{Kind: kinds.Bundle, Format: kinds.ProgramFile{}, Name: name, OnlyLoses: true})
				}
			}
		}
	}
}

// considerNamed is consider for a place that something in use names. It passes over a volume
// and a store of ours, which change only as a whole.
func (s *search) considerNamed(store *Store) (isEditable bool) {
	store.InUse, store.Path = true, store.Name
	resolved, exists := s.files.Find(store.Name)
	if !exists || atomicfs.IsInGeneration(resolved) || s.files.Exists(path.Join(store.Directory(), atomicfs.DataLink)) {
		return false
	}
	s.consider(store)
	return true
}

// cacheDirs returns the ones that variables name, and whose files are checksummed.
func (f *Finder) cacheDirs() (dirs []string) {
	for _, dir := range f.container.Environ.Dirs("GOMODCACHE", "UV_CACHE_DIR", "CONDA_PKGS_DIRS") {
		dirs = append(dirs, f.resolved(dir))
	}
	for _, dir := range f.container.Environ.Dirs("CARGO_HOME") {
		dirs = append(dirs, f.resolved(path.Join(dir, "registry")))
	}
	return dirs
}

func (s *search) findPrograms() {
	for _, v := range clientenv.Variables() {
		if v.Program != "" && s.isOnPath(v.Program) {
			s.found.Programs[v.Program] = true
		}
	}
}
