package variables

// A Pod's variables are fixed before anyone has seen its image. Each one that the container has
// names a file of its own, and this file says what those files are.

import (
	"slices"

	"github.com/trustbundle/installer/internal/files/access"
	"github.com/trustbundle/installer/internal/files/subpath"
	"github.com/trustbundle/installer/internal/store/clientenv"
	"github.com/trustbundle/installer/internal/store/distro"
	"github.com/trustbundle/installer/internal/store/imagetrust/finder"
	"github.com/trustbundle/installer/internal/store/imagetrust/kinds"
	"github.com/trustbundle/installer/internal/store/truststore"
)

const namesOtherRoots = "it names roots of its own, and we do not set it"

func (p *planner) assignInPod(v clientenv.Definition) Assignment {
	if isInPod := clientenv.Variables().InOverlay(p.With, p.Without).Has(v.Name); !isInPod {
		return p.checkUnsetByPod(v)
	}
	a := p.naming(FileNameOf(v.Name))
	if v.Target == clientenv.TheDirectory {
		a.Obstacle = p.addDirectoryInPod(v)
		return a
	}
	const longestPath = 4095
	s := p.sourceFor(v)
	file := p.fileFor(v, s)
	if preset, _ := v.Preset(p.Environ); s.obstacle != "" && s.imageFile != nil {
		// The container's variable hides the image's value, so the file leads where that did.
		file.Target = s.imageFile.Name
		if len(file.Target) > longestPath {
			file = File{Name: file.Name, Data: []byte(preset), Rights: access.Public().Private()}
		}
	}
	p.add(file)
	a.Obstacle = s.obstacle
	return a
}

func (p *planner) addDirectoryInPod(v clientenv.Definition) (obstacle string) {
	dirs := p.dirsOf(v)
	isPreset := len(dirs) > 0
	if !isPreset {
		dirs = []finder.File{p.Clients.Files[distro.UsualDir]}
	}
	hasCAs := slices.ContainsFunc(dirs, p.dirHasCAs)
	cannotGain := !hasCAs && (!isPreset || slices.ContainsFunc(dirs, isUnreadable))
	if len(dirs) == 1 && (hasCAs || cannotGain) {
		p.add(File{Name: FileNameOf(v.Name), Target: p.linkTo(dirs[0])})
	} else {
		p.addUnion(FileNameOf(v.Name), dirs)
	}
	if cannotGain {
		return "it names a directory that lacks the CAs"
	}
	return ""
}

// checkUnsetByPod has an obstacle for a variable of the image's that keeps its clients from the CAs.
func (p *planner) checkUnsetByPod(v clientenv.Definition) Assignment {
	if v.Name == clientenv.JavaOptions && p.Clients.Java.Store != "" && !p.willHaveCAs(p.Clients.Keystore) {
		return Assignment{Name: p.Clients.Java.Variable, Obstacle: namesOtherRoots}
	}
	if v.Target == clientenv.TheJavaStore {
		return Assignment{}
	}
	if named := p.dirsOf(v); len(named) > 0 && !slices.ContainsFunc(named, p.willHaveCAs) {
		return Assignment{Obstacle: namesOtherRoots}
	}
	return Assignment{}
}

// willHaveCAs reports whether the container will find the CAs in a file, and nothing distrusted.
func (p *planner) willHaveCAs(file finder.File) bool {
	if p.HasCAs[file.Path] || p.isInOurDir(file.Name) || subpath.IsWithinAny(file.Name, p.Place.OtherDirs) {
		return true
	}
	certificates, _ := kinds.CertificatesInText(file.Data, "")
	return p.areEnough(certificates)
}

// areEnough reports whether some certificates include the CAs, and nothing distrusted.
func (p *planner) areEnough(certificates []kinds.Certificate) bool {
	has := map[kinds.Sum]bool{}
	for _, c := range certificates {
		has[c.Sum] = true
	}
	lacksOne := slices.ContainsFunc(p.wanted, func(ca kinds.CA) bool { return !has[ca.Sum] })
	return !lacksOne && !slices.ContainsFunc(certificates, p.isUnwanted)
}

// CarryOver returns the files of the store that an image was built with, as a Pod's store is to
// have them. The ones that variables may name have gained the CAs.
func CarryOver(r Request, builtWith []finder.File) (files []File) {
	p := newPlanner(r)
	for _, old := range builtWith {
		file := File{Name: old.Name, Data: old.Data, Rights: old.Rights}
		if edited, _, isBundle := p.copyWithCAs(old, false); isBundle && IsFileName(old.Name) {
			file.Data = edited
		}
		if old.Name == truststore.JDKCopy && old.Err == nil {
			if edited, _ := (kinds.Keystore{}).Edited(old.Data, p.wanted, p.isUnwanted); edited != nil {
				file.Data = edited
			}
		}
		files = append(files, file)
	}
	return files
}
