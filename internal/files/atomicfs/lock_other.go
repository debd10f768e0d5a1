//go:build !(linux || darwin || freebsd || netbsd || openbsd)

package atomicfs

import (
	"errors"
	"os"
)

func tryLock(*os.File) error { return errors.ErrUnsupported }
