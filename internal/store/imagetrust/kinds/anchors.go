package kinds

import (
	"errors"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/trustbundle/installer/internal/files/atomicfs"
)

// noteHad follows the mark in an anchor, with the path of a store. It is stored in users'
// images, so it never changes.
const noteHad = "# The image had it already in "

// An AnchorsDirectory is what a distribution's tool makes its other stores from.
// p11-kit drops our marks as it does so. An anchor of ours therefore lists the stores that
// had the CA before we came, for an image whose ledger is lost.
type AnchorsDirectory struct {
	// Suffix ends the name of each file that the tool reads, and Descends is whether the tool
	// reads subdirectories.
	Suffix   string
	Descends bool
}

// Read implements [Format]. It takes only the files that the tool reads.
func (a AnchorsDirectory) Read(files Files, store string) (Content, error) {
	r := anchorsReader{AnchorsDirectory: a, files: files, isListed: map[string]bool{}}
	names, err := files.List(store)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return Content{}, err
	}
	if err := r.readDir(store, names, 0); err != nil {
		return Content{}, err
	}
	return Content{Certificates: r.certificates}, nil
}

type anchorsReader struct {
	AnchorsDirectory
	files Files
	// isListed has each resolved directory that was read, since links may lead in circles.
	isListed     map[string]bool
	certificates []Certificate
}

func (r *anchorsReader) readDir(dir string, names []string, depth int) error {
	const deepest = 4
	r.isListed[dir] = true
	for _, name := range names {
		file := path.Join(dir, name)
		target, err := r.files.Resolve(file)
		if err != nil || r.isListed[target] || name == atomicfs.StageName {
			continue
		}
		if strings.HasSuffix(name, r.Suffix) {
			err = r.readFile(file, target)
		}
		if err == nil && r.Descends && depth < deepest {
			if inner, _ := r.files.List(target); len(inner) > 0 { // Most names are no directories.
				err = r.readDir(target, inner, depth+1)
			}
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (r *anchorsReader) readFile(file, target string) error {
	data, _ := r.files.Read(target) // The tool cannot read it either.
	found, err := CertificatesInText(data, target)
	if takesDER := r.Suffix == ""; takesDER && len(found) == 0 {
		found = certificatesInBinary(data)
	}
	r.certificates = append(r.certificates, inFile(found, file, bySomeoneElse)...)
	if len(r.certificates) > maxCertificates {
		return errTooMany
	}
	return err
}

// Edit implements [Format].
func (AnchorsDirectory) Edit(files Files, store string, edit Edit) (writes []Write, err error) {
	for _, ca := range edit.Gains() {
		var notes strings.Builder
		for _, other := range edit.HadIn[ca.Sum] {
			notes.WriteString(noteHad + strings.ReplaceAll(other, "\n", " ") + "\n")
		}
		anchor := path.Join(store, ca.name()+".crt")
		writes = append(writes, putFile(anchor, ca.appendPEM(nil, notes.String())))
	}
	loseAll, loseSome := edit.filesToChange()
	toGo, holdMore := splitBy(loseAll, func(file string) bool { return holdsOnlyCertificates(files, file) })
	for _, file := range toGo {
		writes = append(writes, remove(file))
	}
	edits, err := edit.editEachInPlace(files, slices.Concat(holdMore, loseSome))
	return append(writes, edits...), err
}

// StoresListedIn returns the stores that an anchor of ours lists.
func StoresListedIn(anchor []byte) (stores []string) {
	for line := range strings.Lines(string(anchor)) {
		if store, isNote := strings.CutPrefix(line, noteHad); isNote {
			stores = append(stores, strings.TrimSpace(store))
		}
	}
	return stores
}
