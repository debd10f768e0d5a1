package variables

// This file says what a variable that names a bundle is to lead to. That is the same in each form.

import (
	"bytes"
	"errors"
	"path"
	"slices"
	"strings"

	"github.com/trustbundle/installer/internal/cert/certfields"
	"github.com/trustbundle/installer/internal/files/access"
	"github.com/trustbundle/installer/internal/files/atomicfs"
	"github.com/trustbundle/installer/internal/store/clientenv"
	"github.com/trustbundle/installer/internal/store/imagetrust/finder"
	"github.com/trustbundle/installer/internal/store/imagetrust/kinds"
	"github.com/trustbundle/installer/internal/store/imagetrust/rootfs"
)

const namesNoBundle = "it names something other than a bundle of CAs in the image"

// A source is what a variable's clients are to read. It has one of the first three fields.
type source struct {
	// storeFile is a part of our store, imageFile a store of the image's, and content a new file's.
	storeFile string
	imageFile *finder.File
	content   []byte
	rights    access.Rights

	// isRightAlready is set if the variable's present value has the CAs, and will keep them.
	isRightAlready bool
	// isPreset is set if the source is made from the present value.
	isPreset bool
	// obstacle says why the present value cannot gain the CAs. The source is then that value.
	obstacle string
}

// fileFor returns the variable's own file, which is the source or a link to it.
func (p *planner) fileFor(v clientenv.Definition, s source) File {
	file := File{Name: FileNameOf(v.Name)}
	switch {
	case s.imageFile != nil:
		file.Target = p.linkTo(*s.imageFile)
	case path.IsAbs(s.storeFile):
		file.Target = s.storeFile
	case s.storeFile != "":
		file.Target = "../" + s.storeFile
	default:
		file.Data, file.Rights = s.content, s.rights
	}
	return file
}

func (p *planner) sourceFor(v clientenv.Definition) source {
	preset, isInherited := v.Preset(p.Environ)
	// A variable that we add means roots, whatever the one that it outranks was meant for.
	takesLeaves := isInherited || !v.MayNameLeaf
	named, namesAFile := p.Clients.Files[preset]
	if clientenv.IsPEMText(preset) {
		return p.sourceFromText(preset, takesLeaves)
	}
	if part := p.partOfOurStore(named); namesAFile && part != "" {
		return source{storeFile: part, isPreset: true, isRightAlready: true}
	}
	if !namesAFile || p.countsAsUnset(preset, named) {
		return p.usualSource(v)
	}
	if p.HasCAs[named.Path] {
		return source{imageFile: &named, isPreset: true, isRightAlready: true}
	}
	edited, sums, ok := p.copyWithCAs(named, takesLeaves)
	switch {
	case !ok:
		return source{imageFile: &named, isPreset: true, obstacle: namesNoBundle}
	case p.Form == Shell && p.equalsOutput(sums):
		return source{storeFile: p.Place.Bundle, isPreset: true}
	}
	return source{content: edited, rights: named.Rights, isPreset: true, isRightAlready: bytes.Equal(edited, named.Data)}
}

// countsAsUnset is true for a file of ours that is not written yet. In a shell it is true for any
// path that is missing, which in an image a volume may still bring.
func (p *planner) countsAsUnset(preset string, named finder.File) bool {
	isPath := strings.Contains(preset, "/") // Some variables take words, such as "false".
	return rootfs.IsMissing(named.Err) && (p.isInOurDir(named.Name) || p.Form == Shell && isPath)
}

// partOfOurStore returns the bundle that a file is, if that one is about to be replaced.
func (p *planner) partOfOurStore(named finder.File) string {
	for _, part := range []string{p.Place.Bundle, p.Place.PrivateBundle} {
		isLinkToIt := p.isInOurDir(named.Name) && atomicfs.IsInGeneration(named.Path) && path.Base(named.Path) == part
		if p.Form != Pod && (p.names(named.Name, part) || isLinkToIt) {
			return part
		}
	}
	return ""
}

// sourceFromText is for a variable that holds certificates or keys themselves. A file that has
// that text is for this user alone.
func (p *planner) sourceFromText(text string, takesLeaves bool) source {
	s := source{content: []byte(text), rights: access.Public().Private(), isPreset: true, obstacle: namesNoBundle}
	if edited, _, ok := p.copyWithCAs(finder.File{Data: s.content}, takesLeaves); ok {
		s.content, s.obstacle = edited, ""
	}
	return s
}

// copyWithCAs returns a file of certificates with our CAs after them, and the certificates that it
// has kept. It refuses a file with a key, and unless takesLeaves is set, a server's certificate.
func (p *planner) copyWithCAs(file finder.File, takesLeaves bool) (edited []byte, kept []kinds.Sum, ok bool) {
	certificates, err := kinds.CertificatesInText(file.Data, "")
	isBlank := len(bytes.TrimSpace(file.Data)) == 0
	if file.Err != nil || err != nil || len(certificates) == 0 && !isBlank || kinds.HasPrivateKey(file.Data) {
		return nil, nil, false
	}
	if !takesLeaves && !isBlank && isLeaf(certificates[0].DER) {
		return nil, nil, false
	}
	for _, c := range slices.DeleteFunc(certificates, p.isUnwanted) {
		kept = append(kept, c.Sum)
	}
	return kinds.WithCAs(kinds.WithoutCertificates(file.Data, "", p.isUnwanted), p.wanted), kept, true
}

func isLeaf(der []byte) bool {
	fields, err := certfields.Parse(der)
	return err == nil && !fields.Profile().CA
}

// usualSource is for a variable that has no value.
func (p *planner) usualSource(v clientenv.Definition) source {
	if v.OnlyAdds && p.Form == Pod {
		return source{content: kinds.PEMOf(p.Trust.CAs), rights: access.Public()}
	}
	if v.OnlyAdds && p.Form != Shell {
		return source{storeFile: p.Place.PrivateBundle}
	}
	if v.Otherwise == clientenv.Certifi || v.Name == mambaVariable {
		if s, ok := p.sourceForPython(v); ok {
			return s
		}
	}
	if s, ok := p.sourceWithMounts(v); ok {
		return s
	}
	// A link to the image's bundle also shows what the image adds to that bundle later.
	followsTheImage := p.Form == Pod || v.Name == clientenv.CertFile && p.Place.LinksFrom != ""
	if store, ok := p.storeWithRoots(v); ok && followsTheImage {
		return source{imageFile: &finder.File{Name: store.Name, Path: store.Path}}
	}
	return source{storeFile: p.Place.Bundle}
}

// sourceForPython keeps the roots that Python's clients read without the variable, if our store lacks some.
func (p *planner) sourceForPython(v clientenv.Definition) (s source, ok bool) {
	for _, bundle := range p.Clients.PythonsBundles {
		if isCertifi := path.Base(bundle.Name) == "cacert.pem"; isCertifi && v.Otherwise != clientenv.Certifi {
			continue
		}
		if edited, sums, isBundle := p.copyWithCAs(bundle, true); isBundle && !p.addsNothing(sums) {
			if s.content = append(s.content, edited...); !ok {
				s.rights, ok = bundle.Rights, true
			}
		}
	}
	if ok {
		s.content = kinds.WithCAs(s.content, p.public)
	}
	return s, ok
}

// storeWithRoots returns the image's main bundle, or if that has no roots, any other that has the CAs.
func (p *planner) storeWithRoots(v clientenv.Definition) (store finder.Store, ok bool) {
	main := p.Found.Main
	if isTheContainersOwn := errors.Is(main.Err, rootfs.ErrMounted); isTheContainersOwn {
		return main, v.Otherwise == clientenv.SystemStore // Whoever would read it still does.
	}
	if len(p.public) == 0 {
		isOtherBundle := func(s finder.Store) bool { return s.IsPEMBundle() && !s.IsGenerated && p.HasCAs[s.Path] }
		if i := slices.IndexFunc(p.Found.Stores, isOtherBundle); i >= 0 {
			return p.Found.Stores[i], true
		}
	}
	// We could not read the roots of so large a bundle, so a file of ours would lack them.
	isTooLarge := errors.Is(main.Err, rootfs.ErrTooLarge) || errors.Is(main.Err, rootfs.ErrOverBudget)
	return main, p.HasCAs[main.Path] || isTooLarge
}
