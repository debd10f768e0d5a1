package imagetrust

import (
	"bytes"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/trustbundle/installer/internal/store/clientenv"
	"github.com/trustbundle/installer/internal/store/truststore"
)

// inPlace returns the variables that a program needs after the image's own stores were added to.
func (l *leads) inPlace() (assignments []Assignment) {
	for _, v := range clientenv.Variables() {
		var a Assignment
		switch {
		case v.Name == clientenv.JavaOptions:
			a.file, a.GaveWay = l.pointJava()
		case v.Target == clientenv.TheBundle:
			a = l.bundleInPlace(v)
		case v.Target == clientenv.TheDirectory && l.env.Get(v.Name) == "" && !l.reachesAll(isOfKind(HashDirectory)):
			a.file = "."
		}
		if l.programs[v.Program] {
			a.NeededBy = v.Program
		}
		if a.Name = v.Name; a.file != "" || a.GaveWay != "" {
			assignments = append(assignments, a)
		}
	}
	return assignments
}

// withValues fills in where our own store is. If that was not written, it leaves out the
// variables that would name it: the store is reported, and a word on each would bury that.
func (l *leads) withValues(assignments []Assignment, hasStore bool) []Assignment {
	if !hasStore {
		return slices.DeleteFunc(assignments, func(a Assignment) bool { return a.file != "" })
	}
	for i, a := range assignments {
		valueIn := func(dir string) string {
			if a.Name == clientenv.JavaOptions {
				return clientenv.AddJavaOption(l.env.Get(a.Name), clientenv.JavaOption("", filepath.Join(dir, a.file)))
			}
			return filepath.Join(dir, a.file)
		}
		if a.file != "" {
			assignments[i].Value, assignments[i].ImageValue = valueIn(l.own.hostPath), valueIn(l.own.name)
		}
	}
	return assignments
}

func isOfKind(kind Kind) func(*place) bool { return func(p *place) bool { return p.kind == kind } }

// reachesAll reports whether every store of some sort that is in use has the CAs.
func (l *leads) reachesAll(isOfSort func(*place) bool) bool {
	return !slices.ContainsFunc(l.places, func(p *place) bool { return isOfSort(p) && p.inUse && !l.reached[p.path] })
}

// isNeedless reports whether a variable's clients find the CAs without it.
func (l *leads) isNeedless(v clientenv.Definition) bool {
	isSystemBundle := func(p *place) bool { return p.kind == Bundle && p.isGenerated }
	isAnyBundle := func(p *place) bool { return p.format == pemBundle{} }
	switch {
	case v.IsOnlyReplaced():
		return true
	case v.Program != "":
		return false
	case v.Otherwise == clientenv.SystemStore:
		return l.reachesAll(isSystemBundle)
	case v.Otherwise == clientenv.Certifi:
		return l.reachesAll(isAnyBundle) && l.walkErr == nil
	}
	return false
}

func (l *leads) bundleInPlace(v clientenv.Definition) Assignment {
	preset, isInherited := v.Preset(l.env)
	if preset == "" && l.isNeedless(v) || preset != "" && isInherited || clientenv.IsPEMText(preset) {
		return Assignment{}
	}
	if preset == "" {
		return Assignment{file: l.usualBundleFor(v)}
	}

	// An earlier run may have set it, and the file that it names is about to be replaced.
	ownName, isInOwnStore := l.nameInOwnStore(preset)
	switch {
	case isInOwnStore && ownName != fileOf(v):
		return Assignment{}
	case isInOwnStore && (l.isReached(preset) || !l.tree.exists(absolute(preset))):
		l.addFile(file{name: fileOf(v), target: l.targetFor(v)})
		return Assignment{}
	case l.isReached(preset):
		return Assignment{}
	}
	f, isBundle := l.copyWithCAs(preset, fileOf(v), false)
	if !isBundle {
		return Assignment{GaveWay: namesNoBundle}
	}
	if old, _ := l.tree.read(absolute(preset)); bytes.Equal(old, f.data) && !isInOwnStore {
		return Assignment{}
	}
	l.addFile(f)
	if isInOwnStore {
		return Assignment{}
	}
	return Assignment{file: f.name, Replaces: true}
}

// nameInOwnStore returns the name that a variable's value has in the store that is being written.
func (l *leads) nameInOwnStore(value string) (name string, ok bool) {
	if name, ok := strings.CutPrefix(absolute(value), l.own.hostPath+"/"); ok {
		return name, true
	}
	return strings.CutPrefix(absolute(value), l.own.name+"/")
}

// usualBundleFor returns the file for a variable that the image leaves unset.
func (l *leads) usualBundleFor(v clientenv.Definition) string {
	if f, ok := l.certifiWithRoots(v); ok {
		return l.addFile(f)
	}
	switch {
	case v.OnlyAdds:
		return truststore.TrustBundle
	case v.Name == clientenv.CertFile:
		return l.addFile(file{name: fileOf(v), target: l.targetFor(v)})
	}
	return truststore.Bundle
}

// targetFor returns where a variable's own link leads. That is the image's bundle where it
// can be, so that the variable's clients also see what the image adds to that later.
func (l *leads) targetFor(v clientenv.Definition) string {
	name, ok := l.rootsStore(v)
	switch {
	case v.OnlyAdds:
		return "../" + truststore.TrustBundle
	case !ok || l.own.isFallback:
		return "../" + truststore.Bundle
	}
	return l.linkTo(path.Join(l.own.dir, generationLink, clientenv.VariablesDir), name)
}

// pointJava returns the file that a JVM needs as its trust store: a copy of the keystore
// of the image's first JDK, with the CAs. It returns "" if it needs none or cannot have one.
func (l *leads) pointJava() (name, gaveWay string) {
	if variable, chosen := l.chosenJavaStore(); chosen != "" {
		ownName, _ := l.nameInOwnStore(chosen)
		switch {
		case l.isReached(chosen), ownName == truststore.JavaStore:
			return "", ""
		case ownName != jdkCopy:
			return "", variable + " names a trust store of the image's own"
		}
	}
	keystores := jdkKeystores(l.tree, l.env)
	if len(keystores) == 0 || l.isReached(keystores[0]) {
		return "", ""
	}
	resolved, _ := l.tree.resolve(keystores[0])
	data, err := l.tree.read(keystores[0])
	if err != nil {
		return "", "the JDK's keystore cannot be copied: " + reasonOf(err)
	}
	edited, err := editKeystore(data, l.change.at(&place{kind: Java, path: resolved}))
	if edited == nil {
		return "", reasonOf(err)
	}
	return l.addFile(file{name: jdkCopy, data: edited, rights: l.rightsOfCopy(keystores[0])}), reasonOf(err)
}

// chosenJavaStore returns the one that the image's options name, and the variable that has them.
func (l *leads) chosenJavaStore() (variable, store string) {
	for _, variable := range clientenv.JavaVariables() {
		var options strings.Builder
		for _, word := range clientenv.JavaWords(l.env.Get(variable)) {
			if name, isFile := strings.CutPrefix(word, "@"); isFile {
				text, _ := l.tree.read(absolute(name)) // The JVM reports one that is missing.
				options.Write(append(text, '\n'))
			} else if store, namesStore := strings.CutPrefix(word, clientenv.JavaProperty+"="); namesStore {
				options.WriteString(clientenv.JavaOption("", store) + "\n")
			}
		}
		if store := clientenv.JavaProperties(options.String())[""]; store != "" {
			return variable, store
		}
	}
	return "", ""
}
