package finder

import (
	"cmp"
	"errors"
	"maps"
	"slices"

	"github.com/trustbundle/installer/internal/files/subpath"
	"github.com/trustbundle/installer/internal/store/imagetrust/kinds"
	"github.com/trustbundle/installer/internal/store/imagetrust/rootfs"
	"github.com/trustbundle/installer/internal/store/truststore"
)

// A search gathers the findings of one call.
type search struct {
	*Finder
	// found has all but the stores, which can still change until the result is made.
	found  Findings
	stores []*Store
	main   *Store
	byPath map[string]*Store
	// isProgramFile has the path of each of found.ProgramFiles.
	isProgramFile map[string]bool
	// usedDirs are the ones that PATH, a variable or Options.WithDirs leads to.
	usedDirs []string
}

// newSearch starts from a copy of earlier findings.
func (f *Finder) newSearch(earlier Findings) *search {
	s := &search{Finder: f, found: earlier, byPath: map[string]*Store{}, isProgramFile: map[string]bool{}}
	s.found.Programs = map[string]bool{}
	maps.Copy(s.found.Programs, earlier.Programs)
	for _, store := range earlier.Stores {
		s.stores, s.byPath[store.Path] = append(s.stores, &store), &store
	}
	if earlier.Main.Path != "" {
		s.main = cmp.Or(s.byPath[earlier.Main.Path], &earlier.Main)
	}
	return s
}

func (s *search) result() Findings {
	found := s.found
	found.Main, found.Stores = *s.main, make([]Store, len(s.stores))
	for i, store := range s.stores {
		found.Stores[i] = *store
	}
	found.Unseen.CutOff = cmp.Or(found.Unseen.CutOff, s.files.LookupsLeft())
	return found
}

// isNew reports whether a store is neither known nor left out. A known store becomes one in use,
// if it is in use by this other name.
func (s *search) isNew(store *Store) bool {
	store.Path = s.resolved(store.Name)
	store.InUse = store.InUse || subpath.IsWithinAny(store.Path, s.usedDirs)
	if known := s.byPath[store.Path]; known != nil {
		known.InUse = known.InUse || store.InUse && !known.OnlyLoses
		return false
	}
	isOurs := subpath.IsWithinAny(store.Path, []string{truststore.OwnDir, truststore.EngineDir})
	return !s.isLeftOut(store.Name) && !s.isLeftOut(store.Path) && !isOurs
}

func (f *Finder) isLeftOut(name string) bool { return subpath.IsWithinAny(name, f.leftOut) }

func (s *search) keep(store *Store) {
	if !s.isLeftOut(store.Path) {
		s.stores, s.byPath[store.Path] = append(s.stores, store), store
	}
}

// add takes a place that is a store whatever it holds.
func (s *search) add(store *Store) {
	if s.isNew(store) {
		s.load(store)
		s.keep(store)
	}
}

// consider takes a file only if what the file holds shows it to be a store.
func (s *search) consider(store *Store) {
	if !s.isNew(store) || s.isProgramFile[store.Path] {
		return
	}
	isElsewhere := func(err error) bool { return errors.Is(err, rootfs.ErrMounted) || errors.Is(err, rootfs.ErrOtherMount) }
	switch content := s.load(store); {
	case isStore(store, content), errors.Is(store.Err, rootfs.ErrOverBudget):
		s.keep(store)
	case kinds.HidesContent(store.Err) && !isElsewhere(store.Err):
		store.OnlyLoses, store.InUse = true, false // An undo cannot rule it out.
		s.keep(store)
	case len(store.Entries) > 0:
		s.found.ProgramFiles, s.isProgramFile[store.Path] = append(s.found.ProgramFiles, *store), true
	}
}

// isStore is also true for a file that has our marks among other certificates, since that
// is a store which we have added to, or a copy of one.
func isStore(store *Store, content kinds.Content) bool {
	hasMarked := slices.ContainsFunc(content.Certificates, func(c kinds.Certificate) bool { return c.IsMarked() })
	hasUnmarked := slices.ContainsFunc(content.Certificates, func(c kinds.Certificate) bool { return !c.IsMarked() })
	return isJDKsOwn(store.Name) || hasMarked && hasUnmarked || isGeneralSet(content.Certificates)
}
