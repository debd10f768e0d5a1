package inplace

// This file says where our own store is: in the image's /etc, or for a user who cannot write
// there, in a temporary directory.

import (
	"cmp"
	"crypto/rand"
	"os"
	"path/filepath"

	"github.com/trustbundle/installer/internal/files/access"
	"github.com/trustbundle/installer/internal/store/imagetrust/apply"
	"github.com/trustbundle/installer/internal/store/imagetrust/ledger"
	"github.com/trustbundle/installer/internal/store/imagetrust/rootfs"
	"github.com/trustbundle/installer/internal/store/truststore"
)

func (img *Image) ownStoreAt(name string) *ownStore {
	dir, err := img.Files.Resolve(name)
	dir = cmp.Or(dir, name)
	root, _ := filepath.Abs(img.Container.Root) // It has been opened by that path.
	return &ownStore{files: img.Files, dir: dir, name: name, hostPath: filepath.Join(root, dir), resolveErr: err}
}

func (img *Image) usualOwnStore() *ownStore { return img.ownStoreAt(truststore.OwnDir) }

// fallbackStore opens the directory above the fallback, which need not be in the image.
func (img *Image) fallbackStore() (*ownStore, error) {
	hostPath, err := filepath.Abs(img.fallbackDir)
	unopened := &ownStore{files: img.Files, name: hostPath, hostPath: hostPath}
	if err != nil {
		return unopened, err
	}
	files, err := rootfs.Open(filepath.Dir(hostPath), rootfs.Options{})
	if err != nil {
		return unopened, err
	}
	// In a directory that all may write, someone else may have taken the name.
	const othersWrite = 0o002
	parent, parentErr := files.Lstat("/")
	info, err := files.Lstat("/" + filepath.Base(hostPath))
	isShared := parentErr != nil || parent.Mode()&othersWrite != 0
	if err == nil && isShared && (!info.IsDir() || !access.IsOnlyThisUsers(info)) {
		hostPath += "-" + rand.Text()
	}
	return &ownStore{files: files, dir: "/" + filepath.Base(hostPath), name: hostPath, hostPath: hostPath, isFallback: true}, nil
}

// ownStores returns each that earlier runs may have written. The caller closes them.
func (img *Image) ownStores() (all []*ownStore) {
	for _, dir := range img.Found.FallbackDirs {
		all = append(all, img.ownStoreAt(dir))
	}
	if img.fallbackDir != "" {
		if own, err := img.fallbackStore(); err == nil {
			all = append(all, own)
		}
	}
	return append(all, img.usualOwnStore())
}

// openOwnStore writes the ledger, at the usual place or else at the fallback. It returns that
// store, and a result with the outcome of each place that it has tried.
func (img *Image) openOwnStore(l ledger.Ledger) (*ownStore, apply.Result) {
	begin := func(own *ownStore) error {
		if err := own.create(); err != nil {
			return err
		}
		return own.writeLedger(l)
	}
	own := img.usualOwnStore()
	usual := own.outcome(begin(own))
	if usual.Err == nil || img.fallbackDir == "" {
		return own, apply.Result{Own: usual}
	}
	_ = os.MkdirAll(filepath.Dir(img.fallbackDir), 0o755) // Opening it says what is wrong.
	own, err := img.fallbackStore()
	if err == nil {
		err = begin(own)
	}
	return own, apply.Result{Own: own.outcome(err), RefusedOwn: &usual}
}
