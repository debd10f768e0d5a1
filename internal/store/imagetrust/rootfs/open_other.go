//go:build !linux

package rootfs

// Images are Linux's. On other systems these functions serve a shell's own files, and do not
// guard against a file that is swapped while it is being opened.

import (
	"cmp"
	"io/fs"
	"os"
	"path/filepath"
)

func openRegularIn(dir *os.Root, name string) (*os.File, fs.FileInfo, error) {
	if info, err := dir.Lstat(name); err != nil || !info.Mode().IsRegular() {
		return nil, nil, cmp.Or(err, ErrNotRegular)
	}
	file, err := dir.Open(name)
	if err != nil {
		return nil, nil, err
	}
	return ifRegular(file)
}

func openRegularAt(dir *os.File, name string) (*os.File, fs.FileInfo, error) {
	root, err := os.OpenRoot(dir.Name())
	if err != nil {
		return nil, nil, err
	}
	defer root.Close()
	return openRegularIn(root, name)
}

func openDirAt(dir *os.File, name string) (*os.File, error) {
	return os.Open(filepath.Join(dir.Name(), name))
}

func mountOf(dir *os.File) mount { return deviceOf(dir) }
