package atomicfs

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"os"
	"runtime"
	"syscall"
)

const (
	fileMode = 0o644
	dirMode  = 0o755

	privateFileMode = 0o600
	privateDirMode  = 0o700
)

// Content writes the bytes of a file, the same ones each time it is called.
type Content func(io.Writer) error

// A namespace is where names are looked up: an [os.Root], or the whole machine.
type namespace interface {
	Lstat(name string) (fs.FileInfo, error)
	OpenFile(name string, flag int, mode fs.FileMode) (*os.File, error)
}

type wholeMachine struct{}

func (wholeMachine) Lstat(name string) (fs.FileInfo, error) { return os.Lstat(name) }

func (wholeMachine) OpenFile(name string, flag int, mode fs.FileMode) (*os.File, error) {
	return os.OpenFile(name, flag, mode)
}

// create writes a new file. It returns it open, for the caller to sync.
func (c Content) create(in namespace, path string, setAccess func(*os.File) error) (*os.File, error) {
	f, err := in.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, privateFileMode)
	if err != nil {
		return nil, err
	}
	err = c(f)
	if err == nil {
		err = setAccess(f)
	}
	if err != nil {
		_ = f.Close()
		return nil, err
	}
	return f, nil
}

// openToAll keeps the umask from deciding whether the workload's user can read a file.
func openToAll(f *os.File) error { return f.Chmod(fileMode) }

func (c Content) createSynced(path string) error {
	f, err := c.create(wholeMachine{}, path, openToAll)
	if err != nil {
		return err
	}
	return syncAndClose(f)
}

// syncAndClose must precede the rename: otherwise a power cut can leave the
// new name on a file whose data never reached the disk.
func syncAndClose(f *os.File) error {
	if err := f.Sync(); err != nil {
		_ = f.Close()
		return err
	}
	return f.Close()
}

// isAt reports whether path is already what create would make.
func (c Content) isAt(in namespace, path string) bool {
	info, err := in.Lstat(path)
	hasOurMode := err == nil && (info.Mode().Perm() == fileMode || runtime.GOOS == "windows")
	return hasOurMode && c.isContentOf(in, path)
}

func (c Content) isContentOf(in namespace, path string) bool {
	if info, err := in.Lstat(path); err != nil || !info.Mode().IsRegular() {
		return false
	}
	f, err := in.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return false
	}
	defer f.Close()
	if c(&comparer{r: f}) != nil {
		return false
	}
	_, err = f.Read(make([]byte, 1))
	return errors.Is(err, io.EOF)
}

// A comparer fails a write that differs from what comes next in r.
type comparer struct {
	r   io.Reader
	buf []byte
}

func (c *comparer) Write(p []byte) (int, error) {
	c.buf = append(c.buf[:0], p...)
	if _, err := io.ReadFull(c.r, c.buf); err != nil || !bytes.Equal(c.buf, p) {
		return 0, errors.New("content differs")
	}
	return len(p), nil
}
