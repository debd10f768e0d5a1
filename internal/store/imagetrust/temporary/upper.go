//go:build linux

package temporary

// This file takes our traces out of overlayfs' upper directory, which becomes the next layer.
//
// Overlayfs remembers which file of the upper directory a path stands for. So a file is first
// removed through the mount, which makes it forget, and then the whiteout that this leaves is
// removed from the upper directory. The lower layer's file shows again, with all that it had.

import (
	"io/fs"
	"os"
	"slices"

	"github.com/trustbundle/installer/internal/store/imagetrust/rootfs"
)

// isOnlyBelow reports whether only a lower layer has a path.
func (r Root) isOnlyBelow(resolved string) bool {
	return r.Upper != nil && stateOf(r.Files, resolved).Exists && !stateOf(r.Upper, resolved).Exists
}

// isWritten reports whether the container, or we, may have written at a path.
func (r Root) isWritten(resolved string) bool {
	return r.Upper == nil || stateOf(r.Upper, resolved).Exists
}

// showsLowerLayers is false for a directory that the container has made afresh, or has moved.
func (r Root) showsLowerLayers(dir string) bool {
	if !stateOf(r.Upper, dir).Mode.IsDir() {
		return false
	}
	rights, err := r.Upper.RightsOf(dir)
	for _, namespace := range []string{"trusted.overlay.", "user.overlay."} {
		if rights.Attribute(namespace+"opaque") != nil || rights.Attribute(namespace+"redirect") != nil {
			return false
		}
	}
	return err == nil
}

// canDrop reports whether the lower layer's file would show if the upper directory had none.
func (r Root) canDrop(resolved string) bool {
	hidesLowerLayers := func(dir string) bool { return !r.showsLowerLayers(dir) }
	return r.Upper != nil && !slices.ContainsFunc(dirsAbove(resolved)[1:], hidesLowerLayers)
}

// dropFile also finishes a drop that was cut off.
func (r Root) dropFile(file File) error {
	resolved := file.Path
	isWhiteout := func() bool { return stateOf(r.Upper, resolved).Mode&fs.ModeCharDevice != 0 }
	// A look at a whiteout through the mount would make overlayfs remember the file as missing.
	if stateOf(r.Upper, resolved).Exists && !isWhiteout() && file.hasOurContent(r.Files) {
		if err := r.remove(resolved); err != nil {
			return err
		}
	}
	if !isWhiteout() {
		return nil
	}
	return alter(r.Upper, resolved, (*os.Root).Remove)
}

// dropDirs takes out the directories that were copied up only for our sake. Overlayfs cannot write
// in them afterwards, until it has been made to forget them.
func (r Root) dropDirs(dirs []Dir) error {
	for _, dir := range slices.Backward(dirs) {
		if !dir.IsOnlyBelow || stateOf(r.Upper, dir.Path) != dir.Before || !r.showsLowerLayers(dir.Path) || !r.canDrop(dir.Path) {
			continue
		}
		if err := removeIfEmpty(r.Upper, dir.Path); err != nil {
			return failureAt(dir.Path, err)
		}
	}
	return nil
}

func removeIfEmpty(files *rootfs.FS, dir string) error {
	if !stateOf(files, dir).Mode.IsDir() {
		return nil
	}
	if names, err := files.List(dir); err != nil || len(names) > 0 {
		return err
	}
	return alter(files, dir, (*os.Root).Remove)
}
