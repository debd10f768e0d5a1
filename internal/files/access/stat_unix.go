//go:build unix

package access

import (
	"io/fs"
	"syscall"
)

func ownersOf(info fs.FileInfo) (uid, gid int) {
	stat := info.Sys().(*syscall.Stat_t)
	return int(stat.Uid), int(stat.Gid)
}

// IdentityOf returns what tells a file from every other.
func IdentityOf(info fs.FileInfo) Identity {
	stat := info.Sys().(*syscall.Stat_t)
	return Identity{Device: uint64(stat.Dev), Inode: stat.Ino, HasOtherNames: stat.Nlink > 1} //nolint:unconvert // Its type differs by system.
}
