package finder

// This file finds copies of certificates in files of any name. It reads every file, so only an
// undo asks for it.

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"
	"sync"

	"github.com/trustbundle/installer/internal/cert/keystore"
	"github.com/trustbundle/installer/internal/files/access"
	"github.com/trustbundle/installer/internal/files/atomicfs"
	"github.com/trustbundle/installer/internal/store/imagetrust/kinds"
	"github.com/trustbundle/installer/internal/store/imagetrust/rootfs"
	"github.com/trustbundle/installer/internal/store/truststore"
)

// Copies says which files of an image show certificates.
type Copies struct {
	// Files is by resolved path.
	Files map[string]FileWithCertificates
	// Dirs are the directories with a name of ours in them, or with a whole store.
	Dirs   []string
	Unseen rootfs.Unseen
}

// A FileWithCertificates is a regular file in which some show.
type FileWithCertificates struct {
	Sums []kinds.Sum
	// MayHaveMarks is also set for a PKCS#12 archive, which shows nothing until it is opened.
	MayHaveMarks bool
}

// FindCopies reads every regular file of up to 16 MiB, but for those in the places to leave alone.
func (f *Finder) FindCopies(ctx context.Context) Copies {
	leftOut := slices.Concat(f.leftOut, f.files.Mounts(), []string{truststore.EngineDir})
	w := &copyWalk{leftOut: leftOut, byIdentity: map[access.Identity]FileWithCertificates{}}
	w.copies.Files = map[string]FileWithCertificates{}
	w.buffers.New = func() any { return new([chunkSize]byte) }
	w.copies.Unseen = f.files.Walk(ctx, "/", w.visit)
	slices.Sort(w.copies.Dirs)
	return w.copies
}

// chunkSize is small enough for a processor's cache, which makes the searches cheap beside the read.
const chunkSize = 128 << 10

type copyWalk struct {
	leftOut []string
	buffers sync.Pool
	// wholeFile lets one goroutine at a time hold a whole file in memory.
	wholeFile sync.Mutex

	mu     sync.Mutex
	copies Copies
	// byIdentity has each file with several names that was read.
	byIdentity map[access.Identity]FileWithCertificates
}

func (w *copyWalk) visit(dir *rootfs.Directory) (subdirectories []string) {
	hasOurName := false
	for entry := range dir.Entries() {
		name := entry.Name()
		full := path.Join(dir.Path, name)
		hasOurName = hasOurName || name == atomicfs.DataLink || strings.HasPrefix(name, truststore.MarkPrefix) && !entry.IsDir()
		switch {
		case slices.Contains(w.leftOut, full):
		case entry.IsDir() && !isEnginesStorage(full):
			subdirectories = append(subdirectories, name)
		case entry.Type().IsRegular():
			dir.ReadFile(name, func(file io.ReaderAt, info fs.FileInfo) error { return w.examine(full, file, info) })
		}
	}
	if hasOurName {
		w.mu.Lock()
		defer w.mu.Unlock()
		w.copies.Dirs = append(w.copies.Dirs, dir.Path)
	}
	return subdirectories
}

func (w *copyWalk) examine(name string, file io.ReaderAt, info fs.FileInfo) (err error) {
	identity := access.IdentityOf(info)
	w.mu.Lock()
	found, isKnown := w.byIdentity[identity]
	w.mu.Unlock()
	if !isKnown {
		if found, err = w.search(file, info.Size()); err != nil {
			return err
		}
	}

	w.mu.Lock()
	defer w.mu.Unlock()
	if identity.HasOtherNames {
		w.byIdentity[identity] = found
	}
	found.MayHaveMarks = found.MayHaveMarks || len(found.Sums) > 0 && strings.HasPrefix(path.Base(name), truststore.MarkPrefix)
	if len(found.Sums) > 0 || found.MayHaveMarks {
		w.copies.Files[name] = found
	}
	return nil
}

// search goes through a file in chunks, and reads it whole only if a certificate seems to start there.
func (w *copyWalk) search(file io.ReaderAt, size int64) (found FileWithCertificates, err error) {
	buffer := w.buffers.Get().(*[chunkSize]byte)
	defer w.buffers.Put(buffer)
	for offset := int64(0); offset < size; offset += chunkSize - kinds.StartSize {
		n, err := file.ReadAt(buffer[:min(chunkSize, size-offset)], offset)
		if err != nil && !errors.Is(err, io.EOF) {
			return found, err
		}
		if offset == 0 && keystore.StartsAsPKCS12(buffer[:n]) || kinds.MayHoldCertificate(buffer[:n]) {
			return w.searchWhole(file, size)
		}
		if offset+int64(n) >= size {
			break
		}
	}
	return found, nil
}

func (w *copyWalk) searchWhole(file io.ReaderAt, size int64) (found FileWithCertificates, err error) {
	w.wholeFile.Lock()
	defer w.wholeFile.Unlock()
	data := make([]byte, size)
	if _, err := file.ReadAt(data, 0); err != nil && !errors.Is(err, io.EOF) {
		return found, err
	}
	found.Sums = sumsOf(kinds.CertificatesInAnyFormat(data))
	hasMark := bytes.Contains(data, []byte(truststore.MarkCommentPrefix)) || keystore.IsJKS(data) && bytes.Contains(data, []byte(truststore.MarkPrefix))
	found.MayHaveMarks = len(found.Sums) > 0 && hasMark || keystore.StartsAsPKCS12(data)
	return found, nil
}

// WithCopies adds each file that may have a mark or has one of some certificates, as a store that
// only loses. A directory of hash names with a file of ours in it is added as one store.
func (f *Finder) WithCopies(found Findings, copies Copies, isSought func(kinds.Sum) bool) Findings {
	s := f.newSearch(found)
	for _, dir := range copies.Dirs {
		if s.byPath[dir] == nil && !s.isOurs(dir) && s.hasHashNames(dir) {
			s.add(&Store{Kind: kinds.HashDirectory, Format: kinds.HashNames{}, Name: dir, IsDir: true, OnlyLoses: true})
		}
	}
	inDirectories := map[string]bool{}
	for _, store := range s.stores {
		for _, entry := range store.Entries {
			inDirectories[entry.File] = inDirectories[entry.File] || store.Kind != kinds.Firefox || entry.Mark != truststore.Unmarked
		}
	}
	for _, name := range slices.Sorted(maps.Keys(copies.Files)) {
		file := copies.Files[name]
		isKnown := s.byPath[name] != nil || inDirectories[name] || s.isOurs(name)
		if !isKnown && (file.MayHaveMarks || slices.ContainsFunc(file.Sums, isSought)) {
			s.addCopy(name, slices.ContainsFunc(file.Sums, isSought))
		}
	}
	s.found.Unseen = rootfs.Unseen{
		Closed: distinct(slices.Concat(found.Unseen.Closed, copies.Unseen.Closed)),
		CutOff: cmp.Or(found.Unseen.CutOff, copies.Unseen.CutOff),
	}
	return s.result()
}

func (f *Finder) hasHashNames(dir string) bool {
	names, _ := f.files.List(dir) // What cannot be listed has none.
	return slices.ContainsFunc(names, truststore.IsHashName)
}

// isOurs reports whether a resolved path goes when an undo removes our own stores.
func (s *search) isOurs(resolved string) bool {
	for _, dir := range append(slices.Clone(s.found.FallbackDirs), s.resolved(truststore.OwnDir)) {
		if rest, isInside := strings.CutPrefix(resolved, dir); isInside && (rest == "" || atomicfs.IsInGeneration(rest) && rest[0] == '/') {
			return true
		}
	}
	return false
}

// addCopy takes a file in the format that can be edited if the file has our marks, and else as one
// that only shows its certificates.
func (s *search) addCopy(resolved string, showsSought bool) {
	store := s.fileAt(resolved)
	if store.Kind != kinds.Java {
		store.Format = kinds.ProgramFile{}
	}
	store.OnlyLoses, store.Age = true, s.ageOf(resolved)
	hasMarks := slices.ContainsFunc(s.load(store).Certificates, func(c kinds.Certificate) bool { return c.IsMarked() || c.IsTemporary() })
	isOpenKeystore := store.Kind == kinds.Java && store.Err == nil && !showsSought
	if !hasMarks && !isOpenKeystore && !errors.Is(store.Err, rootfs.ErrOverBudget) {
		if errors.Is(store.Err, keystore.ErrFormat) {
			store.Kind = kinds.Bundle // It only starts as a keystore does.
		}
		store.Format = kinds.UnknownFile{}
		s.load(store)
	}
	s.keep(store)
}
