//go:build !unix

package imagetrust

import "io/fs"

func ownerOf(fs.FileInfo) (uid, gid int) { return -1, -1 }
