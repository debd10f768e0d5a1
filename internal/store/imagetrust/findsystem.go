package imagetrust

import (
	"slices"

	"github.com/trustbundle/installer/internal/store/clientenv"
	"github.com/trustbundle/installer/internal/store/distro"
)

// findSystemStores finds the distribution's. They are in use, and its tool makes them.
func (f *finder) findSystemStores() {
	bundles := f.existing(distro.Bundles())
	for _, name := range bundles {
		if resolved := f.resolved(name); name != distro.UsualBundle && slices.Contains(bundles, resolved) {
			name = resolved
		}
		f.addBundle(name)
	}
	f.addGenerated(place{kind: Bundle, format: pemBundle{}}, distro.TrustedBundles())
	f.addGenerated(place{kind: HashDirectory, format: hashDirectory{}, isDir: true}, distro.HashDirs())
	for _, tool := range distro.Tools() {
		f.addGenerated(place{kind: Anchors, format: anchorsDirectory{tool}, isDir: true}, []string{tool.Anchors})
	}
	if len(bundles) > 0 && bundles[0] == distro.UsualBundle {
		f.addUsualDirs()
	}
	f.addGenerated(place{kind: Java, format: javaKeystore{}}, distro.Keystores())
	f.addGenerated(place{kind: Bundle, format: pemBundle{}, onlyLoses: true}, distro.OtherPurposeBundles())
	f.addGenerated(place{kind: Bundle, format: firmwareList{}, onlyLoses: true}, distro.FirmwareLists())
	if len(f.opts.Distrust) > 0 {
		f.findVendorsRoots()
	}
}

func (f *finder) addGenerated(model place, names []string) {
	for _, name := range f.existing(names) {
		p := model
		p.name, p.isGenerated, p.inUse = name, true, !model.onlyLoses
		f.add(&p)
	}
}

// addBundle makes the first one the main bundle, which has the image's roots even if it is left out.
func (f *finder) addBundle(name string) {
	p := &place{kind: Bundle, format: pemBundle{}, name: name, isGenerated: true, inUse: true}
	if f.main == nil {
		f.main = p
	}
	f.add(p)
}

// addUsualDirs gives an image Debian's places for the kinds of store that it lacks. Go,
// Alpine and a ca-certificates package that is installed later look there too.
func (f *finder) addUsualDirs() {
	f.add(&place{kind: HashDirectory, format: hashDirectory{}, name: distro.UsualDir, isDir: true, isGenerated: true, inUse: true})
	hasAnchors := slices.ContainsFunc(distro.Tools(), func(tool distro.Tool) bool { return f.mayExist(tool.Anchors) })
	if debian := distro.Tools()[0]; !hasAnchors {
		f.add(&place{kind: Anchors, format: anchorsDirectory{debian}, name: debian.Anchors, isDir: true, isGenerated: true})
	}
}

// chooseMainBundle is for an image with no bundle at any distribution's path. Nix has only
// one that a variable names. Any other image gets Debian's.
func (f *finder) chooseMainBundle() {
	for _, variable := range []string{clientenv.CertFile, "NIX_SSL_CERT_FILE"} {
		if value := f.env.Get(variable); value != "" {
			if p := f.byPath[f.resolved(absolute(value))]; p != nil && !p.onlyLoses && p.format == (pemBundle{}) {
				f.main = p
				return
			}
		}
	}
	others := f.places
	f.places = nil
	f.addBundle(distro.UsualBundle)
	f.addUsualDirs()
	f.places = append(f.places, others...)
}

// findVendorsRoots finds where the distribution's tool would bring a distrusted root back from.
func (f *finder) findVendorsRoots() {
	if f.mayExist(distro.DebianSelection) {
		f.add(&place{kind: Anchors, format: debianSelection{}, name: distro.DebianSelection, onlyLoses: true})
	}
	for _, tool := range distro.Tools() {
		if len(tool.Blocklists) == 0 || !f.mayExist(tool.Anchors) {
			continue
		}
		names := append(f.existing(slices.Clone(tool.Blocklists)), tool.Blocklists[0])
		f.add(&place{kind: Anchors, format: blocklist{tool.Sources}, name: names[0], isDir: true, onlyLoses: true})
	}
}
