package variables

// This file plans SSL_CERT_DIR. Some clients take only one directory, so where the variable is to
// keep several, it names one directory of links.

import (
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/trustbundle/installer/internal/files/access"
	"github.com/trustbundle/installer/internal/store/clientenv"
	"github.com/trustbundle/installer/internal/store/imagetrust/finder"
	"github.com/trustbundle/installer/internal/store/imagetrust/kinds"
	"github.com/trustbundle/installer/internal/store/imagetrust/rootfs"
	"github.com/trustbundle/installer/internal/store/truststore"
)

const namesNoDirectory = "it names a directory that lacks the CAs, and cannot be read"

func (p *planner) dirsOf(v clientenv.Definition) (dirs []finder.File) {
	for _, value := range v.Places(p.Environ.Get(v.Name)) {
		dirs = append(dirs, p.Clients.Files[value])
	}
	return dirs
}

func (p *planner) dirHasCAs(dir finder.File) bool {
	return p.HasCAs[dir.Path] || p.Form != Pod && p.names(dir.Name, p.Place.HashDir)
}

func isUnreadable(dir finder.File) bool { return dir.Err != nil && !rootfs.IsMissing(dir.Err) }

func (p *planner) assignDirectory(v clientenv.Definition) Assignment {
	dirs, name := p.dirsOf(v), FileNameOf(v.Name)
	namesItsFile := len(dirs) == 1 && p.names(dirs[0].Name, name)
	isHashDirectory := func(s finder.Store) bool { return s.Kind == kinds.HashDirectory }
	var sums []kinds.Sum
	for _, dir := range dirs {
		sums = append(sums, dir.Sums...)
	}
	isOnlyOurStore := len(dirs) == 1 && p.names(dirs[0].Name, p.Place.HashDir)

	switch {
	case p.Place.HashDir == "":
		return Assignment{}
	case (len(dirs) == 0 || p.IsDirImplied) && p.certFileHasOwnRoots() && !slices.Contains(p.With, v.Name):
		return Assignment{} // Where the directory's variable is set, curl 7 ignores the file's.
	case len(dirs) == 0 && p.Form != Shell && p.allHaveCAs(isHashDirectory) && !slices.Contains(p.With, v.Name):
		return Assignment{}
	case len(dirs) == 0, p.Form == Shell && isOnlyOurStore, (p.Form == Shell || p.IsDirImplied) && p.equalsOutput(sums):
		return p.namingDirectory(p.Place.HashDir)
	case slices.ContainsFunc(dirs, p.dirHasCAs):
		return Assignment{}
	case slices.ContainsFunc(dirs, isUnreadable):
		return Assignment{Obstacle: namesNoDirectory}
	}
	p.addUnion(name, dirs)
	if namesItsFile && p.Form != Shell {
		return Assignment{}
	}
	a := p.namingDirectory(name)
	a.Replaces = a.Value != ""
	return a
}

// certFileHasOwnRoots reports whether SSL_CERT_FILE is set, and leads to roots that our store lacks.
func (p *planner) certFileHasOwnRoots() bool {
	s := p.sourceFor(clientenv.Variables().Define(clientenv.CertFile))
	certificates, _ := kinds.CertificatesInText(s.content, "")
	return s.isPreset && slices.ContainsFunc(certificates, func(c kinds.Certificate) bool { return !p.inOutput[c.Sum] })
}

func (p *planner) namingDirectory(name string) Assignment {
	a := p.naming(name)
	if strings.Contains(a.Value, ":") { // Its two halves would be trusted in its place.
		return Assignment{Obstacle: `clients would split ` + a.Value + ` at the ":"; choose another directory`, Cause: UnusablePath}
	}
	return a
}

// addUnion makes a directory with a link to each file of some others, and a file for each CA that
// they lack.
func (p *planner) addUnion(name string, dirs []finder.File) {
	u := union{dir: name, isTaken: map[string]bool{}, counts: map[string]int{}}
	for _, dir := range dirs {
		for _, entry := range dir.Entries {
			// A file with this form's mark is added again below, if its CA is still wanted.
			isOurs := p.Form != Pod && entry.Mark == p.mark
			if !isOurs && !entry.IsDistrusted {
				p.add(File{Name: u.freeName(entry.Name), Target: entry.Target})
			}
		}
	}
	if slices.ContainsFunc(dirs, p.dirHasCAs) {
		return
	}
	for _, ca := range p.wanted {
		hash, _ := truststore.SubjectHash(ca.DER) // Our store has been laid out with the same hashes.
		p.add(File{Name: u.freeName(hash + ".0"), Data: kinds.WithCAs(nil, []kinds.CA{ca}), Rights: access.Public()})
	}
}

// A union gives out the names in a directory of links.
type union struct {
	dir     string
	isTaken map[string]bool
	// counts has how many numbers each stem has had.
	counts map[string]int
}

// freeName numbers the hash names afresh, since OpenSSL stops at the first gap.
func (u union) freeName(name string) string {
	stem := name
	if truststore.IsHashName(name) {
		stem, name = strings.TrimSuffix(name, path.Ext(name)), ""
	}
	for name == "" || u.isTaken[name] {
		name = stem + "." + strconv.Itoa(u.counts[stem])
		u.counts[stem]++
	}
	u.isTaken[name] = true
	return path.Join(u.dir, name)
}
