package imagetrust

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/trustbundle/installer/internal/files/atomicfs"
	"github.com/trustbundle/installer/internal/store/clientenv"
	"github.com/trustbundle/installer/internal/store/truststore"
)

// jdkCopy is the name in our own store of a JDK's keystore with the CAs.
const jdkCopy = "jdk/cacerts"

var errNotOurs = errors.New("it holds files of the image's own")

// ownDir returns the resolved path of our own store.
func (img *Image) ownDir() string {
	dir, _ := img.tree.resolve(truststore.OwnDir)
	return cmp.Or(dir, truststore.OwnDir)
}

// writeOwnStore writes a whole trust store, and in it the files that variables need.
// It returns that store, and also the one in the fallback directory if that was needed.
func (img *Image) writeOwnStore(ctx context.Context, a Trust, stores []Store) ([]Store, []Assignment) {
	l := img.newLeads(a, stores)
	variables := l.inPlace()
	root, err := filepath.Abs(img.opts.Root)
	dir := filepath.Join(root, img.ownDir())
	err = cmp.Or(err, img.prepareOwnDir())
	if err == nil {
		err = img.publish(ctx, dir, a, l.files)
	}
	own := []Store{{Kind: Own, Path: truststore.OwnDir, Unreached: reasonOf(err)}}
	if err != nil && img.opts.FallbackDir != "" {
		dir = img.opts.FallbackDir
		err = img.publish(ctx, dir, a, l.files)
		own = append(own, Store{Kind: Own, Path: dir, Unreached: reasonOf(err)})
	}

	if err != nil {
		// The store is reported, and a word on each variable would bury that.
		return own, slices.DeleteFunc(variables, func(v Assignment) bool { return v.file != "" })
	}
	for i, v := range variables {
		if v.file != "" {
			variables[i].Value = v.valueFor(filepath.Join(dir, v.file), l.env)
		}
	}
	return own, variables
}

// prepareOwnDir makes sure that publishing there follows no link out of the image.
func (img *Image) prepareOwnDir() error {
	dir, err := img.tree.resolve(truststore.OwnDir)
	if err != nil {
		return err
	}
	img.tree.sweep(path.Dir(dir))
	if !img.ownDirIsOurs() {
		return errNotOurs
	}
	return img.tree.makeDirs(path.Dir(dir))
}

// ownDirIsOurs reports whether it is missing, or has only what a store is made of.
func (img *Image) ownDirIsOurs() bool {
	dir := img.ownDir()
	names, err := img.tree.list(dir)
	isForeign := func(name string) bool {
		target, _ := img.tree.readlink(path.Join(dir, name))
		isGeneration := name == "..data" && strings.HasPrefix(target, "..trustbundle-") && !strings.Contains(target, "/")
		isOurDirectory := target == "" && strings.HasPrefix(strings.TrimLeft(name, "."), namePrefix)
		return !isGeneration && !isOurDirectory && target != "..data/"+name && name != "lost+found"
	}
	return isMissing(err) || err == nil && !slices.ContainsFunc(names, isForeign)
}

func (img *Image) publish(ctx context.Context, dir string, a Trust, more []file) error {
	id := sha256.New()
	for _, der := range slices.Concat(a.All, a.CAs) {
		id.Write(der)
	}
	for _, f := range more {
		id.Write([]byte(f.name))
		id.Write(f.data)
	}
	layout, err := truststore.Layout(truststore.Content{
		ID: fmt.Sprintf("%x", id.Sum(nil)[:12]), All: slices.Values(a.All), Private: slices.Values(a.CAs),
	})
	if err != nil {
		return err
	}
	for _, f := range more {
		layout.Files = append(layout.Files, atomicfs.File{Name: f.name, Content: func(w io.Writer) error {
			_, err := w.Write(f.data)
			return err
		}})
	}
	isStoreFile := layout.Owns
	layout.Owns = func(name string) bool {
		return isStoreFile(name) || name == jdkCopy || path.Dir(name) == clientenv.VariablesDir
	}
	changed, err := atomicfs.WriteTree(ctx, dir, layout)
	img.tree.changed = img.tree.changed || changed && err == nil
	return err
}

// removeOwnStore leaves alone a directory with files that someone else has put there.
func (img *Image) removeOwnStore() Store {
	own, dir := Store{Kind: Own, Path: truststore.OwnDir}, img.ownDir()
	img.tree.sweep(dir)
	if !img.tree.exists(dir) {
		return own
	}
	if !img.ownDirIsOurs() {
		own.Unreached = errNotOurs.Error()
		if img.tree.exists(path.Join(dir, "..data")) {
			img.tree.firstFailure = cmp.Or(img.tree.firstFailure, fmt.Errorf("cannot remove %s: %s", own.Path, own.Unreached))
		}
		return own
	}
	own.Unreached = reasonOf(img.tree.removeAll(dir))
	return own
}
