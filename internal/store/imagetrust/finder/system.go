package finder

import (
	"errors"
	"io/fs"
	"slices"

	"github.com/trustbundle/installer/internal/store/clientenv"
	"github.com/trustbundle/installer/internal/store/distro"
	"github.com/trustbundle/installer/internal/store/imagetrust/kinds"
	"github.com/trustbundle/installer/internal/store/imagetrust/rootfs"
)

// findSystemStores finds the distribution's stores. They are in use, and its tool makes them.
func (s *search) findSystemStores() {
	bundle := kinds.PEMBundle{MayHoldKey: true}
	bundles := s.existing(distro.Bundles())
	for _, name := range bundles {
		if resolved := s.resolved(name); name != distro.UsualBundle && slices.Contains(bundles, resolved) {
			name = resolved
		}
		s.addBundle(name)
	}
	s.addGenerated(Store{Kind: kinds.Bundle, Format: bundle}, distro.TrustedBundles())
	s.addGenerated(Store{Kind: kinds.HashDirectory, Format: kinds.HashNames{}, IsDir: true}, distro.HashDirs())
	for _, tool := range distro.Tools() {
		s.addGenerated(anchorsOf(tool), []string{tool.Anchors})
		s.noteLeftOutAnchors(tool)
	}
	if len(bundles) > 0 && bundles[0] == distro.UsualBundle {
		s.addUsualDirs()
	}
	s.addGenerated(Store{Kind: kinds.Java, Format: kinds.Keystore{}}, distro.Keystores())
	s.addGenerated(Store{Kind: kinds.Bundle, Format: bundle, OnlyLoses: true}, distro.OtherPurposeBundles())
	s.addGenerated(Store{Kind: kinds.Bundle, Format: kinds.FirmwareList{}, OnlyLoses: true}, distro.FirmwareLists())
	if !s.opts.Distrust.IsEmpty() {
		s.findVendorsRoots()
	}
}

func (f *Finder) isSystemsBundle(resolved string) bool {
	return slices.ContainsFunc(distro.Bundles(), func(bundle string) bool { return f.resolved(bundle) == resolved })
}

func anchorsOf(tool distro.Tool) Store {
	format := kinds.AnchorsDirectory{Suffix: tool.Suffix, Descends: tool.Descends}
	return Store{Kind: kinds.Anchors, Format: format, Name: tool.Anchors, IsDir: true, IsGenerated: true}
}

// noteLeftOutAnchors reads anchors that are never changed, since the tool still copies from them.
func (s *search) noteLeftOutAnchors(tool distro.Tool) {
	anchors := anchorsOf(tool)
	if anchors.Path = s.resolved(anchors.Name); s.isLeftOut(anchors.Name) || s.isLeftOut(anchors.Path) {
		s.load(&anchors)
		s.found.LeftOutAnchors = append(s.found.LeftOutAnchors, anchors.Entries...)
	}
}

func (s *search) addGenerated(model Store, names []string) {
	for _, name := range s.existing(names) {
		store := model
		store.Name, store.IsGenerated, store.InUse = name, true, !model.OnlyLoses
		s.add(&store)
	}
}

// addBundle makes the first bundle the main one, which has the image's roots even if it is left out.
func (s *search) addBundle(name string) {
	store := &Store{Kind: kinds.Bundle, Format: kinds.PEMBundle{MayHoldKey: true}, Name: name, IsGenerated: true, InUse: true}
	if s.main == nil {
		s.main, store.Format = store, kinds.MainBundle{}
	}
	s.add(store)
}

// addUsualDirs gives an image Debian's places for the kinds of store that it lacks. Go,
// Alpine and a ca-certificates package that is installed later look there too.
func (s *search) addUsualDirs() {
	s.add(&Store{Kind: kinds.HashDirectory, Format: kinds.HashNames{}, Name: distro.UsualDir, IsDir: true, IsGenerated: true, InUse: true})
	hasAnchors := slices.ContainsFunc(distro.Tools(), func(tool distro.Tool) bool { return s.mayExist(tool.Anchors) })
	if debians := anchorsOf(distro.Tools()[0]); !hasAnchors {
		s.add(&debians)
	}
}

// chooseMainBundle is for an image with no bundle at any distribution's path. Nix has only
// one that a variable names. Any other image gets Debian's.
func (s *search) chooseMainBundle() {
	for _, variable := range []string{clientenv.CertFile, "NIX_SSL_CERT_FILE"} {
		value := s.container.Environ.Get(variable)
		if value == "" {
			continue
		}
		if store := s.byPath[s.resolved(s.container.Absolute(value))]; store != nil && !store.OnlyLoses && store.IsPEMBundle() {
			s.main, store.Format = store, kinds.MainBundle{}
			return
		}
	}
	others := s.stores
	s.stores = nil
	s.addBundle(distro.UsualBundle)
	s.addUsualDirs()
	s.stores = append(s.stores, others...)
}

// findVendorsRoots finds where the distribution's tool would bring a distrusted root back from.
func (s *search) findVendorsRoots() {
	if s.mayExist(distro.DebianSelection) {
		s.add(&Store{Kind: kinds.Anchors, Format: kinds.DebianSelection{}, Name: distro.DebianSelection, OnlyLoses: true})
	}
	for _, tool := range distro.Tools() {
		if len(tool.Blocklists) == 0 || !s.mayExist(tool.Anchors) {
			continue
		}
		names := append(s.existing(tool.Blocklists), tool.Blocklists[0])
		s.add(&Store{Kind: kinds.Anchors, Format: kinds.Blocklist{Sources: tool.Sources}, Name: names[0], IsDir: true, OnlyLoses: true})
	}
}

// MainRoots are the certificates of the main bundle.
type MainRoots struct {
	// Seeded are the ones that an earlier run gave an image with none.
	Seeded, Others []kinds.Certificate
	// IsOpaque is set if the bundle is there, and cannot be read or is no text.
	IsOpaque bool
}

// RootsOf reads the main bundle. If a volume will hide that, it reads the image's own, since
// clients with their roots built in are given those.
func (f *Finder) RootsOf(main Store) (roots MainRoots) {
	data, err := f.files.Read(main.Path)
	if errors.Is(err, rootfs.ErrMounted) {
		data, err = f.files.ReadBelowMounts(main.Path)
	}
	roots.Seeded, roots.Others = kinds.RootsIn(data)
	roots.IsOpaque = err != nil && !errors.Is(err, fs.ErrNotExist) || !kinds.IsText(data) || errors.Is(main.Err, rootfs.ErrOverBudget)
	return roots
}
