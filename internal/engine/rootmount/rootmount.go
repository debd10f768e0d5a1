//go:build linux

// Package rootmount decides whether a root file system is one container's own, and finds the
// layers that it is made of. Only such a root may be written.
package rootmount

import (
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"

	"github.com/moby/sys/mountinfo"

	"github.com/trustbundle/installer/internal/files/subpath"
)

// Why a root is not written.
var (
	ErrShared   = errors.New("its root file system is not its own, so others may use it too")
	ErrReadOnly = errors.New("its root file system is mounted read-only")
)

// A Root is one container's own root file system.
type Root struct {
	// Path is resolved.
	Path string `json:"path"`
	// Upper is overlayfs' directory for what is written, or "" if none is known.
	Upper string `json:"upper,omitempty"`
	// Layers are the lower directories, if each is a layer of an image and so never changes.
	Layers []string `json:"-"`
}

// Place returns the directory that has the container's writes. It is the same at each start.
func (r Root) Place() string {
	if r.Upper != "" {
		return r.Upper
	}
	return r.Path
}

// Inspect looks at the directory that a container is to have as its root.
func Inspect(dir string) (Root, error) {
	resolved, err := filepath.EvalSymlinks(dir)
	if err != nil {
		return Root{}, err
	}
	mounts, err := mountinfo.GetMounts(mountinfo.ParentsFilter(resolved))
	if err != nil {
		return Root{}, err
	}
	if isSameFile(resolved, "/") {
		return Root{}, ErrShared
	}
	return Judge(resolved, mounts)
}

// Judge is [Inspect] for a resolved directory and the table of mounts.
func Judge(resolved string, mounts []*mountinfo.Info) (Root, error) {
	mount := &mountinfo.Info{}
	for _, m := range mounts {
		if subpath.IsWithin(resolved, m.Mountpoint) && len(m.Mountpoint) >= len(mount.Mountpoint) {
			mount = m
		}
	}
	// A bind mount hides from where in its file system a directory comes.
	inFileSystem := filepath.Join(mount.Root, strings.TrimPrefix(resolved, mount.Mountpoint))
	isOverlay := inFileSystem == "/" && (mount.FSType == "overlay" || mount.FSType == "fuse.fuse-overlayfs")
	switch {
	case hasOption(mount.Options, "ro"), hasOption(mount.VFSOptions, "ro"):
		return Root{}, ErrReadOnly
	case isOverlay:
		return Root{Path: resolved, Upper: upperOf(resolved, mount), Layers: layersOf(mount)}, nil
	case isSnapshot(resolved), isSnapshot(inFileSystem):
		return Root{Path: resolved}, nil
	}
	return Root{}, ErrShared
}

func hasOption(options, name string) bool { return slices.Contains(strings.Split(options, ","), name) }

func valuesOf(options string, names ...string) (values []string) {
	for option := range strings.SplitSeq(options, ",") {
		if name, value, _ := strings.Cut(option, "="); slices.Contains(names, name) {
			values = append(values, value)
		}
	}
	return values
}

// isSnapshot knows where the engines keep a whole copy of an image for one container.
func isSnapshot(dir string) bool {
	const ofContainerd, ofDockerAndPodman = `snapshots/[0-9]+(/fs)?`, `(vfs/dir|btrfs/subvolumes|zfs/graph)/[0-9a-z]{20,}`
	return regexp.MustCompile(`/(` + ofContainerd + `|` + ofDockerAndPodman + `)$`).MatchString(dir)
}

// upperOf proves its answer, since the options have the path as the engine saw it when it mounted.
func upperOf(resolved string, mount *mountinfo.Info) string {
	for _, dir := range valuesOf(mount.VFSOptions, "upperdir") {
		if !filepath.IsAbs(dir) { // An engine with many layers mounts from its own directory.
			dir = filepath.Join(resolved, "../..", dir)
		}
		var merged, upper syscall.Stat_t
		if syscall.Stat(resolved, &merged) == nil && syscall.Stat(dir, &upper) == nil && merged.Ctim == upper.Ctim {
			return dir
		}
	}
	return ""
}

func layersOf(mount *mountinfo.Info) (layers []string) {
	for _, list := range valuesOf(mount.VFSOptions, "lowerdir", "lowerdir+") {
		for dir := range strings.SplitSeq(list, ":") {
			resolved, err := filepath.EvalSymlinks(dir)
			isOfAnImage := filepath.Base(resolved) == "diff" || filepath.Base(resolved) == "fs"
			if err != nil || !filepath.IsAbs(dir) || !isOfAnImage {
				return nil
			}
			layers = append(layers, resolved)
		}
	}
	return layers
}

func isSameFile(a, b string) bool {
	first, err := os.Stat(a)
	second, secondErr := os.Stat(b)
	return err == nil && secondErr == nil && os.SameFile(first, second)
}
