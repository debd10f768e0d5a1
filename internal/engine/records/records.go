//go:build linux

// Package records keeps what the wrapper must remember, outside every container and across a
// reboot: which containers have the CAs, what is in the images' layers, and what has failed.
//
// Each user of a rootless engine has a directory of their own, beside root's.
package records

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"

	"github.com/trustbundle/installer/internal/files/access"
	"github.com/trustbundle/installer/internal/files/atomicfs"
)

// UsualDir has the stores of all users.
const UsualDir = "/var/lib/trustbundle-engine"

const (
	privateDir  fs.FileMode = 0o700
	privateFile fs.FileMode = 0o600
)

// A Store is the directory with one user's records.
type Store struct{ Dir string }

// Prepare makes the directory for all users' stores, and the store of this one.
func Prepare(dir string) (Store, error) {
	if err := os.MkdirAll(dir, privateDir); err != nil {
		return Store{}, err
	}
	store := OfThisUser(dir)
	if err := store.Create(); err != nil {
		return Store{}, err
	}
	return store, os.Chmod(dir, fs.ModePerm|fs.ModeSticky)
}

// OfThisUser returns the store for this process, which need not exist. A rootless engine runs its
// runtime as the root of a user namespace, and then the user outside that one counts.
func OfThisUser(dir string) Store {
	user := strconv.Itoa(os.Geteuid())
	var shared syscall.Stat_t
	if isAnotherRoot := os.Geteuid() == 0 && syscall.Stat(dir, &shared) == nil && shared.Uid != 0; isAnotherRoot {
		mapping, _ := os.ReadFile("/proc/self/uid_map") // Without it, root's store refuses this user.
		if fields := strings.Fields(string(mapping)); len(fields) > 1 {
			user = fields[1]
		}
	}
	return Store{filepath.Join(dir, user)}
}

// IsRoots reports whether the store is that of the machine's root.
func (s Store) IsRoots() bool { return filepath.Base(s.Dir) == "0" }

// All returns the stores that this process may read.
func All(dir string) (stores []Store) {
	entries, _ := os.ReadDir(dir) // Without the directory there is none.
	for _, entry := range entries {
		if entry.IsDir() {
			stores = append(stores, Store{filepath.Join(dir, entry.Name())})
		}
	}
	return stores
}

// Create makes sure that the store is there, and that no other user can write it.
func (s Store) Create() error {
	if err := os.MkdirAll(s.Dir, privateDir); err != nil {
		return err
	}
	return s.checkOwn()
}

func (s Store) checkOwn() error {
	info, err := os.Lstat(s.Dir)
	if err != nil {
		return err
	}
	if !info.IsDir() || !access.IsOnlyThisUsers(info) {
		return fmt.Errorf("%s belongs to another user", s.Dir)
	}
	return nil
}

// part opens a directory of the store, and makes it if this user has none.
func (s Store) part(name string) (*os.Root, error) {
	if err := s.Create(); err != nil {
		return nil, err
	}
	if err := os.Mkdir(filepath.Join(s.Dir, name), privateDir); err != nil && !errors.Is(err, fs.ErrExist) {
		return nil, err
	}
	return s.existingPart(name)
}

// existingPart follows no link out of the store, which may be another user's.
func (s Store) existingPart(name string) (*os.Root, error) {
	all, err := os.OpenRoot(filepath.Dir(s.Dir))
	if err != nil {
		return nil, err
	}
	defer all.Close()
	store, err := atomicfs.OpenDirIn(all, filepath.Base(s.Dir))
	if err != nil {
		return nil, err
	}
	defer store.Close()
	return atomicfs.OpenDirIn(store, name)
}

// namesIn returns those in a directory, sorted.
func namesIn(dir *os.Root) (names []string) {
	entries, _ := fs.ReadDir(dir.FS(), ".") // What cannot be listed has none.
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	return names
}

// readSmall reads a file that another user may have made, so it waits for no pipe.
func readSmall(dir *os.Root, name string) ([]byte, error) {
	const largest = 1 << 20
	file, err := dir.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	if info, err := file.Stat(); err != nil || !info.Mode().IsRegular() {
		return nil, fs.ErrInvalid
	}
	return io.ReadAll(io.LimitReader(file, largest))
}

func writeDurably(dir *os.Root, name string, data []byte) error {
	err := atomicfs.Apply(dir, name, atomicfs.Replace(data, func(f *os.File) error { return f.Chmod(privateFile) }))
	if err != nil {
		return err
	}
	return atomicfs.Sync(dir)
}

// A Census is the records of all users, as an uninstall sees them.
type Census struct{ Dir string }

// Live counts the containers that have the CAs.
func (c Census) Live() (count int) {
	for _, store := range All(c.Dir) {
		count += store.Live()
	}
	return count
}

// Remove forgets everything.
func (c Census) Remove() error { return os.RemoveAll(c.Dir) }
