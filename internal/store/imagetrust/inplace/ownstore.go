package inplace

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"syscall"

	"github.com/trustbundle/installer/internal/files/atomicfs"
	"github.com/trustbundle/installer/internal/store/clientenv"
	"github.com/trustbundle/installer/internal/store/imagetrust/kinds"
	"github.com/trustbundle/installer/internal/store/imagetrust/ledger"
	"github.com/trustbundle/installer/internal/store/imagetrust/plan"
	"github.com/trustbundle/installer/internal/store/imagetrust/rootfs"
	"github.com/trustbundle/installer/internal/store/imagetrust/variables"
	"github.com/trustbundle/installer/internal/store/truststore"
)

var errNotOurs = errors.New("it holds files of the image's own")

// An ownStore is a whole trust store that we write for variables to name. It has the ledger too.
type ownStore struct {
	files *rootfs.FS
	// dir is its resolved path among files, name is what reports call it, and hostPath is where
	// this process finds it.
	dir, name, hostPath string
	// resolveErr says why dir is not known, or is nil.
	resolveErr error
	// isFallback is set if files are the store's own, and not the image's.
	isFallback bool
}

func (o *ownStore) close() {
	if o.isFallback {
		o.files.Close()
	}
}

func (o *ownStore) outcome(err error) plan.Outcome {
	return plan.Outcome{Kind: kinds.Own, Path: o.name, Err: err}
}

func (o *ownStore) place() variables.Place {
	place := variables.InOwnStore(o.hostPath, o.name)
	if !o.isFallback {
		place.LinksFrom = path.Join(o.dir, atomicfs.DataLink, clientenv.VariablesDir)
	}
	return place
}

// parts returns the names in its directory that a store is made of, and whether there are others.
func (o *ownStore) parts() (names []string, hasOthers bool, err error) {
	if o.resolveErr != nil {
		return nil, false, o.resolveErr
	}
	all, err := o.files.List(o.dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, false, nil
	}
	for _, name := range all {
		if name == ledger.FileName || o.isTreePart(name) {
			names = append(names, name)
		} else if name != "lost+found" {
			hasOthers = true
		}
	}
	return names, hasOthers, err
}

func (o *ownStore) isTreePart(name string) bool {
	file := path.Join(o.dir, name)
	if target, err := o.files.Readlink(file); err == nil {
		return atomicfs.IsTreePart(name, false, target)
	}
	info, err := o.files.Lstat(file)
	return err == nil && atomicfs.IsTreePart(name, info.IsDir(), "")
}

func (o *ownStore) checkFree() error {
	_, hasOthers, err := o.parts()
	if hasOthers || errors.Is(err, syscall.ENOTDIR) {
		return errNotOurs
	}
	return err
}

func (o *ownStore) readLedger() ledger.Ledger {
	text, _ := o.files.Read(path.Join(o.dir, ledger.FileName)) // Without a ledger, the marks must do.
	return ledger.Decode(text)
}

// create makes sure that the directory is there, and is ours.
func (o *ownStore) create() error {
	o.files.Sweep(o.dir)
	if err := o.checkFree(); err != nil || o.files.Exists(o.dir) {
		return err
	}
	return o.files.MakeDir(o.dir)
}

func (o *ownStore) writeLedger(l ledger.Ledger) error {
	return cmp.Or(o.files.WriteIfChanged(path.Join(o.dir, ledger.FileName), l.Encode()), o.files.Sync())
}

func (o *ownStore) privateCAs() (sums []kinds.Sum) {
	if !o.files.Exists(path.Join(o.dir, atomicfs.DataLink)) {
		return nil
	}
	text, _ := o.files.Read(path.Join(o.dir, truststore.TrustBundle)) // Without it, the ledger and the marks must do.
	certificates, _ := kinds.CertificatesInText(text, "")
	for _, c := range certificates {
		sums = append(sums, c.Sum)
	}
	return sums
}

func isOwnFile(name string) bool { return truststore.Owns(name) || variables.IsFileName(name) }

func (o *ownStore) publish(ctx context.Context, trust plan.Trust, files []variables.File) error {
	id := sha256.New()
	for _, der := range slices.Concat(trust.All, trust.CAs) {
		id.Write(der)
	}
	id.Write(variables.Digest(files))
	tree, err := truststore.Layout(truststore.Content{
		ID: fmt.Sprintf("%x", id.Sum(nil)[:12]), All: slices.Values(trust.All), Private: slices.Values(trust.CAs), MarksPrivate: true,
	})
	if err != nil {
		return err
	}
	for i, f := range tree.Files {
		// Only a command that has just been through this function is told of the hash names.
		tree.Files[i].SkipsSync = truststore.IsHashName(f.Name)
	}
	for _, f := range files {
		tree.Files = append(tree.Files, f.InTree())
	}
	tree.Owns, tree.Beside = isOwnFile, ledger.FileName
	return o.files.WriteTree(ctx, o.dir, tree)
}

// remove takes away all that is ours, and nothing that someone else has put there.
func (o *ownStore) remove() error {
	o.files.Sweep(o.dir)
	names, hasOthers, err := o.parts()
	if rootfs.IsMissing(err) || err == nil && len(names) == 0 && (hasOthers || !o.files.Exists(o.dir)) {
		return nil
	}
	if err := cmp.Or(err, o.checkGeneration()); err != nil {
		return err
	}
	if !hasOthers && o.files.TryRemoveAll(o.dir) {
		return o.files.Sync()
	}
	// The directory has other files, or is a mount point. The ledger goes last.
	names = append(slices.DeleteFunc(names, func(name string) bool { return name == ledger.FileName }), ledger.FileName)
	for _, name := range names {
		if _, err := o.files.Lstat(path.Join(o.dir, name)); err != nil {
			continue
		}
		if err := o.files.RemoveAll(path.Join(o.dir, name)); err != nil {
			return err
		}
	}
	return o.files.Sync()
}

// checkGeneration finds a file that someone has put into the store through one of its linked directories.
func (o *ownStore) checkGeneration() error {
	dirs := []string{"java", "adoptium", "jdk", clientenv.VariablesDir}
	for _, dir := range append(dirs, ".") {
		names, _ := o.files.List(path.Join(o.dir, atomicfs.DataLink, dir)) // One that is missing has none.
		for _, base := range names {
			if name := path.Join(dir, base); !isOwnFile(name) && !slices.Contains(dirs, name) {
				return fmt.Errorf("it holds %q, which is not ours to delete", name)
			}
		}
	}
	return nil
}
