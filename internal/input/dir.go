package input

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// Extensions lists the endings of the files that are read from a directory.
const Extensions = ".pem .crt .cer .der .p7b .p7c"

// An Entry is a name in a directory.
type Entry struct {
	Name string // the path to show
	Path string // the path to open
	Skip string // why it is not read, or ""
}

// List returns the entries of dir in a fixed order, leaving out only the kubelet's own.
func List(dir string) ([]Entry, error) {
	entries, err := listVolume(dir)
	if err != nil {
		return nil, readError(dir, err)
	}
	for i, e := range entries {
		if entries[i].Skip = skipByName(filepath.Base(e.Name)); entries[i].Skip != "" {
			continue
		}
		switch info, err := os.Stat(e.Path); {
		case err != nil:
			return nil, readError(e.Name, err)
		case info.IsDir():
			entries[i].Skip = "it is a directory"
		case !info.Mode().IsRegular():
			return nil, readError(e.Name, errors.New("not a regular file"))
		}
	}
	return entries, nil
}

// listVolume takes a volume's keys from behind ..data, because the kubelet adds
// and removes their links only after it has swapped that.
func listVolume(dir string) ([]Entry, error) {
	names, err := os.ReadDir(dir)
	if err != nil {
		return nil, err
	}
	_, err = os.Readlink(filepath.Join(dir, dataLink))
	isVolume := err == nil
	var entries []Entry
	for _, d := range names {
		path := filepath.Join(dir, d.Name())
		if isVolume {
			if target, _ := os.Readlink(path); strings.HasPrefix(d.Name(), "..") || target == filepath.Join(dataLink, d.Name()) {
				continue
			}
		}
		entries = append(entries, Entry{Name: path, Path: path})
	}
	if !isVolume {
		return entries, nil
	}
	keys, err := os.ReadDir(filepath.Join(dir, dataLink))
	for _, d := range keys {
		entries = append(entries, Entry{Name: filepath.Join(dir, d.Name()), Path: filepath.Join(dir, dataLink, d.Name())})
	}
	return entries, err
}

func skipByName(name string) string {
	switch {
	case strings.HasPrefix(name, "."):
		return "its name starts with a dot"
	case !slices.Contains(strings.Fields(Extensions), strings.ToLower(filepath.Ext(name))):
		return "its name ends in none of " + Extensions
	}
	return ""
}
