package atomicfs

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/trustbundle/installer/internal/message/hint"
	"github.com/trustbundle/installer/internal/message/printable"
)

// The refusals for which a command may have a better fix than the library's.
var (
	ErrIsDirectory = errors.New("it is a directory")
	ErrIsSpecial   = errors.New("it is a device or a pipe, not a regular file")
	ErrInTree      = errors.New("it is inside a trust store, whose files must change together")
	ErrNoLocks     = errors.New("its file system cannot lock a directory")
	ErrForeign     = errors.New("it holds a file that the installer did not write, and clients would trust it")
)

var (
	errMountPoint = errors.New("it is a bind-mounted file, which cannot be replaced atomically")
	errLockHeld   = errors.New("another process keeps its directory locked")
	errSticky     = errors.New("another user wrote it, and the directory's sticky bit lets no one else replace it")
)

// explain words a failure to publish path and attaches the fix.
func explain(path string, cause error) error {
	if cause == nil {
		return nil
	}
	err := fmt.Errorf("cannot write %s: %w", printable.String(path), withoutPath(cause))
	for _, known := range []struct {
		cause error
		fix   string
	}{
		{ErrIsDirectory, "name a file in it, or install a whole trust store there"},
		{ErrIsSpecial, "name a regular file"},
		{errMountPoint, "mount the directory instead of the file (in a Pod, drop subPath)"},
		{ErrInTree, "update the store as a whole, or write the bundle to another directory"},
		{errLockHeld, "end the installer that is stuck there, then run again"},
		{ErrNoLocks, "use a local volume such as an emptyDir, or install a single bundle file"},
		{ErrForeign, "move that file away, or use an empty directory; to trust it, give it as a trust bundle"},
		{errSticky, "install as the user who owns it, clear the sticky bit, or use a subdirectory of this user's own"},
		{syscall.ENOSPC, "free some space: the volume must hold the old and the new output for a moment"},
		{syscall.EROFS, "mount a writable volume there, such as an emptyDir"},
		{syscall.ENOTDIR, "a part of the path is a file; choose another path"},
		{fs.ErrPermission, "make the directory writable by this user, or mount an emptyDir there"},
	} {
		if errors.Is(cause, known.cause) {
			return hint.With(err, known.fix)
		}
	}
	return err
}

// withoutPath drops the staging path from an error. It means nothing to a
// user, and it would make each repeat of one failure look like a new one.
func withoutPath(err error) error {
	switch e := err.(type) { //nolint:errorlint // an error that was wrapped has been worded already
	case *fs.PathError:
		return fmt.Errorf("%s: %w", e.Op, e.Err)
	case *os.LinkError:
		return fmt.Errorf("%s: %w", e.Op, e.Err)
	}
	return err
}

// isMountPoint names the real obstacle when a bind-mounted file sits in a
// read-only directory, where the write fails before it gets to the rename.
func isMountPoint(path string) bool {
	abs, _ := filepath.Abs(path)
	dir, err := filepath.EvalSymlinks(filepath.Dir(abs))
	if err != nil {
		return false
	}
	const mountPointField = 4
	want := strings.ReplaceAll(filepath.Join(dir, filepath.Base(abs)), " ", `\040`)
	table, _ := os.ReadFile("/proc/self/mountinfo") // only Linux has it
	for line := range strings.Lines(string(table)) {
		if fields := strings.Fields(line); len(fields) > mountPointField && fields[mountPointField] == want {
			return true
		}
	}
	return false
}
