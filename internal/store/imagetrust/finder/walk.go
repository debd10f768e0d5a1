package finder

import (
	"cmp"
	"context"
	"io/fs"
	"path"
	"slices"
	"strings"
	"sync"

	"github.com/trustbundle/installer/internal/files/atomicfs"
	"github.com/trustbundle/installer/internal/files/subpath"
	"github.com/trustbundle/installer/internal/store/imagetrust/kinds"
	"github.com/trustbundle/installer/internal/store/imagetrust/rootfs"
	"github.com/trustbundle/installer/internal/store/truststore"
)

// walkFrom takes the stores below a resolved directory, by their names.
func (s *search) walkFrom(ctx context.Context, dir string) {
	w := nameWalk{start: dir, index: s.opts.Index, leftOut: slices.Concat(s.leftOut, s.cacheDirs(), s.files.Mounts())}
	w.leftOut, w.notesOtherFiles = append(w.leftOut, s.container.MountsAt), !s.opts.Distrust.IsEmpty()
	for _, onPath := range s.container.Environ.Dirs("PATH") {
		w.onPath = append(w.onPath, s.resolved(onPath))
	}
	unseen := s.files.Walk(ctx, dir, w.visit)
	s.found.Unseen = rootfs.Unseen{
		Closed: slices.Concat(s.found.Unseen.Closed, unseen.Closed), CutOff: cmp.Or(s.found.Unseen.CutOff, unseen.CutOff),
	}
	slices.Sort(w.seen)
	for _, name := range w.seen {
		if s.files.LookupsLeft() != nil {
			return // The result says so, once for all the rest.
		}
		s.takeSeen(name)
	}
}

func (s *search) takeSeen(name string) {
	switch parent, base := path.Dir(name), path.Base(name); {
	case isStoreName(base):
		s.consider(s.fileAt(name))
	case isNSSName(base):
		s.addNotInUse(&Store{Kind: kinds.NSS, Format: kinds.NSSDatabase{}, Name: name})
	case base == atomicfs.DataLink:
		s.noteFallbackDir(parent)
	case isBrowserName(base):
		s.findBrowserIn(parent, base)
	case hasCertificateEnding(base):
		s.found.OtherFiles = append(s.found.OtherFiles, name)
	default:
		s.found.Programs[base] = true
	}
}

// findInChosenDir takes the user's word that a directory holds a store.
func (s *search) findInChosenDir(ctx context.Context, dir string) {
	resolved := s.resolved(dir)
	s.usedDirs = append(s.usedDirs, resolved)
	if strings.HasSuffix(dir, "/policies/managed") {
		s.add(chromiumAt(dir))
	}
	names, _ := s.files.List(dir) // What cannot be listed has no store.
	if slices.ContainsFunc(names, truststore.IsHashName) {
		s.add(&Store{Kind: kinds.HashDirectory, Format: kinds.HashNames{}, Name: dir, IsDir: true})
		return
	}
	for _, name := range names {
		file := path.Join(dir, name)
		switch {
		case isStoreName(name) && name != "cert.pem": // That one is more often a server's own.
			s.add(s.fileAt(file))
		case slices.Contains([]string{".pem", ".crt", ".jks", ".p12"}, path.Ext(name)):
			s.consider(s.fileAt(file))
		}
	}
	s.walkFrom(ctx, resolved)

	if !slices.ContainsFunc(s.stores, func(store *Store) bool { return subpath.Overlap(store.Path, resolved) }) {
		s.found.EmptyDirs = append(s.found.EmptyDirs, dir)
	}
}

// findFallbackDirs looks where the walk may not have, since a temporary directory is often
// a file system of its own.
func (s *search) findFallbackDirs() {
	for _, temporary := range append(s.container.Environ.Dirs("TMPDIR"), "/tmp") {
		for _, dir := range s.files.Glob(path.Join(s.resolved(temporary), truststore.MarkPrefix+"*")) {
			s.noteFallbackDir(dir)
		}
	}
}

func (s *search) noteFallbackDir(dir string) {
	isNew := !slices.Contains(s.found.FallbackDirs, dir) && !s.isLeftOut(dir)
	if truststore.IsFallbackName(path.Base(dir)) && isNew && !s.files.IsLink(dir) {
		s.found.FallbackDirs = append(s.found.FallbackDirs, dir)
	}
}

// A nameWalk looks through an image for names that matter. It reads no file.
type nameWalk struct {
	start string
	index Index
	// leftOut and onPath are resolved directories.
	leftOut, onPath []string
	// notesOtherFiles is whether every name like that of a file of certificates matters.
	notesOtherFiles bool

	mu   sync.Mutex
	seen []string
}

// A listing is what matters of one directory.
type listing struct {
	dir string
	// subdirectories has all of them, and files the other entries whose names matter.
	subdirectories, files []string
	// signs are the names that show what kind of directory it is.
	signs []string
}

func (w *nameWalk) visit(dir *rootfs.Directory) (subdirectories []string) {
	l := listing{dir: dir.Path}
	for entry := range dir.Entries() {
		l.add(entry, w.notesOtherFiles)
	}
	if slices.Contains(l.signs, atomicfs.DataLink) {
		l = listing{files: []string{atomicfs.DataLink}} // A volume or a store of ours changes only as a whole.
	}
	if dir.Path != w.start && (l.isChecksummed() || w.isAnotherImage(l, dir)) {
		return nil
	}
	if len(l.files) > 0 {
		w.note(dir.Path, l.files)
	}
	return slices.DeleteFunc(l.subdirectories, func(name string) bool {
		subdirectory := path.Join(dir.Path, name)
		hasNothing := w.index != nil && !w.index[subdirectory]
		return hasNothing || l.skips(name) || slices.Contains(w.leftOut, subdirectory)
	})
}

// isAnotherImage reports whether a directory is a root such as a chroot or a sysroot. A root that
// PATH leads into, as it does into a Software Collection, is a part of this image.
func (w *nameWalk) isAnotherImage(l listing, dir *rootfs.Directory) bool {
	isEnvironment := slices.Contains(l.signs, "conda-meta") || slices.Contains(l.signs, "pyvenv.cfg")
	if !slices.Contains(l.subdirectories, "etc") || isEnvironment {
		return false
	}
	isOnPath := slices.ContainsFunc(w.onPath, func(onPath string) bool { return subpath.IsWithin(onPath, dir.Path) })
	return !isOnPath && (slices.Contains(l.subdirectories, "usr") || dir.HasIn("etc", "os-release", "passwd"))
}

func (w *nameWalk) note(dir string, files []string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, name := range files {
		w.seen = append(w.seen, path.Join(dir, name))
	}
}

func (l *listing) add(entry fs.DirEntry, notesOtherFiles bool) {
	name := entry.Name()
	switch {
	case isSign(name):
		l.signs = append(l.signs, name)
	case entry.IsDir():
		l.subdirectories = append(l.subdirectories, name)
	case isProgramName(name) && path.Base(l.dir) == "bin":
		l.files = append(l.files, name)
	case entry.Type().IsRegular() && (isStoreName(name) || isNSSName(name) || isBrowserName(name)):
		l.files = append(l.files, name)
	case isStoreName(name) && isJDKsOwn(l.dir+"/"+name):
		l.files = append(l.files, name) // A JDK reads it wherever it leads.
	case notesOtherFiles && entry.Type().IsRegular() && hasCertificateEnding(name):
		l.files = append(l.files, name)
	}
}
