// Package truststore lays out certificates as a directory that can stand in
// for /etc/ssl/certs. The same certificates give the same bytes.
package truststore

import (
	"encoding/binary"
	"fmt"
	"io"
	"iter"
	"slices"
	"strings"

	"github.com/trustbundle/installer/internal/cert/certfields"
	"github.com/trustbundle/installer/internal/cert/fips"
	"github.com/trustbundle/installer/internal/files/atomicfs"
)

// Content is what a store holds.
type Content struct {
	ID string // must change when the certificates do
	// All yields DER in a fixed order, and Private a part of the same.
	All, Private      iter.Seq[[]byte]
	DistributionPaths bool
	// MarksPrivate gives each copy of a private CA the mark by which an undo knows it.
	MarksPrivate bool
}

// Layout returns the files of a store.
func Layout(c Content) (atomicfs.Tree, error) {
	marked := markedSet{}
	if c.MarksPrivate {
		for der := range c.Private {
			marked[string(der)] = true
		}
	}
	files := []atomicfs.File{
		{Name: Bundle, Content: func(w io.Writer) error { return marked.writePEM(w, c.All) }},
		{Name: TrustBundle, Content: func(w io.Writer) error { return marked.writePEM(w, c.Private) }},
		{Name: JavaStore, Content: func(w io.Writer) error { return writeJKS(w, c.All, marked) }},
		{Name: rhelAlias, Link: Bundle},
		{Name: adoptiumAlias, Link: "../" + JavaStore},
	}
	var hashDirectories []string
	if c.DistributionPaths {
		hashDirectories = HashSubdirectories()
		for _, link := range DistributionLinks() {
			files = append(files, atomicfs.File{Name: link.Name, Link: link.Target})
		}
	}
	// OpenSSL tries HASH.0, HASH.1 and so on, and stops at the first gap.
	taken := map[string]int{}
	var buf []byte
	for der := range c.All {
		hash, err := SubjectHash(der)
		if err != nil {
			return atomicfs.Tree{}, err
		}
		name := fmt.Sprintf("%s.%d", hash, taken[hash])
		for _, dir := range hashDirectories {
			files = append(files, atomicfs.File{Name: dir + "/" + name, Link: "../" + name})
		}
		files = append(files, atomicfs.File{Name: name, Content: func(w io.Writer) error {
			buf = marked.appendPEM(buf[:0], der)
			_, err := w.Write(buf)
			return err
		}})
		taken[hash]++
	}
	return atomicfs.Tree{ID: c.ID, Files: files, Adopt: Bundle, Beside: ShellFilesDir, Owns: Owns}, nil
}

// SubjectHash is OpenSSL's X509_NAME_hash, as it stands in a file's name.
func SubjectHash(der []byte) (string, error) {
	fields, err := certfields.Parse(der)
	if err != nil {
		return "", fmt.Errorf("hash a certificate's subject: %w", err)
	}
	sum, err := fips.SHA1(fields.Subject.Canonical())
	if err != nil {
		return "", fmt.Errorf("cannot make OpenSSL's hash names: %w", err)
	}
	return fmt.Sprintf("%08x", binary.LittleEndian.Uint32(sum[:])), nil
}

// Owns reports whether a store can have a file of this name.
func Owns(name string) bool {
	if slices.Contains(Files(), name) ||
		slices.ContainsFunc(DistributionLinks(), func(link Link) bool { return link.Name == name }) {
		return true
	}
	if dir, base, _ := strings.Cut(name, "/"); slices.Contains(HashSubdirectories(), dir) {
		name = base
	}
	return IsHashName(name)
}

// IsHashName reports whether a file's name is a [SubjectHash], a dot and a number.
func IsHashName(name string) bool {
	hash, serial, _ := strings.Cut(name, ".")
	isHash := len(hash) == 8 && strings.Trim(hash, "0123456789abcdef") == ""
	isNumber := serial != "" && strings.Trim(serial, "0123456789") == ""
	return isHash && isNumber
}
