package rootfs

import (
	"cmp"
	"io/fs"
	"os"

	"github.com/trustbundle/installer/internal/files/access"
)

// A mount tells one file system from another, and where the kernel says so, two bind mounts of one.
type mount struct{ device, id uint64 }

func deviceOf(dir *os.File) mount {
	info, err := dir.Stat()
	if err != nil {
		return mount{}
	}
	return mount{device: access.IdentityOf(info).Device}
}

// ifRegular returns a file that has just been opened, or closes it if it is no regular file.
func ifRegular(file *os.File) (*os.File, fs.FileInfo, error) {
	info, err := file.Stat()
	if err != nil || !info.Mode().IsRegular() {
		_ = file.Close()
		return nil, nil, cmp.Or(err, ErrNotRegular)
	}
	return file, info, nil
}
