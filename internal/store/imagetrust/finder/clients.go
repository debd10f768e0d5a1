package finder

import (
	"errors"
	"path"
	"slices"
	"strings"

	"github.com/trustbundle/installer/internal/files/access"
	"github.com/trustbundle/installer/internal/files/atomicfs"
	"github.com/trustbundle/installer/internal/store/clientconfig"
	"github.com/trustbundle/installer/internal/store/clientenv"
	"github.com/trustbundle/installer/internal/store/distro"
	"github.com/trustbundle/installer/internal/store/imagetrust/kinds"
	"github.com/trustbundle/installer/internal/store/imagetrust/rootfs"
	"github.com/trustbundle/installer/internal/store/truststore"
)

// Clients is what a container's clients read if no variable is changed.
type Clients struct {
	// Files has what each variable names, by the text of the value.
	Files map[string]File
	// Java is what the JVM's options say, and Keystore is the store that a JVM then reads: the one
	// that those options name, or else the JDK's own. Its Name is "" if there is neither.
	Java     JavaOptions
	Keystore File
	// PythonsBundles are what Python's clients read: the certifi in use, if that is not the
	// distribution's, and the system's bundle, if pip or conda has been told of that.
	PythonsBundles []File
	// GitSystemConfig is the real one, also where a variable names a file of ours.
	GitSystemConfig string
	// Mounted are the container's own mounts of trust, and DirsOfRoots are the resolved directories in
	// which rustls reads every file.
	Mounted     []OwnFile
	DirsOfRoots []string
}

// A File is a file or a directory that a client reads.
type File struct {
	// Name is absolute, and Path is resolved.
	Name, Path string
	// Data is nil for a store that has the CAs, and Rights are for a copy of Data.
	Data   []byte
	Rights access.Rights
	// Entries has, for a directory, each name in it and the absolute path that the name stands for.
	Entries []DirEntry
	// Sums has the certificates of a keystore, or of a directory.
	Sums []kinds.Sum
	Err  error
}

// A DirEntry is a file in a directory of roots.
type DirEntry struct {
	Name, Target string
	// Sums has the certificates in the file. Mark is that of the only one, if there is only one.
	Sums []kinds.Sum
	Mark truststore.Mark
	// IsDistrusted is whether any of those certificates is.
	IsDistrusted bool
}

// A clientsReader reads what clients read, up to a limit, since all of that is kept in memory.
type clientsReader struct {
	*Finder
	hasCAs    map[string]bool
	bytesLeft int64
}

// Clients reads what some variables name, and the files that clients read without one. It does
// not read the stores that have the CAs, which hasCAs holds by their resolved paths.
func (f *Finder) Clients(variables clientenv.Table, choices []Choice, hasCAs map[string]bool) Clients {
	r := &clientsReader{Finder: f, hasCAs: hasCAs, bytesLeft: 8 << 20}
	c := Clients{Files: map[string]File{}, Java: f.javaProperties(), GitSystemConfig: f.gitSystemConfig()}
	if f.container.MountsAt != "" {
		c.Mounted, c.DirsOfRoots = f.MountedTrust(), []string{f.resolved(distro.UsualDir), f.resolved(distro.DirOfRHEL)}
	}
	for _, v := range variables {
		preset, _ := v.Preset(f.container.Environ)
		switch v.Target {
		case clientenv.TheBundle:
			for _, value := range v.Places(preset) {
				c.Files[value] = r.file(value)
			}
		case clientenv.TheDirectory:
			c.Files[distro.UsualDir] = r.place(distro.UsualDir)
			for _, value := range v.Places(preset) {
				c.Files[value] = r.directory(value)
			}
		}
	}
	isOurMissingCopy := strings.HasSuffix(c.Java.Store, truststore.JDKCopy) && !f.mayExist(f.container.Absolute(c.Java.Store))
	if c.Java.Store != "" && !isOurMissingCopy {
		c.Keystore = r.keystore(c.Java.Store, c.Java.Password)
	} else if names := f.jdkKeystores(); len(names) > 0 {
		c.Keystore = r.keystore(names[0], c.Java.Password)
	}
	if name, ok := f.ownCertifi(); ok {
		c.PythonsBundles = append(c.PythonsBundles, r.content(r.place(name)))
	}
	isForPython := func(c Choice) bool {
		return c.IsSystemsBundle && (c.Client == clientconfig.Pip || c.Client == clientconfig.Conda)
	}
	if i := slices.IndexFunc(choices, isForPython); i >= 0 {
		c.PythonsBundles = append(c.PythonsBundles, r.content(r.place(choices[i].Name)))
	}
	return c
}

func (r *clientsReader) place(value string) File {
	file := File{Name: r.container.Absolute(value)}
	file.Path, _, file.Err = r.files.Stat(file.Name)
	return file
}

func (r *clientsReader) file(value string) File {
	file := r.place(value)
	if r.hasCAs[file.Path] {
		return file
	}
	return r.content(file)
}

func (r *clientsReader) content(file File) File {
	where, err := r.whereToRead(file.Name)
	if err != nil {
		file.Err = err
		return file
	}
	_, info, err := r.files.Stat(where)
	switch {
	case err != nil:
		file.Err = err
	case info.Size() > r.bytesLeft:
		file.Err = errTooLargeToCopy
	default:
		file.Data, file.Err = r.files.Read(where)
		file.Rights = r.files.RightsForCopy(where)
		r.bytesLeft -= int64(len(file.Data))
	}
	return file
}

var errTooLargeToCopy = errors.New("it is too large to copy")

func (r *clientsReader) keystore(value, password string) File {
	file := r.file(value)
	if file.Err != nil || r.hasCAs[file.Path] {
		return file
	}
	var certificates []kinds.Certificate
	certificates, file.Err = kinds.Keystore{Password: password}.CertificatesIn(file.Data, r.files.KeyRounds())
	file.Sums = sumsOf(certificates)
	return file
}

func sumsOf(certificates []kinds.Certificate) (sums []kinds.Sum) {
	for _, c := range certificates {
		sums = append(sums, c.Sum)
	}
	return sums
}

func (r *clientsReader) directory(value string) File {
	dir := r.place(value)
	if r.files.IsMounted(dir.Name) || r.files.IsMounted(dir.Path) {
		dir.Err = rootfs.ErrMounted
		return dir
	}
	names, _ := r.files.List(dir.Name) // Clients pass over a missing directory too.
	for _, name := range names {
		entry := DirEntry{Name: name, Target: path.Join(dir.Name, name)}
		if target, err := r.files.Readlink(path.Join(dir.Path, name)); err == nil && atomicfs.IsInGeneration(dir.Path) {
			entry.Target = target // The directory is ours, and is about to be replaced.
		}
		if !r.hasCAs[dir.Path] {
			entry = r.withCertificates(entry)
		}
		dir.Entries, dir.Sums = append(dir.Entries, entry), append(dir.Sums, entry.Sums...)
	}
	return dir
}

func (r *clientsReader) withCertificates(entry DirEntry) DirEntry {
	if r.files.SpendCertificates(0) != nil {
		return entry
	}
	text, _ := r.files.Read(entry.Target) // What cannot be read is not trusted either.
	certificates, _ := kinds.CertificatesInText(text, "")
	_ = r.files.SpendCertificates(len(certificates)) // The next entry is not read, but is still kept.
	entry.Sums = sumsOf(certificates)
	if len(certificates) == 1 {
		entry.Mark = certificates[0].Mark
	}
	entry.IsDistrusted = slices.ContainsFunc(certificates, func(c kinds.Certificate) bool { return r.opts.Distrust.Has(c.Sum, c.DER) })
	return entry
}

// ownCertifi returns the first certifi in use that is neither pip's copy nor the distribution's.
func (f *Finder) ownCertifi() (name string, ok bool) {
	for _, prefix := range f.pythonPrefixes() {
		for _, name := range f.inPackages(f.libsOf(prefix), certifiFile) {
			resolved := f.resolved(name)
			isDistributions := strings.HasPrefix(resolved, "/usr/lib") || f.isSystemsBundle(resolved)
			if !isDistributions && !f.isLeftOut(resolved) {
				return name, true
			}
		}
	}
	return "", false
}

func (f *Finder) gitSystemConfig() string {
	file := f.container.Absolute(clientconfig.GitSystemFile(f.placesOf(clientconfig.Git, "/")))
	text := f.readSmall(file)
	if included := clientconfig.Git.Parse(text).Includes; clientconfig.IsOurGitConfig(text) && len(included) > 0 {
		return included[0]
	}
	if isOurMissingFile := path.Base(file) == clientenv.GitSystemConfig && text == nil; isOurMissingFile {
		places := f.placesOf(clientconfig.Git, "/")
		places.Environ = nil
		return clientconfig.GitSystemFile(places)
	}
	return file
}

// BuiltWith returns the files of the store of ours that the image was built with, but for the
// hash names. Each Name is as in that store.
func (f *Finder) BuiltWith() (files []File) {
	const own = truststore.OwnDir
	r := &clientsReader{Finder: f, bytesLeft: 8 << 20}
	for _, pattern := range []string{"/*", "/" + clientenv.VariablesDir + "/*", "/" + truststore.JDKCopy} {
		for _, source := range f.files.Glob(own + pattern) {
			name := strings.TrimPrefix(source, own+"/")
			if strings.HasPrefix(name, ".") || truststore.Owns(name) && name != truststore.TrustBundle {
				continue
			}
			file := r.content(r.place(source))
			if name == truststore.JDKCopy && file.Err == nil {
				file = r.keystore(source, "")
			}
			if file.Name = name; file.Data != nil {
				files = append(files, file)
			}
		}
	}
	return files
}
