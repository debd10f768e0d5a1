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

// Layout returns the store for all certificates, of which routers are a part.
// Both yield DER in a fixed order. The id must change when either does.
func Layout(id string, all, routers iter.Seq[[]byte]) (atomicfs.Tree, error) {
	files := []atomicfs.File{
		{Name: clientenv.Bundle, Content: func(w io.Writer) error { return certfile.WritePEM(w, all) }},
		{Name: clientenv.TrustBundle, Content: func(w io.Writer) error { return certfile.WritePEM(w, routers) }},
		{Name: clientenv.JavaStore, Content: func(w io.Writer) error { return writeJKS(w, all) }},
		{Name: clientenv.RHELAlias, Link: clientenv.Bundle},
		{Name: clientenv.AdoptiumAlias, Link: "../" + clientenv.JavaStore},
	}
	// OpenSSL tries HASH.0, HASH.1 and so on, and stops at the first gap.
	taken := map[uint32]int{}
	var buf []byte
	for der := range all {
		fields, err := certfields.Parse(der)
		if err != nil {
			return atomicfs.Tree{}, fmt.Errorf("hash a certificate's subject: %w", err)
		}
		hash := subjectHash(fields.Subject)
		files = append(files, atomicfs.File{Name: fmt.Sprintf("%08x.%d", hash, taken[hash]), Content: func(w io.Writer) error {
			buf = certfile.AppendPEM(buf[:0], der)
			_, err := w.Write(buf)
			return err
		}})
		taken[hash]++
	}
	return atomicfs.Tree{ID: id, Files: files, Adopt: clientenv.Bundle, Owns: owns}, nil
}

// subjectHash is OpenSSL's X509_NAME_hash. SHA-1 only picks a file name here.
func subjectHash(subject certfields.Name) uint32 {
	sum := sha1.Sum(subject.Canonical())
	return binary.LittleEndian.Uint32(sum[:])
}

func owns(name string) bool {
	hash, serial, _ := strings.Cut(name, ".")
	return slices.Contains(clientenv.StoreFiles(), name) ||
		len(hash) == 8 && strings.Trim(hash, "0123456789abcdef") == "" && serial != "" && strings.Trim(serial, "0123456789") == ""
}
