package input

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// Extensions lists the endings of the files that are read from a directory.
const Extensions = ".pem .crt .cer .der .p7b .p7c"

// Keystores are read only where there is nothing else. Beside PEM they are the
// same CAs again, or hold the server's key.
const (
	keystoreExtensions = ".jks .p12 .pfx"
	anyExtension       = Extensions + " " + keystoreExtensions
)

// An entry is a name in a directory.
type entry struct {
	name string // the path to show
	path string // the path to open
	skip string // why it is not read, or ""
}

// list returns the entries of dir in a fixed order, leaving out only the kubelet's own.
func list(dir string) ([]entry, error) {
	entries, err := listVolume(Clean(dir))
	if err != nil {
		return nil, readError(dir, err)
	}
	has := func(extensions string) bool {
		return slices.ContainsFunc(entries, func(e entry) bool { return skipByName(filepath.Base(e.name), extensions) == "" })
	}
	extensions := Extensions
	if !has(Extensions) && has(keystoreExtensions) {
		extensions = anyExtension
	}
	for i, e := range entries {
		entries[i].skip = skipByName(filepath.Base(e.name), extensions)
		if entries[i].skip != "" {
			continue
		}
		switch info, err := os.Stat(e.path); {
		case err != nil:
			return nil, readError(e.name, err)
		case info.IsDir():
			entries[i].skip = "it is a directory"
		}
	}
	if !slices.ContainsFunc(entries, func(e entry) bool { return e.skip == "" }) {
		markInnerCAs(entries)
	}
	return entries, nil
}

// SkipInnerCAs is why a subdirectory is not read, in a directory that has nothing else.
const SkipInnerCAs = "it is a directory with certificate files of its own"

func markInnerCAs(entries []entry) {
	isCAFile := func(d os.DirEntry) bool { return skipByName(d.Name(), anyExtension) == "" }
	for i, e := range entries {
		if info, err := os.Stat(e.path); err != nil || !info.IsDir() {
			continue
		}
		inner, _ := os.ReadDir(e.path) // One that cannot be listed keeps its reason.
		if slices.ContainsFunc(inner, isCAFile) {
			entries[i].skip = SkipInnerCAs
		}
	}
}

// listVolume takes a volume's keys from behind ..data, because the kubelet adds
// and removes their links only after it has swapped that.
func listVolume(dir string) ([]entry, error) {
	names, err := os.ReadDir(dir)
	if err != nil {
		return nil, err
	}
	_, err = os.Readlink(filepath.Join(dir, dataLink))
	isVolume := err == nil
	var entries []entry
	for _, d := range names {
		path := filepath.Join(dir, d.Name())
		if isVolume {
			if target, _ := os.Readlink(path); strings.HasPrefix(d.Name(), "..") || target == filepath.Join(dataLink, d.Name()) {
				continue
			}
		}
		entries = append(entries, entry{name: path, path: path})
	}
	if !isVolume {
		return entries, nil
	}
	keys, err := os.ReadDir(filepath.Join(dir, dataLink))
	for _, d := range keys {
		entries = append(entries, entry{name: filepath.Join(dir, d.Name()), path: filepath.Join(dir, dataLink, d.Name())})
	}
	return entries, err
}

func skipByName(name, extensions string) string {
	switch {
	case strings.HasPrefix(name, "."):
		return "its name starts with a dot"
	case !slices.Contains(strings.Fields(extensions), strings.ToLower(filepath.Ext(name))):
		return "its name ends in none of " + extensions
	}
	return ""
}
