// Package access carries who may read and write a file over to the file that replaces or
// copies it. The new file is never easier to read than the old one.
package access

import (
	"errors"
	"io/fs"
	"os"
	"slices"
	"strings"
)

// Rights are the mode, the owners and the extended attributes of a file, its ACLs among them.
type Rights struct {
	mode       fs.FileMode
	isDir      bool
	uid, gid   int
	attributes map[string][]byte
}

// An Identity is the same for all the hard links to one file.
type Identity struct {
	Device, Inode uint64
	HasOtherNames bool
}

// The ways in which [Rights.Keep] fails.
var (
	ErrOwner = errors.New("this user cannot replace it and keep its owner")
	ErrACL   = errors.New("this user cannot replace it and keep its ACL")
)

const (
	accessACL  = "system.posix_acl_access"
	defaultACL = "system.posix_acl_default"

	anyOwner = -1

	ownerBits, groupBits, otherBits fs.FileMode = 0o700, 0o070, 0o007
	readBit, writeBit               fs.FileMode = 4, 2
)

// Public returns those of a new file that anyone may read.
func Public() Rights { return Rights{mode: 0o644, uid: anyOwner, gid: anyOwner} }

// Of returns those of an open file or directory.
func Of(f *os.File) (Rights, error) {
	info, err := f.Stat()
	if err != nil {
		return Rights{}, err
	}
	r := rightsIn(info)
	r.attributes, err = attributesOf(f)
	return r, err
}

func rightsIn(info fs.FileInfo) Rights {
	uid, gid := ownersOf(info)
	return Rights{mode: info.Mode() &^ fs.ModeType, isDir: info.IsDir(), uid: uid, gid: gid}
}

// Mode returns the permissions and the special bits.
func (r Rights) Mode() fs.FileMode { return r.mode }

// Attribute returns an extended attribute, or nil.
func (r Rights) Attribute(name string) []byte { return r.attributes[name] }

// Private returns the rights with none left for the group and for others.
func (r Rights) Private() Rights {
	r.mode &^= groupBits | otherBits
	r.attributes = nil
	return r
}

// IsOpenToAll reports whether every user may enter a directory that has these rights.
func (r Rights) IsOpenToAll() bool {
	const everyoneEnters = 0o111
	return r.mode&everyoneEnters == everyoneEnters && r.attributes[accessACL] == nil
}

// IsWritable reports whether a file's mode lets this user write it.
func IsWritable(info fs.FileInfo) bool { return rightsIn(info).ofThisUser()&writeBit != 0 }

// IsOnlyThisUsers reports whether this user owns a file, and no other may write it.
func IsOnlyThisUsers(info fs.FileInfo) bool {
	const othersWrite = 0o022
	r := rightsIn(info)
	return r.uid == os.Geteuid() && r.mode&othersWrite == 0
}

// ofThisUser returns the three bits of the mode that apply to this process.
func (r Rights) ofThisUser() fs.FileMode {
	if os.Geteuid() == 0 {
		return otherBits
	}
	if r.uid == os.Geteuid() || r.uid == anyOwner {
		return r.mode & ownerBits >> 6
	}
	groups, _ := os.Getgroups() // Without them, the bits of others apply.
	if r.gid == os.Getegid() || slices.Contains(groups, r.gid) {
		return r.mode & groupBits >> 3
	}
	return r.mode & otherBits
}

// Keep gives exactly these rights to a file that will take the old one's place.
func (r Rights) Keep(f *os.File) error {
	if r.uid != anyOwner && f.Chown(r.uid, r.gid) != nil {
		return ErrOwner
	}
	if !r.setAttributes(f, isForReplacement) {
		return ErrACL
	}
	return f.Chmod(r.mode)
}

// GiveToCopy gives these rights to a copy, or stricter ones where this user cannot.
// A copy that stays this user's allows that user what the original did. The copy of a
// file is never setuid or setgid, since it may lie on the machine and not in a container.
func (r Rights) GiveToCopy(f *os.File) error {
	mode := r.mode &^ fs.ModeSetuid
	if !r.isDir {
		mode &^= fs.ModeSetgid // On a directory the bit only chooses the group of new files.
	}
	keepsGroup := r.gid == anyOwner || f.Chown(anyOwner, r.gid) == nil
	if !keepsGroup {
		common := mode & (mode >> 3) & otherBits
		mode = mode&^(groupBits|otherBits|fs.ModeSetgid) | common<<3 | common
	}
	keepsACL := r.setAttributes(f, isForCopy)
	if !keepsACL || !keepsGroup && r.attributes[accessACL] != nil {
		mode &^= groupBits | otherBits
	}
	if os.Geteuid() != 0 {
		mode = mode&^ownerBits | (r.ofThisUser()|readBit)<<6
	}
	if err := f.Chmod(mode); err != nil {
		return err
	}
	if r.uid != anyOwner {
		_ = f.Chown(r.uid, anyOwner) // A user who cannot give the copy away keeps it.
	}
	return nil
}

// isForReplacement is false for the attributes that vouch for the old content.
func isForReplacement(attribute string) bool {
	return attribute != "security.ima" && attribute != "security.evm"
}

// isForCopy is true for ACLs and for a user's own attributes. A copy lies on another volume,
// which has its own security label. It must not grant capabilities, or give orders to overlayfs.
func isForCopy(attribute string) bool {
	isOverlays := strings.HasPrefix(attribute, "user.overlay.") || strings.HasPrefix(attribute, "user.fuseoverlayfs.") ||
		attribute == "user.containers.override_stat"
	return strings.HasPrefix(attribute, "system.") || strings.HasPrefix(attribute, "user.") && !isOverlays
}

// setAttributes gives a file the attributes that are wanted. It reports whether the file has
// just the ACLs that it should, and none that its directory has handed down.
func (r Rights) setAttributes(f *os.File, isWanted func(attribute string) bool) (keepsACL bool) {
	if r.uid == anyOwner {
		return true // A new file takes what its directory gives.
	}
	keepsACL = true
	for _, name := range []string{accessACL, defaultACL} {
		if r.attributes[name] == nil {
			keepsACL = removeAttribute(f, name) == nil && keepsACL
		}
	}
	for name, value := range r.attributes {
		if isWanted(name) && setAttribute(f, name, value) != nil && strings.HasPrefix(name, "system.") {
			keepsACL = false
		}
	}
	return keepsACL
}
