// Package machine runs a throwaway Linux machine with Docker, Podman and containerd, in namespaces
// and cgroups of its own. Its root is not this machine's, and it has only a loopback interface.
package machine

import (
	"bufio"
	"context"
	_ "embed"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/trustbundle/installer/internal/test/e2e/cgroups"
	"github.com/trustbundle/installer/internal/test/e2e/kernelfs"
)

// The machine's users are these of this one. They leave room for a rootless engine's.
const firstUID, uids = 2_100_000, 300_000

//go:embed init.sh
var initScript string

// A Config says what a machine has.
type Config struct {
	// Dir is its disk, and Tools is the directory that .ci/install-tools has filled.
	Dir, Tools string
	// Bin is on its PATH, and Shared is one more directory. It can read both at the same paths.
	Bin, Shared string
}

// A Machine is one that runs. No engine is started yet: the command "engines" there does that.
type Machine struct {
	Config
	cgroups cgroups.Set
	init    *exec.Cmd
	// leash ends the machine when it closes, also if the caller dies.
	leash io.WriteCloser
}

// Start starts a machine. The caller must be root.
func Start(ctx context.Context, config Config) (*Machine, error) {
	m := &Machine{Config: config}
	if err := m.Boot(ctx); err != nil {
		return nil, errors.Join(err, m.PowerOff())
	}
	return m, nil
}

func (m *Machine) environ() []string {
	dirs := []string{"/usr/local/sbin", "/usr/local/bin", m.Bin}
	for _, dir := range []string{"containerd/bin", "docker/bin", "podman/usr/bin"} {
		dirs = append(dirs, filepath.Join(m.Tools, dir))
	}
	return []string{"PATH=" + strings.Join(dirs, ":") + ":/usr/sbin:/usr/bin", "HOME=/root", "TOOLS=" + m.Tools, "BIN=" + m.Bin, "SHARED=" + m.Shared}
}

// Boot starts a machine that is off, with the disk that it had.
func (m *Machine) Boot(ctx context.Context) error {
	if err := errors.Join(os.MkdirAll(m.Dir, 0o755), os.Chown(m.Dir, firstUID, firstUID), m.cgroups.Create(firstUID)); err != nil {
		return err
	}
	// It waits for a line, so that its cgroup namespace starts in the new cgroups.
	cmd := exec.CommandContext(context.WithoutCancel(ctx), "/bin/sh", "-c", `read -r _ && exec unshare --cgroup bash -c "$0" 2>&1`,
		kernelfs.Script+initScript)
	cmd.Dir, cmd.Env = m.Dir, append(m.environ(), "CONTROLLERS="+strings.Join(cgroups.Controllers(), " "))
	ids := []syscall.SysProcIDMap{{ContainerID: 0, HostID: firstUID, Size: uids}}
	cmd.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags:  syscall.CLONE_NEWUSER | syscall.CLONE_NEWNS | syscall.CLONE_NEWNET | syscall.CLONE_NEWPID | syscall.CLONE_NEWIPC | syscall.CLONE_NEWUTS,
		UidMappings: ids, GidMappings: ids, GidMappingsEnableSetgroups: true, Credential: &syscall.Credential{},
	}
	output, err := cmd.StdoutPipe()
	if err != nil {
		return err
	}
	if m.leash, err = cmd.StdinPipe(); err != nil {
		return err
	}
	if err := cmd.Start(); err != nil {
		return fmt.Errorf("the machine needs root and user namespaces: %w", err)
	}
	m.init = cmd
	if err := m.cgroups.Enter(cmd.Process.Pid); err != nil {
		return err
	}
	if _, err := io.WriteString(m.leash, "\n"); err != nil {
		return err
	}
	if line, _ := bufio.NewReader(output).ReadString('\n'); line != "ready\n" {
		return fmt.Errorf("the machine did not start: %s", line)
	}
	return m.writeDoor()
}

// PowerOff ends every process at once, and with them every mount. The disk stays.
func (m *Machine) PowerOff() error {
	if m.init != nil {
		_ = m.init.Process.Kill() // As PID 1 it takes all the others along.
		_ = m.init.Wait()
	}
	defer func() { m.init, m.cgroups = nil, nil }()
	return m.cgroups.Remove()
}

// Inside returns a command line that runs a script of Bash as the machine's root, in its cgroups.
func (m *Machine) Inside(script string) []string { return []string{"sh", m.door(), script} }

func (m *Machine) door() string { return filepath.Join(m.Dir, "door") }

func (m *Machine) writeDoor() error {
	const door = `for dir in %s; do echo $$ >"$dir/cgroup.procs"; done
exec nsenter --all --target %d env -i '%s' bash -euo pipefail -c "cd; $1"
`
	return os.WriteFile(m.door(), fmt.Appendf(nil, door, strings.Join(m.cgroups, " "), m.init.Process.Pid, strings.Join(m.environ(), "' '")), 0o600)
}
