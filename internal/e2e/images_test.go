package e2e

import (
	"encoding/json"
	"fmt"

	"slices"
	"strings"
	"testing"

	"github.com/trustbundle/installer/internal/scripttest"
	"github.com/trustbundle/installer/internal/testca"
)

// A workshop builds images with buildah and runs them with rootless podman, each
// in storage of its own. No registry is needed.
type workshop struct {
	shell
	roots string // the stand-in builder's public roots
}

func newWorkshop(t *testing.T) workshop {
	sh := newShell(t)
	storage := fmt.Sprintf("[storage]\ndriver=\"vfs\"\ngraphroot=%q\nrunroot=%q\n", sh.path("graph"), sh.path("run"))
	w := workshop{sh.with("CONTAINERS_STORAGE_CONF="+sh.write("storage.conf", storage), "BUILDAH_ISOLATION=chroot"), testca.Root("Public").PEM()}
	w.write("roots.pem", w.roots)
	w.run("sh", "-ec", `
		c=$(buildah from scratch); root=$(buildah mount $c)
		mkdir -p $root/bin $root/tmp $root/etc/ssl/certs
		cp /bin/busybox $root/bin; for p in sh mkdir chmod; do ln -s busybox $root/bin/$p; done
		cp roots.pem $root/etc/ssl/certs/ca-certificates.crt
		buildah config --env PATH=/bin:/goroot/bin --env GOPROXY=off --env GOMODCACHE=/gomod --env GOCACHE=/gocache $c
		buildah commit -q $c builder

		c=$(buildah from scratch)
		buildah copy -q $c $0 /worker-init; buildah copy -q $c $1 /client
		buildah copy -q $c roots.pem /etc/ssl/certs/ca-certificates.crt
		buildah config --entrypoint '["/worker-init"]' --user 1000:1000 $c
		buildah commit -q $c their-worker-init`, built("worker-init"), built("client"))

	ids := w.write("subids", "nobody:200000:65536\n")
	w.bind(ids, "/etc/subuid")
	w.bind(ids, "/etc/subgid")
	w.write("home/.config/containers/containers.conf", "[engine]\nruntime=\"runc\"\ncgroup_manager=\"cgroupfs\"\nevents_logger=\"none\"\n")
	w.script("podman", fmt.Sprintf(`exec setpriv --reuid=nobody --regid=nogroup --clear-groups env -i PATH=/usr/sbin:/usr/bin:/bin HOME=%s XDG_RUNTIME_DIR=%[1]s \
		podman --storage-driver=vfs --root=%[1]s/graph --runroot=%[1]s/run "$@"`, w.path("home")))
	w.run("chown", "-R", "nobody:nogroup", "home")
	// This also ends the process that keeps podman's user namespace alive.
	t.Cleanup(func() { w.try("sh", "-c", "./podman pod rm -af -t0; ./podman system migrate") })
	return w
}

// builderFlags mount Go and its caches into the stand-in builder.
func (w workshop) builderFlags() string {
	paths := strings.Fields(w.run("go", "env", "GOROOT", "GOMODCACHE", "GOCACHE"))
	return fmt.Sprintf("--pull=never -v %s:/goroot:ro -v %s:/gomod:ro -v %s:/gocache", paths[0], paths[1], paths[2])
}

// build runs make image, and hands the result to podman as name:1.
func (w workshop) build(name, target, flags string) {
	flags += " --build-arg BUILDER_IMAGE=builder " + w.builderFlags()
	w.run("make", "-C", inRepo(""), "image", "IMAGE="+name, "TARGET="+target, "BUILDFLAGS="+flags)
	w.run("buildah", "push", "-q", name, "oci-archive:"+w.path(name+".tar")+":localhost/"+name+":1")
	w.run("./podman", "load", "-qi", name+".tar")
}

type imageInfo struct {
	Architecture string
	Size         int
	Config       struct {
		User       string
		Entrypoint []string
		Labels     map[string]string
	}
}

func (w workshop) inspect(name string) imageInfo {
	var all []imageInfo
	w.check(json.Unmarshal([]byte(w.run("./podman", "image", "inspect", name+":1")), &all))
	return all[0]
}

// container runs an image as a UID that it does not know, on a read-only root.
func (w workshop) container(args ...string) string {
	w.Helper()
	return w.run(append([]string{"./podman", "run", "--rm", "--pull=never", "--network=host", "--read-only", "--read-only-tmpfs=false",
		"--user=12345:12345", "--cap-drop=all", "-v", w.path("trust") + ":/nvcf/trust:ro"}, args...)...)
}

func TestImages(t *testing.T) {
	w, router := newWorkshop(t), testca.Root("Router")
	w.write("trust/nvcf-ca-bundle.pem", router.PEM())
	server := router.Leaf().Serve(t)

	for _, arch := range []string{"amd64", "arm64"} {
		w.build(arch, "", "--platform=linux/"+arch)
		info := w.inspect(arch)
		if info.Architecture != arch || info.Size >= 5e6 || info.Config.User != "65532:65532" || info.Config.Labels["org.opencontainers.image.title"] != installer {
			t.Errorf("%s: %+v", arch, info)
		}
		root := w.cd(strings.TrimSpace(w.run("sh", "-c", "buildah mount $(buildah from --pull=never --arch "+arch+" "+arch+")")))
		files := slices.Sorted(strings.Lines(root.run("find", ".", "-mindepth", "1", "(", "-type", "f", "-o", "-empty", ")", "-printf", "%P %m\n")))
		if want := "etc/ssl/certs/ca-certificates.crt 644\nmerged-certs 777\nusr/bin/" + installer + " 755\n"; strings.Join(files, "") != want {
			t.Errorf("%s holds %q", arch, files)
		}
		if arch == "arm64" {
			root.run("qemu-aarch64-static", "usr/bin/"+installer, "--version")
		}
	}
	if stages := strings.Split(testca.ReadFile(t, repo, "Containerfile"), "\nFROM "); !strings.HasPrefix(stages[len(stages)-1], "base AS installer") {
		t.Error("the installer is not the default target")
	}
	w.contains(w.container("amd64:1"), "installed 2 certificates in /merged-certs/ca-certificates.crt", pinOf(w.roots+router.PEM()))

	w.build("worker-init", "worker-init", "--build-arg WORKER_INIT_IMAGE=their-worker-init")
	if c := w.inspect("worker-init").Config; c.User != "1000:1000" || !slices.Equal(c.Entrypoint, []string{"/worker-init"}) {
		t.Errorf("worker-init: %+v", c)
	}
	w.contains(w.container("worker-init:1"), "worker initialised")
	w.contains(w.container("-v", "/merged-certs", "--entrypoint=/usr/bin/"+installer, "worker-init:1", "--", "/client", server), "connected")

	w.build("trustctl", "trustctl", "")
	w.contains(w.container("trustctl:1", "probe", server, "--bundle", "/nvcf/trust"), "trusted for 127.0.0.1")

	t.Run("kube play", func(t *testing.T) {
		sh := w.in(t)
		sh.write("pod.yaml", `apiVersion: v1
kind: Pod
metadata: {name: pod}
spec:
  hostNetwork: true
  restartPolicy: Never
  initContainers:
    - {name: init, image: "localhost/worker-init:1"}
  containers:
    - {name: llm-worker, image: "localhost/worker-init:1", command: [/client, -stargate, "`+server+`"]}
`)
		inject := []string{"trustctl", "inject", "--ca=trust", "pod.yaml"}
		for _, flags := range [][]string{nil, {"--image=localhost/amd64:1", "--store", "--mount-path=/nvcf/transport-tls"}} {
			sh.write("wired.yaml", sh.run(append(inject, flags...)...))
			sh.run("./podman", "kube", "play", "wired.yaml")
			sh.contains(sh.run("./podman", "wait", "pod-llm-worker")+sh.run("./podman", "logs", "pod-llm-worker"), "0\nconnected")
			sh.run("sh", "-c", "./podman pod rm -f -t0 pod && ./podman volume rm -a")
		}

		sh.write("wired.yaml", strings.ReplaceAll(sh.run(inject...), "- "+pinOf(router.PEM()), "- "+pinOf(w.roots)))
		sh.fails("init container .* exited with code 1", "./podman", "kube", "play", "wired.yaml")
		sh.contains(sh.run("./podman", "inspect", "-f", "{{.State.Status}}", "pod-llm-worker"), "created")
	})
}

func TestWorkerInitPassesTheInstallersScripts(t *testing.T) {
	sh := newShell(t)
	sh.contains(sh.run("worker-init"), "worker initialised")
	sh.script(installer, `exec `+built("worker-init")+` trust-bundle-install "$@"`)
	scripttest.Run(t, repo+"/testdata/script", sh.dir)
}
