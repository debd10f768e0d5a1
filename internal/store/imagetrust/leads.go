package imagetrust

import (
	"errors"
	"path"
	"slices"
	"strings"

	"github.com/trustbundle/installer/internal/cert/certfields"
	"github.com/trustbundle/installer/internal/cert/certfile"
	"github.com/trustbundle/installer/internal/files/access"
	"github.com/trustbundle/installer/internal/store/clientenv"
)

// An Assignment says what is to become of a variable in a container's environment.
type Assignment struct {
	Name string
	// Value is what to set it to, or "" to leave it as it is. ImageValue is the same for a
	// program that has the image as its root.
	Value, ImageValue string
	// GaveWay says why its clients will not see the CAs, or is "". It never has the
	// value that the image gave it.
	GaveWay string
	// Replaces is whether Value is to replace one that lacks the CAs.
	Replaces bool
	// NeededBy is the program in the image that has no other way to the CAs, or "".
	NeededBy string

	// file is the one in our own store that Value names.
	file string
}

// A file is one in our own store: a link if it has a target.
type file struct {
	name, target string
	data         []byte
	rights       access.Rights
}

func publicFile(name string, data []byte) file {
	return file{name: name, data: data, rights: access.Public()}
}

func fileOf(v clientenv.Definition) string { return path.Join(clientenv.VariablesDir, v.Name) }

// Why a variable gives way.
const (
	namesNoBundle   = "it names something other than a bundle of CAs in the image"
	namesOtherRoots = "it names roots of its own, and we do not set it"
)

// leads works out how variables lead the clients that the stores do not reach.
type leads struct {
	*Image
	env    clientenv.Environ
	change change
	trust  Trust
	// own is the store that the files go into, if that is not an overlay's.
	own ownStore
	// reached has the resolved path of each store that has the CAs.
	reached map[string]bool
	files   []file
}

func (img *Image) newLeads(c change, trust Trust, errs []error) *leads {
	l := &leads{Image: img, env: img.opts.Environ, change: c, trust: trust, own: img.usualOwnStore(), reached: map[string]bool{}}
	for i, p := range img.places {
		l.reached[p.path] = errs[i] == nil && !p.onlyLoses
	}
	return l
}

// isReached reports whether a path leads to a store that has the CAs.
func (l *leads) isReached(name string) bool {
	resolved, err := l.tree.resolve(absolute(name))
	return err == nil && l.reached[resolved]
}

func (l *leads) addFile(f file) string {
	l.files = append(l.files, f)
	return f.name
}

// copyWithCAs returns a file of certificates with our CAs after them. It refuses a file with
// a key, and unless takesLeaves is set, one that is a server's certificate.
func (l *leads) copyWithCAs(source, name string, takesLeaves bool) (f file, isBundle bool) {
	text, err := l.tree.read(absolute(source))
	if err != nil || !isListOfCAs(text, takesLeaves) {
		return file{}, false
	}
	// Any copy of a CA there is the program's own, unless it has our mark.
	drops := func(e entry) bool {
		return l.distrusted[e.sum] || e.isMarked && !l.hasOverlay() && !l.change.isWanted[e.sum]
	}
	return file{name: name, data: editBundle(text, l.change.wanted, drops), rights: l.rightsOfCopy(source)}, true
}

func isListOfCAs(text []byte, takesLeaves bool) bool {
	blocks := blocksIn(text)
	if len(blocks) == 0 || hasPrivateKey(text) {
		return false
	}
	first, err := certfields.Parse(blocks[0].der)
	return takesLeaves || err != nil || first.Profile().CA
}

// rightsOfCopy returns those for a copy that lies in an open directory. A directory above
// the source may be all that has kept others from reading it.
func (l *leads) rightsOfCopy(source string) access.Rights {
	resolved, _ := l.tree.resolve(absolute(source))
	rights, err := l.tree.rightsOf(resolved)
	if err != nil {
		return access.Public().Private()
	}
	for dir := path.Dir(resolved); dir != "/"; dir = path.Dir(dir) {
		if above, err := l.tree.rightsOf(dir); err != nil || !above.IsOpenToAll() {
			return rights.Private()
		}
	}
	return rights
}

// rootsStore returns the bundle for a variable that the image leaves unset. That is the image's
// main one, or if that has no roots, any other that has the CAs.
func (l *leads) rootsStore(v clientenv.Definition) (name string, ok bool) {
	if isTheContainersOwn := errors.Is(l.main.readErr, errMounted); isTheContainersOwn {
		return l.main.name, v.Otherwise == clientenv.SystemStore // Whoever would read it still does.
	}
	if hasRoots := len(l.trust.All) > len(l.trust.CAs); !hasRoots {
		isOtherBundle := func(p *place) bool { return p.format == pemBundle{} && !p.isGenerated && l.reached[p.path] }
		if i := slices.IndexFunc(l.places, isOtherBundle); i >= 0 {
			return l.places[i].name, true
		}
	}
	// We could not read the roots of so large a bundle, so a file of ours would lack them.
	return l.main.name, l.reached[l.main.path] || errors.Is(l.main.readErr, errTooLarge)
}

// certifiWithRoots returns the file for a variable of Python's clients that the image leaves
// unset. They keep the roots of a certifi that is not the distribution's, since that is what
// they read without the variable.
func (l *leads) certifiWithRoots(v clientenv.Definition) (file, bool) {
	isOwnCertifi := func(p *place) bool {
		isPipsCopy := !strings.HasSuffix(p.name, "-packages/certifi/cacert.pem")
		isDistributions := strings.HasPrefix(p.path, "/usr/lib")
		return p.kind == Certifi && p.inUse && !isPipsCopy && !isDistributions
	}
	i := slices.IndexFunc(l.places, isOwnCertifi)
	if v.Otherwise != clientenv.Certifi || i < 0 {
		return file{}, false
	}
	f, ok := l.copyWithCAs(l.places[i].name, fileOf(v), true)
	var roots []entry
	for _, der := range l.trust.All {
		roots = append(roots, entryOf(der, false))
	}
	f.data = editBundle(f.data, roots, func(entry) bool { return false })
	return f, ok
}

// linkTo returns a link's target that leads from a directory to a path of the image. It is
// relative, so that it also holds for one who looks at the image or the overlay from outside.
func (l *leads) linkTo(fromDir, name string) string {
	resolved, _ := l.tree.resolve(absolute(name))
	if _, isCopied := l.tree.copyOf(resolved); l.hasOverlay() && !isCopied {
		return absolute(name)
	}
	return strings.Repeat("../", strings.Count(fromDir, "/")) + resolved[1:]
}

func pemOf(certificates [][]byte) (text []byte) {
	for _, der := range certificates {
		text = certfile.AppendPEM(text, der)
	}
	return text
}
