package overlay

// This file has an overlay's /etc/trustbundle. It will hide the one that the image may have been
// built with, so it also has what that one has, with the CAs.

import (
	"bytes"
	"errors"
	"os"
	"path"
	"slices"

	"github.com/trustbundle/installer/internal/files/access"
	"github.com/trustbundle/installer/internal/files/atomicfs"
	"github.com/trustbundle/installer/internal/files/subpath"
	"github.com/trustbundle/installer/internal/store/clientenv"
	"github.com/trustbundle/installer/internal/store/imagetrust/finder"
	"github.com/trustbundle/installer/internal/store/imagetrust/kinds"
	"github.com/trustbundle/installer/internal/store/imagetrust/rootfs"
	"github.com/trustbundle/installer/internal/store/imagetrust/variables"
	"github.com/trustbundle/installer/internal/store/truststore"
)

// ownFiles returns all the files of our own store, given those of the container's variables.
func (o *Overlay) ownFiles(r variables.Request, files []variables.File) ([]variables.File, error) {
	builtWith := o.Finder().BuiltWith()
	ofStore, err := o.storeFiles(r, builtWith)
	if err != nil {
		return nil, err
	}
	files = slices.Concat(files, ofStore)
	for _, other := range slices.Concat(variables.CarryOver(r, builtWith), o.otherNames()) {
		isMade := func(f variables.File) bool { return subpath.IsWithin("/"+f.Name, "/"+other.Name) }
		if !slices.ContainsFunc(files, isMade) {
			files = append(files, other)
		}
	}
	return files, nil
}

func (o *Overlay) storeFiles(r variables.Request, builtWith []finder.File) (files []variables.File, err error) {
	private := slices.Clone(r.Trust.CAs)
	if i := slices.IndexFunc(builtWith, func(f finder.File) bool { return f.Name == truststore.TrustBundle }); i >= 0 {
		earlier, _ := kinds.CertificatesInText(builtWith[i].Data, "")
		for _, c := range earlier {
			isListed := slices.ContainsFunc(r.Trust.CAs, func(der []byte) bool { return bytes.Equal(der, c.DER) })
			if !isListed && !r.Distrust.Has(c.Sum, c.DER) {
				private = append(private, c.DER)
			}
		}
	}
	tree, err := truststore.Layout(truststore.Content{All: slices.Values(r.Trust.All), Private: slices.Values(private), DistributionPaths: true})
	if err != nil {
		return nil, err
	}
	for _, f := range tree.Files {
		// Only a Pod's wiring shows the container all of the store.
		if isBundle := f.Name == truststore.Bundle || f.Name == truststore.TrustBundle; !isBundle && o.Slots == 0 {
			continue
		}
		var data bytes.Buffer
		if f.Link == "" {
			if err := f.Content(&data); err != nil {
				return nil, err
			}
		}
		files = append(files, variables.File{Name: f.Name, Target: f.Link, Data: data.Bytes(), Rights: access.Public()})
	}
	return files, nil
}

// otherNames gives every known variable a name in our own store, and a JDK's keystore one
// too. A container's own settings may use any of those names.
func (o *Overlay) otherNames() (links []variables.File) {
	for _, v := range clientenv.Variables() {
		if v.Target == clientenv.TheBundle && (o.Slots > 0 || !slices.Contains(o.Variables.Without, v.Name)) {
			links = append(links, variables.File{Name: variables.FileNameOf(v.Name), Target: "../" + truststore.Bundle})
		}
	}
	if o.Slots == 0 {
		return links
	}
	return append(links,
		variables.File{Name: variables.FileNameOf(clientenv.CertDir), Target: ".."},
		variables.File{Name: truststore.JDKCopy, Target: "../" + truststore.JavaStore})
}

// writeOwnFiles makes the overlay's own store have just these files. It replaces each
// by itself, since a container has the directory mounted.
func writeOwnFiles(volume *rootfs.FS, files []variables.File) error {
	isWanted := map[string]bool{}
	for _, f := range files {
		name := path.Join(truststore.OwnDir, f.Name)
		if dir := path.Dir(name); !isWanted[dir] {
			if err := makeDirs(volume, dir); err != nil {
				return err
			}
			isWanted[dir] = true
		}
		if err := writeOwnFile(volume, name, f); err != nil {
			return err
		}
		isWanted[name] = true
	}
	var err error
	for _, inner := range append(truststore.HashSubdirectories(), ".", variables.FileNameOf(clientenv.CertDir)) {
		dir := path.Join(truststore.OwnDir, inner)
		if !isWanted[dir] || volume.IsLink(dir) {
			continue
		}
		names, _ := volume.List(dir) // It has just been written.
		for _, name := range slices.Backward(names) {
			if retired := path.Join(dir, name); truststore.IsHashName(name) && !isWanted[retired] {
				err = errors.Join(err, volume.Remove(retired))
			}
		}
	}
	return err
}

// makeDirs makes a directory of our own store, and those above it, for any user to enter.
func makeDirs(volume *rootfs.FS, dir string) error {
	if dir == path.Dir(truststore.OwnDir) {
		return nil
	}
	if err := makeDirs(volume, path.Dir(dir)); err != nil {
		return err
	}
	if info, err := volume.Lstat(dir); err == nil && info.IsDir() && info.Mode().Perm() == dirMode {
		return nil
	}
	return volume.Alter(dir, func(parent *os.Root, name string) error {
		if info, err := parent.Lstat(name); err == nil && !info.IsDir() {
			_ = parent.Remove(name) // Making the directory reports a failure.
		}
		return makeOpenDir(parent, "/"+name)
	})
}

func writeOwnFile(volume *rootfs.FS, name string, f variables.File) error {
	info, err := volume.Lstat(name)
	switch {
	case rootfs.IsMissing(err) && f.Target != "":
		return volume.Alter(name, func(dir *os.Root, name string) error { return dir.Symlink(f.Target, name) })
	case err == nil && info.IsDir(): // An earlier image had no use for this slot.
		if err := volume.RemoveAll(name); err != nil {
			return err
		}
	case err == nil && isAlready(volume, name, f):
		return nil
	}
	if f.Target != "" {
		return volume.Alter(name, atomicfs.Link(f.Target))
	}
	return volume.Alter(name, atomicfs.Replace(f.Data, f.Rights.GiveToCopy))
}

func isAlready(volume *rootfs.FS, name string, f variables.File) bool {
	if target, err := volume.Readlink(name); err == nil || f.Target != "" {
		return target == f.Target
	}
	old, err := volume.Read(name)
	return err == nil && bytes.Equal(old, f.Data)
}
