// Package finder says which trust stores a container has, which of them are in use, and what
// its clients have chosen for themselves. It only reads, and does not know what is to be done
// with what it finds.
//
// Each method returns new values. Nobody changes them afterwards.
package finder

import (
	"cmp"
	"context"
	"path"
	"slices"

	"github.com/trustbundle/installer/internal/cert/distrust"
	"github.com/trustbundle/installer/internal/files/access"
	"github.com/trustbundle/installer/internal/store/clientenv"
	"github.com/trustbundle/installer/internal/store/imagetrust/kinds"
	"github.com/trustbundle/installer/internal/store/imagetrust/rootfs"
)

// A Container is an image, and how a program is started in it.
type Container struct {
	// Root is the directory that the container has as its "/".
	Root    string
	Environ clientenv.Environ
	// Command is the program with its arguments, or nil if that is not known.
	Command []string
	// WorkingDir is "/" if it is empty.
	WorkingDir string
	UID        int
	// Mounts are the paths that the container's own volumes will hide.
	Mounts []string
	// MountsAt, if set, is a directory that has some of those volumes now, each at its own path.
	MountsAt string
}

// Absolute returns a path as the container's program will take it.
func (c Container) Absolute(name string) string {
	if path.IsAbs(name) {
		return name
	}
	return path.Join("/", c.WorkingDir, name)
}

// Options say where to look.
type Options struct {
	// WithDirs are more places to look in, and WithoutDirs are places to leave alone.
	WithDirs, WithoutDirs []string
	// Distrust are the certificates to point out wherever a store has one.
	Distrust distrust.List
	// SeesTemporary is for an engine's wrapper. Everyone else sees a store as it will be once the
	// wrapper has taken its copies out.
	SeesTemporary bool
	// Index, unless it is nil, spares the walk the directories that have nothing for it.
	Index Index
}

// A Finder looks at one container.
type Finder struct {
	files     *rootfs.FS
	container Container
	opts      Options
	// leftOut has each of Options.WithoutDirs as it was given, and resolved.
	leftOut []string
}

// New returns a Finder for a container whose root is open.
func New(files *rootfs.FS, container Container, opts Options) *Finder {
	f := &Finder{files: files, container: container, opts: opts}
	for _, dir := range opts.WithoutDirs {
		f.leftOut = append(f.leftOut, dir, f.resolved(dir))
	}
	return f
}

// A Store is one that a container has, or is to get.
type Store struct {
	Kind   kinds.Kind
	Format kinds.Format
	// Name is the path that the store was looked for under, and Path is that path resolved.
	Name, Path string
	// IsDir is set if Path is a directory, whose files are the store.
	IsDir bool

	// InUse is whether it is the distribution's, or PATH, a variable or a client's configuration names it.
	InUse bool
	// IsGenerated is set if the distribution's tool makes it from the anchors.
	IsGenerated bool
	// OnlyLoses is set for a store that gains no CA, but must not keep one that is to go.
	OnlyLoses bool

	// The rest is what reading it gave.
	Entries   []kinds.Entry
	IsDamaged bool
	Err       error
	// Distrusted has each distrusted certificate in it, with the items of the list that stand for that one.
	Distrusted map[kinds.Sum][]distrust.Sum
	// LeftOutFiles are those of a directory that are in a place to leave alone, or lead there.
	LeftOutFiles []string
	// ListedStores has, for each anchor of ours, the stores that it lists.
	ListedStores map[kinds.Sum][]string
	// MarkedAt has, for a directory, the age of a file with each marked CA. Age is that of a store
	// which only the search for copies has found.
	MarkedAt map[kinds.Sum]access.Age
	Age      access.Age
}

// Directory returns the one in which the store's files are written.
func (s Store) Directory() string {
	if s.IsDir {
		return s.Path
	}
	return path.Dir(s.Path)
}

// IsPEMBundle reports whether a variable could name the store as its file of roots.
func (s Store) IsPEMBundle() bool {
	switch s.Format.(type) {
	case kinds.PEMBundle, kinds.MainBundle:
		return true
	}
	return false
}

// Findings are all that the finder has learned of a container.
type Findings struct {
	// Stores has each store once. Those in use come first.
	Stores []Store
	// Main is the bundle that most clients read. Every image gets one. It is among Stores
	// unless it is left out.
	Main Store
	// ProgramFiles were read, and have turned out to be a program's own, such as a pin.
	ProgramFiles []Store
	// OtherFiles are named like files of certificates. They are looked for only if something is distrusted.
	OtherFiles []string
	// LeftOutAnchors are the anchors in the places to leave alone.
	LeftOutAnchors []kinds.Entry
	// Choices are the CAs that clients have been told of in their own ways.
	Choices []Choice
	// Programs are the ones that the container has and that need a variable.
	Programs map[string]bool
	// FallbackDirs are the stores of ours that runs have left which could not write /etc.
	FallbackDirs []string
	// EmptyDirs are those of Options.WithDirs that have no store.
	EmptyDirs []string
	// Unseen is what could not be looked at.
	Unseen rootfs.Unseen
}

// Find looks at the distributions' places, then at what PATH, the variables and the clients'
// configuration name, and then walks the image.
func (f *Finder) Find(ctx context.Context) Findings {
	s := f.newSearch(Findings{})
	s.findSystemStores()
	s.findJDKs()
	s.findPythons()
	s.findNamedByVariables()
	s.findChosenByClients()
	s.findBrowsers()
	s.findPrograms()
	for _, dir := range f.opts.WithDirs {
		s.findInChosenDir(ctx, dir)
	}
	s.walkFrom(ctx, "/")
	s.findFallbackDirs()
	if s.main == nil {
		s.chooseMainBundle()
	}
	s.stores = inUseFirst(s.stores)
	return s.result()
}

func inUseFirst(stores []*Store) []*Store {
	var inUse, others []*Store
	for _, store := range stores {
		if store.InUse {
			inUse = append(inUse, store)
		} else {
			others = append(others, store)
		}
	}
	return append(inUse, others...)
}

// WithEarlierStores adds the files that an earlier run has looked at, and that nothing names now.
func (f *Finder) WithEarlierStores(found Findings, paths []string) Findings {
	s := f.newSearch(found)
	for _, name := range paths {
		if s.byPath[name] != nil || !path.IsAbs(name) {
			continue
		}
		if resolved, info, err := f.files.Stat(name); err == nil && info.Mode().IsRegular() && resolved == name {
			store := f.fileAt(name)
			content := f.load(store)
			store.OnlyLoses = !isStore(store, content)
			s.keep(store)
		}
	}
	return s.result()
}

// Reread returns the same stores with what they hold now.
func (f *Finder) Reread(found Findings) Findings {
	s := f.newSearch(found)
	for _, store := range s.stores {
		f.load(store)
	}
	return s.result()
}

// RereadStore returns one store with what it holds now.
func (f *Finder) RereadStore(store Store) Store {
	f.load(&store)
	return store
}

// resolved returns a path without its links. If that fails, using the path reports why.
func (f *Finder) resolved(name string) string {
	resolved, _ := f.files.Resolve(name)
	return cmp.Or(resolved, name)
}

// mayExist is also true for a path that cannot be examined, so that it is reported.
func (f *Finder) mayExist(name string) bool {
	_, _, err := f.files.Stat(name)
	return !rootfs.IsMissing(err)
}

func (f *Finder) existing(names []string) []string {
	return slices.DeleteFunc(slices.Clone(names), func(name string) bool { return !f.mayExist(name) })
}

func distinct(all []string) (first []string) {
	seen := map[string]bool{}
	for _, item := range all {
		if !seen[item] {
			seen[item], first = true, append(first, item)
		}
	}
	return first
}
