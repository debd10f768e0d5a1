package finder

// This file reads the CAs that a container keeps outside its stores, where no edit reaches them.

import (
	"errors"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/trustbundle/installer/internal/store/clientconfig"
	"github.com/trustbundle/installer/internal/store/clientenv"
	"github.com/trustbundle/installer/internal/store/imagetrust/kinds"
	"github.com/trustbundle/installer/internal/store/imagetrust/rootfs"
)

// An OwnFile is a file of certificates that is the container's own.
type OwnFile struct {
	Name string
	// NamedBy is as [Choice.Source], or "a mount". It is "" for a file that nothing names.
	NamedBy string
	// Client is set for a client's choice.
	Client       clientconfig.Client
	Certificates []kinds.Certificate
	// IsUnseen is set if the container can read the file, and we cannot.
	IsUnseen bool

	password string
}

const aMount = "a mount"

// Chosen returns what a client reads that has made a choice. A directory is one file, with all its certificates.
func (f *Finder) Chosen(choice Choice) OwnFile {
	return f.ownFileOrDir(OwnFile{Name: choice.Name, NamedBy: choice.Source, Client: choice.Client, password: choice.Password})
}

// NamedBy returns what one of a variable's places holds, as [Finder.Chosen] does.
func (f *Finder) NamedBy(v clientenv.Definition, place string) OwnFile {
	return f.ownFileOrDir(OwnFile{Name: f.container.Absolute(place), NamedBy: "$" + v.Name})
}

// Unnamed returns a file that the walk has found.
func (f *Finder) Unnamed(name string) OwnFile { return f.ownFileOrDir(OwnFile{Name: name}) }

func (f *Finder) ownFileOrDir(file OwnFile) OwnFile {
	for _, part := range f.ownFilesAt(file, 1) {
		file.Certificates, file.IsUnseen = append(file.Certificates, part.Certificates...), file.IsUnseen || part.IsUnseen
	}
	return file
}

// ownFilesAt reads a file, or those down to some depth in a directory.
func (f *Finder) ownFilesAt(file OwnFile, depth int) (files []OwnFile) {
	where, err := f.whereToRead(file.Name)
	var data []byte
	if err == nil {
		data, err = f.files.Read(where)
	}
	switch {
	case err == nil && kinds.IsText(data):
		file.Certificates, _ = kinds.CertificatesInText(data, "") // A client takes those that it can.
	case err == nil:
		file.Certificates, err = kinds.Keystore{Password: file.password}.CertificatesIn(data, f.files.KeyRounds())
		if err != nil {
			file.Certificates = kinds.CertificatesInAnyFormat(data)
			file.IsUnseen = len(file.Certificates) == 0 && file.Client == clientconfig.Java
		}
	case errors.Is(err, rootfs.ErrNotRegular) && depth > 0:
		names, _ := f.files.List(where) // What is no directory has no certificates.
		isKubelets := func(name string) bool { return strings.HasPrefix(name, "..") }
		for _, name := range slices.DeleteFunc(names, isKubelets) {
			inner := file
			inner.Name = path.Join(file.Name, name)
			files = append(files, f.ownFilesAt(inner, depth-1)...)
		}
		return files
	default:
		file.IsUnseen = !rootfs.IsMissing(err) && !errors.Is(err, fs.ErrPermission) && !errors.Is(err, rootfs.ErrNotRegular)
	}
	if f.files.SpendCertificates(len(file.Certificates)) != nil {
		file.Certificates, file.IsUnseen = nil, true
	}
	return []OwnFile{file}
}

// IsLeftOut reports whether a path is in a place to leave alone.
func (f *Finder) IsLeftOut(name string) bool {
	return f.isLeftOut(name) || f.isLeftOut(f.resolved(name))
}
