//go:build !unix

package access

import "io/fs"

func ownersOf(fs.FileInfo) (uid, gid int) { return anyOwner, anyOwner }

// IdentityOf returns what tells a file from every other, which this system does not show.
func IdentityOf(fs.FileInfo) Identity { return Identity{} }
