package variables

// This file keeps the CAs that a Pod's container mounts for itself. What is mounted never changes,
// so a variable names a file that has those CAs and ours.

import (
	"errors"
	"path"
	"slices"

	"github.com/trustbundle/installer/internal/files/access"
	"github.com/trustbundle/installer/internal/files/subpath"
	"github.com/trustbundle/installer/internal/store/clientenv"
	"github.com/trustbundle/installer/internal/store/imagetrust/kinds"
	"github.com/trustbundle/installer/internal/store/imagetrust/rootfs"
)

// sourceWithMounts is for a variable with no value, whose clients would have read something mounted.
func (p *planner) sourceWithMounts(v clientenv.Definition) (s source, ok bool) {
	main := p.Found.Main
	hidesBundle := errors.Is(main.Err, rootfs.ErrMounted)
	var inBundle, beside []kinds.Certificate
	for _, file := range p.Clients.Mounted {
		switch {
		case file.IsUnseen && subpath.IsWithin(main.Path, file.Name):
			return source{}, false
		case file.Name == main.Path:
			inBundle = file.Certificates
		case v.Name == clientenv.CertFile && slices.Contains(p.Clients.DirsOfRoots, path.Dir(file.Name)):
			beside = append(beside, file.Certificates...) // Once that variable is set, rustls no longer reads these.
		}
	}
	// A bundle that has all of it is named itself, so that a later change to it shows.
	isBundleEnough := len(beside) == 0 && (!hidesBundle || p.areEnough(inBundle))
	if isBundleEnough || v.Otherwise != clientenv.SystemStore || hidesBundle && len(inBundle)+len(beside) == 0 {
		return source{}, false
	}

	var roots [][]byte
	if !hidesBundle {
		roots = slices.Clone(p.Trust.All)
	}
	for _, c := range slices.DeleteFunc(slices.Concat(inBundle, beside), p.isUnwanted) {
		roots = append(roots, c.DER)
	}
	return source{content: kinds.WithCAs(kinds.PEMOf(roots), p.wanted), rights: access.Public()}, true
}
