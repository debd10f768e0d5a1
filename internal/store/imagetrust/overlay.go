package imagetrust

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/trustbundle/installer/internal/cert/certfile"
	"github.com/trustbundle/installer/internal/files/atomicfs"
	"github.com/trustbundle/installer/internal/files/input"
	"github.com/trustbundle/installer/internal/files/subpath"
	"github.com/trustbundle/installer/internal/message/hint"
	"github.com/trustbundle/installer/internal/message/printable"
	"github.com/trustbundle/installer/internal/store/clientenv"
	"github.com/trustbundle/installer/internal/store/truststore"
)

// overlayMark is an empty directory in an overlay. Without it nothing there is deleted.
const overlayMark = ".trustbundle-overlay"

// A mirror is a directory of the overlay that will be mounted in the place of the image's.
type mirror struct {
	// dir is its path in the overlay and in the container, and source is that without links.
	dir, source string
	// isCopy is false if its source is inside another mirror's. It is then a link into that one.
	isCopy bool
}

// planMirrors never returns nil, which would leave the image itself open to writes.
func (img *Image) planMirrors() []mirror {
	mirrors := []mirror{}
	for _, dir := range img.opts.Mirrors {
		if source, err := img.tree.resolve(dir); err == nil {
			mirrors = append(mirrors, mirror{dir: dir, source: source})
		}
	}
	for i, m := range mirrors {
		holdsIt := func(other mirror) bool { return other.source != m.source && subpath.IsWithin(m.source, other.source) }
		isTwin := func(other mirror) bool { return other.source == m.source }
		mirrors[i].isCopy = !slices.ContainsFunc(mirrors, holdsIt) && !slices.ContainsFunc(mirrors[:i], isTwin)
	}
	return mirrors
}

// addInOverlay makes the overlay afresh. It is not in use yet, so a failure is an error,
// and keeps the container from starting with a part of its files.
func (img *Image) addInOverlay(ctx context.Context, a Trust) (Result, error) {
	mirrors := img.planMirrors()
	overlay, err := img.openOverlay(ctx, mirrors)
	if err != nil {
		return Result{}, err
	}
	c := copier{from: img.tree.root, to: overlay}
	for _, m := range mirrors {
		if m.isCopy {
			err = errors.Join(err, c.copyMirror(m))
		}
	}
	img.tree.mirrors, img.tree.overlay = mirrors, overlay
	if err != nil {
		return Result{}, img.overlayError(err)
	}

	r := Result{Changed: true}
	r.Stores, r.Oddities = img.update(a)
	l := img.newLeads(a, r.Stores)
	l.addOwnBundles(a)
	r.Variables = l.inOverlay()
	l.nameStandIns(r.Stores)
	r.Stores = append(r.Stores, Store{Kind: Own, Path: truststore.OwnDir})
	r.Oddities = distinct(slices.Concat(c.oddities, r.Oddities, l.oddities))

	err = errors.Join(img.tree.firstFailure, img.linkMirrors(), writeFiles(overlay, l.files), c.finish())
	return r, img.overlayError(err)
}

func (img *Image) overlayError(err error) error {
	if err == nil {
		return nil
	}
	fix := hint.Of(err)
	if fix == "" {
		fix = "give it a volume that this user can write, with room for the image's trust stores"
	}
	return hint.With(fmt.Errorf("cannot write the overlay %s: %s", printable.String(img.opts.Overlay), reasonOf(err)), fix)
}

// openOverlay locks the overlay, and empties what an earlier run has left in it.
func (img *Image) openOverlay(ctx context.Context, mirrors []mirror) (*os.Root, error) {
	dir := img.opts.Overlay
	for _, m := range append(slices.Clip(mirrors), mirror{source: truststore.OwnDir}) {
		source := filepath.Join(img.opts.Root, m.source)
		if input.Overlaps(source, dir, true) || input.Overlaps(dir, source, true) {
			err := fmt.Errorf("it overlaps the image's %s", m.source)
			return nil, img.overlayError(hint.With(err, "choose an empty directory elsewhere"))
		}
	}
	if err := os.MkdirAll(dir, dirMode); err != nil {
		return nil, img.overlayError(err)
	}
	unlock, err := atomicfs.Lock(ctx, dir)
	if err != nil {
		return nil, err
	}
	img.unlock = unlock
	overlay, err := os.OpenRoot(dir)
	if err != nil {
		return nil, img.overlayError(err)
	}
	if err := emptyOverlay(overlay); err != nil {
		return nil, img.overlayError(errors.Join(err, overlay.Close()))
	}
	return overlay, nil
}

func emptyOverlay(overlay *os.Root) error {
	names, err := namesIn(overlay, ".")
	if err != nil {
		return err
	}
	names = slices.DeleteFunc(names, func(name string) bool { return name == "lost+found" })
	if len(names) == 0 {
		return overlay.Mkdir(overlayMark, dirMode)
	}
	if !slices.Contains(names, overlayMark) {
		return hint.With(fmt.Errorf("it holds %q, and no overlay", names[0]), "choose an empty directory")
	}
	for _, name := range names {
		if err := empty(overlay, name); err != nil {
			return err
		}
	}
	return nil
}

// empty removes the files below a path. It keeps the directories, since the kubelet
// mounts those again when a container restarts.
func empty(root *os.Root, name string) error {
	info, err := root.Lstat(name)
	if err != nil || !info.IsDir() {
		return root.Remove(name)
	}
	// An earlier run may have given it away, or closed it. What fails here shows below.
	_ = root.Chown(name, os.Getuid(), -1)
	_ = root.Chmod(name, dirMode)
	names, err := namesIn(root, name)
	for _, inner := range names {
		err = errors.Join(err, empty(root, path.Join(name, inner)))
	}
	return err
}

// nameStandIns says which variable makes up for a store that is in no mirror.
func (l *leads) nameStandIns(stores []Store) {
	has := func(name string) bool {
		return slices.ContainsFunc(l.files, func(f file) bool { return f.name == name })
	}
	for i, s := range stores {
		switch {
		case s.Unreached != errNotMirrored.Error():
		case s.Kind == Java && has(jdkCopy) && s.Path == jdkKeystores(l.tree, l.env)[0]:
			stores[i].Unreached += ", so " + clientenv.JavaLauncherOptions + " names a copy"
		case s.Kind == Certifi && has(clientenv.VariablesDir+"/REQUESTS_CA_BUNDLE"):
			stores[i].Unreached += ", so only variables lead to the CAs"
		}
	}
}

// linkMirrors makes those that are no copy.
func (img *Image) linkMirrors() error {
	overlay := img.tree.overlay
	for _, m := range img.tree.mirrors {
		if m.isCopy {
			continue
		}
		target, _ := img.tree.inMirror(m.source)
		relative := strings.Repeat("../", strings.Count(m.dir, "/")-1) + target[1:]
		err := errors.Join(
			makeAll(overlay, "."+target),
			makeAll(overlay, "."+path.Dir(m.dir)),
			overlay.Symlink(relative, "."+m.dir),
		)
		if err != nil {
			return err
		}
	}
	return nil
}

// addOwnBundles gives our own store the private CAs, and a bundle that follows the image's.
func (l *leads) addOwnBundles(a Trust) {
	var private, all []byte
	for _, der := range a.CAs {
		private = certfile.AppendPEM(private, der)
	}
	l.addFile(file{name: truststore.TrustBundle, data: private})
	if main := l.mainBundle(); l.isReached(main.name) {
		l.addFile(file{name: truststore.Bundle, target: l.linkTo(".", main.name)})
		return
	}
	for _, der := range a.All {
		all = certfile.AppendPEM(all, der)
	}
	l.addFile(file{name: truststore.Bundle, data: all})
}

func writeFiles(overlay *os.Root, files []file) error {
	for _, f := range files {
		name := "." + path.Join(truststore.OwnDir, f.name)
		err := makeAll(overlay, path.Dir(name))
		if f.target != "" {
			err = errors.Join(err, overlay.Symlink(f.target, name))
		} else {
			err = errors.Join(err, overlay.WriteFile(name, f.data, fileMode), overlay.Chmod(name, fileMode))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// makeAll makes directories that any user can enter, whatever the umask.
func makeAll(root *os.Root, dir string) error {
	if _, err := root.Lstat(dir); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err := makeAll(root, path.Dir(dir)); err != nil {
		return err
	}
	return errors.Join(root.Mkdir(dir, dirMode), root.Chmod(dir, dirMode))
}
