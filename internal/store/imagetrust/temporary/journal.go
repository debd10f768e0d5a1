//go:build linux

package temporary

import (
	"crypto/sha256"
	"io/fs"
	"path"
	"slices"
	"syscall"

	"github.com/trustbundle/installer/internal/store/imagetrust/finder"
	"github.com/trustbundle/installer/internal/store/imagetrust/kinds"
	"github.com/trustbundle/installer/internal/store/imagetrust/ledger"
	"github.com/trustbundle/installer/internal/store/imagetrust/rootfs"
	"github.com/trustbundle/installer/internal/store/truststore"
)

// A Journal is all that an undo needs to know. It outlives an upgrade of the wrapper, so its
// fields are only ever added to. Each path is resolved.
type Journal struct {
	CAs   [][]byte
	Files []File
	// Dirs are at and above those of the files. A parent comes before its children.
	Dirs []Dir
	// Ledger says which stores had a CA already, and Index where the image has stores.
	Ledger ledger.Ledger
	Index  finder.Index
	// HadDebianTool and ImagesLedger tell an undo what the container has installed since.
	HadDebianTool bool
	ImagesLedger  kinds.Sum
	// Dropping are the files that an undo has begun to take out of the upper directory.
	Dropping []File
}

// A File is a regular file or a link that an add writes.
type File struct {
	Path   string
	Before State
	// Sum is that of what the add writes there.
	Sum kinds.Sum
	// IsOnlyBelow is set if a lower layer has the file. Otherwise Original has a regular file's
	// bytes, or a link's target.
	IsOnlyBelow bool
	Original    []byte
	// IsApksOwn is set if apk would have replaced the file without a word.
	IsApksOwn bool
}

// A Dir is a directory that an add writes in, or below.
type Dir struct {
	Path        string
	Before      State
	IsOnlyBelow bool
}

// A State is what a path has, but for its content. The zero State is that of a missing path.
type State struct {
	Exists bool
	Mode   fs.FileMode
	Owner  Owner
	// Date is in nanoseconds since 1970.
	Date int64
}

func stateOf(files *rootfs.FS, resolved string) State {
	info, err := files.Lstat(resolved)
	if err != nil {
		return State{}
	}
	stat := info.Sys().(*syscall.Stat_t)
	return State{Exists: true, Mode: info.Mode(), Owner: Owner{int(stat.Uid), int(stat.Gid)}, Date: info.ModTime().UnixNano()}
}

func (s State) isLink() bool    { return s.Mode&fs.ModeSymlink != 0 }
func (s State) isRegular() bool { return s.Exists && s.Mode.IsRegular() }

// contentOf returns a regular file's bytes, or a link's target.
func contentOf(files *rootfs.FS, resolved string) ([]byte, error) {
	if target, err := files.Readlink(resolved); err == nil {
		return []byte(target), nil
	}
	return files.ReadBelowMounts(resolved)
}

// hasOurContent reports whether a path holds just what the add wrote.
func (f File) hasOurContent(files *rootfs.FS) bool {
	content, err := contentOf(files, f.Path)
	return err == nil && sha256.Sum256(content) == f.Sum
}

// isUntouched reports whether the container has left a file as the add wrote it.
func (f File) isUntouched(files *rootfs.FS) bool {
	keepsState := !f.Before.isRegular() || stateOf(files, f.Path) == f.Before
	return keepsState && f.hasOurContent(files)
}

func (j *Journal) hasDir(resolved string) bool {
	return slices.ContainsFunc(j.Dirs, func(d Dir) bool { return d.Path == resolved })
}

func imagesLedgerText(files *rootfs.FS) []byte {
	text, _ := files.Read(path.Join(truststore.OwnDir, ledger.FileName)) // Most images have none.
	return text
}
