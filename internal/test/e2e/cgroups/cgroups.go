package node

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"
)

func controllers() []string {
	return []string{"blkio", "cpu", "cpuacct", "cpuset", "devices", "freezer", "memory", "pids", "systemd"}
}

// cgroups are the node's directories, one below the caller's own in each hierarchy.
type cgroups []string

func (c *cgroups) create() error {
	memberships, err := os.ReadFile("/proc/self/cgroup")
	if err != nil {
		return err
	}
	own := map[string]string{}
	for line := range strings.FieldsSeq(string(memberships)) {
		if fields := strings.SplitN(line, ":", 3); len(fields) == 3 {
			own[strings.TrimPrefix(fields[1], "name=")] = fields[2]
		}
	}
	for _, controller := range controllers() {
		if own[controller] == "" {
			return fmt.Errorf("%s has no hierarchy of its own", controller)
		}
		parent := filepath.Join("/sys/fs/cgroup", controller, own[controller])
		dir := filepath.Join(parent, "test-node-"+strconv.Itoa(os.Getpid()))
		if err := os.Mkdir(dir, 0o755); err != nil {
			return err
		}
		*c = append(*c, dir)
		if controller == "cpuset" {
			if err := inheritCPUs(parent, dir); err != nil {
				return err
			}
		}
		if err := giveToNode(dir); err != nil {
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

func giveToNode(dir string) error {
	return filepath.WalkDir(dir, func(path string, _ fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		return os.Lchown(path, rootUID, rootUID)
	})
}

func (c cgroups) enter(pid int) error {
	for _, dir := range c {
		if err := os.WriteFile(filepath.Join(dir, "cgroup.procs"), []byte(strconv.Itoa(pid)), 0); err != nil {
			return err
		}
	}
	return nil
}

// remove waits while the kernel still counts a dying process.
func (c cgroups) remove() error {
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
