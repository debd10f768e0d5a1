package access

import (
	"io/fs"
	"time"
)

// An Age says when a file was last touched. The zero Age is unknown.
type Age struct {
	// modified is kept by copies and layers, and anyone can set it. changed is the kernel's own.
	modified, changed time.Time
}

// AgeOf returns that of a file.
func AgeOf(info fs.FileInfo) Age { return Age{modified: info.ModTime(), changed: changeTimeOf(info)} }

// IsOlderThan reports whether a file is known to have been there, as it is, before another was
// written. Both of its times must say so. The kernel's clock moves in steps, so equal times count,
// unless they are whole seconds, to which an archive or a reproducible build has cut them.
func (a Age) IsOlderThan(other Age) bool {
	if a.changed.IsZero() || other.changed.IsZero() || a.changed.After(other.changed) {
		return false
	}
	return a.modified.Before(other.modified) || a.modified.Equal(other.modified) && a.modified.Nanosecond() != 0
}
