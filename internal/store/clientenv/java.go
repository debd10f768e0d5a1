package clientenv

import (
	"slices"
	"strings"
)

// JavaProperty starts the names of the JVM's properties about its trust store.
const JavaProperty = "-Djavax.net.ssl.trustStore"

// JavaVariables returns those that hold a JVM's options. Each outranks those after it.
func JavaVariables() []string { return []string{"_JAVA_OPTIONS", JavaLauncherOptions, JavaOptions} }

// MayHoldJavaOptions reports whether a variable is one of [JavaVariables], or is named like those that
// start scripts hand to the JVM, such as JAVA_OPTS, JVM_ARGS and CATALINA_OPTS.
func MayHoldJavaOptions(name string) bool {
	hasAny := func(parts ...string) bool {
		return slices.ContainsFunc(parts, func(part string) bool { return strings.Contains(name, part) })
	}
	return hasAny("JAVA", "JVM", "CATALINA", "MAVEN", "GRADLE", "KAFKA") && hasAny("OPTS", "OPTIONS", "ARGS", "FLAGS")
}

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
	if strings.ContainsAny(option, javaSpaces+`'"`) {
		return `"` + strings.ReplaceAll(option, `"`, `"'"'"`) + `"`
	}
	return option
}

// javaSpaces are those at which the JVM splits a variable. It knows none outside ASCII.
const javaSpaces = " \t\n\v\f\r"

// JavaWords splits the value of one of Java's variables into options, as the JVM does.
func JavaWords(options string) (words []string) {
	var word []byte
	var quote byte
	for _, b := range []byte(options) {
		switch {
		case quote == 0 && (b == '"' || b == '\''):
			quote = b
		case quote != 0 && b == quote:
			quote = 0
		case quote != 0 || strings.IndexByte(javaSpaces, b) < 0:
			word = append(word, b)
		case len(word) > 0:
			words, word = append(words, string(word)), nil
		}
	}
	if len(word) > 0 {
		words = append(words, string(word))
	}
	return words
}

// JavaProperties returns the trust store's properties in a list of options, by
// what follows [JavaProperty] in their names.
func JavaProperties(options string) map[string]string { return JavaPropertiesIn(JavaWords(options)) }

// JavaPropertiesIn is [JavaProperties] for options that are split already.
func JavaPropertiesIn(words []string) map[string]string {
	properties := map[string]string{}
	for _, word := range words {
		if setting, ok := strings.CutPrefix(word, JavaProperty); ok {
			suffix, value, _ := strings.Cut(setting, "=")
			properties[suffix] = value
		}
	}
	return properties
}
