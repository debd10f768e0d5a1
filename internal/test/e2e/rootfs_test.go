package e2e

import (
	"fmt"
	"os"
	"syscall"

	"github.com/trustbundle/installer/internal/test/e2e/node"
)

// A rootFS is a writable view of a root file system that .ci/install-tools has made.
type rootFS struct {
	shell
	// environ is what its programs get.
	environ []string
}

func tool(name string) string { return must(node.FindTools()) + "/" + name }

// newRootFS keeps its changes in memory.
func newRootFS(sh shell, name string) rootFS {
	tmpfs(sh, "changes", "1g")
	return layeredRootFS(sh, name)
}

// layeredRootFS has the installer at /usr/bin, and its own /dev and /proc.
func layeredRootFS(sh shell, name string) rootFS {
	r := rootFS{shell: sh, environ: []string{"PATH=/usr/sbin:/usr/bin", "HOME=/root"}}
	r.layer(tool(name+"/root"), "")
	sh.Run("cp", built(installer), built("client"), "root/usr/bin")
	for _, dir := range []string{"/dev", "/proc"} {
		sh.Check(syscall.Mount(dir, sh.Path("root"+dir), "", syscall.MS_BIND|syscall.MS_REC, ""))
	}
	return r
}

// layer shows a directory of this machine at a path of the root. Changes go elsewhere.
func (r rootFS) layer(source, at string) {
	target, changes := r.Path("root"+at), r.Path("changes/of"+at)
	for _, dir := range []string{target, changes + "/upper", changes + "/work"} {
		r.Check(os.MkdirAll(dir, 0o755))
	}
	r.Check(syscall.Mount("overlay", target, "overlay", 0,
		fmt.Sprintf("lowerdir=%s,upperdir=%s/upper,workdir=%[2]s/work", source, changes)))
	r.Cleanup(func() { _ = syscall.Unmount(target, syscall.MNT_DETACH) })
}

// inside returns the command that runs a script in the root.
func (r rootFS) inside(script string) []string {
	command := append([]string{"chroot", r.Path("root"), "/usr/bin/env", "-i"}, r.environ...)
	return append(command, "sh", "-ec", script)
}

func (r rootFS) sh(script string) string {
	r.Helper()
	return r.Run(r.inside(script)...)
}
