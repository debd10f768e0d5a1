package imagetrust

import (
	"path"
	"slices"
	"strings"

	"github.com/trustbundle/installer/internal/store/clientenv"
	"github.com/trustbundle/installer/internal/store/truststore"
)

// pointJava returns the file that a JVM needs as its trust store: a copy of the keystore
// of the image's first JDK, with the CAs. It returns "" if it needs none or cannot have one.
func (l *leads) pointJava() (name, gaveWay string) {
	for _, variable := range clientenv.JavaVariables() {
		chosen := clientenv.JavaProperties(string(l.launcherOptions(variable)))[""]
		switch {
		case chosen == "", chosen == path.Join(truststore.OwnDir, jdkCopy):
		case l.isReached(chosen):
			return "", ""
		default:
			return "", variable + " names a trust store of the image's own"
		}
	}

	keystores := jdkKeystores(l.tree, l.env)
	if len(keystores) == 0 || l.isReached(keystores[0]) {
		return "", ""
	}
	data, err := l.tree.read(keystores[0])
	if err != nil {
		return "", "the JDK's keystore cannot be copied: " + reasonOf(err)
	}
	edited, err := editKeystore(data, l.changeFor(l.cas))
	if edited == nil {
		return "", reasonOf(err)
	}
	return l.addFile(file{name: jdkCopy, data: edited}), reasonOf(err)
}

func (l *leads) javaInPlace() Assignment {
	name, gaveWay := l.pointJava()
	return Assignment{file: name, GaveWay: gaveWay}
}

// javaInOverlay writes a file of arguments for Java's launcher.
func (l *leads) javaInOverlay(v clientenv.Definition) (gaveWay string) {
	var arguments []byte
	name, gaveWay := l.pointJava()
	if name != "" {
		arguments = appendArgument(arguments, clientenv.JavaProperty+"="+path.Join(truststore.OwnDir, name))
	}
	l.addFile(file{name: fileOf(v), data: append(arguments, l.launcherOptions(v.Name)...)})
	return gaveWay
}

// launcherOptions returns the options in a variable as a file of arguments. One such
// file cannot name another, so the content of each stands in its place.
func (l *leads) launcherOptions(variable string) (arguments []byte) {
	for _, word := range clientenv.JavaWords(l.env.Get(variable)) {
		name, isFile := strings.CutPrefix(word, "@")
		if !isFile {
			arguments = appendArgument(arguments, word)
			continue
		}
		text, err := l.tree.read(absolute(name))
		if err != nil {
			l.oddities = append(l.oddities, variable+" names a file of arguments that is not in the image, and is left out: "+reasonOf(err))
		}
		arguments = slices.Concat(arguments, text, []byte("\n"))
	}
	return arguments
}

func appendArgument(arguments []byte, word string) []byte {
	if strings.ContainsAny(word, " \t\r\n\f\"'#\\") {
		escape := strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`, "\r", `\r`)
		word = `"` + escape.Replace(word) + `"`
	}
	return append(append(arguments, word...), '\n')
}
