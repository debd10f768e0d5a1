package imagetrust

import (
	"bytes"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/trustbundle/installer/internal/files/access"
	"github.com/trustbundle/installer/internal/files/subpath"
	"github.com/trustbundle/installer/internal/store/clientenv"
	"github.com/trustbundle/installer/internal/store/distro"
	"github.com/trustbundle/installer/internal/store/truststore"
)

const variablesDir = truststore.OwnDir + "/" + clientenv.VariablesDir

// inOverlay gives each variable that the container will have a file of its own. It also
// returns each other variable that leads its clients away from the CAs.
func (l *leads) inOverlay() (assignments []Assignment) {
	chosen := clientenv.Variables().InOverlay(l.opts.Overlay.WithEnv, l.opts.Overlay.WithoutEnv)
	for _, v := range chosen {
		a := Assignment{Name: v.Name, Value: path.Join(variablesDir, v.Name)}
		if v.Target == clientenv.TheDirectory {
			a.GaveWay = l.directoryInOverlay(v)
		} else {
			a.GaveWay = l.bundleInOverlay(v)
		}
		a.ImageValue = a.Value
		assignments = append(assignments, a)
	}
	for _, v := range clientenv.Variables() {
		places := v.Places(l.env.Get(v.Name))
		if !chosen.Has(v.Name) && v.Target != clientenv.TheJavaStore && places != nil && !slices.ContainsFunc(places, l.leadsToCAs) {
			assignments = append(assignments, Assignment{Name: v.Name, GaveWay: namesOtherRoots})
		}
	}
	if variable, store := l.chosenJavaStore(); store != "" && !l.leadsToCAs(store) {
		assignments = append(assignments, Assignment{Name: variable, GaveWay: namesOtherRoots})
	}
	return assignments
}

// leadsToCAs reports whether the container will find them at a path.
func (l *leads) leadsToCAs(name string) bool {
	isOurs := func(dir string) bool { return subpath.IsWithin(absolute(name), dir) }
	if l.isReached(name) || isOurs(truststore.OwnDir) || slices.ContainsFunc(l.opts.Overlay.StorePaths, isOurs) {
		return true
	}
	text, _ := l.tree.read(absolute(name)) // What cannot be read has none.
	entries := entriesIn(text)
	isDistrusted := func(e entry) bool { return l.distrusted[e.sum] }
	return len(without(l.change.wanted, entries)) == 0 && !slices.ContainsFunc(entries, isDistrusted)
}

func (l *leads) bundleInOverlay(v clientenv.Definition) (gaveWay string) {
	preset, isInherited := v.Preset(l.env)
	isOurMissingFile := subpath.IsWithin(absolute(preset), truststore.OwnDir) && !l.tree.exists(absolute(preset))
	switch {
	case clientenv.IsPEMText(preset):
		// The container's variable hides that text, so the file has it, for this user alone.
		f := file{name: fileOf(v), data: []byte(preset), rights: access.Public().Private()}
		if isListOfCAs(f.data, false) {
			f.data = editBundle(f.data, l.change.wanted, func(e entry) bool { return l.distrusted[e.sum] })
		} else {
			gaveWay = namesNoBundle
		}
		l.addFile(f)
		return gaveWay
	case preset == "", isOurMissingFile:
		l.addFile(l.unsetInOverlay(v))
		return ""
	case l.isReached(preset):
		l.addFile(file{name: fileOf(v), target: l.linkTo(variablesDir, preset)})
		return ""
	}
	// A variable that we add means roots, whatever the one that it outranks was meant for.
	if f, isBundle := l.copyWithCAs(preset, fileOf(v), isInherited); isBundle {
		l.addFile(f)
		return ""
	}
	const longestPath = 4095
	if target := absolute(preset); len(target) <= longestPath {
		l.addFile(file{name: fileOf(v), target: target})
	} else {
		l.addFile(file{name: fileOf(v), data: []byte(preset), rights: access.Public().Private()})
	}
	return namesNoBundle
}

func (l *leads) unsetInOverlay(v clientenv.Definition) file {
	if v.OnlyAdds {
		return publicFile(fileOf(v), pemOf(l.trust.CAs))
	}
	if f, ok := l.certifiWithRoots(v); ok {
		return f
	}
	if name, ok := l.rootsStore(v); ok {
		return file{name: fileOf(v), target: l.linkTo(variablesDir, name)}
	}
	return file{name: fileOf(v), target: "../" + truststore.Bundle}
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
		l.addFile(file{name: fileOf(v), target: l.linkTo(variablesDir, dirs[0])})
		return gaveWay
	}
	seen := map[string]bool{}
	for _, dir := range dirs {
		names, _ := l.tree.list(absolute(dir)) // Clients pass over a missing one too.
		for _, name := range names {
			link := path.Join(fileOf(v), name)
			for stem, n := strings.TrimSuffix(link, ".0"), 1; seen[link]; n++ {
				link = stem + "." + strconv.Itoa(n)
			}
			seen[link] = true
			l.addFile(file{name: link, target: path.Join(absolute(dir), name)})
		}
	}
	return gaveWay
}

// addOwnStore adds the files of our own store. It will hide the one that the image may have
// been built with, so it also has what that one has, with the CAs.
func (l *leads) addOwnStore() error {
	private := slices.Clone(l.trust.CAs)
	for _, e := range without(l.own.privateCAs(), l.change.wanted) {
		if !l.distrusted[e.sum] {
			private = append(private, e.der)
		}
	}
	layout, err := truststore.Layout(truststore.Content{All: slices.Values(l.trust.All), Private: slices.Values(private), DistributionPaths: true})
	if err != nil {
		return err
	}
	for _, f := range layout.Files {
		// Only a Pod's wiring shows the container all of it.
		if isBundle := f.Name == truststore.Bundle || f.Name == truststore.TrustBundle; !isBundle && l.opts.Overlay.Slots == 0 {
			continue
		}
		var data bytes.Buffer
		if f.Link == "" {
			if err := f.Content(&data); err != nil {
				return err
			}
		}
		l.addFile(file{name: f.Name, target: f.Link, data: data.Bytes(), rights: access.Public()})
	}
	for _, source := range slices.Concat(l.tree.glob(truststore.OwnDir+"/*"), l.tree.glob(variablesDir+"/*"), l.tree.glob(truststore.OwnDir+"/"+jdkCopy)) {
		l.keepFileOfImage(source)
	}
	l.addOtherNames()
	return nil
}

// addOtherNames gives every known variable a name in our own store, and a JDK's keystore one
// too. A container's own settings may use any of them.
func (l *leads) addOtherNames() {
	var others []file
	for _, v := range clientenv.Variables() {
		if v.Target == clientenv.TheBundle && (l.opts.Overlay.Slots > 0 || !slices.Contains(l.opts.Overlay.WithoutEnv, v.Name)) {
			others = append(others, file{name: fileOf(v), target: "../" + truststore.Bundle})
		}
	}
	if l.opts.Overlay.Slots > 0 {
		others = append(others,
			file{name: path.Join(clientenv.VariablesDir, "SSL_CERT_DIR"), target: ".."},
			file{name: jdkCopy, target: "../" + truststore.JavaStore})
	}
	for _, other := range others {
		isMade := func(f file) bool { return subpath.IsWithin("/"+f.name, "/"+other.name) }
		if !slices.ContainsFunc(l.files, isMade) {
			l.addFile(other)
		}
	}
}

func (l *leads) keepFileOfImage(source string) {
	name := strings.TrimPrefix(source, truststore.OwnDir+"/")
	isMade := slices.ContainsFunc(l.files, func(f file) bool { return f.name == name })
	data, err := l.tree.read(source)
	if isMade || err != nil || strings.HasPrefix(name, ".") || truststore.Owns(name) {
		return
	}
	f := file{name: name, data: data, rights: l.rightsOfCopy(source)}
	if withCAs, isBundle := l.copyWithCAs(source, name, false); isBundle && isOwnFile(name) {
		f = withCAs
	} else if edited, _ := editKeystore(data, l.change.at(&place{kind: Java, path: source})); name == jdkCopy && edited != nil {
		f.data = edited
	}
	l.addFile(f)
}
