// Package input reads the files, directories and streams that a run is given,
// within one size limit and from one version of each Kubernetes volume.
package input

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"

	"github.com/trustbundle/installer/internal/hint"
	"github.com/trustbundle/installer/internal/printable"
)

// Stdin is the path that stands for standard input.
const Stdin = "-"

// MaxSize is the most that one [Reader] reads, all inputs together.
const MaxSize = 64 << 20

// ErrTooLarge reports input past [MaxSize].
var ErrTooLarge = errors.New("input is too large: the limit is 64 MiB for all inputs together")

// A Reader reads inputs and counts them against [MaxSize].
type Reader struct {
	Stdin io.Reader // if nil, "-" is an ordinary file name
	used  int64
}

// Name returns what to call path in a message.
func (r *Reader) Name(path string) string {
	if r.isStdin(path) {
		return "stdin"
	}
	return path
}

func (r *Reader) isStdin(path string) bool { return path == Stdin && r.Stdin != nil }

// IsDir reports whether path is a directory, to be read with [List].
func IsDir(path string) bool {
	info, err := os.Stat(path)
	return path != Stdin && err == nil && info.IsDir()
}

// ReadFile reads a file, a pipe or standard input to its end.
func (r *Reader) ReadFile(path string) ([]byte, error) {
	data, err := r.read(path)
	if err != nil {
		return nil, readError(r.Name(path), err)
	}
	r.used += int64(len(data))
	return data, nil
}

func (r *Reader) read(path string) ([]byte, error) {
	if r.isStdin(path) {
		return r.readAll(r.Stdin, 0)
	}
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	info, err := f.Stat()
	if err != nil {
		return nil, err
	}
	return r.readAll(f, info.Size())
}

// readAll reads src, which is expected to hold size bytes if size is not 0.
func (r *Reader) readAll(src io.Reader, size int64) (data []byte, err error) {
	room := MaxSize - r.used
	if size > room {
		return nil, ErrTooLarge
	}
	src = io.LimitReader(src, room+1)
	if size == 0 {
		data, err = io.ReadAll(src)
	} else {
		buf := bytes.NewBuffer(make([]byte, 0, size+bytes.MinRead))
		_, err = buf.ReadFrom(src)
		data = buf.Bytes()
	}
	if int64(len(data)) > room {
		return nil, ErrTooLarge
	}
	return data, err
}

// readError words a failure to read name, keeping the cause for errors.Is.
func readError(name string, cause error) error {
	var pathErr *fs.PathError
	if errors.As(cause, &pathErr) {
		cause = pathErr.Err
	}
	err := fmt.Errorf("cannot read %s: %w", printable.String(name), cause)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return hint.With(err, "check the path; in a Pod, check that the volume is mounted and has this key")
	case errors.Is(err, fs.ErrPermission):
		return hint.With(err, "make it readable by this user; in a Pod, check the volume's defaultMode")
	case errors.Is(err, ErrTooLarge):
		return hint.With(err, "check the path: every public root together is under 1 MiB")
	}
	return err
}

// CheckStdin refuses stdin for two of paths, where the second would find it empty.
func CheckStdin(paths []string) error {
	if i := slices.Index(paths, Stdin); i >= 0 && slices.Contains(paths[i+1:], Stdin) {
		return errors.New("only one input can be - (stdin)")
	}
	return nil
}

// IsStream reports whether path can be read only once.
func IsStream(path string) bool {
	info, err := os.Stat(path)
	return path == Stdin || err == nil && !info.Mode().IsRegular() && !info.IsDir()
}
