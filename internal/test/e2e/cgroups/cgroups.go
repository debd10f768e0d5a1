// Package cgroups gives a sandbox cgroups of its own, which its root may divide further.
package cgroups

import (
	"crypto/rand"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"
)

// Controllers returns the hierarchies of cgroup v1 that a sandbox needs.
func Controllers() []string {
	return []string{"blkio", "cpu", "cpuacct", "cpuset", "devices", "freezer", "memory", "pids", "systemd"}
}

// A Set has one directory below the caller's own in each hierarchy.
type Set []string

// Create makes the directories for a user. Even after an error, the caller removes them.
func (c *Set) Create(owner int) error {
	memberships, err := os.ReadFile("/proc/self/cgroup")
	if err != nil {
		return err
	}
	name := "test-sandbox-" + rand.Text()
	own := map[string]string{}
	for line := range strings.FieldsSeq(string(memberships)) {
		if fields := strings.SplitN(line, ":", 3); len(fields) == 3 {
			own[strings.TrimPrefix(fields[1], "name=")] = fields[2]
		}
	}
	for _, controller := range Controllers() {
		if own[controller] == "" {
			return fmt.Errorf("%s has no hierarchy of its own", controller)
		}
		parent := filepath.Join("/sys/fs/cgroup", controller, own[controller])
		dir := filepath.Join(parent, name)
		if err := os.Mkdir(dir, 0o755); err != nil {
			return err
		}
		*c = append(*c, dir)
		if controller == "cpuset" {
			if err := inheritCPUs(parent, dir); err != nil {
				return err
			}
		}
		if err := Give(dir, owner); err != nil {
			return err
		}
	}
	return nil
}

// inheritCPUs is needed because a new cpuset is empty, and takes no process.
func inheritCPUs(parent, dir string) error {
	for _, name := range []string{"cpuset.cpus", "cpuset.mems"} {
		value, err := os.ReadFile(filepath.Join(parent, name))
		if err != nil {
			return err
		}
		if err := os.WriteFile(filepath.Join(dir, name), value, 0); err != nil {
			return err
		}
	}
	return nil
}

// Give makes a user the owner of all in a directory.
func Give(dir string, owner int) error {
	return filepath.WalkDir(dir, func(path string, _ fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		return os.Lchown(path, owner, owner)
	})
}

// Enter moves a process into each.
func (c Set) Enter(pid int) error {
	for _, dir := range c {
		if err := os.WriteFile(filepath.Join(dir, "cgroup.procs"), []byte(strconv.Itoa(pid)), 0); err != nil {
			return err
		}
	}
	return nil
}

// Remove waits while the kernel still counts a dying process.
func (c Set) Remove() error {
	var dirs []string
	for _, top := range c {
		_ = filepath.WalkDir(top, func(path string, entry fs.DirEntry, err error) error {
			if err == nil && entry.IsDir() {
				dirs = append(dirs, path)
			}
			return nil
		})
	}
	deadline := time.Now().Add(30 * time.Second)
	for _, dir := range slices.Backward(dirs) {
		for err := os.Remove(dir); err != nil && !os.IsNotExist(err); err = os.Remove(dir) {
			if time.Now().After(deadline) {
				return err
			}
			time.Sleep(50 * time.Millisecond)
		}
	}
	return nil
}
