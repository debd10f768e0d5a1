package installcmd

// Where the installer is a subcommand, --copy-to copies the whole program that has
// mounted it. That copy must be the installer, whatever the program's main function does.
// So it ends in a mark, and a program with the mark becomes the installer as it starts.

import (
	"context"
	"io"
	"os"
	"path/filepath"

	"github.com/trustbundle/installer/internal/files/atomicfs"
)

const copyMark = "\nThis copy runs as " + name + ".\n"

func init() {
	if len(os.Args) > 0 && filepath.Base(os.Args[0]) == name && hasCopyMark() {
		os.Exit(Main(context.Background(), os.Args[1:]))
	}
}

func hasCopyMark() bool {
	self, err := os.Executable()
	if err != nil {
		self = os.Args[0] // An image build may have no /proc.
	}
	f, err := os.Open(self)
	if err != nil {
		return false
	}
	defer f.Close()
	if _, err := f.Seek(-int64(len(copyMark)), io.SeekEnd); err != nil {
		return false
	}
	end, err := io.ReadAll(f)
	return err == nil && string(end) == copyMark
}

func withCopyMark(program atomicfs.Content) atomicfs.Content {
	return func(w io.Writer) error {
		if err := program(w); err != nil {
			return err
		}
		_, err := io.WriteString(w, copyMark)
		return err
	}
}
