package e2e

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"github.com/trustbundle/installer/internal/test/scripttest"
)

type imageInfo struct {
	OCIv1 struct {
		Architecture string
		Config       struct {
			User       string
			Entrypoint []string
			Labels     map[string]string
		}
	}
}

func (w workshop) inspect(name string) (info imageInfo) {
	w.Check(json.Unmarshal([]byte(w.Run("buildah", "inspect", "--type=image", name)), &info))
	return info
}

func TestImages(t *testing.T) {
	onNode(t) // which builds the images for this machine, and runs them in other tests
	w := newWorkshop(t)
	w.Run("make", "-C", inRepo(""), "images", "REGISTRY=release.example", "TAG=1", "BUILDFLAGS="+w.builderFlags())
	w.Contains(w.Run("buildah", "manifest", "inspect", "release.example/trustctl:1"), `"amd64"`, `"arm64"`)
	for arch, name := range map[string]string{"amd64": installerImage, "arm64": "release.example/installer:1-arm64"} {
		info := w.inspect(name).OCIv1
		if info.Architecture != arch || info.Config.User != "65532:65532" || info.Config.Labels["org.opencontainers.image.title"] != installer {
			t.Errorf("%s: %+v", arch, info)
		}
		root := w.Cd(strings.TrimSpace(w.Run("sh", "-c", "buildah mount $(buildah from --pull=never --arch "+arch+" "+name+")")))
		files := slices.Sorted(strings.Lines(root.Run("find", ".", "-mindepth", "1", "(", "-type", "f", "-o",
			"-empty", ")", "-printf", "%P %m\n")))
		if want := "etc/ssl/certs/ca-certificates.crt 644\nmerged-certs 777\nusr/bin/" + installer + " 755\n"; strings.Join(files, "") != want {
			t.Errorf("%s holds %q", arch, files)
		}
		// That is the installer's own limit, the roots, and the archive's headers.
		if size := len(root.Run("tar", "-c", ".")); size > 5_700_000+len(world.roots)+20_000 {
			t.Errorf("%s has %d bytes", arch, size)
		}
		doesTheMainJob(
			newShell(t),
			map[string]string{"amd64": "env", "arm64": "qemu-aarch64-static"}[arch],
			root.Path("usr/bin/"+installer),
		)
	}
	if c := w.inspect(workerInitImage).OCIv1.Config; c.User != "1000:1000" || !slices.Equal(c.Entrypoint, []string{"/worker-init"}) {
		t.Errorf("worker-init: %+v", c)
	}
}

func TestAnImageBuildsFromAModuleProxy(t *testing.T) {
	w := newWorkshop(t)
	cache := strings.TrimSpace(w.Run("go", "env", "GOMODCACHE"))
	proxy := httptest.NewServer(http.FileServer(http.Dir(cache + "/cache/download")))
	defer proxy.Close()
	// The builder's own module cache is empty here, so only the proxy can supply it.
	flags := "BUILDFLAGS=" + strings.Replace(w.builderFlags(), cache+":/gomod:ro", newShell(t).Dir+":/gomod", 1)
	w.Fails("GOPROXY=off", "make", "-C", inRepo(""), "image", "IMAGE=mirrored", flags)
	w.Run("make", "-C", inRepo(""), "image", "IMAGE=mirrored", flags+" --build-arg GOPROXY="+proxy.URL)
}

func TestWorkerInitPassesTheInstallersScripts(t *testing.T) {
	sh := newShell(t)
	sh.Contains(sh.Run("worker-init"), "worker initialised")
	sh.Run("worker-init", "trust-bundle-install", "--copy-to=copy")
	sh.Contains(sh.Run("copy/"+installer, "--help"), "--trust-bundle")
	sh.Script(installer, `exec `+built("worker-init")+` trust-bundle-install "$@"`)
	scripttest.Run(t, repo+"/testdata/script", sh.Dir)
}
