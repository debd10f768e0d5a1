// Package node runs a one-node Kubernetes for tests: a kubelet, containerd and the
// control plane, in namespaces and cgroups of their own.
//
// The node's root is not the machine's. /proc/sys goes by UID and not by
// capabilities, so a kubelet that was the machine's root would change the
// machine's kernel settings.
package node

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/trustbundle/installer/internal/test/e2e/cgroups"
	"github.com/trustbundle/installer/internal/test/e2e/kernelfs"
)

// The Pods' network. The caller's own network namespace joins it, at CallerIP.
const (
	IP       = "10.88.0.1"
	CallerIP = "10.88.255.254"
)

// PauseImage must be imported before any Pod can start.
const PauseImage = "registry.example/pause:1"

// rootUID is the machine's UID for the node's root.
const rootUID = 2_000_000

// nodePath is where the node finds its programs.
const nodePath = "/usr/local/sbin:$TOOLS/main/bin:$TOOLS/containerd/bin:$TOOLS/runtime/usr/bin:$TOOLS/runtime/usr/sbin:/usr/sbin:/usr/bin"

//go:embed init.sh
var initScript string

// A Node is a running cluster.
type Node struct {
	// Dir holds its state, and its logs in log/.
	Dir     string
	Tools   string
	cgroups cgroups.Set
	init    *exec.Cmd
	leash   io.WriteCloser // the node ends when this closes, also if the caller dies
}

// Start starts a node in dir, whose path must be short and open to all users.
// The caller must be root, in a network namespace of its own.
func Start(ctx context.Context, dir string) (*Node, error) {
	tools, err := FindTools()
	if err != nil {
		return nil, err
	}
	n := &Node{Dir: dir, Tools: tools}
	for _, step := range []func(context.Context) error{n.writeConfig, n.launch, n.connect, n.awaitReady} {
		if err := step(ctx); err != nil {
			return nil, errors.Join(err, errors.New(n.logTails()), n.Stop())
		}
	}
	return n, nil
}

// FindTools returns the directory that .ci/install-tools has filled.
func FindTools() (string, error) {
	const fix = "run .ci/install-tools, and put its bin on PATH"
	kubelet, err := exec.LookPath("kubelet")
	if err != nil {
		return "", fmt.Errorf("%w; %s", err, fix)
	}
	tools := filepath.Dir(filepath.Dir(kubelet))
	for _, program := range []string{"main/bin/etcd", "main/bin/kube-apiserver", "containerd/bin/containerd", "runtime/usr/lib/cni/bridge"} {
		if _, err := os.Stat(filepath.Join(tools, program)); err != nil {
			return "", fmt.Errorf("%w; %s", err, fix)
		}
	}
	return tools, nil
}

// Kubeconfig returns the path of an administrator's.
func (n *Node) Kubeconfig() string { return filepath.Join(n.Dir, "kubeconfig") }

// Inside returns a command line that runs a program as the node's root.
func (n *Node) Inside(args ...string) []string {
	path := "PATH=" + strings.ReplaceAll(nodePath, "$TOOLS", n.Tools)
	address := "CONTAINERD_ADDRESS=" + filepath.Join(n.Dir, "containerd.sock")
	return append([]string{"nsenter", "--all", "--target", strconv.Itoa(n.init.Process.Pid), "env", "-i", path, address}, args...)
}

// Import loads an image from an archive in Docker's format.
func (n *Node) Import(ctx context.Context, archive string) error {
	_, err := run(ctx, "ctr", "--address", filepath.Join(n.Dir, "containerd.sock"), "--namespace=k8s.io", "images", "import", archive)
	return err
}

// Stop ends every process of the node, and removes its cgroups.
func (n *Node) Stop() error {
	if n.init != nil {
		_ = n.leash.Close()
		_ = n.init.Process.Kill() // as PID 1 it takes all the others along
		_ = n.init.Wait()
	}
	return n.cgroups.Remove()
}

func (n *Node) launch(ctx context.Context) error {
	if err := n.cgroups.Create(rootUID); err != nil {
		return fmt.Errorf("the node needs cgroup v1, writable, with %s: %w", strings.Join(cgroups.Controllers(), ", "), err)
	}
	log, err := os.Create(filepath.Join(n.Dir, "log", "init.log"))
	if err != nil {
		return err
	}
	defer log.Close()
	ids := []syscall.SysProcIDMap{{ContainerID: 0, HostID: rootUID, Size: 1 << 16}}
	// It waits for a line, so that its cgroup namespace starts in the new cgroups.
	cmd := exec.CommandContext(context.WithoutCancel(ctx), "/bin/sh", "-c", `read -r _ && exec unshare --cgroup bash -c "$0"`,
		kernelfs.Script+initScript)
	cmd.Dir, cmd.Stdout, cmd.Stderr = n.Dir, log, log
	cmd.Env = []string{
		"PATH=" + strings.ReplaceAll(nodePath, "$TOOLS", n.Tools), "HOME=/tmp",
		"STATE=" + n.Dir, "TOOLS=" + n.Tools, "IP=" + IP, "CONTROLLERS=" + strings.Join(cgroups.Controllers(), " "),
	}
	cmd.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags:  syscall.CLONE_NEWUSER | syscall.CLONE_NEWNS | syscall.CLONE_NEWNET | syscall.CLONE_NEWPID | syscall.CLONE_NEWIPC | syscall.CLONE_NEWUTS,
		UidMappings: ids, GidMappings: ids, GidMappingsEnableSetgroups: true, Credential: &syscall.Credential{},
	}
	n.leash, err = cmd.StdinPipe()
	if err != nil {
		return err
	}
	if err := cmd.Start(); err != nil {
		return fmt.Errorf("the node needs root and user namespaces: %w", err)
	}
	n.init = cmd
	return n.cgroups.Enter(cmd.Process.Pid)
}

// connect gives the node one end of a cable, and lets it go on.
func (n *Node) connect(ctx context.Context) error {
	for _, command := range []string{
		"link add to-node type veth peer name to-caller netns " + strconv.Itoa(n.init.Process.Pid),
		"address add " + CallerIP + "/16 dev to-node",
		"link set to-node up",
	} {
		if _, err := run(ctx, "ip", strings.Fields(command)...); err != nil {
			return err
		}
	}
	_, err := io.WriteString(n.leash, "\n")
	return err
}

// awaitReady also waits for the taints to go, since nothing is scheduled before.
func (n *Node) awaitReady(ctx context.Context) error {
	const readiness = `--output=jsonpath={.status.conditions[?(@.type=="Ready")].status}{.spec.taints}`
	for deadline := time.Now().Add(3 * time.Minute); time.Now().Before(deadline); time.Sleep(200 * time.Millisecond) {
		if _, err := os.Stat(filepath.Join(n.Dir, "failed")); !errors.Is(err, fs.ErrNotExist) {
			return errors.New("this machine refused a step of the node's start")
		}
		out, _ := run(ctx, "kubectl", "--kubeconfig", n.Kubeconfig(), "--cache-dir", filepath.Join(n.Dir, "cache"), "--request-timeout=3s", "get", "node", "node", readiness)
		if out == "True" {
			return nil
		}
	}
	return errors.New("the node did not become ready")
}

func (n *Node) logTails() string {
	var tails strings.Builder
	logs, _ := filepath.Glob(filepath.Join(n.Dir, "log", "*"))
	for _, log := range logs {
		text, _ := os.ReadFile(log)
		fmt.Fprintf(&tails, "--- %s\n%s\n", filepath.Base(log), text[max(len(text)-1500, 0):])
	}
	return tails.String()
}

func run(ctx context.Context, program string, args ...string) (string, error) {
	out, err := exec.CommandContext(ctx, program, args...).CombinedOutput()
	if err != nil {
		return "", fmt.Errorf("%s %s: %w: %s", program, strings.Join(args, " "), err, out)
	}
	return string(out), nil
}
