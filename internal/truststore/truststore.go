// Package truststore lays out certificates as a directory that can stand in
// for /etc/ssl/certs. The same certificates give the same bytes.
package truststore

import (
	"crypto/sha1"
	"encoding/binary"
	"fmt"
	"io"
	"iter"
	"slices"
	"strings"

	"github.com/trustbundle/installer/internal/atomicfs"
	"github.com/trustbundle/installer/internal/certfields"
	"github.com/trustbundle/installer/internal/certfile"
	"github.com/trustbundle/installer/internal/clientenv"
)

// Content is what a store holds.
type Content struct {
	ID string // must change when the certificates do
	// All yields DER in a fixed order, and Private a part of the same.
	All, Private      iter.Seq[[]byte]
	DistributionPaths bool
}

// Layout returns the files of a store.
func Layout(c Content) (atomicfs.Tree, error) {
	files := []atomicfs.File{
		{Name: clientenv.Bundle, Content: func(w io.Writer) error { return certfile.WritePEM(w, c.All) }},
		{Name: clientenv.TrustBundle, Content: func(w io.Writer) error { return certfile.WritePEM(w, c.Private) }},
		{Name: clientenv.JavaStore, Content: func(w io.Writer) error { return writeJKS(w, c.All) }},
		{Name: clientenv.RHELAlias, Link: clientenv.Bundle},
		{Name: clientenv.AdoptiumAlias, Link: "../" + clientenv.JavaStore},
	}
	var hashDirectories []string
	if c.DistributionPaths {
		hashDirectories = clientenv.HashDirectories()
		for _, link := range clientenv.DistributionLinks() {
			files = append(files, atomicfs.File{Name: link.Name, Link: link.Target})
		}
	}
	// OpenSSL tries HASH.0, HASH.1 and so on, and stops at the first gap.
	taken := map[uint32]int{}
	var buf []byte
	for der := range c.All {
		fields, err := certfields.Parse(der)
		if err != nil {
			return atomicfs.Tree{}, fmt.Errorf("hash a certificate's subject: %w", err)
		}
		hash := subjectHash(fields.Subject)
		name := fmt.Sprintf("%08x.%d", hash, taken[hash])
		for _, dir := range hashDirectories {
			files = append(files, atomicfs.File{Name: dir + "/" + name, Link: "../" + name})
		}
		files = append(files, atomicfs.File{Name: name, Content: func(w io.Writer) error {
			buf = certfile.AppendPEM(buf[:0], der)
			_, err := w.Write(buf)
			return err
		}})
		taken[hash]++
	}
	return atomicfs.Tree{ID: c.ID, Files: files, Adopt: clientenv.Bundle, Owns: owns}, nil
}

// subjectHash is OpenSSL's X509_NAME_hash. SHA-1 only picks a file name here.
func subjectHash(subject certfields.Name) uint32 {
	sum := sha1.Sum(subject.Canonical())
	return binary.LittleEndian.Uint32(sum[:])
}

func owns(name string) bool {
	if slices.Contains(clientenv.StoreFiles(), name) ||
		slices.ContainsFunc(clientenv.DistributionLinks(), func(link clientenv.Link) bool { return link.Name == name }) {
		return true
	}
	if dir, base, _ := strings.Cut(name, "/"); slices.Contains(clientenv.HashDirectories(), dir) {
		name = base
	}
	hash, serial, _ := strings.Cut(name, ".")
	return len(hash) == 8 && strings.Trim(hash, "0123456789abcdef") == "" && serial != "" && strings.Trim(serial, "0123456789") == ""
}
