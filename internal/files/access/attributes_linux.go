package access

import (
	"errors"
	"io/fs"
	"os"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

func isAbsent(err error) bool { return errors.Is(err, unix.ENODATA) || errors.Is(err, unix.ENOTSUP) }

func attributesOf(f *os.File) (map[string][]byte, error) {
	fd := int(f.Fd())
	names, err := readSized(func(buffer []byte) (int, error) { return unix.Flistxattr(fd, buffer) })
	if err != nil || len(names) == 0 {
		return nil, err
	}
	attributes := map[string][]byte{}
	for name := range strings.SplitSeq(strings.TrimSuffix(string(names), "\x00"), "\x00") {
		attributes[name], err = readSized(func(buffer []byte) (int, error) { return unix.Fgetxattr(fd, name, buffer) })
		if err != nil {
			return nil, err
		}
	}
	return attributes, nil
}

// readSized makes a call that returns the size of its answer when it is given no buffer.
func readSized(call func(buffer []byte) (int, error)) ([]byte, error) {
	size, err := call(nil)
	if isAbsent(err) {
		return nil, nil
	}
	if err != nil || size == 0 {
		return nil, err
	}
	buffer := make([]byte, size)
	if size, err = call(buffer); err != nil {
		return nil, err
	}
	return buffer[:size], nil
}

func setAttribute(f *os.File, name string, value []byte) error {
	return unix.Fsetxattr(int(f.Fd()), name, value, 0)
}

func removeAttribute(f *os.File, name string) error {
	if _, err := unix.Fgetxattr(int(f.Fd()), name, nil); isAbsent(err) {
		return nil
	}
	return unix.Fremovexattr(int(f.Fd()), name)
}

func changeTimeOf(info fs.FileInfo) time.Time {
	return time.Unix(info.Sys().(*syscall.Stat_t).Ctim.Unix())
}
