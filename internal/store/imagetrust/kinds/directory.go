package kinds

// This file has what the stores that are directories of files share.

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
)

var errNotOnlyCertificates = errors.New("holds more than certificates, and cannot be edited")

// filesToChange returns the files of a directory that lose all their certificates, and the
// files that lose only some.
func (e *Edit) filesToChange() (loseAll, loseSome []string) {
	loses, keeps := map[string]bool{}, map[string]bool{}
	for _, entry := range e.Has {
		if e.Unwanted[entry.Copy] {
			loses[entry.File] = true
		} else {
			keeps[entry.File] = true
		}
	}
	for _, file := range slices.Sorted(maps.Keys(loses)) {
		if keeps[file] {
			loseSome = append(loseSome, file)
		} else {
			loseAll = append(loseAll, file)
		}
	}
	return loseAll, loseSome
}

// holdsOnlyCertificates reports whether nothing else is lost with a file, such as a private key.
func holdsOnlyCertificates(files Files, file string) bool {
	data, err := files.Read(file)
	if err != nil {
		return true // It has gone since, or is a link to a file that has.
	}
	if inDER := certificatesInBinary(data); len(inDER) > 0 {
		return len(inDER) == 1 && len(inDER[0].DER) == len(data)
	}
	certificates, _ := CertificatesInText(data, "")
	return bytes.Count(data, []byte(beginLine)) == len(certificates) && !HasPrivateKey(data)
}

// editInPlace returns the write that takes the unwanted certificates out of what a file leads to.
func (e *Edit) editInPlace(files Files, file string) ([]Write, error) {
	target, err := files.Resolve(file)
	if err != nil {
		return nil, err
	}
	text, err := files.Read(target)
	if err != nil {
		return nil, err
	}
	if !IsText(text) {
		return nil, fmt.Errorf("%s %w", path.Base(file), errNotOnlyCertificates)
	}
	edited := WithoutCertificates(text, target, func(c Certificate) bool {
		c.File = file
		return e.Unwanted[c.Copy]
	})
	if len(edited) == len(text) {
		return nil, nil
	}
	return []Write{putFile(target, edited)}, nil
}

// editEachInPlace is editInPlace for several files.
func (e *Edit) editEachInPlace(files Files, names []string) (writes []Write, err error) {
	isEdited := map[string]bool{}
	for _, file := range names {
		target, _ := files.Resolve(file) // Editing the file reports what is wrong.
		if isEdited[target] {
			continue
		}
		isEdited[target] = true
		more, err := e.editInPlace(files, file)
		if err != nil {
			return writes, err
		}
		writes = append(writes, more...)
	}
	return writes, nil
}

// splitBy returns the items for which a condition holds, and the others.
func splitBy(items []string, holds func(string) bool) (matching, others []string) {
	for _, item := range items {
		if holds(item) {
			matching = append(matching, item)
		} else {
			others = append(others, item)
		}
	}
	return matching, others
}
