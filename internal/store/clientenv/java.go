package clientenv

import (
	"strings"
	"unicode"
)

// JavaProperty starts the names of the JVM's properties about its trust store.
const JavaProperty = "-Djavax.net.ssl.trustStore"

// JavaVariables returns those that hold a JVM's options. Each outranks those after it.
func JavaVariables() []string { return []string{"_JAVA_OPTIONS", JavaLauncherOptions, JavaOptions} }

// AddJavaOption returns options with one more. Of two settings of one property the JVM
// takes the last, so what is there stays.
func AddJavaOption(options, option string) string {
	if options == "" {
		return option
	}
	return options + " " + option
}

// JavaOption sets the property that is [JavaProperty] and suffix.
func JavaOption(suffix, value string) string {
	option := JavaProperty + suffix + "=" + value
	// The JVM splits the variable at white space, outside either kind of quote.
	if strings.ContainsAny(option, " \t\n'\"") {
		return `"` + strings.ReplaceAll(option, `"`, `"'"'"`) + `"`
	}
	return option
}

// JavaWords splits the value of one of Java's variables into options, as the JVM does.
func JavaWords(options string) []string {
	const separator = 0 // No variable holds this.
	var quote rune
	unquoted := strings.Map(func(r rune) rune {
		switch {
		case quote == 0 && (r == '"' || r == '\''):
			quote = r
			return -1
		case r == quote:
			quote = 0
			return -1
		case quote == 0 && unicode.IsSpace(r):
			return separator
		}
		return r
	}, options)
	return strings.FieldsFunc(unquoted, func(r rune) bool { return r == separator })
}

// JavaProperties returns the trust store's properties in a list of options, by
// what follows [JavaProperty] in their names.
func JavaProperties(options string) map[string]string {
	properties := map[string]string{}
	for _, word := range JavaWords(options) {
		if setting, ok := strings.CutPrefix(word, JavaProperty); ok {
			suffix, value, _ := strings.Cut(setting, "=")
			properties[suffix] = value
		}
	}
	return properties
}
