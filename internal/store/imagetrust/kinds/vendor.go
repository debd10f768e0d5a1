package kinds

// A distribution's own roots come back each time that its tool runs. The stores in this
// file say which of those roots the tool takes, so a distrusted one is struck there.

import (
	"bytes"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/trustbundle/installer/internal/store/distro"
)

// A DebianSelection lists a file on each line. A "!" before one leaves it out.
type DebianSelection struct{}

func (DebianSelection) certificatesOf(files Files, line []byte) []Certificate {
	name := strings.TrimSpace(string(line))
	if name == "" || name[0] == '#' || name[0] == '!' {
		return nil
	}
	text, _ := files.Read(path.Join(distro.DebianRoots, name)) // The tool passes over a missing file too.
	certificates, _ := CertificatesInText(text, "")
	return certificates
}

// Read implements [Format].
func (s DebianSelection) Read(files Files, store string) (content Content, err error) {
	text, err := files.Read(store)
	for line := range bytes.Lines(text) {
		content.Certificates = append(content.Certificates, s.certificatesOf(files, line)...)
		if len(content.Certificates) > maxCertificates {
			return Content{}, errTooMany
		}
	}
	return content, err
}

// Edit implements [Format].
func (s DebianSelection) Edit(files Files, store string, edit Edit) ([]Write, error) {
	if edit.IsEmpty() {
		return nil, nil
	}
	text, err := files.Read(store)
	if err != nil {
		return nil, err
	}
	var edited []byte
	for line := range bytes.Lines(text) {
		if listed := s.certificatesOf(files, line); len(listed) == 1 && edit.IsDistrusted[listed[0].Sum] {
			edited = append(edited, '!')
		}
		edited = append(edited, line...)
	}
	return []Write{putFile(store, edited)}, nil
}

// A Blocklist is a directory of the certificates that p11-kit must not take from its sources.
// What it trusts is what those sources have and it lacks.
type Blocklist struct{ Sources []string }

func certificatesInDirs(files Files, dirs ...string) (certificates []Certificate, err error) {
	for _, dir := range dirs {
		names, _ := files.List(dir) // A directory that the image lacks has none.
		for _, name := range names {
			text, _ := files.Read(path.Join(dir, name))
			found, err := CertificatesInText(text, "")
			if certificates = append(certificates, found...); err != nil || len(certificates) > maxCertificates {
				return nil, errTooMany
			}
		}
	}
	return certificates, nil
}

// Read implements [Format].
func (b Blocklist) Read(files Files, store string) (Content, error) {
	blocked, err := certificatesInDirs(files, store)
	if err != nil {
		return Content{}, err
	}
	isBlocked := map[Sum]bool{}
	for _, c := range blocked {
		isBlocked[c.Sum] = true
	}
	offered, err := certificatesInDirs(files, b.Sources...)
	return Content{Certificates: slices.DeleteFunc(offered, func(c Certificate) bool { return isBlocked[c.Sum] })}, err
}

// Edit implements [Format].
func (b Blocklist) Edit(files Files, store string, edit Edit) (writes []Write, err error) {
	content, err := b.Read(files, store)
	for _, c := range content.Certificates {
		if edit.IsDistrusted[c.Sum] {
			name := fmt.Sprintf("distrusted-%x.crt", c.Sum[:8])
			writes = append(writes, putFile(path.Join(store, name), PEMOf([][]byte{c.DER})))
		}
	}
	return writes, err
}
