package installcmd

import (
	"cmp"
	"strings"
	"unicode"

	"github.com/trustbundle/installer/internal/cert/keystore"
	"github.com/trustbundle/installer/internal/store/clientenv"
	"github.com/trustbundle/installer/trustbundle"
)

// addJavaOptions points the JVM at the store.
func (e *environment) addJavaOptions(storeOption string) {
	options := e.entries.Get(clientenv.JavaOptions)
	theirs, ours := clientenv.JavaProperties(options), clientenv.JavaProperties(storeOption)
	if !isASCII(storeOption) && !e.hasUTF8Locale() {
		e.warn(
			warnUnusablePath,
			"Java cannot open "+ours[""]+" without a UTF-8 locale; set LC_ALL=C.UTF-8, or choose a path in ASCII",
		)
	}
	for _, later := range clientenv.JavaVariables() {
		if later == clientenv.JavaOptions {
			break
		}
		if store := clientenv.JavaProperties(e.entries.Get(later))[""]; store != "" && store != ours[""] {
			e.warn(
				trustbundle.WarnVariableKept,
				later+" names another trust store and comes last, so Java will not see the private CAs; take that option out",
			)
		}
	}
	if theirs[""] == ours[""] {
		return
	}
	if theirs[""] != "" {
		e.warnReplaced("The trust store in "+clientenv.JavaOptions, theirs[""], e.lossOf(loadRegular(theirs["Password"], theirs[""])))
	}
	options = clientenv.AddJavaOption(options, storeOption)
	// What was given for their store would make Java refuse ours. Where nothing was,
	// ours could harm a store that the command line names.
	for _, setting := range [...][2]string{{"Password", keystore.Password}, {"Type", "JKS"}, {"Provider", "SUN"}} {
		if theirs[setting[0]] != "" {
			options = clientenv.AddJavaOption(options, clientenv.JavaOption(setting[0], setting[1]))
		}
	}
	e.entries = e.entries.With(clientenv.JavaOptions, options)
}

func (e *environment) hasUTF8Locale() bool {
	locale := strings.ToLower(cmp.Or(e.entries.Get("LC_ALL"), e.entries.Get("LC_CTYPE"), e.entries.Get("LANG")))
	return strings.Contains(locale, "utf-8") || strings.Contains(locale, "utf8")
}

func isASCII(s string) bool {
	return !strings.ContainsFunc(s, func(r rune) bool { return r > unicode.MaxASCII })
}
