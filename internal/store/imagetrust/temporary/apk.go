//go:build linux

package temporary

// This file mends what apk does about a file that we have changed. apk takes a file in /etc whose
// checksum is not the package's for the administrator's work. It leaves that file in place, and
// writes the package's new one beside it.

import (
	"bytes"
	"crypto/sha1"
	"encoding/base64"

	"github.com/trustbundle/installer/internal/store/imagetrust/rootfs"
)

const apkSuffix = ".apk-new"

// An apkDatabase lists the installed files, each with a line that has its checksum.
type apkDatabase []byte

func readApkDatabase(files *rootfs.FS) apkDatabase {
	text, _ := files.Read("/lib/apk/db/installed") // Without one, the image has no apk.
	return text
}

// wouldReplace reports whether an upgrade would have put its file in the place of the original.
func (db apkDatabase) wouldReplace(files *rootfs.FS, file File, original []byte) bool {
	if len(db) == 0 || files.Exists(file.Path+apkSuffix) {
		return false
	}
	sum := sha1.Sum(original)
	return !file.Before.Exists || bytes.Contains(db, []byte("\nZ:Q1"+base64.StdEncoding.EncodeToString(sum[:])+"\n"))
}

// mendApk does what apk would have done without us.
func (r Root) mendApk(file File) error {
	upgrade := file.Path + apkSuffix
	switch {
	case !file.IsApksOwn || !stateOf(r.Files, upgrade).isRegular():
		return nil
	case !file.isUntouched(r.Files):
		return r.remove(upgrade) // The bundle has been made afresh since, which would have replaced the upgrade too.
	}
	return alter(r.Files, file.Path, renameFrom(upgrade))
}
