package imagetrust

import (
	"bytes"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/trustbundle/installer/internal/cert/certfields"
	"github.com/trustbundle/installer/internal/store/clientenv"
	"github.com/trustbundle/installer/internal/store/distro"
	"github.com/trustbundle/installer/internal/store/truststore"
)

// An Assignment says what is to become of a variable in a container's environment.
type Assignment struct {
	Name string
	// Value is what to set it to, or "" to leave it as it is.
	Value string
	// GaveWay says why its clients will not see the CAs, or is "". It never has the
	// value that the image gave it.
	GaveWay string
	// Replaces is whether Value is to replace one that lacks the CAs.
	Replaces bool

	// file is the one in our own store that Value names.
	file string
}

func (v Assignment) valueFor(file string, env clientenv.Environ) string {
	if v.Name == clientenv.JavaOptions {
		return clientenv.AddJavaOption(env.Get(v.Name), clientenv.JavaOption("", file))
	}
	return file
}

// A file is one in our own store: a link if it has a target.
type file struct {
	name, target string
	data         []byte
}

// Why a variable gives way.
const (
	namesNoBundle   = "it names something other than a bundle of CAs in the image"
	namesOtherRoots = "it names roots of its own, and we do not set it"
)

// leads works out how variables lead the clients that the stores do not reach.
type leads struct {
	*Image
	env clientenv.Environ
	cas [][]byte
	// reached has the resolved path of each store that has the CAs.
	reached  map[string]bool
	files    []file
	oddities []string
}

func (img *Image) newLeads(a Trust, stores []Store) *leads {
	l := &leads{Image: img, env: img.opts.Environ, cas: a.CAs, reached: map[string]bool{}}
	for i, p := range img.places {
		if stores[i].Unreached == "" {
			l.reached[writablePath(img.tree, p)] = true
		}
	}
	return l
}

// absolute returns a variable's path as the container's program will take it.
func absolute(name string) string {
	if path.IsAbs(name) {
		return name
	}
	dir, _ := os.Getwd() // Without one, the path is taken from the root.
	return path.Join("/", dir, name)
}

// isReached reports whether a path leads to a store that has the CAs.
func (l *leads) isReached(name string) bool {
	resolved, err := l.tree.resolve(absolute(name))
	return err == nil && l.reached[resolved]
}

// reachesAll reports whether every store of a kind has the CAs.
func (l *leads) reachesAll(kind Kind) bool {
	return !slices.ContainsFunc(l.places, func(p place) bool { return p.kind == kind && !l.isReached(p.name) })
}

// withCAs returns the text of a file of certificates, and our CAs after it. It refuses
// a file with a key, and unless takesLeaves is set, one that is a server's certificate.
func (l *leads) withCAs(name string, takesLeaves bool) ([]byte, bool) {
	text, err := l.tree.read(absolute(name))
	blocks := blocksIn(text)
	if err != nil || len(blocks) == 0 || bytes.Contains(text, []byte("PRIVATE KEY-----")) {
		return nil, false
	}
	first, err := certfields.Parse(blocks[0].der)
	if isLeaf := err == nil && !first.Profile().CA; isLeaf && !takesLeaves {
		return nil, false
	}
	return editBundle(text, l.cas, l.changeFor(l.cas).drops), true
}

func (l *leads) addFile(f file) string {
	l.files = append(l.files, f)
	return f.name
}

func fileOf(v clientenv.Definition) string { return path.Join(clientenv.VariablesDir, v.Name) }

// inPlace returns the variables that a program needs after the image's own stores were added to.
func (l *leads) inPlace() (variables []Assignment) {
	for _, v := range clientenv.Variables() {
		var lead Assignment
		switch {
		case v.Name == clientenv.JavaOptions:
			lead = l.javaInPlace()
		case v.Target == clientenv.TheBundle:
			lead = l.bundleInPlace(v)
		case v.Target == clientenv.TheDirectory && l.env.Get(v.Name) == "" && !l.reachesAll(HashDirectory):
			lead.file = "."
		}
		if lead.Name = v.Name; lead.file != "" || lead.GaveWay != "" {
			variables = append(variables, lead)
		}
	}
	return variables
}

func (l *leads) bundleInPlace(v clientenv.Definition) Assignment {
	preset, isInherited := v.Preset(l.env)
	isNeedless := v.IsOnlyReplaced() ||
		v.Otherwise == clientenv.SystemStore && l.reachesAll(Bundle) ||
		v.Otherwise == clientenv.Certifi && l.reachesAll(Bundle) && l.reachesAll(Certifi)
	switch {
	case preset == "" && isNeedless, preset != "" && isInherited:
		return Assignment{}
	case preset == "":
		return Assignment{file: l.usualBundleFor(v)}
	case l.isReached(preset):
		return Assignment{}
	}

	isInOwnStore := path.Dir(absolute(preset)) == truststore.OwnDir
	if isInOwnStore {
		return Assignment{}
	}
	text, isBundle := l.withCAs(preset, false)
	if !isBundle {
		return Assignment{GaveWay: namesNoBundle}
	}
	isItsOwnFile := absolute(preset) == v.OwnValue(truststore.OwnDir)
	if old, _ := l.tree.read(absolute(preset)); bytes.Equal(old, text) && !isItsOwnFile {
		return Assignment{}
	}
	return Assignment{file: l.addFile(file{name: fileOf(v), data: text}), Replaces: !isItsOwnFile}
}

// usualBundleFor returns the file for a variable that the image leaves unset. That is
// the image's bundle with the CAs. Python's clients also keep the roots of a certifi
// that is not the distribution's, since that is what they read without the variable.
func (l *leads) usualBundleFor(v clientenv.Definition) string {
	isOwnCertifi := func(p place) bool {
		isPipsCopy := !strings.HasSuffix(p.name, "-packages/certifi/cacert.pem")
		isDistributions := strings.HasPrefix(p.path, "/usr/lib")
		return p.kind == Certifi && !isPipsCopy && !isDistributions
	}
	i := slices.IndexFunc(l.places, isOwnCertifi)
	if v.Otherwise != clientenv.Certifi || i < 0 {
		return truststore.Bundle
	}
	text, ok := l.withCAs(l.places[i].name, true)
	if !ok {
		return truststore.Bundle
	}
	keepAll := func([]byte, bool) bool { return false }
	return l.addFile(file{name: fileOf(v), data: editBundle(text, slices.Concat(l.Roots(), l.SeededRoots()), keepAll)})
}

// inOverlay gives each variable that the container will have a file of its own.
func (l *leads) inOverlay() (variables []Assignment) {
	chosen := clientenv.Variables().Choose(clientenv.Additive, l.opts.WithEnv, l.opts.WithoutEnv)
	for _, v := range chosen {
		lead := Assignment{Name: v.Name, Value: v.OwnValue(truststore.OwnDir)}
		switch v.Target {
		case clientenv.TheJavaStore:
			lead.GaveWay = l.javaInOverlay(v)
		case clientenv.TheDirectory:
			lead.GaveWay = l.directoryInOverlay(v)
		default:
			lead.GaveWay = l.bundleInOverlay(v)
		}
		variables = append(variables, lead)
	}
	for _, v := range clientenv.Variables() {
		preset := l.env.Get(v.Name)
		if !chosen.Has(v.Name) && v.Target == clientenv.TheBundle && preset != "" && !l.isReached(preset) {
			variables = append(variables, Assignment{Name: v.Name, GaveWay: namesOtherRoots})
		}
	}
	return variables
}

func (l *leads) bundleInOverlay(v clientenv.Definition) (gaveWay string) {
	preset, isInherited := v.Preset(l.env)
	if preset == "" {
		if name := l.usualBundleFor(v); name != fileOf(v) {
			l.addFile(file{name: fileOf(v), target: "../" + name})
		}
		return ""
	}
	if l.isReached(preset) {
		l.addFile(file{name: fileOf(v), target: l.linkTo(clientenv.VariablesDir, preset)})
		return ""
	}
	// A variable that we add means roots, whatever the one that it outranks was meant for.
	if text, isBundle := l.withCAs(preset, isInherited); isBundle {
		l.addFile(file{name: fileOf(v), data: text})
		return ""
	}
	l.addFile(file{name: fileOf(v), target: absolute(preset)})
	return namesNoBundle
}

// linkTo returns a link's target that leads from a directory of our own store to a path
// of the image. One into a mirror is relative, so that it holds in the overlay too.
func (l *leads) linkTo(dir, name string) string {
	resolved, _ := l.tree.resolve(absolute(name))
	mirrored, isMirrored := l.tree.inMirror(resolved)
	if !isMirrored {
		return absolute(name)
	}
	depth := strings.Count(path.Join(truststore.OwnDir, dir), "/")
	return strings.Repeat("../", depth) + mirrored[1:]
}

// directoryInOverlay makes one directory of links where the image names several.
func (l *leads) directoryInOverlay(v clientenv.Definition) (gaveWay string) {
	dirs := v.Places(l.env.Get(v.Name))
	if len(dirs) == 0 {
		dirs = []string{distro.UsualDir}
	}
	if !slices.ContainsFunc(dirs, l.isReached) {
		gaveWay = "it names a directory that lacks the CAs"
	}
	if len(dirs) == 1 {
		l.addFile(file{name: fileOf(v), target: l.linkTo(clientenv.VariablesDir, dirs[0])})
		return gaveWay
	}
	seen := map[string]bool{}
	for _, dir := range dirs {
		names, _ := l.tree.list(absolute(dir)) // Clients pass over a missing one too.
		for _, name := range names {
			link := path.Join(fileOf(v), name)
			for seen[link] {
				link = nextName(link)
			}
			seen[link] = true
			l.addFile(file{name: link, target: path.Join(absolute(dir), name)})
		}
	}
	return gaveWay
}
