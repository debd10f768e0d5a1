package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/trustbundle/installer/internal/test/e2e/node"
	"github.com/trustbundle/installer/internal/test/testca"
)

// The images on the node. The first three come from the Containerfile.
const (
	installerImage  = "registry.example/installer:5"
	trustctlImage   = "registry.example/trustctl:5"
	workerInitImage = "registry.example/worker-init-with-installer:1"
	// appImage has BusyBox, client and server, and the public roots.
	appImage = "registry.example/app:1"
)

// world is made by the first test that needs a part of it, and lasts for the run.
var world struct {
	public   *testca.Cert // one of the stand-in builder's roots
	roots    string       // all of them
	node     *node.Node
	hasTried bool
}

// A workshop builds images with buildah, in storage of its own. No registry is needed.
type workshop struct{ shell }

func newWorkshop(tb testing.TB) workshop {
	sh := shell{TB: tb, Dir: filepath.Join(os.Getenv(scratchVar), "workshop")}
	storage := fmt.Sprintf("[storage]\ndriver=\"vfs\"\ngraphroot=%q\nrunroot=%q\n", sh.Path("graph"), sh.Path("run"))
	w := workshop{sh.With("CONTAINERS_STORAGE_CONF="+sh.Write("storage.conf", storage), "BUILDAH_ISOLATION=chroot")}
	if world.public != nil {
		return w
	}
	public := testca.Root("Public")
	world.roots = testca.PEM(append(rsaRoots(140), public)...)
	w.Write("roots.pem", world.roots)
	// The stand-in has the name of the Containerfile's default, so that the default is what is tested.
	w.assemble("docker.io/library/golang:1.26", withBusyBox+withRoots, "--env=PATH=/bin:/goroot/bin",
		"--env=GOPROXY=off", "--env=GOMODCACHE=/gomod", "--env=GOCACHE=/gocache")
	w.assemble("registry.example/worker-init:3", withRoots+`cp "$BIN/worker-init" "$BIN/client" .`,
		`--entrypoint=["/worker-init"]`, "--user=1000:1000")
	world.public = public
	return w
}

// Steps for [workshop.assemble].
const (
	withBusyBox = `mkdir -p bin; mkdir -m 1777 tmp; cp /bin/busybox bin; for p in $(busybox --list); do [ $p = busybox ] || ln -s busybox bin/$p; done; `
	withRoots   = `install -D -m 644 "$ROOTS" etc/ssl/certs/ca-certificates.crt; `
)

// assemble makes an image of what a script puts into its working directory.
func (w workshop) assemble(name, script string, config ...string) {
	w.Helper()
	container := strings.TrimSpace(w.Run("buildah", "from", "scratch"))
	root := w.Cd(strings.TrimSpace(w.Run("buildah", "mount", container)))
	root.With("BIN="+built(""), "ROOTS="+w.Path("roots.pem")).Run("sh", "-ec", "umask 022; chmod 755 .; "+script)
	w.Run(append(append([]string{"buildah", "config"}, config...), container)...)
	w.Run("buildah", "commit", "--quiet", "--rm", container, name)
}

// builderFlags mount Go and its caches into the stand-in builder.
func (w workshop) builderFlags() string {
	paths := strings.Fields(w.Run("go", "env", "GOROOT", "GOMODCACHE", "GOCACHE"))
	return fmt.Sprintf("--pull=never -v %s:/goroot:ro -v %s:/gomod:ro -v %s:/gocache", paths[0], paths[1], paths[2])
}

// build runs "make image" in a checkout.
func (w workshop) build(checkout, name, target, flags string) {
	w.Helper()
	w.Run("make", "-C", checkout, "image", "IMAGE="+name, "TARGET="+target, "BUILDFLAGS="+flags+" "+w.builderFlags())
}

// deliver puts images on the node.
func (w workshop) deliver(names ...string) {
	w.Helper()
	for _, name := range names {
		w.Run("buildah", "push", "--quiet", name, "docker-archive:"+w.Path("image.tar")+":"+name)
		w.Check(world.node.Import(w.Context(), w.Path("image.tar")))
		w.Check(os.Remove(w.Path("image.tar")))
	}
}
