package imagetrust

import (
	"bytes"
	"cmp"
	"io"
	"path"
	"slices"
	"strings"
	"syscall"
)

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
	return t.readOwn(resolved)
}

// readOwn reads the image's own file, also if a volume will hide that.
func (t *tree) readOwn(resolved string) ([]byte, error) {
	info, err := t.lstat(resolved)
	switch {
	case err != nil:
		return nil, err
	case !info.Mode().IsRegular():
		return nil, errNotRegular
	case info.Size() > maxFileSize:
		return nil, errTooLarge
	}
	f, err := t.open(resolved)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	data := bytes.NewBuffer(make([]byte, 0, info.Size()+bytes.MinRead))
	_, err = data.ReadFrom(io.LimitReader(f, maxFileSize))
	if err != nil {
		return nil, t.noted(resolved, err)
	}
	return data.Bytes(), nil
}

// list returns the names in a directory, sorted.
func (t *tree) list(dir string) ([]string, error) {
	resolved, err := t.resolve(dir)
	if err != nil {
		return nil, err
	}
	if info, err := t.lstat(resolved); err != nil || !info.IsDir() {
		return nil, cmp.Or(err, error(syscall.ENOTDIR))
	}
	f, err := t.open(resolved)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	names, err := f.Readdirnames(0)
	slices.Sort(names)
	return names, t.noted(resolved, err)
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

func (t *tree) isLink(resolved string) bool {
	_, err := t.readlink(resolved)
	return err == nil
}
