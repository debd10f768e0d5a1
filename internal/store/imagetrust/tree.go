package imagetrust

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"
	"syscall"

	"github.com/trustbundle/installer/internal/files/subpath"
)

// maxFileSize is some fifty times that of a distribution's bundle.
const maxFileSize = 16 << 20

var (
	errNotRegular  = errors.New("it is not a regular file")
	errTooLarge    = errors.New("it is too large for a trust store: the limit is 16 MiB")
	errMounted     = errors.New("a volume of the container's own hides it")
	errNotMirrored = errors.New("it is in no mirrored directory")
)

// A tree is an image's files, as a container will see them. Its paths are absolute
// and are the image's own. No link leads it out of its root: it resolves each as the
// container would, and [os.Root] stops one that changes meanwhile.
type tree struct {
	root *os.Root
	// mounted are the paths that the container's own volumes hide.
	mounted []string
	// With mirrors, only the directories that they stand for can be written, and
	// those are read from the overlay once it is open.
	mirrors []mirror
	overlay *os.Root

	// isDry turns each write into a check that it could be tried.
	isDry   bool
	changed bool
	// firstFailure is the first write that has failed.
	firstFailure error
}

func (t *tree) close() {
	_ = t.root.Close()
	if t.overlay != nil {
		_ = t.overlay.Close()
	}
}

// locate returns where a resolved path is kept.
func (t *tree) locate(resolved string) (*os.Root, string) {
	if mirrored, ok := t.inMirror(resolved); ok && t.overlay != nil {
		return t.overlay, "." + mirrored
	}
	return t.root, "." + resolved
}

// inMirror returns the path that a resolved one has in the overlay, if it has one.
func (t *tree) inMirror(resolved string) (string, bool) {
	for _, m := range t.mirrors {
		if m.isCopy && subpath.IsWithin(resolved, m.source) {
			return m.dir + strings.TrimPrefix(resolved, m.source), true
		}
	}
	return "", false
}

func (t *tree) hide(mounted []string) {
	for _, name := range mounted {
		t.mounted = append(t.mounted, path.Join("/", name))
		if resolved, err := t.resolve(name); err == nil {
			t.mounted = append(t.mounted, resolved)
		}
	}
}

func (t *tree) isMounted(p string) bool {
	return slices.ContainsFunc(t.mounted, func(dir string) bool { return subpath.IsWithin(p, dir) })
}

// resolve returns a path with no links in it. Its end need not exist.
func (t *tree) resolve(name string) (string, error) {
	const mostLinks = 40 // as in Linux
	resolved, rest := "/", name
	for links := 0; rest != ""; {
		var step string
		step, rest, _ = strings.Cut(rest, "/")
		next := path.Join(resolved, step)
		if next == resolved {
			continue
		}
		target, err := t.readlink(next)
		switch {
		case isMissing(err):
			return path.Join(next, rest), nil
		case errors.Is(err, syscall.EINVAL): // It is no link.
			resolved = next
			continue
		case err != nil:
			return "", err
		}
		if links++; links > mostLinks {
			return "", syscall.ELOOP
		}
		if path.IsAbs(target) {
			resolved = "/"
		}
		rest = target + "/" + rest
	}
	return resolved, nil
}

func isMissing(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR)
}

func (t *tree) readlink(resolved string) (string, error) {
	root, name := t.locate(resolved)
	return root.Readlink(name)
}

func (t *tree) lstat(resolved string) (fs.FileInfo, error) {
	root, name := t.locate(resolved)
	return root.Lstat(name)
}

// find returns the resolved path of something that exists.
func (t *tree) find(name string) (resolved string, ok bool) {
	resolved, err := t.resolve(name)
	if err == nil {
		_, err = t.lstat(resolved)
	}
	return resolved, err == nil
}

func (t *tree) exists(name string) bool {
	_, ok := t.find(name)
	return ok
}

// read returns a regular file. It opens nothing else, since that could block.
func (t *tree) read(name string) ([]byte, error) {
	resolved, err := t.resolve(name)
	if err != nil {
		return nil, err
	}
	if t.isMounted(name) || t.isMounted(resolved) {
		return nil, errMounted
	}
	info, err := t.lstat(resolved)
	switch {
	case err != nil:
		return nil, err
	case !info.Mode().IsRegular():
		return nil, errNotRegular
	case info.Size() > maxFileSize:
		return nil, errTooLarge
	}
	root, name := t.locate(resolved)
	f, err := root.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	data := bytes.NewBuffer(make([]byte, 0, info.Size()+bytes.MinRead))
	_, err = data.ReadFrom(io.LimitReader(f, maxFileSize))
	return data.Bytes(), err
}

// list returns the names in a directory, sorted.
func (t *tree) list(dir string) ([]string, error) {
	resolved, err := t.resolve(dir)
	if err != nil {
		return nil, err
	}
	root, name := t.locate(resolved)
	return namesIn(root, name)
}

func namesIn(root *os.Root, dir string) ([]string, error) {
	f, err := root.OpenFile(dir, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	names, err := f.Readdirnames(0)
	slices.Sort(names)
	return names, err
}

// glob returns the paths that exist and match a pattern. A step of the pattern that
// ends in "*" matches every name that starts with the rest of it.
func (t *tree) glob(pattern string) (matches []string) {
	before, after, hasStar := strings.Cut(pattern, "*")
	if !hasStar {
		if t.exists(pattern) {
			return []string{pattern}
		}
		return nil
	}
	dir, prefix := path.Split(before)
	names, _ := t.list(dir) // What cannot be listed has no matches.
	for _, name := range names {
		if strings.HasPrefix(name, prefix) && !strings.Contains(name, "*") {
			matches = append(matches, t.glob(dir+name+after)...)
		}
	}
	return matches
}
