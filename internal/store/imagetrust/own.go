package imagetrust

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/trustbundle/installer/internal/files/access"
	"github.com/trustbundle/installer/internal/files/atomicfs"
	"github.com/trustbundle/installer/internal/store/clientenv"
	"github.com/trustbundle/installer/internal/store/truststore"
)

// jdkCopy is the name in our own store of a JDK's keystore with the CAs.
const jdkCopy = "jdk/cacerts"

var errNotOurs = errors.New("it holds files of the image's own")

// An ownStore is a whole trust store that we write for variables to name. It has the ledger too.
type ownStore struct {
	tree *tree
	// dir is its resolved path in the tree, name what reports call it, and hostPath where this process finds it.
	dir, name, hostPath string
	isFallback          bool
	close               func()
}

func (img *Image) ownStoreAt(name string) ownStore {
	dir, _ := img.tree.resolve(name)
	dir = cmp.Or(dir, name)
	root, _ := filepath.Abs(img.opts.Root) // It has been opened by that path.
	return ownStore{tree: img.tree, dir: dir, name: name, hostPath: filepath.Join(root, dir), close: func() {}}
}

func (img *Image) usualOwnStore() ownStore { return img.ownStoreAt(truststore.OwnDir) }

// FallbackName returns the name for a user's store in a temporary directory. It is the same
// in each run on one root, so that such stores do not pile up.
func FallbackName(root string) string {
	root, _ = filepath.Abs(root) // Without one, the name is as good.
	sum := sha256.Sum256([]byte(root))
	return fmt.Sprintf("%s%d-%x", namePrefix, os.Geteuid(), sum[:4])
}

// isFallbackName is true for those names, and for any that ends in a random text.
func isFallbackName(name string) bool {
	rest, hasPrefix := strings.CutPrefix(name, namePrefix)
	words := strings.Split(rest, "-")
	last := words[len(words)-1]
	isRandom := len(last) == len(rand.Text()) && last == strings.ToUpper(last)
	isUsual := len(words) == 2 && strings.Trim(words[0], "0123456789") == "" && len(last) == 8
	return hasPrefix && (isRandom || isUsual)
}

// fallbackStore opens the directory above Options.FallbackDir, which need not be in the image.
func (img *Image) fallbackStore() (ownStore, error) {
	hostPath, err := filepath.Abs(img.opts.FallbackDir)
	own := ownStore{tree: img.tree, name: hostPath, isFallback: true, close: func() {}}
	if err != nil {
		return own, err
	}
	root, err := os.OpenRoot(filepath.Dir(hostPath))
	if err != nil {
		return own, err
	}
	// In a directory that all may write, someone else may have taken the name.
	const othersWrite = 0o002
	parent, parentErr := root.Stat(".")
	info, err := root.Lstat(filepath.Base(hostPath))
	isShared := parentErr != nil || parent.Mode()&othersWrite != 0
	if err == nil && isShared && (!info.IsDir() || !access.IsOnlyThisUsers(info)) {
		hostPath += "-" + rand.Text()
	}
	own.tree, own.dir, own.name, own.hostPath = newTree(root), "/"+filepath.Base(hostPath), hostPath, hostPath
	own.close = own.tree.close
	return own, nil
}

// ownStores returns each that earlier runs may have written.
func (img *Image) ownStores() (all []ownStore) {
	for _, dir := range img.fallbackDirs {
		all = append(all, img.ownStoreAt(dir))
	}
	if img.opts.FallbackDir != "" {
		if own, err := img.fallbackStore(); err == nil {
			all = append(all, own)
		}
	}
	return append(all, img.usualOwnStore())
}

// openOwnStore writes the ledger, at the usual place or else at the fallback. It returns
// that store, and an outcome for each that it has tried.
func (img *Image) openOwnStore() (ownStore, []Outcome) {
	own := img.usualOwnStore()
	err := own.writeLedger(img.ledger)
	outcomes := []Outcome{{Kind: Own, Path: own.name, Err: err}}
	if err == nil || img.opts.FallbackDir == "" {
		return own, outcomes
	}
	_ = os.MkdirAll(filepath.Dir(img.opts.FallbackDir), dirMode) // Opening it says what is wrong.
	if own, err = img.fallbackStore(); err == nil {
		err = own.writeLedger(img.ledger)
	}
	return own, append(outcomes, Outcome{Kind: Own, Path: own.name, Err: err})
}

// parts returns the names in its directory that a store is made of, and whether there are others.
func (o ownStore) parts() (names []string, hasOthers bool, err error) {
	all, err := o.tree.list(o.dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, false, nil
	}
	for _, name := range all {
		file := path.Join(o.dir, name)
		info, statErr := o.tree.lstat(file)
		target, _ := o.tree.readlink(file)
		if name == ledgerName || statErr == nil && atomicfs.IsTreePart(name, info.IsDir(), target) {
			names = append(names, name)
		} else if name != "lost+found" {
			hasOthers = true
		}
	}
	return names, hasOthers, err
}

func (o ownStore) checkFree() error {
	_, hasOthers, err := o.parts()
	if hasOthers || errors.Is(err, syscall.ENOTDIR) {
		return errNotOurs
	}
	return err
}

func (o ownStore) writeLedger(l *ledger) error {
	o.tree.sweep(o.dir)
	err := o.checkFree()
	if err == nil && !o.tree.exists(o.dir) {
		err = o.tree.put(o.dir, atomicfs.MakeDir())
	}
	if err == nil {
		err = o.tree.writeIfChanged(path.Join(o.dir, ledgerName), l.encode())
	}
	return cmp.Or(err, o.tree.sync())
}

func (o ownStore) privateCAs() []entry {
	if !o.tree.exists(path.Join(o.dir, generationLink)) {
		return nil
	}
	text, _ := o.tree.read(path.Join(o.dir, truststore.TrustBundle)) // Without it, the ledger and the marks must do.
	return entriesIn(text)
}

func isOwnFile(name string) bool {
	return truststore.Owns(name) || name == jdkCopy || path.Dir(name) == clientenv.VariablesDir
}

func (o ownStore) publish(ctx context.Context, trust Trust, more []file) error {
	id := sha256.New()
	for _, der := range slices.Concat(trust.All, trust.CAs) {
		id.Write(der)
	}
	for _, f := range more {
		id.Write(fmt.Appendf(nil, "%s %s %s", f.name, f.target, f.rights.Mode()))
		id.Write(f.data)
	}
	layout, err := truststore.Layout(truststore.Content{
		ID: fmt.Sprintf("%x", id.Sum(nil)[:12]), All: slices.Values(trust.All), Private: slices.Values(trust.CAs),
	})
	if err != nil {
		return err
	}
	for i, f := range layout.Files {
		// Only a command that has just been through this function is led to the hash names.
		layout.Files[i].SkipsSync = truststore.IsHashName(f.Name)
	}
	for _, f := range more {
		layout.Files = append(layout.Files, atomicfs.File{Name: f.name, Link: f.target, SetAccess: f.rights.GiveToCopy, Content: func(w io.Writer) error {
			_, err := w.Write(f.data)
			return err
		}})
	}
	layout.Owns, layout.Beside = isOwnFile, ledgerName
	changed, err := atomicfs.WriteTree(ctx, o.hostPath, layout)
	o.tree.changed = o.tree.changed || changed && err == nil
	o.tree.forgetDirs()
	return err
}

// remove takes away all that is ours, and nothing that someone else has put there.
func (o ownStore) remove() error {
	o.tree.sweep(o.dir)
	names, hasOthers, err := o.parts()
	if isMissing(err) || err == nil && len(names) == 0 && (hasOthers || !o.tree.exists(o.dir)) {
		return nil
	}
	if err != nil {
		return err
	}
	for _, inner := range []string{".", "java", "adoptium", "jdk", clientenv.VariablesDir} {
		for _, file := range o.tree.glob(path.Join(o.dir, generationLink, inner, "*")) {
			name := path.Join(inner, path.Base(file))
			if _, listErr := o.tree.list(file); !isOwnFile(name) && (inner != "." || listErr != nil) {
				return fmt.Errorf("it holds %q, which is not ours to delete", name)
			}
		}
	}
	if !hasOthers && o.tree.removeAll(o.dir) == nil {
		return o.tree.sync()
	}
	// It has other files, or is a mount point. The ledger goes last.
	o.tree.writeFault = nil
	names = append(slices.DeleteFunc(names, func(name string) bool { return name == ledgerName }), ledgerName)
	for _, name := range names {
		if _, err := o.tree.lstat(path.Join(o.dir, name)); err != nil {
			continue
		}
		if err := o.tree.removeAll(path.Join(o.dir, name)); err != nil {
			return err
		}
	}
	return o.tree.sync()
}

// A storeOfOurs is one that a user has asked for elsewhere in the image, or has copied.
// It changes only as a whole, so it is never edited.
type storeOfOurs struct{}

func (storeOfOurs) read(t *tree, p *place) ([]entry, error) {
	entries := ownStore{tree: t, dir: p.path}.privateCAs()
	for i := range entries {
		entries[i].isLoose = true
	}
	return entries, nil
}

func (storeOfOurs) update(*tree, change) error { return nil }
