package clientenv

import "strings"

// Places returns what a value names for the variable's clients: a bundle, some
// directories, or Java's store. It returns nil if the value names nothing.
func (v Definition) Places(value string) []string {
	if v.Target == TheJavaStore {
		value = JavaProperties(value)[""]
	}
	switch {
	case strings.Trim(value, ":") == "", IsPEMText(value):
		return nil
	case v.Target == TheDirectory:
		return strings.FieldsFunc(value, func(r rune) bool { return r == ':' })
	}
	return []string{value}
}

// IsPEMText reports whether a value is certificates or keys themselves. It is then meant for
// some program of the image's own, and not for the variable's usual clients.
func IsPEMText(value string) bool { return strings.Contains(value, "-----BEGIN ") }

// Preset returns the value that the variable's clients follow now, and whether they
// take that value from the variable which this one outranks.
func (v Definition) Preset(env Environ) (value string, isInherited bool) {
	if value := env.Get(v.Name); value != "" || v.Outranks == "" {
		return value, false
	}
	return env.Get(v.Outranks), true
}
