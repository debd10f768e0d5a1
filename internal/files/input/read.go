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
	"strings"
	"syscall"

	"github.com/trustbundle/installer/internal/message/hint"
	"github.com/trustbundle/installer/internal/message/printable"
)

// Stdin is the path that stands for standard input.
const Stdin = "-"

// MaxSize is the most that one [Reader] reads, all inputs together.
const MaxSize = 64 << 20

// ErrTooLarge reports input past [MaxSize].
var ErrTooLarge = errors.New("input is too large: the limit is 64 MiB for all inputs together")

var errNotRegular = errors.New("not a regular file")

// A File is one file of an input.
type File struct {
	Name string // what messages call it
	Data []byte
	// Skip says why it is not read, or is "".
	Skip string
	// InDirectory marks a file that was found rather than named.
	InDirectory bool
}

// A Reader reads inputs and counts them against [MaxSize].
type Reader struct {
	Stdin io.Reader // if nil, "-" is an ordinary file name
	// RegularOnly refuses a pipe or a device, which may block or never end.
	RegularOnly bool

	used int64
}

// Name returns what to call path in a message.
func (r *Reader) Name(path string) string {
	if r.isStdin(path) {
		return "stdin"
	}
	return path
}

func (r *Reader) isStdin(path string) bool { return path == Stdin && r.Stdin != nil }

// IsDir reports whether path is a directory.
func IsDir(path string) bool {
	info, err := os.Stat(path)
	return path != Stdin && err == nil && info.IsDir()
}

// Read returns the file at path, or the entries of the directory there.
func (r *Reader) Read(path string) ([]File, error) {
	if !IsDir(path) {
		data, err := r.ReadFile(path)
		if err != nil {
			return nil, err
		}
		return []File{{Name: r.Name(path), Data: data}}, nil
	}
	entries, err := list(path)
	if err != nil {
		return nil, err
	}
	files := make([]File, len(entries))
	for i, e := range entries {
		files[i] = File{Name: e.name, Skip: e.skip, InDirectory: true}
		if e.skip != "" {
			continue
		}
		files[i].Data, err = r.readPath(e.path, true)
		if err != nil {
			return nil, readError(e.name, err)
		}
	}
	return files, nil
}

// ReadFile reads a file, a pipe or standard input to its end.
func (r *Reader) ReadFile(path string) (data []byte, err error) {
	if r.isStdin(path) {
		data, err = r.readAll(r.Stdin, 0)
	} else {
		data, err = r.readPath(path, r.RegularOnly)
	}
	if err != nil {
		return nil, readError(r.Name(path), err)
	}
	return data, nil
}

func (r *Reader) readPath(path string, regularOnly bool) ([]byte, error) {
	flags := os.O_RDONLY
	if regularOnly {
		flags |= syscall.O_NONBLOCK // or opening a FIFO would wait for a writer
	}
	f, err := os.OpenFile(path, flags, 0)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	info, err := f.Stat()
	if err != nil {
		return nil, err
	}
	if regularOnly && !info.Mode().IsRegular() {
		return nil, errNotRegular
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
	r.used += int64(len(data))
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
	case errors.Is(err, fs.ErrNotExist) && strings.Contains(name, "://"):
		err = fmt.Errorf("cannot read %s: it is a URL, and nothing is downloaded: %w", printable.String(name), cause)
		return hint.With(err, "download it first: curl -fLO "+printable.ShellWord(name))
	case errors.Is(err, fs.ErrNotExist):
		if target := danglingTarget(name); target != "" {
			err = fmt.Errorf("cannot read %s: it is a link to %s: %w", printable.String(name), printable.String(target), cause)
			return hint.With(err, "put the file there, or mend the link; in a container, its target must be mounted too")
		}
		return hint.With(err, "check the path; in a Pod, check that the volume is mounted and has this key")
	case errors.Is(err, fs.ErrPermission):
		return hint.With(err, "make it readable by this user; in a Pod, check the volume's defaultMode")
	case errors.Is(err, ErrTooLarge):
		return hint.With(err, "check the path: every public root together is under 1 MiB")
	case errors.Is(err, errNotRegular):
		return hint.With(err, "put a regular file in the place of the pipe or device")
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
