// Package clientconfig knows where git, pip, npm, conda and curl keep their configuration, and
// which setting there names a CA. It reads no file itself.
package clientconfig

import (
	"path"
	"slices"
	"strings"

	"github.com/trustbundle/installer/internal/store/clientenv"
)

// A Client is a program that can be told of a CA in its own way.
type Client string

// The clients.
const (
	Git   Client = "git"
	Pip   Client = "pip"
	Npm   Client = "npm"
	Conda Client = "conda"
	Curl  Client = "curl"
	Java  Client = "java"
)

// Clients returns the ones that have configuration files.
func Clients() []Client { return []Client{Git, Pip, Npm, Conda, Curl} }

// Places are what the paths of a client's configuration depend on.
type Places struct {
	Environ          clientenv.Environ
	Home, WorkingDir string
	// Prefixes are the directories above the "bin" that has the client.
	Prefixes []string
}

// Files returns the ones that the client may read. A name that ends in "*" stands for each
// file of a directory.
func (c Client) Files(p Places) []string {
	configHome := path.Join(p.Home, ".config")
	if dirs := p.Environ.Dirs("XDG_CONFIG_HOME"); len(dirs) > 0 {
		configHome = dirs[0]
	}
	var files []string
	switch c {
	case Git:
		files = []string{
			GitSystemFile(p), p.Environ.Get("GIT_CONFIG_GLOBAL"),
			configHome + "/git/config", p.Home + "/.gitconfig", p.WorkingDir + "/.git/config",
		}
	case Pip:
		if p.Environ.Get("PIP_CONFIG_FILE") == "/dev/null" {
			return nil // That tells pip to read no file at all.
		}
		files = slices.Concat(
			[]string{"/etc/xdg/pip/pip.conf", "/etc/pip.conf", p.Home + "/.pip/pip.conf", configHome + "/pip/pip.conf"},
			inEach(p.Environ.Dirs("XDG_CONFIG_DIRS"), "pip/pip.conf"),
			inEach(slices.Concat(p.Prefixes, p.Environ.Dirs("VIRTUAL_ENV")), "pip.conf"),
			[]string{p.Environ.Get("PIP_CONFIG_FILE")})
	case Npm:
		files = append(inEach(p.Prefixes, "etc/npmrc"), "/etc/npmrc", p.Home+"/.npmrc", p.WorkingDir+"/.npmrc")
		for _, variable := range []string{"npm_config_userconfig", "npm_config_globalconfig"} {
			files = append(files, p.Environ.Get(variable), p.Environ.Get(strings.ToUpper(variable)))
		}
	case Conda:
		dirs := slices.Concat(
			[]string{"/etc/conda", "/var/lib/conda", configHome + "/conda", p.Home + "/.conda"},
			p.Prefixes, p.Environ.Dirs("CONDA_ROOT", "CONDA_PREFIX", "MAMBA_ROOT_PREFIX"))
		files = slices.Concat(inEach(dirs, ".condarc"), inEach(dirs, "condarc"), inEach(dirs, "condarc.d/*"),
			[]string{p.Home + "/.condarc", p.Home + "/.mambarc", p.Environ.Get("CONDARC")})
	case Curl:
		files = append(inEach(p.Environ.Dirs("CURL_HOME"), ".curlrc"), configHome+"/curlrc", configHome+"/.curlrc", p.Home+"/.curlrc")
	}
	return slices.DeleteFunc(files, func(file string) bool { return file == "" })
}

// Variables returns those that [Client.Files] goes by, beside the ones that say where a client is installed.
func Variables() []string {
	return []string{
		"HOME", "XDG_CONFIG_HOME", "XDG_CONFIG_DIRS", clientenv.GitSystemConfig, "GIT_CONFIG_GLOBAL", "PIP_CONFIG_FILE",
		"npm_config_userconfig", "npm_config_globalconfig", "NPM_CONFIG_USERCONFIG", "NPM_CONFIG_GLOBALCONFIG",
		"CONDARC", "CONDA_ROOT", "MAMBA_ROOT_PREFIX", "CURL_HOME",
	}
}

func inEach(dirs []string, name string) (files []string) {
	for _, dir := range dirs {
		files = append(files, path.Join(dir, name))
	}
	return files
}

// GitSystemFile returns the file of git's that ranks lowest.
func GitSystemFile(p Places) string {
	if file := p.Environ.Get(clientenv.GitSystemConfig); file != "" {
		return file
	}
	if len(p.Prefixes) == 0 || p.Prefixes[0] == "/usr" {
		return "/etc/gitconfig"
	}
	return path.Join(p.Prefixes[0], "etc/gitconfig")
}

// GitConfigWith returns a configuration that names a bundle, and then includes the real system
// file. So any other setting of git's outranks the bundle.
func GitConfigWith(bundle, systemFile string) []byte {
	return []byte(gitConfigHeader + "[http]\n\tsslCAInfo = \"" + quoted(bundle) + "\"\n[include]\n\tpath = \"" + quoted(systemFile) + "\"\n")
}

func quoted(value string) string {
	for _, escape := range [][2]string{{`\`, `\\`}, {`"`, `\"`}, {"\n", `\n`}} {
		value = strings.ReplaceAll(value, escape[0], escape[1])
	}
	return value
}

const gitConfigHeader = "# Written by trustbundle. Each other setting of git's outranks this file.\n"

// IsOurGitConfig reports whether a text is one that [GitConfigWith] has made.
func IsOurGitConfig(text []byte) bool { return strings.HasPrefix(string(text), gitConfigHeader) }
