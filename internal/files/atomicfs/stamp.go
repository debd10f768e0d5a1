package atomicfs

import (
	"io/fs"
	"os"
	"path/filepath"
)

// A Stamp changes when an output is touched. It is far cheaper than comparing
// the content.
type Stamp struct {
	entries               int
	sizes, times, modeSum int64
}

// StampOf returns that of a file, or of a tree.
func StampOf(path string) Stamp {
	var s Stamp
	add := func(info fs.FileInfo, err error) {
		if err == nil {
			s = Stamp{s.entries + 1, s.sizes + info.Size(), s.times + info.ModTime().UnixNano(), s.modeSum + int64(info.Mode())}
		}
	}
	add(os.Stat(path)) // a directory's time shows that a link in it came or went
	// The trailing separator follows the link, and fails for a file.
	_ = filepath.WalkDir(filepath.Join(path, DataLink)+string(filepath.Separator), func(_ string, d fs.DirEntry, err error) error {
		if err == nil && d.Type() != fs.ModeSymlink {
			add(d.Info())
		}
		return nil
	})
	return s
}
