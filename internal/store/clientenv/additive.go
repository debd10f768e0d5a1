package clientenv

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/trustbundle/installer/internal/files/subpath"
	"github.com/trustbundle/installer/internal/message/hint"
	"github.com/trustbundle/installer/internal/message/printable"
	"github.com/trustbundle/installer/internal/store/truststore"
)

// VariablesDir is the directory in [truststore.OwnDir] that has a file for each variable.
const VariablesDir = "env"

// OwnValue returns the value that leads the variable to its own file, in a store at dir.
func (v Definition) OwnValue(dir string) string {
	file := path.Join(dir, VariablesDir, v.Name)
	if v.Target == TheJavaStore {
		return "@" + file
	}
	return file
}

// CheckDir says why a directory cannot be named as one with stores, if it cannot.
func CheckDir(dir string) error {
	isPlain := !strings.ContainsAny(dir, ":,$") && printable.String(dir) == dir && strings.TrimSpace(dir) == dir
	var why string
	switch {
	case !path.IsAbs(dir) || path.Clean(dir) != dir:
		why = "is not an absolute path in its shortest form"
	case !isPlain:
		why = `has a ":", a ",", a "$", a trailing space or a character that does not print`
	case subpath.Overlap(dir, truststore.OwnDir):
		why = "is at, above or inside " + truststore.OwnDir
	default:
		return nil
	}
	return hint.With(fmt.Errorf("%q %s", dir, why), "name the directory that holds a store, such as /opt/java/openjdk/lib/security")
}

// CheckPointable says why a variable cannot be pointed at a file of ours, if it cannot.
func CheckPointable(name string) error {
	if !IsVariableName(name) {
		return hint.With(fmt.Errorf("%q is not the name of a variable", name), "give the name alone; its value is the bundle's path")
	}
	if slices.Contains(JavaVariables(), name) {
		return hint.With(fmt.Errorf("%s holds Java's options, and names no bundle", name), "leave it out, since each JDK's own keystore gains the CAs")
	}
	return nil
}

// IsVariableName reports whether a container can have a variable of this name, and a
// directory a file.
func IsVariableName(name string) bool {
	const digits = "0123456789"
	const allowed = "-._abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ" + digits
	return strings.Trim(name, ".") != "" && strings.Trim(name, allowed) == "" && !strings.Contains(digits, name[:1])
}
