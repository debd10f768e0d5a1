package imagetrust

import (
	"cmp"
	"context"
	"errors"
	"path"
	"slices"
	"strings"

	"github.com/trustbundle/installer/internal/files/subpath"
	"github.com/trustbundle/installer/internal/store/clientenv"
	"github.com/trustbundle/installer/internal/store/truststore"
)

// findings are all that the finder has learned of an image.
type findings struct {
	// places are the stores, each once. Those in use come first.
	places []*place
	// main is the bundle that most clients read. Every image gets one.
	main *place
	// programs are those that it has and that need a variable.
	programs map[string]bool
	// fallbackDirs are the stores that runs which could not write /etc have left.
	fallbackDirs []string
	// closedDirs are those that the walk could not list, and walkErr says why it was cut off.
	closedDirs []string
	walkErr    error
	oddities   []string
}

// A finder gathers the places of one image.
type finder struct {
	findings
	*tree
	env  clientenv.Environ
	opts Options
	// leftOut are the resolved paths of Options.WithoutDirs.
	leftOut []string
	// usedDirs are those that PATH, a variable or Options.WithDirs leads to.
	usedDirs []string
	byPath   map[string]*place
}

func (img *Image) newFinder() *finder {
	f := &finder{findings: img.findings, tree: img.tree, env: img.opts.Environ, opts: img.opts, byPath: map[string]*place{}}
	for _, p := range f.places {
		f.byPath[p.path] = p
	}
	for _, dir := range f.opts.WithoutDirs {
		f.leftOut = append(f.leftOut, dir, f.resolved(dir))
	}
	return f
}

// find looks at the distributions' places, then at what PATH and the variables lead to,
// and then walks the image.
func (img *Image) find(ctx context.Context) findings {
	f := img.newFinder()
	f.programs = map[string]bool{}
	f.findSystemStores()
	f.findJDKs()
	f.findPythons()
	f.findNamedByVariables()
	f.findBrowsers()
	f.findPrograms()
	for _, dir := range f.opts.WithDirs {
		f.findInChosenDir(ctx, dir)
	}
	f.walkFrom(ctx, "/")
	f.findFallbackDirs()
	if f.main == nil {
		f.chooseMainBundle()
	}

	rank := func(p *place) int {
		if p.inUse {
			return 0
		}
		return 1
	}
	slices.SortStableFunc(f.places, func(a, b *place) int { return rank(a) - rank(b) })
	return f.findings
}

// findAgain adds the files that an earlier run has looked at, and that nothing leads to now.
func (img *Image) findAgain(paths []string) {
	f := img.newFinder()
	for _, name := range paths {
		if info, err := f.lstat(name); err == nil && info.Mode().IsRegular() && f.byPath[name] == nil {
			p := f.fileAt(name)
			p.onlyLoses = !f.isStore(p, p.load(f.tree))
			f.keep(p)
		}
	}
	img.findings = f.findings
}

// resolved returns a path without its links. If that fails, using the path reports why.
func (f *finder) resolved(name string) string {
	resolved, _ := f.resolve(name)
	return cmp.Or(resolved, name)
}

func isWithinAny(p string, dirs []string) bool {
	return slices.ContainsFunc(dirs, func(dir string) bool { return subpath.IsWithin(p, dir) })
}

// isNew reports whether a place is neither known nor left out. A known one that is in use
// by this other name becomes so.
func (f *finder) isNew(p *place) bool {
	p.path = f.resolved(p.name)
	p.inUse = p.inUse || isWithinAny(p.path, f.usedDirs)
	if known := f.byPath[p.path]; known != nil {
		known.inUse = known.inUse || p.inUse && !known.onlyLoses
		return false
	}
	return !isWithinAny(p.name, f.leftOut) && !isWithinAny(p.path, f.leftOut) && !subpath.IsWithin(p.path, truststore.OwnDir)
}

func (f *finder) keep(p *place) {
	if !isWithinAny(p.path, f.leftOut) {
		f.places, f.byPath[p.path] = append(f.places, p), p
	}
}

// add takes a place that is a store whatever it holds.
func (f *finder) add(p *place) {
	if f.isNew(p) {
		p.load(f.tree)
		f.keep(p)
	}
}

// consider takes a file only if what it holds shows it to be a store.
func (f *finder) consider(p *place) {
	if !f.isNew(p) {
		return
	}
	switch entries := p.load(f.tree); {
	case f.isStore(p, entries):
		f.keep(p)
	case isOpaque(p.readErr) && !errors.Is(p.readErr, errMounted):
		p.onlyLoses, p.inUse = true, false // An undo cannot rule it out.
		f.keep(p)
	}
}

// isStore is also true for a file that has our marks among other certificates, since that
// is a store which we have added to, or a copy of one.
func (f *finder) isStore(p *place, entries []entry) bool {
	marked := slices.ContainsFunc(entries, func(e entry) bool { return e.isMarked })
	unmarked := slices.ContainsFunc(entries, func(e entry) bool { return !e.isMarked })
	return isJDKsOwn(p.name) || marked && unmarked || isGeneralSet(entries)
}

func isJDKsOwn(name string) bool {
	return strings.HasSuffix(name, "/lib/security/cacerts") || strings.HasSuffix(name, "/lib/security/jssecacerts")
}

// fileAt returns the place for a file of certificates, of the kind that its name or its start shows.
func (f *finder) fileAt(name string) *place {
	p := &place{kind: Bundle, format: pemBundle{}, name: name, path: name}
	switch {
	case isJDKsOwn(name), f.startsAsKeystore(name):
		p.kind, p.format = Java, javaKeystore{}
	case strings.HasSuffix(name, "/certifi/cacert.pem"), strings.HasSuffix(name, "/ssl/cacert.pem"):
		p.kind = Certifi
	}
	return p
}

// mayExist is also true for a path that cannot be examined, so that it is reported.
func (f *finder) mayExist(name string) bool {
	resolved, err := f.resolve(name)
	if err == nil {
		_, err = f.lstat(resolved)
	}
	return !isMissing(err)
}

func (f *finder) existing(names []string) []string {
	return slices.DeleteFunc(names, func(name string) bool { return !f.mayExist(name) })
}

// findInChosenDir takes the user's word that a directory holds a store.
func (f *finder) findInChosenDir(ctx context.Context, dir string) {
	f.usedDirs = append(f.usedDirs, f.resolved(dir))
	if strings.HasSuffix(dir, "/policies/managed") {
		f.add(chromiumAt(dir))
	}
	names, _ := f.list(dir) // What cannot be listed has no store.
	if slices.ContainsFunc(names, truststore.IsHashName) {
		f.add(&place{kind: HashDirectory, format: hashDirectory{}, name: dir, isDir: true})
		return
	}
	for _, name := range names {
		file := path.Join(dir, name)
		switch {
		case isStoreName(name) && name != "cert.pem": // That one is more often a server's own.
			f.add(f.fileAt(file))
		case slices.Contains([]string{".pem", ".crt", ".jks", ".p12"}, path.Ext(name)):
			f.consider(f.fileAt(file))
		}
	}
	f.walkFrom(ctx, f.resolved(dir))

	isInside := func(p *place) bool { return subpath.Overlap(p.path, f.resolved(dir)) }
	if !slices.ContainsFunc(f.places, isInside) && f.opts.Overlay.Dir == "" {
		f.oddities = append(f.oddities, "no store was found in "+dir)
	}
}

// walkFrom takes what a walk has seen below a resolved directory.
func (f *finder) walkFrom(ctx context.Context, dir string) {
	w := walk(ctx, f.opts, dir, slices.Concat(f.leftOut, f.cacheDirs(), f.mounted))
	f.closedDirs, f.walkErr = append(f.closedDirs, w.closedDirs...), cmp.Or(f.walkErr, w.cutOff)
	f.readFault = cmp.Or(f.readFault, w.fault)
	for _, name := range w.seen {
		parent, base := path.Dir(name), path.Base(name)
		switch {
		case isStoreName(base):
			f.consider(f.fileAt(name))
		case isNSSName(base):
			f.add(&place{kind: NSS, format: nssDatabase{}, name: name})
			if p := f.byPath[name]; p != nil {
				p.inUse = false
			}
		case base == generationLink:
			f.findStoreOfOurs(parent)
		case isBrowserName(base):
			f.findBrowserIn(parent, base)
		default:
			f.programs[base] = true
		}
	}
}

// findStoreOfOurs tells the stores that an undo removes from those that a user asked for.
func (f *finder) findStoreOfOurs(dir string) {
	switch {
	case dir == f.resolved(truststore.OwnDir):
	case isFallbackName(path.Base(dir)):
		f.fallbackDirs = append(f.fallbackDirs, dir)
	case f.exists(path.Join(dir, truststore.TrustBundle)):
		f.add(&place{kind: Own, format: storeOfOurs{}, name: dir, isDir: true, onlyLoses: true})
	}
}

// findFallbackDirs looks where the walk may not have, since a temporary directory is often
// a file system of its own.
func (f *finder) findFallbackDirs() {
	for _, temporary := range append(f.env.Dirs("TMPDIR"), "/tmp") {
		for _, dir := range f.glob(path.Join(f.resolved(temporary), namePrefix+"*")) {
			if isFallbackName(path.Base(dir)) && !slices.Contains(f.fallbackDirs, dir) && !isWithinAny(dir, f.leftOut) {
				f.fallbackDirs = append(f.fallbackDirs, dir)
			}
		}
	}
}
