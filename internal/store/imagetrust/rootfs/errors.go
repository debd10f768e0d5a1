package rootfs

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"syscall"

	"github.com/trustbundle/installer/internal/message/hint"
	"github.com/trustbundle/installer/internal/message/printable"
)

// Why a path is not read or written.
var (
	ErrNotRegular = errors.New("it is not a regular file")
	ErrTooLarge   = errors.New("it is too large for a trust store: the limit is 16 MiB")
	ErrMounted    = errors.New("a volume of the container's own hides it")
	ErrOtherMount = errors.New("it leads into a mount that was not asked for")
	ErrNotCopied  = errors.New("the overlay has no copy of it")
	// ErrOverBudget is the cause of each error for a limit of the [Budget].
	ErrOverBudget = errors.New("the image is over a limit")
)

// IsMissing reports whether an error says that nothing has the path.
func IsMissing(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR)
}

// Reason words an error for a report that names the path already.
func Reason(err error) string {
	var errno syscall.Errno
	switch {
	case err == nil:
		return ""
	case errors.Is(err, syscall.EBUSY):
		return "it is a bind-mounted file, which cannot be replaced atomically"
	case errors.As(err, &errno):
		return errno.Error()
	}
	return printable.String(err.Error())
}

// faultIn returns an error that may pass, such as one of a disk, in words for the user. It
// returns nil for an error that says how the image is, which its clients would meet too.
func faultIn(name string, err error) error {
	var errno syscall.Errno
	lasting := []syscall.Errno{syscall.ELOOP, syscall.ENAMETOOLONG, syscall.EINVAL, syscall.ENOTDIR}
	isLasting := IsMissing(err) || errors.Is(err, fs.ErrPermission) || !errors.As(err, &errno) || slices.Contains(lasting, errno)
	if isLasting {
		return nil
	}
	return hint.With(fmt.Errorf("cannot read %s: %w", printable.String(name), errno), "run it again; if that fails too, check the disk")
}

// notedRead returns the error of a read, and remembers it if it is a fault.
func (f *FS) notedRead(name string, err error) error {
	if err != nil && f.readFault == nil {
		f.readFault = faultIn(name, err)
	}
	return err
}

// notedWrite returns the error of a write, and remembers it.
func (f *FS) notedWrite(name string, err error) error {
	if err != nil {
		f.writeFault = cmp.Or(f.writeFault, fmt.Errorf("cannot write %s: %s", printable.String(name), Reason(err)))
	}
	return err
}
