//go:build linux

package setup

// This file is for Podman and Buildah. They look for a runtime in fixed places before they try PATH,
// so a drop-in names ours. The runtime keeps its name, since they choose features by that.

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/trustbundle/installer/internal/files/atomicfs"
	"github.com/trustbundle/installer/internal/files/subpath"
)

// DropIn returns the file that tells Podman and Buildah of the wrapper.
func (m Machine) DropIn() string {
	return m.path("/etc/containers/containers.conf.d/zz-trustbundle-engine.conf")
}

func (m Machine) podmansDir() string { return filepath.Join(m.Home(), "podman") }

// podmansRuntimes returns the path of each real runtime by its name, as Podman would choose it.
func (m Machine) podmansRuntimes() map[string]string {
	runtimes := map[string]string{}
	for _, name := range []string{crun, runc} {
		var candidates []string
		if filepath.Base(m.PodmansRuntime) == name && !subpath.IsWithin(m.PodmansRuntime, m.Home()) {
			candidates = append(candidates, m.PodmansRuntime)
		}
		if earlier, err := os.Readlink(filepath.Join(m.podmansDir(), name+realSuffix)); err == nil {
			candidates = append(candidates, earlier)
		}
		for _, dir := range []string{"/usr/bin", "/usr/sbin", "/usr/local/bin", "/usr/local/sbin", "/sbin", "/bin"} {
			candidates = append(candidates, m.path(dir, name))
		}
		if path, ok := firstRuntime(candidates); ok {
			runtimes[name] = path
		}
	}
	return runtimes
}

// standBeforePodman lists only the runtimes that are there, or Podman would choose one that is not.
func (m Machine) standBeforePodman(runtimes map[string]string) error {
	text := []byte("# Written by \"trustctl engine install\". \"trustctl engine uninstall\" removes it.\n[engine.runtimes]\n")
	for _, name := range slices.Sorted(maps.Keys(runtimes)) {
		link := filepath.Join(m.podmansDir(), name)
		if err := change(link+realSuffix, atomicfs.Link(runtimes[name])); err != nil {
			return err
		}
		if err := change(link, atomicfs.Link("../"+programName)); err != nil {
			return err
		}
		text = fmt.Appendf(text, "%s = [%q, %q]\n", name, link, runtimes[name])
	}
	return writeText(m.DropIn(), text)
}

// leadPodmanPast turns our links to the real runtimes, for a Podman that has read the drop-in already.
func (m Machine) leadPodmanPast() error {
	for _, name := range []string{crun, runc} {
		link := filepath.Join(m.podmansDir(), name)
		target, err := os.Readlink(link + realSuffix)
		if err != nil {
			continue
		}
		if err := change(link, atomicfs.Link(strings.TrimSuffix(target, realSuffix))); err != nil {
			return err
		}
	}
	return nil
}

// isPodmanRunning reports whether a process may still call a runtime by one of our links.
func (m Machine) isPodmanRunning() bool {
	processes, _ := filepath.Glob(m.path("/proc/[0-9]*/comm")) // The pattern is valid.
	return slices.ContainsFunc(processes, func(file string) bool {
		name, _ := os.ReadFile(file) // A process that has ended has none.
		isFinishing := filepath.Base(filepath.Dir(file)) == strconv.Itoa(m.FinishingPodman)
		return !isFinishing && slices.Contains([]string{"podman\n", "buildah\n"}, string(name))
	})
}
