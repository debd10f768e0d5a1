// Package atomicfs publishes a file, or a directory of files, so that a reader
// sees the old version or the new one whatever happens to the writer.
//
// Work in progress stays in a subdirectory of the destination. Go and rustls
// trust every file in a certificate directory, hidden or not, but they do not
// descend; and no other place is sure to be writable and on the same device.
package atomicfs

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"
)

const stagePrefix = StageName + "-"

// WriteFile makes path a regular file with the given content and reports
// whether it had to write. A symlink at path is replaced, not followed.
func WriteFile(ctx context.Context, path string, content Content) (changed bool, err error) {
	changed, err = writeFile(ctx, path, content)
	needsACause := err != nil && !errors.Is(err, ErrIsDirectory) && !errors.Is(err, ErrIsSpecial)
	if needsACause && (errors.Is(err, syscall.EBUSY) || isMountPoint(path)) {
		err = errMountPoint
	}
	return changed, explain(path, err)
}

func writeFile(ctx context.Context, path string, content Content) (bool, error) {
	if err := checkReplaceable(path); err != nil {
		return false, err
	}
	dir, err := openDir(ctx, filepath.Dir(path))
	if err != nil {
		return false, err
	}
	defer dir.close()
	entries, err := dir.entries()
	if err != nil {
		return false, err
	}
	if dir.belongsToTree(entries) {
		return false, ErrInTree
	}
	// Sweeping comes first: the leftovers may be what fills the disk.
	dir.sweepStages(entries)
	if content.isAt(wholeMachine{}, path) {
		// The run that wrote it may have been killed before this step. If the
		// step fails, nothing is worse than it was.
		_ = dir.sync()
		return false, nil
	}

	stage, err := os.MkdirTemp(dir.path, stagePrefix)
	if err != nil {
		return false, err
	}
	defer discard(stage)
	next, previous := filepath.Join(stage, "new"), filepath.Join(stage, "old")
	if err := content.createSynced(next); err != nil {
		return false, err
	}
	// A second name for the old file is the way back from a failed sync.
	_, statErr := os.Lstat(path)
	_ = os.Link(path, previous) // without it, commit reports that it could not go back
	return true, dir.commit(ctx, func() error { return os.Rename(next, path) }, func() error {
		if errors.Is(statErr, fs.ErrNotExist) {
			return os.Remove(path)
		}
		return os.Rename(previous, path)
	})
}

func checkReplaceable(path string) error {
	// These are symlinks, and root could replace them for the whole machine.
	if clean := filepath.Clean(path); strings.HasPrefix(clean, "/dev/std") || strings.HasPrefix(clean, "/dev/fd/") {
		return ErrIsSpecial
	}
	info, err := os.Lstat(path)
	switch {
	case os.IsPathSeparator(path[len(path)-1]), err == nil && info.IsDir():
		return ErrIsDirectory
	case err == nil && !info.Mode().IsRegular() && info.Mode()&fs.ModeSymlink == 0:
		return ErrIsSpecial
	}
	return nil
}

// sweepStages removes what killed runs left. Where the directory could not be
// locked, a recent stage may belong to a run that is still alive.
func (d *directory) sweepStages(entries []fs.DirEntry) {
	for _, e := range entries {
		if !strings.HasPrefix(e.Name(), stagePrefix) {
			continue
		}
		if info, err := e.Info(); d.locked || err == nil && time.Since(info.ModTime()) > lockTimeout {
			discard(d.join(e.Name()))
		}
	}
}

// discard removes something that no client reads. A failure is no reason to
// fail the run, and the next run tries again.
func discard(path string) { _ = os.RemoveAll(path) }
