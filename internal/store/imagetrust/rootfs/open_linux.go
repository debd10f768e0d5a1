package rootfs

import (
	"errors"
	"io/fs"
	"os"
	"strconv"

	"golang.org/x/sys/unix"
)

func openRegularIn(dir *os.Root, name string) (*os.File, fs.FileInfo, error) {
	parent, err := dir.OpenFile(".", unix.O_PATH|unix.O_NONBLOCK, 0)
	if err != nil {
		return nil, nil, err
	}
	defer parent.Close()
	return openRegularAt(parent, name)
}

// openRegularAt opens a regular file, and nothing else even if the name is given to a device
// meanwhile. It takes a handle that opens nothing, checks that, and opens the file through
// the handle. Where /proc is missing, only the name is left to open the file by.
func openRegularAt(dir *os.File, name string) (*os.File, fs.FileInfo, error) {
	const forReading = unix.O_RDONLY | unix.O_NONBLOCK | unix.O_NOCTTY
	handle, err := openAt(int(dir.Fd()), name, unix.O_PATH|unix.O_NOFOLLOW)
	if err != nil {
		return nil, nil, err
	}
	defer unix.Close(handle) //nolint:errcheck // Nothing was written.
	var checked unix.Stat_t
	if err := unix.Fstat(handle, &checked); err != nil {
		return nil, nil, err
	}
	if checked.Mode&unix.S_IFMT != unix.S_IFREG {
		return nil, nil, ErrNotRegular
	}
	fd, err := reopen(handle, forReading)
	if IsMissing(err) || errors.Is(err, fs.ErrPermission) {
		fd, err = openAt(int(dir.Fd()), name, forReading|unix.O_NOFOLLOW)
	}
	if err != nil {
		return nil, nil, err
	}
	return ifRegular(os.NewFile(uintptr(fd), name))
}

// reopen opens the file of a handle. Inside an image, /proc may be a directory of the image's.
func reopen(handle, flags int) (int, error) {
	var system unix.Statfs_t
	if unix.Statfs("/proc", &system) != nil || system.Type != unix.PROC_SUPER_MAGIC {
		return -1, fs.ErrNotExist
	}
	return openAt(unix.AT_FDCWD, "/proc/self/fd/"+strconv.Itoa(handle), flags)
}

// openDirAt opens a directory, and follows no link.
func openDirAt(dir *os.File, name string) (*os.File, error) {
	fd, err := openAt(int(dir.Fd()), name, unix.O_RDONLY|unix.O_DIRECTORY|unix.O_NOFOLLOW)
	if err != nil {
		return nil, err
	}
	return os.NewFile(uintptr(fd), dir.Name()+"/"+name), nil
}

func openAt(dir int, name string, flags int) (int, error) {
	for {
		fd, err := unix.Openat(dir, name, flags|unix.O_CLOEXEC, 0)
		if !errors.Is(err, unix.EINTR) {
			return fd, err
		}
	}
}

// mountOf returns the mount of an open directory. Before Linux 5.8 only its device is known.
func mountOf(dir *os.File) mount {
	var extended unix.Statx_t
	if unix.Statx(int(dir.Fd()), "", unix.AT_EMPTY_PATH, unix.STATX_MNT_ID, &extended) == nil {
		return mount{device: unix.Mkdev(extended.Dev_major, extended.Dev_minor), id: extended.Mnt_id}
	}
	return deviceOf(dir)
}
