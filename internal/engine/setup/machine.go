//go:build linux

package setup

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/trustbundle/installer/internal/files/atomicfs"
)

// ForInnerEngines is the directory in the wrapper's home that an engine in a container gets on its PATH.
const ForInnerEngines = "bin"

const (
	openToAll     fs.FileMode = 0o755
	readableByAll fs.FileMode = 0o644
)

// A Machine is where the wrapper is installed.
type Machine struct {
	// Root is "/", but for tests.
	Root string
	// PodmansRuntime is the one that Podman has been told to use, if it is known.
	PodmansRuntime string
	// FinishingPodman is a process of Podman's that will not call a runtime again, or 0.
	FinishingPodman int
}

func (m Machine) path(parts ...string) string { return filepath.Join(m.Root, filepath.Join(parts...)) }

// Home returns the directory with the wrapper and its settings.
func (m Machine) Home() string { return m.path("/usr/local/lib/trustbundle-engine") }

func (m Machine) program() string { return filepath.Join(m.Home(), programName) }

// OnPath returns the runc that Docker, BuildKit and containerd find first.
func (m Machine) OnPath() string { return m.path("/usr/local/sbin", runc) }

// IsOnPath reports whether the wrapper still stands there.
func (m Machine) IsOnPath() bool { return isWrapper(m.OnPath()) }

// change makes one atomic and durable change, and the directories that it needs.
func change(path string, c atomicfs.Change) error {
	if err := makeDirs(filepath.Dir(path)); err != nil {
		return err
	}
	dir, err := os.OpenRoot(filepath.Dir(path))
	if err != nil {
		return err
	}
	defer dir.Close()
	if err := atomicfs.Apply(dir, filepath.Base(path), c); err != nil {
		return fmt.Errorf("write %s: %w", path, err)
	}
	return atomicfs.Sync(dir)
}

// makeDirs opens the new ones to every user, whatever the umask, since a rootless engine reads there.
func makeDirs(dir string) error {
	if _, err := os.Stat(dir); err == nil {
		return nil
	}
	if err := makeDirs(filepath.Dir(dir)); err != nil {
		return err
	}
	if err := os.Mkdir(dir, openToAll); err != nil {
		return err
	}
	return os.Chmod(dir, openToAll)
}

func writeText(path string, text []byte) error {
	return change(path, atomicfs.Replace(text, func(f *os.File) error { return f.Chmod(readableByAll) }))
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

func removeIfThere(path string) error {
	if err := os.Remove(path); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}
