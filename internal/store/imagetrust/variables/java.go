package variables

import (
	"cmp"
	"slices"
	"strings"
	"unicode"

	"github.com/trustbundle/installer/internal/cert/keystore"
	"github.com/trustbundle/installer/internal/store/clientenv"
	"github.com/trustbundle/installer/internal/store/imagetrust/kinds"
	"github.com/trustbundle/installer/internal/store/imagetrust/rootfs"
	"github.com/trustbundle/installer/internal/store/truststore"
)

// assignJava gives a JVM a copy of the keystore that it reads now, with the CAs. The option goes at
// the end of the variable that names that keystore, since there the last one counts.
func (p *planner) assignJava() Assignment {
	options, store := p.Clients.Java, p.Clients.Keystore
	variable := cmp.Or(options.Variable, clientenv.JavaOptions)
	isChosen := options.Store != "" && !p.isInOurDir(options.Store)
	hasSettings := options.Password != "" || options.Type != "" || options.Provider != ""
	// Our store serves a shell if the JDK's has nothing more, or if there is none to copy.
	isLikeOurs := store.Name == "" || rootfs.IsMissing(store.Err) || !isChosen && !hasSettings && store.Err == nil && p.addsNothing(store.Sums)

	switch {
	case p.Place.JavaStore == "", slices.Contains(p.Without, variable), p.Form != Shell && p.HasCAs[store.Path]:
		return Assignment{}
	case p.Form == Shell && (isLikeOurs || p.names(store.Name, p.Place.JavaStore)):
		return p.namingJavaStore(variable, p.Place.JavaStore)
	case store.Name == "", p.names(store.Name, p.Place.JavaStore):
		return Assignment{}
	case isChosen && (p.Form == Build || store.Err != nil):
		return Assignment{Name: clientenv.JavaOptions, Obstacle: variable + " names a trust store of the image's own"}
	case store.Err != nil:
		return Assignment{Obstacle: "the JDK's keystore cannot be copied: " + rootfs.Reason(store.Err)}
	}

	wanted := p.wanted
	if p.Form == Shell && options.Store == "" {
		wanted = slices.Concat(p.public, wanted) // As each other variable that is unset, it leads to all of the output.
	}
	edited, err := kinds.Keystore{Password: options.Password}.Edited(store.Data, wanted, p.isUnwanted)
	if edited == nil && !p.isInOurDir(options.Store) {
		return Assignment{Obstacle: rootfs.Reason(err)}
	}
	if edited == nil {
		edited = store.Data
	}
	p.add(File{Name: truststore.JDKCopy, Data: edited, Rights: store.Rights})
	a := p.namingJavaStore(variable, truststore.JDKCopy)
	if a.Obstacle == "" && p.Form != Shell { // A shell's output has warned of such a CA itself.
		a.Obstacle = rootfs.Reason(err)
	}
	return a
}

func (p *planner) namingJavaStore(variable, name string) Assignment {
	options := p.Clients.Java
	with := func(file string) string {
		value := p.Environ.Get(variable)
		if options.Store == file {
			return value
		}
		value = clientenv.AddJavaOption(value, clientenv.JavaOption("", file))
		// What was given for another store would make Java refuse ours. Where nothing was, a
		// setting of ours could harm a store that the command line names.
		for _, setting := range []struct{ suffix, theirs, ours string }{
			{"Password", options.Password, keystore.Password}, {"Type", options.Type, "JKS"}, {"Provider", options.Provider, "SUN"},
		} {
			if setting.theirs != "" && name != truststore.JDKCopy {
				value = clientenv.AddJavaOption(value, clientenv.JavaOption(setting.suffix, setting.ours))
			}
		}
		return value
	}
	file, fileInImage := p.pathOf(name)
	a := Assignment{Name: variable, Value: with(file), ImageValue: with(fileInImage)}
	if !isASCII(file) && !hasUTF8Locale(p.Environ) {
		a.Obstacle = "Java cannot open " + file + " without a UTF-8 locale; set LC_ALL=C.UTF-8, or choose a path in ASCII"
		a.Cause = UnusablePath
	}
	return a
}

func hasUTF8Locale(env clientenv.Environ) bool {
	locale := strings.ToLower(cmp.Or(env.Get("LC_ALL"), env.Get("LC_CTYPE"), env.Get("LANG")))
	return strings.Contains(locale, "utf-8") || strings.Contains(locale, "utf8")
}

func isASCII(s string) bool {
	return !strings.ContainsFunc(s, func(r rune) bool { return r > unicode.MaxASCII })
}
