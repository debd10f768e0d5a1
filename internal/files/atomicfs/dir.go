package atomicfs

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"syscall"
	"time"
)

// lockTimeout keeps a frozen writer from holding up a pod without a word.
const lockTimeout = time.Minute

// A directory is a destination, held open and, where possible, locked against
// other writers. The lock is on the directory itself, so it leaves no file for
// a client to read, and it ends with the process.
type directory struct {
	path   string
	file   *os.File
	locked bool
}

func openDir(ctx context.Context, path string) (*directory, error) {
	if err := mkdirAll(path); err != nil {
		return nil, err
	}
	return lockDir(ctx, path)
}

func lockDir(ctx context.Context, path string) (*directory, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	d := &directory{path: path, file: f}
	if err := d.lock(ctx); err != nil {
		d.close()
		return nil, err
	}
	return d, nil
}

// Lock keeps other callers out of a directory that exists, where its file system
// can lock one, until unlock is called or the process ends.
func Lock(ctx context.Context, path string) (unlock func(), err error) {
	d, err := lockDir(ctx, path)
	if err != nil {
		return nil, explain(path, err)
	}
	return d.close, nil
}

// lock polls, because a blocking flock cannot be cancelled.
func (d *directory) lock(ctx context.Context) error {
	const pause = 2 * time.Millisecond
	for start := time.Now(); time.Since(start) < lockTimeout; time.Sleep(pause) {
		err := tryLock(d.file)
		d.locked = err == nil
		if !errors.Is(err, errLockHeld) {
			return nil
		}
		if err := ctx.Err(); err != nil {
			return err
		}
	}
	return errLockHeld
}

func (d *directory) close()                          { _ = d.file.Close() }
func (d *directory) join(name string) string         { return filepath.Join(d.path, name) }
func (d *directory) entries() ([]fs.DirEntry, error) { return d.file.ReadDir(-1) }
func (d *directory) sync() error                     { return syncOpenDir(d.file) }

// commit makes the one change that readers see, and makes it durable. If that
// fails it undoes the change, so that an error means the old version stands.
func (d *directory) commit(ctx context.Context, do, undo func() error) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	if err := do(); err != nil {
		return d.blameStickyBit(err)
	}
	err := d.sync()
	if err != nil && undo() != nil {
		return fmt.Errorf("the new version is in place but may not survive a power cut: %w", withoutPath(err))
	}
	return err
}

// blameStickyBit names the cause of a rename that is refused in a directory
// that this user can write to.
func (d *directory) blameStickyBit(cause error) error {
	if info, err := d.file.Stat(); err == nil && info.Mode()&fs.ModeSticky != 0 && errors.Is(cause, syscall.EPERM) {
		return errSticky
	}
	return cause
}

func syncOpenDir(f *os.File) error {
	// Windows and some network file systems cannot sync a directory.
	err := f.Sync()
	if runtime.GOOS == "windows" || errors.Is(err, syscall.EINVAL) || errors.Is(err, errors.ErrUnsupported) {
		return nil
	}
	return err
}

func syncDir(path string) error {
	f, err := os.Open(path)
	if err != nil {
		return err
	}
	defer f.Close()
	return syncOpenDir(f)
}

// mkdirAll is os.MkdirAll, but durable and whatever the umask.
func mkdirAll(path string) error {
	info, err := os.Stat(path)
	parent := filepath.Dir(filepath.Clean(path))
	switch {
	case err == nil && !info.IsDir():
		return syscall.ENOTDIR
	case !errors.Is(err, fs.ErrNotExist) || parent == path:
		return err
	}
	if err := mkdirAll(parent); err != nil {
		return err
	}
	if err := mkdir(path); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	return syncDir(parent)
}

// MakeSharedDir makes a directory that each user may write who may write its parent.
func MakeSharedDir(path string) error {
	parent, err := os.Stat(filepath.Dir(path))
	if err == nil {
		err = os.Mkdir(path, privateDirMode)
	}
	if err == nil {
		err = os.Chmod(path, parent.Mode()&(fs.ModePerm|fs.ModeSticky|fs.ModeSetgid))
	}
	if errors.Is(err, fs.ErrExist) {
		return nil
	}
	return explain(path, err)
}

func mkdir(path string) error {
	if err := os.Mkdir(path, dirMode); err != nil {
		return err
	}
	return os.Chmod(path, dirMode)
}
